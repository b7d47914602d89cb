"""An optimizer: proximal gradient descent with momentum."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from featurelang.plugin import Objective, PenaltyTerms, Report, Solution
from featurelang.runtime import Array

_WINDOW = 10


@dataclass(frozen=True)
class Fista:
    """Accelerated proximal gradient descent. Ends when ten steps lower the loss by a share `tolerance`."""

    tolerance: float = 1e-5
    iterations: int = 5000

    handles: ClassVar = frozenset({"quadratic", "orthant"})
    requires: ClassVar[frozenset[str]] = frozenset()

    def minimize(self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report) -> Solution:
        weights, ahead = start.copy(), start.copy()
        gradient, spare = np.empty_like(start), np.empty_like(start)
        curvature = (objective.mass + 1) / 16  # Rare features take longer steps.
        losses, run = [np.inf], 0
        for iteration in range(1, self.iterations + 1):
            value = objective.value_and_gradient(ahead, gradient)
            while True:
                trial = _proximal(ahead - gradient / curvature, 1 / curvature, penalty).astype(start.dtype)
                reached, move = objective.value_and_gradient(trial, spare), trial - ahead
                if reached <= value * (1 + 1e-6) + (gradient + curvature * move / 2) @ move:
                    break
                curvature = curvature * 2
            losses.append(reached + _cost(trial, penalty))
            run = run + 1 if losses[-1] < losses[-2] else 0  # Momentum starts afresh when it overshoots.
            weights, ahead = trial, trial + run / (run + 3) * (trial - weights)
            report(losses[-1], weights)
            if iteration > _WINDOW and np.ptp(losses[-_WINDOW:]) <= self.tolerance * losses[-1]:
                return Solution(weights, losses[-1], iteration, converged=True)
        return Solution(weights, losses[-1], self.iterations, converged=False)


def _proximal(target: Array, steps: Array, penalty: PenaltyTerms) -> Array:
    """The weights that minimise the penalty plus (w - target)² / (2·step)."""
    shrunk = np.maximum(target - steps * penalty.above, 0) + np.minimum(target + steps * penalty.below, 0)
    return np.asarray(shrunk / (1 + 2 * steps * penalty.quadratic))


def _cost(weights: Array, penalty: PenaltyTerms) -> float:
    slopes = np.where(weights > 0, penalty.above, np.where(weights < 0, penalty.below, 0))
    return float(np.sum(penalty.quadratic * weights**2 + slopes * np.abs(weights)))
