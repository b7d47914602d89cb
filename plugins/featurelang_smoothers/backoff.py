"""Two ways to pass a history's spare probability to a shorter history."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from featurelang.plugin import Smoother, TableKind
from featurelang.runtime import Floats
from featurelang.sparse import Counts, CountTable, Estimate
from featurelang_smoothers.discounts import MaximumLikelihood
from featurelang_smoothers.good_turing import GoodTuring


class Discounted(Smoother):
    """A smoother that backs off, and leaves to another how much each count keeps."""

    backs_off = True

    def __init__(self, discount: Smoother) -> None:
        if isinstance(discount, MaximumLikelihood):
            raise ValueError("mle frees nothing for unseen words; use a discount such as absolute(0.75)")
        self._discount = discount

    def discount(self, table: CountTable) -> Floats:
        return self._discount.discount(table)

    def objection(self, kind: TableKind) -> str | None:
        return self._discount.objection(kind)

    @property
    def details(self) -> Mapping[str, Any]:
        return self._discount.details


class Backoff(Discounted):
    """Katz back-off: a word seen more than `k` times keeps its discounted share, and the others back off."""

    def __init__(self, discount: Smoother | None = None, k: int = 0) -> None:
        if k < 0:
            raise ValueError("k must be at least 0")
        super().__init__(discount or GoodTuring())
        self._k = k

    def discount(self, table: CountTable) -> Floats:
        return np.where(table.counts > self._k, super().discount(table), 0.0)

    def fit(self, counts: Counts) -> Smoother:
        return Backoff(self._discount.fit(counts), self._k)


class WittenBell(Smoother):
    """Mixes in the shorter history by how many different words followed the longer one."""

    backs_off = True

    def discount(self, table: CountTable) -> Floats:
        kept: Floats = table.counts / (table.totals + table.sizes)[table.rows]
        return kept

    def smooth(self, table: CountTable, lower: Floats) -> Estimate:
        return table.mix(self.discount(table), lower)
