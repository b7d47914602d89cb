"""When an optimizer is near enough to the optimum to stop."""

import math
from collections.abc import Sequence

import numpy as np

from featurelang.plugin import Objective, PenaltyTerms
from featurelang.runtime import Array

_EXACT = 1e-15
_CAUTION = 6
_PATIENCE = 10
_EARLY = 80


def check_options(tolerance: float | None, iterations: int) -> None:
    if tolerance is not None and not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be 0 or more and below 1, not {tolerance}")
    if iterations < 1:
        raise ValueError(f"iterations must be 1 or more, not {iterations}")


def tolerance_for(objective: Objective, tolerance: float | None, usual: float = 1e-3) -> float:
    """By default, an objective in double precision is solved as exactly as it can be."""
    if tolerance is not None:
        return tolerance
    return _EXACT if objective.dtype == np.float64 else usual


def remaining(falls: Sequence[float]) -> float:
    """How much further the loss may fall, going by how its falls have been shrinking."""
    window = max(4, len(falls) // 4)
    if len(falls) < 2 * window:
        return math.inf
    earlier, later = sum(falls[-2 * window : -window]), sum(falls[-window:])
    return max(later, 3 * later * later / (earlier - later)) if later < earlier else math.inf


def dot(left: Array, right: Array) -> float:
    """Without BLAS, whose idle threads would spin against ours."""
    return float(np.multiply(left, right).sum(dtype=np.float64))


class SmoothLoss:
    """An objective with a differentiable penalty, and the record of a descent on it."""

    def __init__(self, objective: Objective, penalty: PenaltyTerms, tolerance: float) -> None:
        self._objective, self._smooth, self._tolerance = objective, penalty.smooth, tolerance
        self.quadratic = np.full(objective.size, penalty.quadratic, objective.dtype)
        convex = self.quadratic.all() and not penalty.smooth
        self._flatness = 1 / (4 * self.quadratic) if convex else None
        self._falls: list[float] = []
        self._calm, self._rounding = 0, float(np.finfo(objective.dtype).eps) ** 1.5
        self._least: float | None = None

    def __call__(self, weights: Array, gradient: Array) -> float:
        return self._objective.value_and_gradient(weights, gradient) + self.penalise(weights, gradient)

    def penalise(self, weights: Array, gradient: Array) -> float:
        """The penalty. Adds to the gradient."""
        pull = self.quadratic * weights
        gradient += 2 * pull
        return dot(pull, weights) + (self._smooth(weights, gradient) if self._smooth else 0.0)

    def converged(self, loss: float, gradient: Array, fall: float) -> bool:
        """Takes note of a step that lowered the loss by `fall`."""
        self._falls.append(fall)
        if self._least is None:
            self._least = 1e-3 * abs(loss + fall)
        allowed = self._tolerance * max(abs(loss), self._least)
        # By strong convexity, the loss can fall no further than this.
        if self._flatness is not None:
            if dot(gradient * self._flatness, gradient) <= allowed:
                return True
            if len(self._falls) < _EARLY:  # The first quick falls hide the slow ones.
                return fall <= self._rounding * abs(loss)
        # Slow methods have long tails, which their falls understate. A long record is read less often.
        if len(self._falls) % (1 + len(self._falls) // 200) == 0:
            self._calm = self._calm + 1 if _CAUTION * remaining(self._falls) <= allowed else 0
        return self._calm >= _PATIENCE or fall <= self._rounding * abs(loss)
