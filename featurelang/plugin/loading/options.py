"""The options of a plugin that a setting names: their types, and reading their values from a spec."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from featurelang.language import Expr, Node, render_label_value, render_literal
from featurelang.language.literals import NOTHING, TRUTHS, is_number, read_number, unquote, whole
from featurelang.language.textbook import OPTION_HINTS
from featurelang.plugin.contracts.estimators import Estimator
from featurelang.plugin.contracts.optimizers import Optimizer, Penalty
from featurelang.plugin.contracts.readers import Reader
from featurelang.plugin.contracts.selectors import Selector
from featurelang.plugin.contracts.smoothers import Smoother
from featurelang.plugin.loading.introspection import EMPTY, InvalidPluginError, alternatives, parameters_of
from featurelang.runtime import Span, SpecError, nearest

Templates = Annotated[tuple[Expr, ...], "templates"]
"""An option that is given a template, or a list of them in square brackets."""

Expressions = Callable[[str], tuple[Expr, ...]]

NOUNS = {
    "model": "model",
    "smoother": "smoother",
    "optimizer": "optimizer",
    "penalty": "penalty",
    "select": "selector",
    "data": "reader",
    "function": "function",
}
_PROTOCOLS: dict[Any, str] = {
    Estimator: "model",
    Smoother: "smoother",
    Optimizer: "optimizer",
    Penalty: "penalty",
    Selector: "select",
    Reader: "data",
}
TYPE_NAMES: dict[Any, str] = {
    int: "whole number",
    float: "number",
    bool: "true or false",
    str: "text",
    Path: "file",
    NoneType: "none",
}
_ANY_SCALAR = bool | int | float | None | str


@dataclass(frozen=True)
class OptionInfo:
    """One option or argument, as help shows it."""

    name: str
    type: str
    default: str | None = None
    """As it is written in a spec. None when it must be given."""
    variadic: bool = False
    choices: tuple[str, ...] = ()
    """The words that it takes, if it takes only some."""

    def __str__(self) -> str:
        default = "" if self.default is None else f" = {self.default}"
        return f"{'*' * self.variadic}{self.name}: {self.type}{default}"


def written(value: Any) -> str:
    """A default as a spec would give it."""
    if isinstance(value, str):
        return render_label_value(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(written, value))}]"
    return "none" if value is None else render_literal(value) if isinstance(value, int | float) else "…"


def _item_types(annotation: Any) -> tuple[Any, ...] | None:
    """For a list: the type of all its items and `...`, or for a fixed tuple the type of each."""
    origin = get_origin(annotation) or annotation
    if origin not in (list, tuple, Sequence):
        return None
    items = get_args(annotation) or (_ANY_SCALAR, ...)
    return items if origin is tuple else (items[0], ...)


def _type_name(annotation: Any) -> str | None:
    """None for a type that a spec cannot write."""
    if annotation == Templates:
        return "templates"
    if len(alternatives(annotation)) > 1:
        return " or ".join(filter(None, map(_type_name, alternatives(annotation)))) or None
    if get_origin(annotation) is Annotated:
        return _type_name(get_args(annotation)[0])
    if get_origin(annotation) is Literal:
        return " or ".join(map(written, get_args(annotation)))
    if items := _item_types(annotation):
        names = ["…" if item is ... else _type_name(item) for item in items]
        return None if None in names else f"[{', '.join(map(str, names))}]"
    return NOUNS[_PROTOCOLS[annotation]] if annotation in _PROTOCOLS else TYPE_NAMES.get(annotation)


def _choices(annotation: Any) -> tuple[str, ...]:
    words: list[Any] = []
    for one in alternatives(annotation):
        words += get_args(one) if get_origin(one) is Literal else (True, False) if one is bool else ()
    return tuple(map(written, words))


def options_of(factory: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters that a spec can give. One of another type must have a default, and stays hidden."""
    options, hidden = [], False
    for parameter in parameters_of(factory):
        if parameter.annotation in (EMPTY, Any):
            parameter = parameter.replace(annotation=_ANY_SCALAR)
        if _type_name(parameter.annotation) not in (None, "none"):
            by_keyword = hidden and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            options.append(parameter.replace(kind=parameter.KEYWORD_ONLY) if by_keyword else parameter)
        elif parameter.default is EMPTY:
            raise InvalidPluginError(
                f"a spec cannot write its option {parameter.name}: {parameter.annotation}"
            )
        else:
            hidden = True
    return options


def describe_option(option: inspect.Parameter) -> OptionInfo:
    return OptionInfo(
        option.name,
        str(_type_name(option.annotation)),
        None if option.default is EMPTY else written(option.default),
        option.kind is option.VAR_POSITIONAL,
        _choices(option.annotation),
    )


def _usage(options: Sequence[inspect.Parameter]) -> str:
    shown = ", ".join(str(describe_option(option)) for option in options)
    return f"It takes {shown}." if options else "It has no options."


