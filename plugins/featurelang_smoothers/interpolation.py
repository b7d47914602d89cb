"""Linear interpolation of the orders (Jelinek and Mercer 1980)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from featurelang.plugin import Smoother, TableKind
from featurelang.runtime import Floats, kernel, notice
from featurelang.sparse import Counts, CountTable, Estimate, HeldOut
from featurelang_smoothers.backoff import Discounted

# No order may take everything, or an event that the held-out data lacks would get zero.
_LEAST_SHARE = 1e-3
_MOST_STEPS = 1000
_TOLERANCE = 1e-8


def interpolate(*weights: float, held_out: float = 0.1, discount: Smoother | None = None) -> Smoother:
    """A weighted sum of the orders. Weights are given lowest first, or fitted by EM on a held-out share."""
    if discount is not None:
        if weights:
            raise ValueError("give weights or a discount, which sets a weight for each history, not both")
        return _Mixed(discount)
    if weights and (weights[0] <= 0 or min(weights) < 0):
        raise ValueError("no weight may be negative, and the first must be above 0")
    if not 0 < held_out < 1:
        raise ValueError("held_out must be above 0 and below 1")
    return _JelinekMercer(weights, held_out)


class _Mixed(Discounted):
    def smooth(self, table: CountTable, lower: Floats) -> Estimate:
        return table.mix(self.discount(table), lower)

    def fit(self, counts: Counts) -> Smoother:
        return _Mixed(self._discount.fit(counts))


class _JelinekMercer(Smoother):
    """Each order takes a share for itself and leaves the rest to the mixture of those below."""

    backs_off = True

    def __init__(self, weights: Sequence[float], held_out: float) -> None:
        self._weights = weights
        self._held_out = held_out

    def objection(self, kind: TableKind) -> str | None:
        if kind.in_parts and not self._weights:
            return "interpolate fits its weights to whole tables; to build in parts, give it the weights"
        if len(self._weights) in (0, kind.orders, kind.orders + 1):
            return None
        return (
            f"interpolate has {len(self._weights)} weights and needs {kind.orders}, one for each order from "
            f"the lowest, or {kind.orders + 1} with the uniform distribution's first"
        )

    def fit(self, counts: Counts) -> Smoother:
        weights, total = list(self._weights), sum(self._weights)
        if weights and abs(total - 1) > 1e-6:
            notice(f"The weights of interpolate sum to {total:g}, so each is divided by that.")
            weights = [weight / total for weight in weights]
        if len(weights) == len(counts.orders):
            weights[:1] = weights[0] * _LEAST_SHARE, weights[0] * (1 - _LEAST_SHARE)
        return _JelinekMercer(weights or _fit_weights(counts, self._held_out), self._held_out)

    def discount(self, table: CountTable) -> Floats:
        share = self._weights[table.order] / sum(self._weights[: table.order + 1])
        return share * table.counts / table.totals.take(table.rows)

    def smooth(self, table: CountTable, lower: Floats) -> Estimate:
        rest = sum(self._weights[: table.order]) / sum(self._weights[: table.order + 1])
        return Estimate(self.discount(table) + rest * lower, np.full(len(table.totals), rest))

    @property
    def details(self) -> Mapping[str, Any]:
        return {"weights": list(self._weights)}


def _fit_weights(counts: Counts, share: float) -> list[float]:
    """The uniform distribution's weight, then each order's."""
    held = counts.hold_out(share)
    if not len(held.amounts):
        notice("There are too few sequences to hold any out, so the orders are given equal weights.")
        return [1 / (len(counts.tables) + 1)] * (len(counts.tables) + 1)
    estimates = [np.full(len(held.amounts), 1 / counts.tables[0].bins)]
    estimates += [_without(table, held, k) for k, table in enumerate(counts.tables)]
    shares = fit_shares(np.stack(estimates, axis=1), held.amounts, _MOST_STEPS)
    return [float(shares[k] * np.prod(1 - shares[k + 1 :])) for k in range(len(shares))]


def _without(table: CountTable, held: HeldOut, index: int) -> Floats:
    """Each held-out event's relative frequency in the rest of the data, or -1 if that lacks its history."""
    reached = held.entries[index] >= 0
    entries, amounts = held.entries[index][reached], held.amounts[reached]
    rest = table.counts - np.bincount(entries, amounts, len(table.counts))
    rest[rest < 1e-9 * table.counts] = 0
    summed = np.append(0, rest.cumsum())[table.starts]
    totals = np.diff(summed)[np.searchsorted(table.starts, entries, side="right") - 1]
    frequencies = np.full(len(reached), -1.0)
    frequencies[reached] = np.divide(rest[entries], totals, out=np.full(len(totals), -1.0), where=totals > 0)
    return frequencies


@kernel
def fit_shares(estimates: Floats, amounts: Floats, most_steps: int) -> Floats:
    """EM for the share that each column of `estimates` takes from the mixture of those before it."""
    width = estimates.shape[1]
    shares = np.full(width, 0.5)
    shares[0] = 1
    mixed = np.empty(width)
    for _ in range(most_steps):
        taken, offered = np.zeros(width), np.zeros(width)
        for event in range(len(amounts)):
            mixed[0] = estimates[event, 0]
            top = 0
            while top + 1 < width and estimates[event, top + 1] >= 0:
                top += 1
                mixed[top] = shares[top] * estimates[event, top] + (1 - shares[top]) * mixed[top - 1]
            scale = amounts[event] / mixed[top]
            for k in range(top, 0, -1):
                taken[k] += scale * shares[k] * estimates[event, k]
                offered[k] += scale * mixed[k]
                scale *= 1 - shares[k]
        change = 0.0
        for k in range(1, width):
            if offered[k] > 0:
                share = min(max(taken[k] / offered[k], _LEAST_SHARE), 1 - _LEAST_SHARE)
                change = max(change, abs(share - shares[k]))
                shares[k] = share
        if change < _TOLERANCE:
            break
    return shares
