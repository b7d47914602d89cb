"""The loss that the slow optimizers descend, and when they have gone far enough."""

import numpy as np

from featurelang.plugin import Objective, PenaltyTerms
from featurelang.runtime import Array
from featurelang_optimizers.lbfgs import Lbfgs
from featurelang_optimizers.stopping import dot, remaining

_CAUTION = 6
_PATIENCE = 10
_EARLY = 80
_SCOUTING_STEPS = 100
_SCOUTING_SHARE = 0.2


class SmoothLoss:
    """An objective with a differentiable penalty, and the record of a descent on it."""

    def __init__(self, objective: Objective, penalty: PenaltyTerms, tolerance: float) -> None:
        self._objective, self._smooth, self._tolerance = objective, penalty.smooth, tolerance
        self._penalty = penalty
        self.quadratic = np.full(objective.size, penalty.quadratic, objective.dtype)
        convex = self.quadratic.all() and not penalty.smooth
        self._flatness = 1 / (4 * self.quadratic) if convex else None
        self._falls: list[float] = []
        self._calm = 0
        self._rounding: float = float(np.finfo(objective.dtype).eps) ** 1.5
        self._least: float | None = None
        self._scouted: float | None = None

    def __call__(self, weights: Array, gradient: Array) -> float:
        return self._objective.value_and_gradient(weights, gradient) + self.penalise(weights, gradient)

    def penalise(self, weights: Array, gradient: Array) -> float:
        """The penalty. Adds to the gradient."""
        pull = self.quadratic * weights
        gradient += 2 * pull
        return dot(pull, weights) + (self._smooth(weights, gradient) if self._smooth else 0.0)

    def converged(self, loss: float, gradient: Array, fall: float, weights: Array | None = None) -> bool:
        """Takes note of a step that lowered the loss by `fall`.

        Falls that shrink can hide a long, flat valley. Given `weights`, it looks for one before it says yes.
        """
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
        if fall <= self._rounding * abs(loss):
            return True
        if weights is None:
            return self._calm >= _PATIENCE
        if self._scouted is None and self._calm >= _PATIENCE:
            self._scouted = self._scout(weights)
        noise = 4 * float(np.finfo(weights.dtype).eps) * abs(loss)
        return self._scouted is not None and loss - self._scouted <= (1 - _SCOUTING_SHARE) * allowed + noise

    def _scout(self, weights: Array) -> float:
        """The loss that some quasi-Newton steps reach from here. Their weights are not used."""
        scout = Lbfgs(tolerance=_SCOUTING_SHARE * self._tolerance, iterations=_SCOUTING_STEPS)
        return scout.minimize(self._objective, self._penalty, weights, lambda loss, weights: None).loss