def _split_keyword(argument: Node) -> tuple[Node | None, Node]:
    """The name and the value of `name=value`, where the value may go on with `&`, `|` or `+`."""
    if argument.keyword:
        return argument.parts[0], argument.parts[1]
    if argument.form not in ("conjunction", "disjunction", "sum"):
        return None, argument
    name, first = _split_keyword(argument.parts[0])
    span = replace(argument.span, start=first.span.start)
    return name, replace(argument, span=span, parts=(first, *argument.parts[1:]))


@dataclass(frozen=True)
class OptionReader:
    """Turns the arguments of a call into Python values."""

    build: Callable[[str, Node], Any]
    """Builds a nested plugin of a kind."""
    expressions: Expressions | None
    folder: Path

    def arguments(self, call: Node, options: Sequence[inspect.Parameter]) -> tuple[list[Any], dict[str, Any]]:
        named = {o.name: o for o in options if o.kind in (o.POSITIONAL_OR_KEYWORD, o.KEYWORD_ONLY)}
        waiting = [option for option in options if option.kind is not option.KEYWORD_ONLY]
        positional, keywords, given = [], {}, set()
        for argument in call.parts:
            name, value = _split_keyword(argument)
            if name and name.text in named:
                if name.text in given:
                    raise SpecError(f"{call.text} is given {name.text} twice", argument.span)
                option = named[name.text]
                keywords[option.name] = self._read(value, option.annotation, option.name)
            elif name and (keywords or not waiting or Templates not in alternatives(waiting[0].annotation)):
                raise SpecError(
                    f"{call.text} has no option {name.text}",
                    name.span,
                    OPTION_HINTS.get((call.text, name.text)) or nearest(name.text, named) or _usage(options),
                )
            elif keywords:
                raise SpecError(
                    "an option without a name cannot follow one with a name", argument.span, _usage(options)
                )
            elif not waiting:
                raise SpecError(f"{call.text} is given too many options", argument.span, _usage(options))
            else:
                option = waiting[0] if waiting[0].kind is inspect.Parameter.VAR_POSITIONAL else waiting.pop(0)
                positional.append(self._read(argument, option.annotation, option.name))
            given.add(option.name)
        for option in options:
            if (
                option.default is EMPTY
                and option.kind is not option.VAR_POSITIONAL
                and option.name not in given
            ):
                raise SpecError(f"{call.text} needs its option {option.name}", call.span, _usage(options))
        return positional, keywords

    def _read(self, node: Node, annotation: Any, name: str) -> Any:
        # Text comes last, since any word can be text.
        for one in sorted(
            alternatives(annotation), key=lambda one: (one is not NoneType, one in (str, Path))
        ):
            value = self._read_as(node, one, name)
            if value is not EMPTY:
                return value
        choices = _choices(annotation)
        hint = nearest(node.text, choices) if choices and node.form in ("word", "string") else None
        raise SpecError(f"{name} expects {_type_name(annotation)}", node.span, hint)

    def _read_as(self, node: Node, annotation: Any, name: str) -> Any:
        """The value, or EMPTY when the node is not of this type."""
        if annotation == Templates:
            parts = node.parts if node.form == "list" else (node,)
            return tuple(template for part in parts for template in self._templates(part.span))
        if get_origin(annotation) is Annotated:
            return self._read(node, get_args(annotation)[0], name)
        if get_origin(annotation) is Literal:
            matches = (one for one in get_args(annotation) if self._scalar(node, type(one)) == one)
            return next(matches, EMPTY)
        if items := _item_types(annotation):
            types = items[:1] * len(node.parts) if items[-1] is ... else items
            if node.form != "list" or len(types) != len(node.parts):
                return EMPTY
            values = [self._read(part, one, name) for part, one in zip(node.parts, types, strict=True)]
            return values if (get_origin(annotation) or annotation) is list else tuple(values)
        if annotation in _PROTOCOLS:
            named = node.form in ("word", "call", "sum") and not is_number(node.text)
            return self.build(_PROTOCOLS[annotation], node) if named else EMPTY
        return self._scalar(node, annotation)

    def _scalar(self, node: Node, wanted: Any) -> Any:
        if wanted is str and node.form in ("word", "string", "field"):
            return node.text
        if wanted is Path and node.form in ("word", "string"):
            return self.folder / (unquote(node.span, normalise=False) if node.form == "string" else node.text)
        if wanted is NoneType and node.is_word(NOTHING):
            return None
        if wanted is bool and node.is_word(TRUTHS):
            return TRUTHS[node.text]
        if wanted in (int, float) and node.form == "word" and is_number(node.text):
            number = read_number(node.text, node.span)
            return number if wanted is float else whole(number, node.span) if number.is_integer() else EMPTY
        return EMPTY

    def _templates(self, span: Span) -> tuple[Expr, ...]:
        if self.expressions is None:
            raise SpecError("a template cannot be given here", span)
        text = f"({span.text})"  # It may run over several lines.
        try:
            return self.expressions(text)
        except SpecError as error:
            where = error.where
            if isinstance(where, Span) and where.source.text == text:
                start, end = (span.start - 1 + place for place in (where.start, where.end))
                error.where = Span(span.source, max(start, span.start), min(end, span.end))
            raise
