"""The loss that the slow optimizers descend, and when they have gone far enough."""

import math

import numpy as np

from featurelang.plugin import Objective, PenaltyTerms, Solution
from featurelang.runtime import Array
from featurelang_optimizers.lbfgs import Lbfgs
from featurelang_optimizers.stopping import Tolerance, dot

_PATIENCE = 4
_SHARE_FOR_THE_BOUND = 0.2


class SmoothLoss:
    """An objective with a differentiable penalty, and the judge of a descent on it."""

    def __init__(self, objective: Objective, penalty: PenaltyTerms, tolerance: Tolerance) -> None:
        self._objective, self._penalty, self._smooth = objective, penalty, penalty.smooth
        self._tolerance = tolerance
        self.quadratic = np.full(objective.size, penalty.quadratic, objective.dtype)
        self._rounding: float = float(np.finfo(objective.dtype).eps) ** 1.5
        self._small_falls = 0
        self._lower_bound: float | None = None

    def __call__(self, weights: Array, gradient: Array) -> float:
        return self._objective.value_and_gradient(weights, gradient) + self.penalise(weights, gradient)

    def penalise(self, weights: Array, gradient: Array) -> float:
        """The penalty. Adds to the gradient."""
        pull = self.quadratic * weights
        gradient += 2 * pull
        return dot(pull, weights) + (self._smooth(weights, gradient) if self._smooth else 0.0)

    def ends(self, loss: float, weights: Array, fall: float) -> bool:
        """Whether to stop after a step that lowered the loss by `fall`."""
        self._small_falls += fall <= self._tolerance.share * abs(loss)
        if fall <= self._rounding * abs(loss) or self._tolerance.is_met(loss, math.inf):
            return True
        return self._small_falls >= _PATIENCE and self.converged(loss, weights, stalled=False)

    def solution(self, loss: float, weights: Array, iterations: int) -> Solution:
        """That of a run which has ended before its limit."""
        converged = math.isfinite(loss) and self.converged(loss, weights, stalled=True)
        return Solution(weights, loss, iterations, converged)

    def converged(self, loss: float, weights: Array, stalled: bool) -> bool:
        """A slow method's own points bound the least loss poorly, so one run of L-BFGS finds the bound."""
        if self._lower_bound is None:
            bounder = Lbfgs(tolerance=_SHARE_FOR_THE_BOUND * self._tolerance.share)
            found, gap = bounder.solve(self._objective, self._penalty, weights, lambda loss, weights: None)
            self._lower_bound = found.loss - gap
        return self._tolerance.is_met(loss, loss - self._lower_bound, stalled)
