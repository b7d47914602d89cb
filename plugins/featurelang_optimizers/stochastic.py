"""Stochastic descent with steps that need no tuning, and the quick start that it gives other optimizers."""

import numpy as np

from featurelang.plugin import Batched, Objective, PenaltyTerms
from featurelang.runtime import Array, progress

K = dict(unit=0.05, rate=2.5, cap=0.3, freq=0.02, sweeps=6, threads=3, k=0.1, first=0.05)


def base_curvature(objective: Objective, penalty: PenaltyTerms) -> Array:
    """About the least curvature that a weight meets: the penalty's, and a little of one example's."""
    support = objective.support
    squares = np.divide(objective.mass, support, out=np.ones_like(support), where=objective.mass > 0)
    squares *= K["unit"]
    squares += 2 * penalty.quadratic
    return squares


class Descent:
    """Sweeps over an objective's minibatches. The penalty acts once a sweep, as if it were one more batch."""

    def __init__(self, objective: Batched, penalty: PenaltyTerms) -> None:
        self._objective, self._penalty = objective, penalty
        curvature, copies = base_curvature(objective, penalty), objective.copies
        # Steps in proportion to the penalty's inverse keep the weights out of directions that the data cannot see.
        example = float((objective.mass / curvature).sum()) / max(objective.example_count, 1e-30)
        rate = min(K["cap"], K["rate"] / max(example, 1e-30))
        curvature /= np.minimum(copies, K["threads"]) * rate
        curvature += objective.mass * (K["freq"] / objective.batch_count)
        self._steps = 1 / curvature
        self._averaged = self._steps / copies

    def sweep(self, weights: Array, first_rate: float, last_rate: float, seed: int) -> float:
        """Updates `weights`, and returns the batches' summed loss. A rate of 1 is the boldest that is safe."""
        self.shrink(weights, (first_rate + last_rate) / 2)
        return self._objective.sweep(weights, self._steps, first_rate, last_rate, seed)

    def shrink(self, weights: Array, rate: float) -> None:
        """The penalty's proximal step."""
        penalty, steps = self._penalty, self._averaged * rate
        if np.any(penalty.above) or np.any(penalty.below):
            weights -= np.clip(weights, -steps * penalty.below, steps * penalty.above)
        steps *= 2 * penalty.quadratic
        steps += 1
        weights /= steps


def head_start(objective: Batched, penalty: PenaltyTerms, weights: Array) -> None:
    """A few sweeps with a falling rate, which get as far as dozens of full steps would."""
    descent, n = Descent(objective, penalty), K["sweeps"]
    for done in range(n):
        descent.sweep(weights, 1 - done / n, 1 - (done + 1) / n, done)
        progress("warming up", done + 1, n)
