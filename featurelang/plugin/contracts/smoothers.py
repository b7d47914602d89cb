"""The contract of a smoother."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from featurelang.runtime import Floats, Span, SpecError
from featurelang.sparse import Counts, CountTable, Estimate


@dataclass(frozen=True)
class TableKind:
    """What a smoother is about to be given."""

    orders: int
    joint: bool = False
    """One row whose bins are whole n-grams."""
    whole_counts: bool = True
    """False once weights or real values have made some counts fractional."""
    in_parts: bool = False
    """`fit` will see only `counts.orders` and `counts.counts_of_counts`."""


@runtime_checkable
class Smoother(Protocol):
    """Turns counts into probabilities. Subclass it and write `discount`; the rest have defaults.

    `discount` and `smooth` are given some rows of a table at a time, on several threads. Every row
    that they see has an entry, and every count is positive.
    """

    backs_off: bool = False
    """Whether `lower` is the model of the next lower order. Otherwise it is uniform."""

    def discount(self, table: CountTable) -> Floats:
        """The probability that each entry keeps for itself. A row's sum is at most 1."""

    def smooth(self, table: CountTable, lower: Floats) -> Estimate:
        """Shares out what `discount` frees. `lower` has each entry's probability under the lower model."""
        return table.fill(self.discount(table), lower)

    def objection(self, kind: TableKind) -> str | None:
        """Why it cannot serve such tables, and what would work. Asked before training."""
        return None

    def fit(self, counts: Counts) -> "Smoother":
        """A smoother with whatever it must estimate from the whole tables. This one stays as it is."""
        return self

    @property
    def details(self) -> Mapping[str, Any]:
        """What `fit` estimated, as JSON values."""
        return {}


def check_smoother(smoother: Smoother, kind: TableKind, where: Span | None) -> None:
    """Raises a SpecError if the smoother cannot serve such tables."""
    if kind.joint and smoother.backs_off:
        message = "this smoother backs off to shorter histories, and a joint table has none"
        raise SpecError(message, where, "Use mle, laplace, lidstone, absolute, linear or good_turing.")
    if objection := smoother.objection(kind):
        raise SpecError(objection, where)
