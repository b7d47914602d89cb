"""What can be typed next in a statement, and what a name there means: for the REPL and for editors."""

import re
from collections.abc import Iterable, Iterator, Sequence

from prompt_toolkit.completion import CompleteEvent, Completion, PathCompleter
from prompt_toolkit.document import Document

from featurelang.console.text import safe_line
from featurelang.language import SETTINGS, render, render_field, render_label_value
from featurelang.model import Recipe
from featurelang.plugin import KINDS, Entry
from featurelang.plugin.loading.options import NOUNS

Offers = Iterable[tuple[str, str]]
"""Words, each with a note."""

_LAST_WORD = re.compile(r"(`[^`]*|\w*)$")
_SETTING = re.compile(r"\s*(\w+)\s*:(?!=)")
_QUOTES_AND_COMMENTS = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#.*\n""")
_BRACKETS = re.compile(r"(\w*)\(|\)")
_COMPARED = re.compile(r"(\w+)(?:\[-?\d+\])?\s*!?=\s*([\w-]*)$")
_SETTING_HELP = {
    "label": "What to predict: a field, or a call that gives text.",
    "weight": "A number for each example, which says how much it counts.",
    "class_weight": "With balanced, every label has the same total weight.",
    "domain": "The values of each field of a joint model, as in x in {a, b} & y in {1, 2}.",
}


def matching(typed: str, offers: Offers) -> Iterator[Completion]:
    for word, note in dict(offers).items():
        if word.startswith((typed, f"`{typed}")):
            yield Completion(word, -len(typed), safe_line(word), safe_line(note))


def file_names(typed: str, event: CompleteEvent, folder: str = ".") -> list[Completion]:
    completer = PathCompleter(get_paths=lambda: [folder], expanduser=True)
    return [
        Completion(one.text + "/" * one.display_text.endswith("/"), 0, safe_line(one.display_text))
        for one in completer.get_completions(Document(typed), event)
    ]


def plugin_names(recipe: Recipe, kinds: Iterable[str]) -> Offers:
    return [(entry.name, entry.summary) for kind in kinds for entry in recipe.registry.entries(kind)]


def in_language(text: str, recipe: Recipe, labels: Sequence[str] = ()) -> Iterable[Completion]:
    """`text` is a statement up to the cursor."""
    bare = _bare(text)
    if mark := re.search("[\"'#]", bare):
        return [] if mark[0] == "#" else file_names(bare[mark.end() :], CompleteEvent(), str(recipe.folder))
    typed = _LAST_WORD.search(bare)[0]  # type: ignore[index]
    kind = _kind(bare)
    called = _open_call(bare, recipe, kind)
    if compared := _COMPARED.search(bare):
        name, value = compared.groups()
        for option in called.options if called else ():
            if option.name == name and option.choices:
                return matching(value, ((choice, option.type) for choice in option.choices))
        if values := _values_of(name, recipe, labels):
            return matching(value, ((render_label_value(one), name) for one in values))
    offers = [(f"{x.name}=", str(x)) for x in (called.options if called else ()) if not x.variadic]
    if kind is None or (called and any("templates" in option.type for option in called.options)):
        keywords = [offer for offer in offers if kind or " = " in offer[1]]
        offers = [*keywords, *_names(recipe)] if kind else [*_names(recipe), *keywords]
    elif called is None or any(kind in option.type for option in called.options):
        offers += plugin_names(recipe, [kind])
    if bare.strip() == typed:
        offers += [(f"{key}: ", "setting") for key in SETTINGS]
    # With no data, a half-typed word passes for a field.
    return matching(typed, (offer for offer in offers if offer != (typed, "field")))


def help_on(name: str, before: str, after: str, recipe: Recipe) -> tuple[str, str] | None:
    """The usage and the meaning of a setting, an option, a plugin or a function, by the text around it."""
    bare, sign = _bare(before), after.lstrip(" \t")[:1]
    if name in SETTINGS and sign == ":":
        if name not in KINDS:
            return f"{name}:", _SETTING_HELP.get(name, "")
        return f"{name}:", f"The {NOUNS[name]}: {', '.join(dict(plugin_names(recipe, [name])))}."
    kind = _kind(bare)
    if sign == "=" and (called := _open_call(bare, recipe, kind)):
        return next(
            ((str(x), f"An option of {called.name}.") for x in called.options if x.name == name), None
        )
    entry = _entry(name, recipe, kind)
    if entry is None or (
        sign != "(" and entry.kind != kind and (kind == "data" or name in recipe.spec.fields)
    ):
        return None
    return name + (f"({', '.join(map(str, entry.options))})" if entry.options else ""), entry.summary


def _bare(text: str) -> str:
    """Without closed quotes and finished comments, in which a bracket means nothing."""
    return _QUOTES_AND_COMMENTS.sub(lambda found: " " if found[0][0] == "#" else "_", text)


def _kind(statement: str) -> str | None:
    """The kind of plugin that it names."""
    setting = _SETTING.match(statement)
    return setting[1] if setting and setting[1] in KINDS else None


def _entry(name: str, recipe: Recipe, kind: str | None) -> Entry | None:
    kinds = [kind, *KINDS] if kind else ["function"]
    return next(filter(None, (recipe.registry.entry(one, name) for one in kinds)), None)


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
    return _entry(opened[-1], recipe, kind) if opened else None


def _values_of(name: str, recipe: Recipe, labels: Sequence[str]) -> Iterable[str]:
    """Those of the label, or of a field of a joint model's domain."""
    spec = recipe.spec
    if spec.domain and name in spec.domain:
        return spec.domain[name]
    return labels if spec.label is not None and render(spec.label) == name else ()
