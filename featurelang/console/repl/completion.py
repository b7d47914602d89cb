"""What Tab offers."""

import re
from collections.abc import Iterable, Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from featurelang.console.repl.commands import COMMANDS, split_command
from featurelang.console.repl.entries import language_of
from featurelang.console.text import safe_line
from featurelang.language import SETTINGS, render, render_field, render_label_value
from featurelang.model import Recipe
from featurelang.plugin import KINDS, Entry
from featurelang.workbench import Workbench

Offers = Iterable[tuple[str, str]]
"""Words, each with a note."""

_LAST_WORD = re.compile(r"(`[^`]*|\w*)$")
_SETTING = re.compile(r"\s*(\w+)\s*:(?!=)")
_CLOSED_QUOTES = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`""")
_BRACKETS = re.compile(r"(\w*)\(|\)")
_COMPARED = re.compile(r"(\w+)(?:\[-?\d+\])?\s*!?=\s*([\w-]*)$")


class WorkbenchCompleter(Completer):
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text, recipe = document.text_before_cursor.lstrip(), self._bench.recipe
        name, argument = split_command(text)
        if text == f":{name}":
            yield from _matching(text, ((f":{one.name}", one.summary) for one in COMMANDS.values()))
        elif (language := language_of(text)) is not None:
            yield from _in_language(language, self._bench)
        elif (takes := name in COMMANDS and COMMANDS[name].takes) == "files":
            yield from _files(argument, complete_event) or _files(text.rpartition(" ")[2], complete_event)
        elif takes == "plugins":
            yield from _matching(argument, [*((kind, "") for kind in KINDS), *_plugins(recipe, KINDS)])
        elif takes == "commands":
            yield from _matching(argument, ((one.name, one.summary) for one in COMMANDS.values()))


def _matching(typed: str, offers: Offers) -> Iterator[Completion]:
    for word, note in dict(offers).items():
        if word.startswith((typed, f"`{typed}")):
            yield Completion(word, -len(typed), safe_line(word), safe_line(note))


def _files(typed: str, event: CompleteEvent, folder: str = ".") -> list[Completion]:
    completer = PathCompleter(get_paths=lambda: [folder], expanduser=True)
    return [
        Completion(one.text + "/" * one.display_text.endswith("/"), 0, safe_line(one.display_text))
        for one in completer.get_completions(Document(typed), event)
    ]


def _plugins(recipe: Recipe, kinds: Iterable[str]) -> Offers:
    return [(entry.name, entry.summary) for kind in kinds for entry in recipe.registry.entries(kind)]


def _in_language(text: str, bench: Workbench) -> Iterable[Completion]:
    bare, recipe = _CLOSED_QUOTES.sub("_", text), bench.recipe
    if quote := re.search("[\"']", bare):
        return _files(bare[quote.end() :], CompleteEvent(), str(recipe.folder))
    typed = _LAST_WORD.search(bare)[0]  # type: ignore[index]
    setting = _SETTING.match(bare)
    kind = setting[1] if setting and setting[1] in KINDS else None
    called = _open_call(bare, recipe, kind)
    if compared := _COMPARED.search(bare):
        name, value = compared.groups()
        for option in called.options if called else ():
            if option.name == name and option.choices:
                return _matching(value, ((choice, option.type) for choice in option.choices))
        if labels := _values_of(name, bench):
            return _matching(value, ((render_label_value(label), name) for label in labels))
    offers = [(f"{x.name}=", str(x)) for x in (called.options if called else ()) if not x.variadic]
    if kind is None or (called and any("templates" in option.type for option in called.options)):
        keywords = [offer for offer in offers if kind or " = " in offer[1]]
        offers = [*keywords, *_names(recipe)] if kind else [*_names(recipe), *keywords]
    elif called is None or any(kind in option.type for option in called.options):
        offers += _plugins(recipe, [kind])
    if bare.strip() == typed:
        offers += [(f"{key}: ", "setting") for key in SETTINGS]
    return _matching(typed, offers)


def _names(recipe: Recipe) -> Offers:
    spec = recipe.spec
    fields = [*(recipe.fields or recipe.reader.schema.fields or spec.fields), *(spec.domain or ())]
    yield from ((render_field(name), "field") for name in fields if name != "_")
    yield from ((name, one.body.span.text) for name, one in recipe.document.definitions.items())
    for entry in recipe.registry.entries("function"):
        if entry.name not in fields:
            yield entry.name + "(" * bool(entry.options), entry.summary


def _open_call(text: str, recipe: Recipe, kind: str | None) -> Entry | None:
    """The plugin or function inside whose brackets the text ends."""
    opened: list[str] = []
    for bracket in _BRACKETS.finditer(text):
        opened = opened[:-1] if bracket[0] == ")" else [*opened, bracket[1]]
    kinds = [kind, *KINDS] if kind else ["function"]
    known = (entry for one in kinds for entry in recipe.registry.entries(one))
    return next((entry for entry in known if [entry.name] == opened[-1:]), None)


def _values_of(name: str, bench: Workbench) -> Iterable[str]:
    """Those of the label, or of a field of a joint model's domain."""
    spec = bench.recipe.spec
    if spec.domain and name in spec.domain:
        return spec.domain[name]
    return bench.labels if spec.label is not None and render(spec.label) == name else ()
