"""The history of L-BFGS, in vectors that are read only twice an iteration.

The two-loop recursion runs on inner products that one pass gathers, and gives coefficients from which
a second pass builds the next point (Chen, Wang and Zhou 2014). With an L1 term or bounds, steps stay
within an orthant (Andrew and Gao 2007).
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from featurelang.plugin import PenaltyTerms
from featurelang.runtime import Array, Floats, Offsets, kernel, parallel_map, shares
from featurelang_optimizers.stopping import dot

_CHUNK = 8192


class Terms(NamedTuple):
    scaling: Array
    """The diagonal first guess at the inverse Hessian."""
    quadratic: Array
    above: Array
    """Empty, as is `below`, when the penalty is differentiable at zero."""
    below: Array


class Point(NamedTuple):
    weights: Array
    gradient: Array
    """Of the loss's differentiable part."""
    slope: Array
    """The subgradient nearest to zero. Under a smooth penalty it is the same array as `gradient`."""


class Products(NamedTuple):
    """Inner products by pair. Those between a change and a change or the slope are under `scaling`."""

    step_slopes: Floats
    change_slopes: Floats
    step_changes: Floats
    change_changes: Floats


class History:
    """The current point, a trial point, and the latest pairs of a step and its change in the gradient."""

    def __init__(self, start: Array, scaling: Array, penalty: PenaltyTerms, capacity: int) -> None:
        size, dtype, nonsmooth = len(start), start.dtype, penalty.nonsmooth

        def spelt_out(term: Array | float) -> Array:
            return np.ascontiguousarray(term, dtype) if np.ndim(term) else np.full(size, term, dtype)

        sides = (spelt_out(x) if nonsmooth else np.empty(0, dtype) for x in (penalty.above, penalty.below))
        self.terms = Terms(spelt_out(scaling), spelt_out(penalty.quadratic), *sides)

        def point(weights: Array) -> Point:
            gradient = np.zeros(size, dtype)
            return Point(weights, gradient, np.zeros(size, dtype) if nonsmooth else gradient)

        if nonsmooth:
            start[((start > 0) & np.isinf(penalty.above)) | ((start < 0) & np.isinf(penalty.below))] = 0
        self.current, self.trial = point(start), point(np.empty(size, dtype))
        self._pairs = np.empty((capacity, 2, size), dtype)
        self._order: list[int] = []
        self._products = Products(*np.zeros((2, capacity)), *np.zeros((2, capacity, capacity)))
        self._coefficients = np.zeros((capacity, 2))
        self._shares = shares(size)
        self.scale = 0.0
        """What `scaling` is multiplied by."""
        self.steepness = 0.0
        """The slope's squared length under `scaling`."""

    def forget(self) -> bool:
        """Drops the pairs, and says whether there were any."""
        had, self._order = bool(self._order), []
        return had

    def aim(self) -> None:
        """Finds the quasi-Newton step, as a combination of the pairs and the slope."""
        step_slopes, change_slopes, step_changes, change_changes = (x.tolist() for x in self._products)
        on_steps: dict[int, float] = {}
        on_changes: dict[int, float] = {}
        for pair in reversed(self._order):
            along = step_slopes[pair] + sum(step_changes[pair][later] * x for later, x in on_changes.items())
            on_changes[pair] = -along / step_changes[pair][pair]
        for pair in self._order:
            along = change_slopes[pair] + sum(
                change_changes[pair][other] * x for other, x in on_changes.items()
            )
            along = (
                sum(step_changes[earlier][pair] * x for earlier, x in on_steps.items()) - self.scale * along
            )
            on_steps[pair] = on_changes[pair] - along / step_changes[pair][pair]
            self._coefficients[pair] = on_steps[pair], -self.scale * on_changes[pair]

    def move(self, length: float) -> tuple[float, float]:
        """Sets the trial weights. Returns their penalty, and the change in loss that the slope predicts."""
        order, dtype = np.array(self._order, np.int64), self._pairs.dtype
        on_pairs, on_slope = (self._coefficients * length).astype(dtype), dtype.type(-self.scale * length)
        vectors = self.terms, self.current, self.trial.weights, self._pairs

        def run(share: tuple[int, int]) -> tuple[float, float]:
            return _move(share[0], share[1], *vectors, order, on_pairs, on_slope)

        penalty, predicted = map(sum, zip(*parallel_map(run, self._shares), strict=True))
        return penalty, predicted

    def trial_curvature(self) -> float:
        """The step to the trial point, times the change in the gradient."""
        (before, old_gradient, _), (weights, gradient, _) = self.current, self.trial
        return dot(weights - before, gradient + 2 * self.terms.quadratic * weights - old_gradient)

    def accept(self) -> None:
        """Moves to the trial point, whose gradient lacks the quadratic term."""
        capacity = len(self._pairs)
        new = (
            self._order.pop(0)
            if len(self._order) == capacity
            else min(set(range(capacity)) - set(self._order))
        )
        order = np.array([*self._order, new])

        def run(share: tuple[int, int]) -> Floats:
            return _absorb(*share, self.terms, self.current, self.trial, self._pairs, order)

        sums = reduce(np.add, parallel_map(run, self._shares))
        self.current, self.trial = self.trial, self.current
        self.steepness = float(sums[-1, 0])
        step_slopes, change_slopes, step_changes, change_changes = self._products
        step_slopes[order], change_slopes[order], both, changes = sums[:-1].T
        step_changes[order, new] = both
        change_changes[new, order] = change_changes[order, new] = changes
        if both[-1] > 0 and changes[-1] > 0:
            self._order.append(new)
            self.scale = float(both[-1] / changes[-1])
        else:
            self.scale *= 2


