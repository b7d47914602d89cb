"""Statements as they are written, before any name is looked up."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Literal

from featurelang.runtime import Span

SETTINGS = (
    "data",
    "label",
    "weight",
    "class_weight",
    "model",
    "penalty",
    "optimizer",
    "select",
    "smoother",
    "domain",
)
RESERVED = ("P", "E", "START", "END", "lines")
"""Calls that are part of the language."""

Form = Literal[
    "word",
    "field",
    "string",
    "call",
    "shift",
    "range",
    "comparison",
    "negation",
    "conjunction",
    "disjunction",
    "sum",
    "group",
    "list",
    "set",
    "learnt",
]


@dataclass(slots=True, eq=False)
class Node:
    """An expression. Its form is the name of its rule in the grammar."""

    form: Form
    span: Span
    text: str = ""
    """A word, the text inside quotes, the name that is called, or the operator of a comparison or an or."""
    parts: tuple["Node", ...] = ()

    def is_word(self, among: Container[str]) -> bool:
        return self.form == "word" and self.text in among

    def has_bare_literal(self, parameters: Container[str]) -> bool:
        """Whether it is `… = word` or `… != word`, where the word is none of these parameters."""
        is_equality = self.form == "comparison" and self.text in ("=", "!=")
        return is_equality and self.parts[1].form == "word" and self.parts[1].text not in parameters

    @property
    def head(self) -> Span:
        """Where the name of a call stands."""
        if self.form != "call":
            return self.span
        length = len(self.span.text.partition("(")[0].rstrip())
        return Span(self.span.source, self.span.start, self.span.start + length)

    @property
    def keyword(self) -> str | None:
        """The name in `name=value`."""
        if self.form == "comparison" and self.text == "=" and self.parts[0].form == "word":
            return self.parts[0].text
        return None

    @property
    def is_field_call(self) -> bool:
        """Whether it is `name(c)`."""
        return self.form == "call" and len(self.parts) == 1 and self.parts[0].is_word(("c",))


@dataclass(frozen=True, eq=False)
class Setting:
    """`key: value`."""

    key: str
    value: Node
    span: Span

    @property
    def terms(self) -> tuple[Node, ...]:
        """The parts of `a + b`, or else the one value."""
        return self.value.parts if self.value.form == "sum" else (self.value,)

    @property
    def names(self) -> tuple[str, ...]:
        """The plugins that it names, apart from any nested in their options."""
        if self.key in ("label", "weight", "class_weight", "domain"):
            return ()
        return tuple(dict.fromkeys(term.text for term in self.terms if term.form in ("word", "call")))


@dataclass(frozen=True, eq=False)
class Definition:
    """`name(parameters) := body`."""

    name: str
    parameters: tuple[str, ...]
    body: Node
    span: Span


@dataclass(frozen=True, eq=False)
class TemplateStatement:
    body: Node
    span: Span


@dataclass(frozen=True, eq=False)
class ConstraintStatement:
    """`P(a) + P(b) = target`, with one term or more, or the same with `E`."""

    measure: str
    body: Node
    """A sum of what stands inside each term."""
    target: float
    span: Span


Statement = Setting | Definition | TemplateStatement | ConstraintStatement
