"""Running a smoother over count tables, an order at a time."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from featurelang.plugin.contracts.smoothers import Smoother
from featurelang.runtime import Array, Floats, PluginError, Singles, parallel_map, progress
from featurelang.sparse import Counts, CountTable, Estimate

_BLOCK = 2**15
_ROUNDING = 1e-5


class Smoothed(NamedTuple):
    """Natural logs, for all the tables one after another."""

    log_probs: Singles
    """One for each entry."""
    log_weights: Singles
    """One for each row."""
    details: Mapping[str, Any]


def smooth_counts(counts: Counts, smoother: Smoother, prune: Sequence[int] = ()) -> Smoothed:
    """Fits the smoother and applies it to each order, from the uniform distribution upwards.

    The weights allow for the caller dropping the entries with a count up to their order's `prune`.
    """
    return apply_smoother(counts, smoother.fit(counts), prune)


def apply_smoother(counts: Counts, fitted: Smoother, prune: Sequence[int] = ()) -> Smoothed:
    """As `smooth_counts`, for a smoother that is already fitted."""
    entries = [0, *accumulate(len(table.counts) for table in counts.tables)]
    rows = [0, *accumulate(len(table.starts) - 1 for table in counts.tables)]
    log_probs, log_weights = np.empty(entries[-1], np.float32), np.zeros(rows[-1], np.float32)
    below = None
    for k in range(len(counts.tables)):
        logs = log_probs[entries[k] : entries[k + 1]], log_weights[rows[k] : rows[k + 1]]
        below = _smooth_order(counts, k, fitted, below, prune[k] if prune else 0, *logs)
        progress("Smoothing", k + 1, len(counts.tables))
    return Smoothed(log_probs, log_weights, fitted.details)


def _smooth_order(
    counts: Counts,
    index: int,
    smoother: Smoother,
    below: Floats | None,
    prune: int,
    log_probs: Singles,
    log_weights: Singles,
) -> Floats | None:
    """Fills in one table's logs. Returns its probabilities in full precision if the next order needs them."""
    table = counts.tables[index]
    needed = smoother.backs_off and index + 1 < len(counts.tables)
    exact = np.empty(len(table.counts)) if needed else None
    # Without back-off only the longest history counts, and the shorter ones are uniform.
    first_row = 0 if smoother.backs_off else counts.longest_from[index]
    log_probs[: table.starts[first_row]] = -np.log(table.bins)

    def smooth_rows(rows: tuple[int, int]) -> None:
        starts = table.starts[rows[0] : rows[1] + 1]
        span = slice(starts[0], starts[-1])
        if below is None:
            lower = np.full(span.stop - span.start, 1 / table.bins)
        else:
            lower = below.take(counts.shorter[index - 1][span])
        used = np.flatnonzero(starts[1:] != starts[:-1])
        block_starts = np.append(starts[used], span.stop) - span.start
        block = CountTable(
            table.order, table.bins, block_starts, table.counts[span], table.continuations[span]
        )
        if index == 0:
            estimate = _smooth_seen(smoother, block, lower)
        else:
            estimate = (
                _checked(smoother, block, lower) if rows[0] == first_row else smoother.smooth(block, lower)
            )
        weights = _pruned_weights(block, estimate, lower, prune) if prune else estimate.weights
        with np.errstate(divide="ignore"):
            log_probs[span] = np.log(estimate.probabilities)
            log_weights[rows[0] + used] = np.log(weights)
        if exact is not None:
            exact[span] = estimate.probabilities

    marks = np.arange(table.starts[first_row], len(table.counts), _BLOCK, dtype=table.starts.dtype)
    cuts = [first_row, *table.starts.searchsorted(marks[1:]).tolist(), len(table.starts) - 1]
    parallel_map(smooth_rows, [(a, b) for a, b in pairwise(cuts) if table.starts[a] < table.starts[b]])
    return exact


def _smooth_seen(smoother: Smoother, table: CountTable, lower: Floats) -> Estimate:
    """Smooths the one row of the first table, without showing the smoother its zeros."""
    seen = np.flatnonzero(table.counts)
    if not len(seen):
        return Estimate(lower, np.ones(1))
    row = CountTable(1, table.bins, np.array([0, len(seen)]), table.counts[seen], table.continuations[seen])
    estimate = _checked(smoother, row, lower[seen])
    probabilities = estimate.weights[0] * lower
    probabilities[seen] = estimate.probabilities
    return Estimate(probabilities, estimate.weights)


def _checked(smoother: Smoother, table: CountTable, lower: Floats) -> Estimate:
    """The smoother's estimate, once it is seen to be a distribution in each row."""
    probabilities, weights = estimate = smoother.smooth(table, lower)
    name = type(smoother).__name__
    if np.shape(probabilities) != lower.shape or np.shape(weights) != table.sizes.shape:
        raise PluginError(f"the smoother {name} must give a probability per entry and a weight per row")
    sums = table.sum_rows(probabilities) + weights * (1 - table.sum_rows(lower))
    if not (np.abs(sums - 1).max() <= _ROUNDING and probabilities.min() >= 0 and weights.min() >= 0):
        raise PluginError(f"the smoother {name} gave probabilities that are negative or do not sum to 1")
    return estimate


def _pruned_weights(table: CountTable, estimate: Estimate, lower: Floats, prune: int) -> Array:
    dropped = table.counts <= prune
    refilled = table.fill(estimate.probabilities * ~dropped, lower)
    return np.where(table.sum_rows(dropped) > 0, refilled.weights, estimate.weights)
