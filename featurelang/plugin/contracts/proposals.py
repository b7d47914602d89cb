"""What a plugin is told of the data, and what it may propose, when `auto` writes a spec."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Literal

FieldKind = Literal["token", "text", "category", "number", "date", "list", "vector"]


@dataclass(frozen=True)
class FieldOutline:
    name: str
    """As a template writes it."""
    kind: FieldKind
    characters: float = 0
    """The mean length of a value."""
    cased: bool = False
    """Whether it has both capitals and small letters."""
    spaced: bool = True
    """False for a script that leaves no spaces between words, such as Chinese."""


@dataclass(frozen=True, eq=False)
class Outline:
    job: Literal["classify", "multilabel", "tag", "boundaries"]
    label: str
    """As a template writes it."""
    labels: Sequence[str]
    """First those that go with the most values of the first field, as nouns do with words."""
    fields: Sequence[FieldOutline]
    """Those to predict from. A tagger's tokens come first."""
    spans: bool = False
    """Whether the labels mark spans, as B-PER does."""
    outside: float = 0
    """The share of the tokens that are in no span."""
    unlabelled: Sequence[str] = ()
    """Files of further text, each in quotes."""
    taken: Collection[str] = ()
    """The names that a definition cannot have."""
    definitions: dict[str, str] = field(default_factory=dict)
    hidden: Collection[str] = ()
    """Functions that need no argument, and whose bare names here mean fields."""

    def call(self, function: str) -> str:
        """How to write a function such as `bias`: with brackets if a field has its name."""
        return f"{function}()" if function in self.hidden else function

    def of_kind(self, *kinds: FieldKind) -> list[FieldOutline]:
        return [one for one in self.fields if one.kind in kinds]

    def define(self, name: str, expression: str) -> str:
        """A name for the expression: `name`, with a number if that is taken. A spec lists those it uses."""
        names = chain([name], (f"{name}{number}" for number in count(2)))
        return next(
            x
            for x in names
            if x not in self.taken and self.definitions.setdefault(x, expression) == expression
        )


@dataclass(frozen=True)
class Proposal:
    """Statements that are tried, kept and dropped together."""

    title: str
    statements: Sequence[str]
    """Templates, or settings such as `penalty: l2(0.1)`."""
    role: Literal["candidate", "start", "base", "atoms"] = "candidate"
    """The search begins with `start` and `base`, and never drops `base`. It conjoins `atoms`."""
    replaces: Collection[str] = ()
    """The titles of proposals that go when this one comes."""
