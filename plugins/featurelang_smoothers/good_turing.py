"""Simple Good-Turing (Gale and Sampson 1995)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from featurelang.plugin import Smoother, TableKind
from featurelang.runtime import Array, Floats, notice
from featurelang.sparse import Counts, CountTable
from featurelang_smoothers.discounts import needs_whole_counts

_FALLBACK = 0.5
_SIGNIFICANT = 1.96
_SHOWN = 5


class GoodTuring(Smoother):
    """Gives unseen words the share of those seen once, from each order's smoothed counts of counts."""

    def __init__(self) -> None:
        self._revisions: dict[int, tuple[Array, Floats]] = {}

    def objection(self, kind: TableKind) -> str | None:
        return needs_whole_counts("good_turing", kind)

    def fit(self, counts: Counts) -> Smoother:
        fitted, failed = GoodTuring(), []
        for order in counts.orders:
            tally = sorted(counts.counts_of_counts(order).items())
            seen, frequencies = np.array(tally, np.int64).reshape(-1, 2).T
            if (revised := revised_counts(seen.astype(np.float64), frequencies)) is None:
                revised = seen.astype(np.float64) - _FALLBACK
                failed.append(str(order))
            fitted._revisions[order] = seen, revised
        if failed:
            orders = ", ".join(failed)
            notice(
                f"The counts of order {orders} do not suit Good-Turing, so each is lowered by {_FALLBACK}."
            )
        return fitted

    def discount(self, table: CountTable) -> Floats:
        seen, revised = self._revisions[table.order]
        totals = table.totals[table.rows]
        kept: Floats = revised[np.searchsorted(seen, table.counts)] / totals
        # Revised counts can exceed the real ones. Such a row leaves room as if for one more event.
        crowded = table.sum_rows(kept) > 1 - 1e-9
        return np.where(crowded[table.rows], table.counts / (totals + 1), kept) if crowded.any() else kept

    @property
    def details(self) -> Mapping[str, Any]:
        return {
            "revised_counts": {
                str(order): {f"{r:g}": float(new) for r, new in zip(seen, revised[:_SHOWN], strict=False)}
                for order, (seen, revised) in self._revisions.items()
            }
        }


def revised_counts(seen: Floats, frequencies: Array) -> Floats | None:
    """r* for each count r that `frequencies` bins have, or None where the method does not apply."""
    if len(seen) < 2 or seen[0] != 1:
        return None
    neighbours = np.concatenate([[0], seen, [2 * seen[-1] - seen[-2]]])
    centred = np.log(seen)
    centred -= centred.sum() / len(seen)
    slope = centred @ np.log(2 * frequencies / (neighbours[2:] - neighbours[:-2])) / (centred @ centred)
    if slope >= -1 - 1e-9:
        return None
    fitted = seen * (1 + 1 / seen) ** (slope + 1)
    ratios = np.zeros(len(seen))
    ratios[:-1] = (seen[1:] == seen[:-1] + 1) * frequencies[1:] / frequencies[:-1]
    turing = (seen + 1) * ratios
    deviations = (seen + 1) * np.sqrt(ratios * (1 + ratios) / frequencies)
    # The raw estimate serves until it first fails to differ from the fitted line.
    raw = np.logical_and.accumulate((ratios > 0) & (np.abs(turing - fitted) > _SIGNIFICANT * deviations))
    revised = np.where(raw, turing, fitted)
    scaled: Floats = revised * (seen @ frequencies - frequencies[0]) / (revised @ frequencies)
    return scaled
