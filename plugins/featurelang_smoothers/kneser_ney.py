"""Interpolated modified Kneser-Ney (Chen and Goodman 1998)."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from featurelang.plugin import Smoother, TableKind
from featurelang.runtime import Floats, notice, parallel_map
from featurelang.sparse import Counts, CountTable, Estimate
from featurelang_smoothers.discounts import needs_whole_counts

_FALLBACK = (0.5, 1.0, 1.5)


class KneserNey(Smoother):
    """Three discounts an order, and shorter histories that count contexts rather than occurrences."""

    backs_off = True

    def __init__(self) -> None:
        self._discounts: dict[int, tuple[float, ...]] = {}

    def objection(self, kind: TableKind) -> str | None:
        return needs_whole_counts("kneser_ney", kind)

    def fit(self, counts: Counts) -> Smoother:
        orders = counts.orders
        tallies = parallel_map(lambda order: counts.counts_of_counts(order, continuations=True), orders)
        estimated = dict(zip(orders, map(_estimate_discounts, tallies), strict=True))
        if failed := ", ".join(str(order) for order in orders if estimated[order] is None):
            notice(f"The counts of order {failed} give no Kneser-Ney discounts, so 0.5, 1 and 1.5 are used.")
        fitted = KneserNey()
        fitted._discounts = {order: found or _FALLBACK for order, found in estimated.items()}
        return fitted

    def discount(self, table: CountTable) -> Floats:
        adjusted = table.continuations.astype(np.float64)
        totals = table.sum_rows(adjusted)
        adjusted -= np.take((0, *self._discounts[table.order]), adjusted.astype(np.intp), mode="clip")
        return adjusted / totals.take(table.rows)

    def smooth(self, table: CountTable, lower: Floats) -> Estimate:
        return table.mix(self.discount(table), lower)

    @property
    def details(self) -> Mapping[str, Any]:
        return {"discounts": {str(order): list(found) for order, found in self._discounts.items()}}


def _estimate_discounts(seen: Counter[int]) -> tuple[float, ...] | None:
    if not (seen[1] and seen[2] and seen[3]):
        return None
    scale = seen[1] / (seen[1] + 2 * seen[2])
    discounts = tuple(k - (k + 1) * scale * seen[k + 1] / seen[k] for k in (1, 2, 3))
    return discounts if min(discounts) > 1e-9 else None
