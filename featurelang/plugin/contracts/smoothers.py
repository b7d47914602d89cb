"""The contract of a smoother, and the one way to run it over count tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from featurelang.runtime import Array, Floats, PluginError, Singles, Span, SpecError, parallel_map, progress
from featurelang.sparse import Counts, CountTable, Estimate

_BLOCK = 2**15
_ROUNDING = 1e-5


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
