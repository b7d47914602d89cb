"""Stochastic descent with steps that need no tuning, and the head start that it gives other optimizers."""

import numpy as np

from featurelang.plugin import Batched, Objective, PenaltyTerms
from featurelang.runtime import Array, progress
from featurelang_optimizers.stopping import mean_squares

# Chosen on tagging, chunking and text classification. They change the speed, never the optimum.
_CURVATURE_OF_AN_EXAMPLE = 0.02
_CURVATURE_OF_A_BATCH = 0.04
_MOST_CHANGE_OF_SCORE = 3.5
_MOST_SHRINKAGE = 0.2
_MOST_GAIN_BY_AVERAGING = 3
_SWEEPS = 12


def base_curvature(objective: Objective, penalty: PenaltyTerms) -> Array:
    """About the least curvature that each weight meets: the penalty's, and a little of one example's."""
    curvature = mean_squares(objective)
    curvature *= _CURVATURE_OF_AN_EXAMPLE
    curvature += 2 * penalty.quadratic
    return curvature


class Descent:
    """Sweeps over an objective's minibatches. The penalty acts once a sweep, as one more batch.

    Steps go by the penalty's curvature and hardly by the data's. That keeps the weights out of the
    directions that no example can see, which only the penalty would bring them back from, slowly.
    """

    def __init__(self, objective: Batched, penalty: PenaltyTerms) -> None:
        self._objective, self._penalty = objective, penalty
        curvature, copies = base_curvature(objective, penalty), objective.copies
        reach = float((objective.mass / curvature).sum()) / max(objective.example_count, 1)
        curvature *= max(1 / _MOST_SHRINKAGE, reach / _MOST_CHANGE_OF_SCORE)
        curvature /= np.minimum(copies, _MOST_GAIN_BY_AVERAGING)
        curvature += objective.mass * (_CURVATURE_OF_A_BATCH / max(objective.batch_count, 1))
        self._steps = 1 / curvature
        self._averaged_steps = self._steps / copies
        self._decay = (2 * penalty.quadratic * self._averaged_steps).astype(objective.dtype, copy=False)

    def sweep(self, weights: Array, first_rate: float, last_rate: float, seed: int) -> float:
        """Updates `weights`, and returns the batches' summed loss. A rate of 1 is the boldest that pays."""
        self.shrink(weights, (first_rate + last_rate) / 2)
        return self._objective.sweep(weights, self._steps, first_rate, last_rate, seed)

    def anneal(self, weights: Array, sweeps: int, rate: float, seed: int, task: str) -> None:
        """Sweeps at a rate that falls to 0, with no look at the whole loss between them."""
        rates = (rate * np.linspace(1, 0, sweeps + 1) ** 1.5).tolist()
        for done in range(sweeps):
            self.sweep(weights, rates[done], rates[done + 1], seed + done)
            progress(task, done + 1, sweeps)

    def shrink(self, weights: Array, rate: float) -> None:
        """The penalty's proximal step, at a rate above 0."""
        if self._penalty.nonsmooth:
            steps = self._averaged_steps * rate
            weights -= np.clip(weights, -steps * self._penalty.below, steps * self._penalty.above)
        weights /= self._decay * rate + 1


def head_start(objective: Batched, penalty: PenaltyTerms, weights: Array) -> None:
    """A few sweeps, which get as far as dozens of full steps would."""
    sweeps = _SWEEPS * (2 if penalty.nonsmooth else 1)
    Descent(objective, penalty).anneal(weights, sweeps, 1.0, 0, "warming up")
