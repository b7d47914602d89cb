"""A checked spec."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from featurelang.language.expressions import Expr, walk
from featurelang.runtime import SourceText, Span, cached_property


@dataclass(frozen=True)
class Template:
    """One template, ranges expanded. The label is not yet conjoined to one that does not read it."""

    expression: Expr
    span: Span
    """The whole statement, which the templates of one range share."""


@dataclass(frozen=True)
class Constraint:
    """`P(test) = target`, or `E(number) = target` with a number or real-valued expression."""

    expression: Expr
    target: float
    span: Span
    added: tuple[Expr, ...] = ()
    """The further terms of `P(a) + P(b) = target`."""

    @property
    def terms(self) -> tuple[Expr, ...]:
        return self.expression, *self.added


@dataclass(frozen=True)
class Spec:
    source: SourceText
    folder: Path
    """Where the files that it names are."""
    label: Expr | None
    """Text, read from fields at offset 0."""
    weight: Expr | None
    """A number."""
    domain: dict[str, tuple[str, ...]] | None
    templates: tuple[Template, ...]
    constraints: tuple[Constraint, ...]
    fields: tuple[str, ...]
    """Every field that it reads, the label's and the weight's included."""
    sequential: bool
    """Whether it has a shift or a sequence function."""
    expressions: Callable[[str], tuple[Expr, ...]]
    """Checks more text in this spec's scope, as a template is checked: one expression, or a range of them."""
    label_lists: bool = False
    """Whether its model takes a list as the label."""

    @cached_property
    def nodes(self) -> tuple[Expr, ...]:
        """Every distinct node of its expressions."""
        stated = [x.expression for x in self.templates] + [term for x in self.constraints for term in x.terms]
        return tuple(walk(filter(None, [self.label, self.weight, *stated])))