@kernel
def _move(
    first: int, last: int, terms: Terms, current: Point, trial: Array, pairs: Array,
    order: Offsets, coefficients: Array, on_slope: float,
) -> tuple[float, float]:  # fmt: skip
    scaling, quadratic, above, below = terms
    weights, _, slope = current
    scaled, plain = np.empty(_CHUNK, trial.dtype), np.empty(_CHUNK, trial.dtype)
    zero = trial.dtype.type(0)
    penalty = predicted = 0.0
    for start in range(first, last, _CHUNK):
        low, count = np.uint64(start), np.uint64(min(_CHUNK, last - start))
        for at in range(count):
            scaled[at], plain[at] = on_slope * slope[low + at], zero
        for pair in order:
            on_step, on_change = coefficients[pair, 0], coefficients[pair, 1]
            for at in range(count):
                plain[at] += on_step * pairs[pair, 0, low + at]
                scaled[at] += on_change * pairs[pair, 1, low + at]
        for at in range(count):
            trial[low + at] = weights[low + at] + (plain[at] + scaling[low + at] * scaled[at])
        if len(above):
            for at in range(low, low + count):
                side = weights[at] if weights[at] != 0 else -slope[at]
                rising, falling = (side > 0) & (trial[at] > 0), (side < 0) & (trial[at] < 0)
                up, down = above[at], below[at]
                trial[at] = trial[at] if rising | falling else zero
                penalty += (up if rising else -down if falling else zero) * np.float64(trial[at])
        for at in range(low, low + count):
            penalty += quadratic[at] * np.float64(trial[at]) * trial[at]
            predicted += slope[at] * (trial[at] - weights[at])
    return penalty, predicted


@kernel
def _absorb(
    first: int, last: int, terms: Terms, old: Point, new: Point, pairs: Array, order: Offsets
) -> Floats:
    """Completes `new`, and stores the last pair of `order`.

    Returns a row for each pair: step·slope, change·slope, step·new change and change·new change, those of
    changes being under `scaling`. A last row has the steepness.
    """
    scaling, quadratic, above, below = terms
    (before, old_gradient, _), (weights, gradient, slope), latest = old, new, order[-1]
    sums = np.empty((len(order) + 1, 4))
    sums[:] = 0
    scaled_slope, scaled_change = np.empty(_CHUNK, weights.dtype), np.empty(_CHUNK, weights.dtype)
    zero = weights.dtype.type(0)
    for start in range(first, last, _CHUNK):
        low, count = np.uint64(start), np.uint64(min(_CHUNK, last - start))
        for at in range(low, low + count):
            gradient[at] += quadratic[at] * (weights[at] + weights[at])
        for at in range(low, low + count):
            pairs[latest, 0, at] = weights[at] - before[at]
        for at in range(low, low + count):
            pairs[latest, 1, at] = gradient[at] - old_gradient[at]
        if len(above):
            for at in range(low, low + count):
                right, left = gradient[at] + above[at], gradient[at] - below[at]
                at_zero = min(right, zero) + max(left, zero)
                slope[at] = right if weights[at] > 0 else left if weights[at] < 0 else at_zero
            # A weight that rests at zero is no part of the problem being modelled.
            for at in range(low, low + count):
                resting = (weights[at] == 0) & (before[at] == 0)
                pairs[latest, 1, at] = zero if resting else pairs[latest, 1, at]
        steepness = zero
        for at in range(count):
            scaled_slope[at] = scaling[low + at] * slope[low + at]
            scaled_change[at] = scaling[low + at] * pairs[latest, 1, low + at]
            steepness += scaled_slope[at] * slope[low + at]
        sums[-1, 0] += steepness
        for place, pair in enumerate(order):
            step_slope = change_slope = step_change = change_change = zero
            for at in range(count):
                step, change = pairs[pair, 0, low + at], pairs[pair, 1, low + at]
                step_slope += step * slope[low + at]
                change_slope += change * scaled_slope[at]
                step_change += step * pairs[latest, 1, low + at]
                change_change += change * scaled_change[at]
            sums[place, 0] += step_slope
            sums[place, 1] += change_slope
            sums[place, 2] += step_change
            sums[place, 3] += change_change
    return sums
