"""When an optimizer is near enough to the least loss to stop: a bound on the duality gap.

The loss is convex, and its L2 term Σq·w² makes it strongly so. Every point w, with its loss F and a
subgradient s, therefore gives a parabola under the whole loss: F + s·(v - w) + Σq·(v - w)². Any average of
such parabolas is under it too, and the bottom of that average is a lower bound on the least loss. Each new
parabola is averaged in with the share that raises the bottom most (Drusvyatskiy, Fazel and Roy 2018).

Where q is 0 or tiny the bottom is uselessly deep, so it is sought within a radius R of the weights. For any
μ ≥ 0 that costs no more than μ·R², and lets μ stand in for a smaller q. Lengths are in units of score: each
weight times the root mean square of its feature.
"""

import math

import numpy as np

from featurelang.plugin import Objective
from featurelang.runtime import Array, kernel, parallel_map, shares

_EXACT = 1e-15
_LEAST_RADIUS = 100.0
_FIRST_FLOOR, _LEAST_FLOOR = 1e-4, 1e-30
_NEGLIGIBLE_LOSS = 1e-4


def check_options(tolerance: float | None, iterations: int) -> None:
    if tolerance is not None and not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be 0 or more and below 1, not {tolerance}")
    if iterations < 1:
        raise ValueError(f"iterations must be 1 or more, not {iterations}")


class Tolerance:
    """The share of the least loss by which a fit may miss it."""

    def __init__(self, objective: Objective, share: float | None, usual: float = 1e-3) -> None:
        """By default, an objective in double precision is solved as exactly as it can be."""
        self.share = share if share is not None else _EXACT if objective.dtype == np.float64 else usual
        self._provable = math.sqrt(np.finfo(objective.dtype).eps)
        self._examples = float(objective.support.max(initial=0))

    def is_met(self, loss: float, gap: float, stalled: bool = False) -> bool:
        """A run that rounding has `stalled` need prove no more than its precision can."""
        share = max(self.share, self._provable) if stalled else self.share
        # On separable data the loss tends to 0, and no share of it is ever small.
        return bool(
            gap <= share * (abs(loss) - gap) or abs(loss) <= _NEGLIGIBLE_LOSS * share * self._examples
        )


class LowerBound:
    """The average parabola of the points so far, as `offset + plane·v + Σq·v²`."""

    def __init__(self, objective: Objective, quadratic: Array) -> None:
        self._quadratic, self._squares = quadratic, mean_squares(objective)
        self._plane, self._offset = np.zeros_like(quadratic), -math.inf
        self._floor = _FIRST_FLOOR
        """μ."""
        self._shares = shares(objective.size)
        self.gap = math.inf
        """How far the latest point may be above the least loss."""

    def add(self, loss: float, weights: Array, slope: Array) -> None:
        floor, vectors = self._floor, (self._plane, self._quadratic, weights, slope)
        parts = parallel_map(lambda share: _compare(*share, *vectors, self._squares, floor), self._shares)
        height, length, floored, old, cross, apart = map(sum, zip(*parts, strict=True))
        # The average is above the loss only by rounding, or if the loss is not convex. Both count against it.
        error = abs(loss - self._offset - height)
        new = min(max((error / 2 - cross) / apart, 0.0), 1.0) if apart > 0 else 1.0
        error = (1 - new) * error if new < 1 else 0.0
        heights = parallel_map(lambda share: _average(*share, *vectors, new), self._shares)
        self._offset = loss - error - sum(heights)
        depth = max(old + new * (2 * cross + new * apart), _EXACT * old)
        radius_squared = max(length, _LEAST_RADIUS**2)
        self.gap = error + depth + (floor * radius_squared if floored else 0.0)
        # The best μ for this point, if q is 0, serves for the next.
        self._floor = max(math.sqrt(floor * depth / radius_squared), _LEAST_FLOOR)


def mean_squares(objective: Objective) -> Array:
    """Of each weight's feature, where it fires."""
    mass = objective.mass
    return np.asarray(np.divide(mass, objective.support, out=np.ones_like(mass), where=mass > 0))


def dot(left: Array, right: Array) -> float:
    """Without BLAS, whose idle threads would spin against ours."""
    return float(np.multiply(left, right).sum(dtype=np.float64))


@kernel
def _compare(
    first: int, last: int, plane: Array, quadratic: Array, weights: Array, slope: Array,
    squares: Array, floor: float,
) -> tuple[float, float, int, float, float, float]:  # fmt: skip
    """The average's height less its offset, the weights' squared length, and how many q are below `floor`.

    Then the terms of the depth, old + 2·cross·new + apart·new², if `slope` gets the share `new`.
    """
    height = length = old = cross = apart = 0.0
    floored = 0
    for at in range(np.uint64(first), np.uint64(last)):
        weight, least = np.float64(weights[at]), floor * squares[at]
        own = plane[at] + 2 * quadratic[at] * weight
        change, flatness = slope[at] - own, 0.25 / max(np.float64(quadratic[at]), least)
        height += (plane[at] + quadratic[at] * weight) * weight
        length += squares[at] * weight * weight
        floored += quadratic[at] < least
        old += own * own * flatness
        cross += own * change * flatness
        apart += change * change * flatness
    return height, length, floored, old, cross, apart


@kernel
def _average(
    first: int, last: int, plane: Array, quadratic: Array, weights: Array, slope: Array, new: float
) -> float:
    """Gives the parabola of `slope` the share `new`. Returns the height at `weights`, less the offset."""
    height = 0.0
    for at in range(np.uint64(first), np.uint64(last)):
        weight = np.float64(weights[at])
        plane[at] = (1 - new) * plane[at] + new * (slope[at] - 2 * quadratic[at] * weight)
        height += (plane[at] + quadratic[at] * weight) * weight
    return height
