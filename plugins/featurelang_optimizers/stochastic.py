"""Stochastic descent with steps that need no tuning, and the head start that it gives other optimizers."""

from itertools import pairwise

import numpy as np

from featurelang.plugin import Batched, Curved, Objective, PenaltyTerms
from featurelang.runtime import Array, progress
from featurelang_optimizers.stopping import mean_squares

# Chosen on tagging, chunking and text classification. They change the speed, never the optimum.
_CURVATURE_OF_AN_EXAMPLE = 0.02
_CURVATURE_OF_A_BATCH = 0.04
_MOST_CHANGE_OF_SCORE = 3.5
_MOST_SHRINKAGE = 0.2
_MOST_GAIN_BY_AVERAGING = 3
_SWEEPS, _GENTLE_SWEEPS = 10, 2
_GENTLE_CHANGE, _CHANGE_AT_ERRORS = 1.5, 2.75
_CURVATURE_OF_AN_EARLY_BATCH, _EARLY_DAMPING = 0.8, 0.57
_MOMENTUM, _FIRST_SHRINKAGE, _MOST_PENALTY = 0.6, 0.3, 4.0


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

    def __init__(self, objective: Batched, penalty: PenaltyTerms, caution: float | None = None) -> None:
        """A head start gives `caution`, which divides the steps. By default a mean example sets it."""
        self._objective, self._penalty = objective, penalty
        curvature, copies = base_curvature(objective, penalty), objective.copies
        of_a_batch, damping = _CURVATURE_OF_AN_EARLY_BATCH, _EARLY_DAMPING
        if caution is None:
            caution = _reach(objective, curvature) / _MOST_CHANGE_OF_SCORE
            of_a_batch, damping = _CURVATURE_OF_A_BATCH, 1.0
        self._shrinkage = 1 / max(1 / _MOST_SHRINKAGE, caution)
        curvature /= self._shrinkage
        curvature += objective.mass * (of_a_batch / max(objective.batch_count, 1))
        # Averaging lets the copies take longer steps.
        steps = np.minimum(copies, _MOST_GAIN_BY_AVERAGING) / curvature
        # A sweep damps a batch by its errors times the rate, so the rate says how far an error moves a score.
        gain = float(copies.min(initial=_MOST_GAIN_BY_AVERAGING))
        gain **= 1 if penalty.nonsmooth else 0.5  # Under L1, noise also moves weights off zero.
        self._pace = damping * gain * min(max(caution, 1) * _MOST_SHRINKAGE, 1)
        self._steps, self._averaged_steps = steps / self._pace, steps / copies
        self._decay = (2 * penalty.quadratic * self._averaged_steps).astype(objective.dtype, copy=False)

    def sweep(self, weights: Array, first_rate: float, last_rate: float, seed: int) -> float:
        """Updates `weights`, and returns the batches' summed loss. A rate of 1 is the boldest that pays."""
        self.shrink(weights, (first_rate + last_rate) / 2)
        return self._move(weights, first_rate, last_rate, seed)

    def _move(self, weights: Array, first_rate: float, last_rate: float, seed: int) -> float:
        return self._objective.sweep(
            weights, self._steps, first_rate * self._pace, last_rate * self._pace, seed
        )

    def anneal(self, weights: Array, sweeps: int, rate: float, seed: int, task: str) -> None:
        """Sweeps at a rate that falls to 0, with no look at the whole loss between them."""
        rates = (rate * np.linspace(1, 0, sweeps + 1) ** 1.5).tolist()
        for done in range(sweeps):
            self.sweep(weights, rates[done], rates[done + 1], seed + done)
            progress(task, done + 1, sweeps)

    def hasten(self, weights: Array, sweeps: int, seed: int) -> None:
        """As `anneal`, for a start that full steps will finish. Each sweep repeats part of the last move.

        What early errors leave in directions that the data hardly sees would take full steps longest to undo.
        So the penalty starts too strong, and falls to its own strength with the rate.
        """
        before, extra = weights.copy(), min(_FIRST_SHRINKAGE / self._shrinkage, _MOST_PENALTY) - 1
        rates = np.cos(np.linspace(0, np.pi / 2, sweeps + 1)) ** 2
        for done, (first_rate, last_rate) in enumerate(pairwise(rates.tolist())):
            before -= weights
            before *= _MOMENTUM
            weights -= before
            before += weights
            self.shrink(weights, (first_rate + last_rate) / 2 * (1 + extra * first_rate))
            self._move(weights, first_rate, last_rate, seed + done)
            progress("warming up", done + 1, sweeps)

    def shrink(self, weights: Array, rate: float) -> None:
        """The penalty's proximal step, at a rate above 0."""
        if self._penalty.nonsmooth:
            steps = self._averaged_steps * rate
            weights -= np.clip(weights, -steps * self._penalty.below, steps * self._penalty.above)
        weights /= self._decay * rate + 1


def _reach(objective: Batched, base: Array) -> float:
    """How far a step of 1 / `base` on a mean example moves that example's own scores."""
    return float((objective.mass / base).sum()) / max(objective.example_count, 1)


def head_start(objective: Curved, penalty: PenaltyTerms, weights: Array) -> None:
    """A few sweeps, which get as far as dozens of full steps would.

    The hard examples set the pace, and may have far more features than the others. Gentle sweeps find them.
    """
    base, diagonal = base_curvature(objective, penalty), np.empty_like(weights)
    reach = _reach(objective, base)
    gentle = Descent(objective, penalty, reach / _GENTLE_CHANGE)
    for seed in range(_GENTLE_SWEEPS):
        gentle.sweep(weights, 1.0, 1.0, seed)
    del gentle
    loss = objective.curvature(weights, diagonal)
    at_errors = float((diagonal / base).sum()) / loss if 0 < loss < np.inf else reach
    descent = Descent(objective, penalty, min(max(at_errors, reach / 4), reach * 4) / _CHANGE_AT_ERRORS)
    sweeps = _SWEEPS * (2 if penalty.nonsmooth else 1)
    descent.hasten(weights, sweeps, _GENTLE_SWEEPS)
