"""Smoothers that need nothing but a row's own counts."""

import numpy as np

from featurelang.plugin import Smoother, TableKind
from featurelang.runtime import Floats
from featurelang.sparse import CountTable, Estimate


def needs_whole_counts(name: str, kind: TableKind) -> str | None:
    if kind.whole_counts:
        return None
    others = "witten_bell, laplace, lidstone, linear and interpolate take any counts"
    return f"{name} needs whole counts, and weights or real values make these fractional; {others}"


class MaximumLikelihood(Smoother):
    """Relative frequencies, with no smoothing: a word never seen after its history gets zero."""

    def discount(self, table: CountTable) -> Floats:
        return table.counts / table.totals.take(table.rows)

    def smooth(self, table: CountTable, lower: Floats) -> Estimate:
        return Estimate(self.discount(table), np.zeros(len(table.totals)))


class Lidstone(Smoother):
    """Adds `amount` to every count, seen or not."""

    def __init__(self, amount: float = 0.5) -> None:
        if not 0 < amount < np.inf:
            raise ValueError("amount must be above 0")
        self._amount = amount

    def discount(self, table: CountTable) -> Floats:
        return (table.counts + self._amount) / self._padded_totals(table).take(table.rows)

    def smooth(self, table: CountTable, lower: Floats) -> Estimate:
        return Estimate(self.discount(table), table.bins * self._amount / self._padded_totals(table))

    def _padded_totals(self, table: CountTable) -> Floats:
        return table.totals + table.bins * self._amount


class Laplace(Lidstone):
    """Adds one to every count, seen or not."""

    def __init__(self) -> None:
        super().__init__(1.0)


class Absolute(Smoother):
    """Takes `amount` from every count and shares it among the unseen words."""

    def __init__(self, amount: float = 0.75) -> None:
        if not 0 < amount < 1:
            raise ValueError("amount must be above 0 and below 1")
        self._amount = amount

    def discount(self, table: CountTable) -> Floats:
        return (table.counts - self._amount) / table.totals.take(table.rows)

    def objection(self, kind: TableKind) -> str | None:
        return needs_whole_counts("absolute", kind)


class Linear(Smoother):
    """Takes `share` of every count and shares it among the unseen words."""

    def __init__(self, share: float = 0.1) -> None:
        if not 0 < share < 1:
            raise ValueError("share must be above 0 and below 1")
        self._share = share

    def discount(self, table: CountTable) -> Floats:
        return (1 - self._share) * table.counts / table.totals.take(table.rows)
