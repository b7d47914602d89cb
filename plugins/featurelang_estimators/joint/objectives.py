"""The negative log-likelihood of one distribution over a list of cells, in double precision."""

import math
from collections.abc import Callable

import numpy as np

from featurelang.runtime import Array, Floats, cached_property, kernel
from featurelang.sparse import Sparse, choose_levels, place_on_levels, require_non_negative

_ROUNDING = 16 * np.finfo(np.float64).eps


Normalise = Callable[[Floats], tuple[Floats, float]]
"""From the rows' scores to their probabilities, and log Z."""


def _softmax(scores: Floats) -> tuple[Floats, float]:
    top = scores.max()
    with np.errstate(invalid="ignore"):
        powers = np.exp(scores - top)
    total = powers.sum()
    return powers / total, top + np.log(total)


class Likelihood:
    """`count` · (log Z - w·targets). `values` has the features of rows, each standing for some cells."""

    dtype = np.dtype(np.float64)
    offers = frozenset(["batches"])
    batch_count = 1
    """The data enters only through `targets`, so a stochastic step has nothing to sample."""

    def __init__(
        self, values: Sparse, bases: Floats, targets: Floats, count: float, normalise: Normalise = _softmax
    ) -> None:
        """`bases` are the rows' scores when every weight is 0."""
        self.size, self.observed, self._count = len(targets), count * targets, count
        self.example_count = math.ceil(count)
        self.copies = np.ones(self.size)
        self._values, self._bases, self._normalise = values, bases, normalise

    @cached_property
    def support(self) -> Array:
        return np.asarray((self._columns != 0) @ self._even_counts)

    @cached_property
    def mass(self) -> Array:
        return np.asarray(self._columns.power(2) @ self._even_counts)

    def probabilities(self, weights: Array) -> tuple[Floats, float]:
        """The probability of each row's cells together, and the objective's value."""
        probabilities, log_z = self._normalise(self._values @ weights + self._bases)
        # Where features overlap, some directions change no probability, and rounded targets tilt them a
        # little. Counting the rounding against the value keeps an optimizer from following that for ever.
        terms = self.observed * weights
        value = self._count * log_z - terms.sum() + _ROUNDING * np.abs(terms).sum()
        return probabilities, float(value) if math.isfinite(value) else math.inf

    def value_and_gradient(self, weights: Array, gradient: Array) -> float:
        probabilities, value = self.probabilities(weights)
        gradient[:] = self._count * (self._columns @ probabilities) - self.observed
        return value

    def sweep(self, weights: Array, steps: Array, first_rate: float, last_rate: float, seed: int) -> float:
        gradient = np.empty(self.size)
        value = self.value_and_gradient(weights, gradient)
        weights -= (first_rate + last_rate) / 2 * steps * gradient
        return value

    @cached_property
    def _columns(self) -> Sparse:
        return self._values.T.tocsr()

    @cached_property
    def _even_counts(self) -> Floats:
        return self._count * self.probabilities(np.zeros(self.size))[0]


class JointObjective(Likelihood):
    """A row is all the cells that have the same features, and its base is the log of their number."""

    offers = Likelihood.offers | {"feature sums"}

    def sum_levels(self, most: int) -> Floats:
        require_non_negative(self._values.data)
        return choose_levels(self._sums, most)

    def expectations(self, weights: Array, levels: Floats, expected: Array) -> float:
        probabilities, value = self.probabilities(weights)
        values, counts = self._values, self._count * probabilities
        expected[:] = 0
        _split(values.indptr, values.indices, values.data, counts, self._sums, levels, expected)
        return value

    @cached_property
    def _sums(self) -> Floats:
        return np.asarray(self._values @ np.ones(self.size))


@kernel
def _split(
    offsets: Array,
    features: Array,
    values: Floats,
    counts: Floats,
    sums: Floats,
    levels: Floats,
    expected: Floats,
) -> None:
    for row in range(len(counts)):
        level, share = place_on_levels(sums[row], levels)
        for entry in range(offsets[row], offsets[row + 1]):
            expected[level, features[entry]] += values[entry] * counts[row] * (1 - share)
            if share > 0:
                expected[level + 1, features[entry]] += values[entry] * counts[row] * share
