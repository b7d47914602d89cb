"""Limited-memory BFGS, preconditioned by how often each feature occurs."""

import math
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from featurelang.plugin import Batched, Objective, PenaltyTerms, Report, Solution
from featurelang.runtime import Array
from featurelang_optimizers.memory import Memory
from featurelang_optimizers.stochastic import K, base_curvature, head_start

_SUFFICIENT_DECREASE = 1e-4
_MOST_TRIALS = 30
_FEWEST_BATCHES = 64


@dataclass(frozen=True)
class Lbfgs:
    """Quasi-Newton descent under any penalty. Ends within a share `tolerance` of the least loss."""

    memory: int = 6
    tolerance: float = 1e-3
    iterations: int = 5000

    handles: ClassVar = frozenset(["quadratic", "orthant", "smooth"])
    requires: ClassVar[frozenset[str]] = frozenset()

    def __post_init__(self) -> None:
        if not 1 <= self.memory <= 100:
            raise ValueError(f"memory must be from 1 to 100, not {self.memory}")
        if not 0 <= self.tolerance < 1:
            raise ValueError(f"tolerance must be 0 or more and below 1, not {self.tolerance}")
        if self.iterations < 1:
            raise ValueError(f"iterations must be 1 or more, not {self.iterations}")

    def minimize(self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report) -> Solution:
        weights = start.astype(objective.dtype)
        if "batches" in objective.offers and not penalty.smooth and not weights.any():
            batched = cast(Batched, objective)
            if batched.batch_count >= _FEWEST_BATCHES:
                head_start(batched, penalty, weights)
        search = _Search(
            objective, penalty, Memory(weights, _scaling(objective, penalty), penalty, self.memory)
        )
        falls: list[float] = []
        converged = not math.isfinite(search.loss)
        least = 1e-5 * abs(search.loss)
        while not converged and len(falls) < self.iterations:
            fall = search.step()
            if fall is None:
                converged = True
                break
            falls.append(fall)
            report(search.loss, search.memory.current.weights)
            LOG.append(
                (search.loss, fall, search.memory.gap_bound, search.memory.steepness * search.memory.scale)
            )
            allowed = self.tolerance * max(abs(search.loss), least)
            converged = _remaining(falls) <= allowed or (
                search.memory.gap_bound <= allowed and not penalty.smooth
            )
        return Solution(search.memory.current.weights, search.loss, len(falls), converged)


LOG = []


def _scaling(objective: Objective, penalty: PenaltyTerms) -> Array:
    """Half way, in logarithms, to the inverse of the Hessian's diagonal.

    Frequent features are nearly sums of rarer ones, so going all the way leaves flat valleys between them.
    """
    base = base_curvature(objective, penalty)
    return np.asarray(1 / np.sqrt(base) / np.sqrt(base + K["k"] * 2 * objective.mass))


def _remaining(falls: list[float]) -> float:
    """How much further the loss may fall, going by how its falls have been shrinking."""
    window = max(4, len(falls) // 4)
    if len(falls) < 2 * window:
        return math.inf
    earlier, later = sum(falls[-2 * window : -window]), sum(falls[-window:])
    return max(later, 3 * later * later / (earlier - later)) if later < earlier else math.inf


class _Search:
    """Steps along the directions that the memory proposes."""

    def __init__(self, objective: Objective, penalty: PenaltyTerms, memory: Memory) -> None:
        self._objective, self._smooth, self.memory = objective, penalty.smooth, memory
        self._precision = float(np.finfo(objective.dtype).eps)
        self.loss = self._try(0)[0]
        memory.accept()
        self._restart()

    def _restart(self) -> None:
        self.memory.forget()
        self.memory.scale = min(1, K["first"] * (abs(self.loss) or 1) / (self.memory.steepness or 1))

    def _try(self, length: float) -> tuple[float, float]:
        penalty, predicted = self.memory.move(length)
        weights, gradient, _ = self.memory.trial
        loss = penalty + self._objective.value_and_gradient(weights, gradient)
        return loss + (self._smooth(weights, gradient) if self._smooth else 0), predicted

    def step(self) -> float | None:
        """How far one step lowers the loss. None when the arithmetic allows no further progress."""
        fall = self._line_search()
        if fall is None and self.memory.forget():
            self._restart()
            fall = self._line_search()
        return fall

    def _line_search(self) -> float | None:
        self.memory.aim()
        length, noise = 1.0, 4 * self._precision * abs(self.loss)
        for _ in range(_MOST_TRIALS):
            loss, predicted = self._try(length)
            if abs(predicted) <= self._precision * noise:
                break
            if predicted < 0 and loss <= self.loss + _SUFFICIENT_DECREASE * predicted + noise:
                fall, self.loss = self.loss - loss, loss
                curvature = self.memory.accept()
                # Gradients still measure a fall that is lost in the rounding of the loss.
                return fall if fall > 4 * noise else abs(predicted + curvature / 2)
            excess = loss - self.loss - predicted
            length *= min(max(-predicted / (2 * excess), 0.02), 0.5) if predicted < 0 < excess else 0.1
        return None
