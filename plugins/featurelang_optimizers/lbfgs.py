"""Limited-memory BFGS, preconditioned by how often each feature occurs."""

import math
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from featurelang.plugin import Batched, Objective, PenaltyTerms, Report, Solution
from featurelang.runtime import Array
from featurelang_optimizers.memory import Memory
from featurelang_optimizers.stochastic import base_curvature, head_start
from featurelang_optimizers.stopping import check_options, remaining, tolerance_for

_SUFFICIENT_DECREASE = 1e-4
_MOST_TRIALS = 30
_FIRST_FALL = 0.05
# With fewer batches the sweeps get nowhere, and with fewer weights full steps get there sooner, but for L1.
_FEWEST_BATCHES, _FEWEST_WEIGHTS = 64, 128
_CURVATURE_OF_MASS = 0.8
_NUMBERS_REMEMBERED = 1_000_000
_CAUTION = 1.5
# Steps that stay within an orthant can crawl for dozens of iterations, and then speed up again.
_CAUTION_AT_CORNERS, _MOST_WEIGHTS_FOR_IT = 150, 1000


@dataclass(frozen=True)
class Lbfgs:
    """Quasi-Newton descent under any penalty. It ends within a share `tolerance` of the least loss."""

    memory: int | None = None
    """How many steps it remembers. By default from 50 down to 6, as the weights grow in number."""
    tolerance: float | None = None
    """By default 0.001, and for a joint model as near as the arithmetic allows."""
    iterations: int = 5000

    handles: ClassVar[frozenset[str]] = frozenset(["quadratic", "orthant", "smooth"])
    requires: ClassVar[frozenset[str]] = frozenset()

    def __post_init__(self) -> None:
        if self.memory is not None and not 1 <= self.memory <= 200:
            raise ValueError(f"memory must be from 1 to 200, not {self.memory}")
        check_options(self.tolerance, self.iterations)

    def minimize(self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report) -> Solution:
        weights = start.astype(objective.dtype)
        if "batches" in objective.offers and not penalty.smooth and not weights.any():
            batched = cast(Batched, objective)
            pays = penalty.cornered or objective.size >= _FEWEST_WEIGHTS
            if batched.batch_count >= _FEWEST_BATCHES and pays:
                head_start(batched, penalty, weights)
        # Problems with few weights are cheap to be thorough with, and their correlated columns make plateaus.
        affordable = min(max(_NUMBERS_REMEMBERED // max(objective.size, 1), 6), 50)
        memory = Memory(weights, _scaling(objective, penalty), penalty, self.memory or affordable)
        search = _Search(objective, penalty, memory)
        tolerance = tolerance_for(objective, self.tolerance)
        may_crawl = penalty.cornered and objective.size <= _MOST_WEIGHTS_FOR_IT
        caution = _CAUTION_AT_CORNERS if may_crawl else _CAUTION
        # On separable data the loss tends to 0, and no share of it is ever small.
        examples = float(objective.support.max(initial=0))
        negligible = 1e-4 * tolerance * examples
        falls: list[float] = []
        converged = False
        while not converged and len(falls) < self.iterations and math.isfinite(search.loss):
            if (fall := search.step()) is None:
                # Rounding has the last word. With the slope still steep, that is a failure.
                converged = memory.steepness <= 1e-3 * max(abs(search.loss), examples * 1e-3)
                break
            falls.append(fall)
            report(search.loss, memory.current.weights)
            gap = caution * remaining(falls) if len(falls) >= max(affordable, 10) else math.inf
            gap = gap if penalty.smooth else min(gap, memory.gap_bound)
            converged = gap <= tolerance * (abs(search.loss) - gap) or abs(search.loss) <= negligible
        return Solution(memory.current.weights, search.loss, len(falls), bool(converged))


def _scaling(objective: Objective, penalty: PenaltyTerms) -> Array:
    """Half way, in logarithms, from the penalty's inverse curvature to that of the Hessian's diagonal.

    Frequent features are nearly sums of rarer ones, so going all the way leaves flat valleys between them.
    """
    base = base_curvature(objective, penalty)
    return np.asarray(1 / (base * np.sqrt(1 + _CURVATURE_OF_MASS * objective.mass / base)))


class _Search:
    """Steps along the directions that the memory proposes."""

    def __init__(self, objective: Objective, penalty: PenaltyTerms, memory: Memory) -> None:
        self._objective, self._smooth, self.memory = objective, penalty.smooth, memory
        self._precision = float(np.finfo(objective.dtype).eps)
        self.loss = self._try(0)[0]
        memory.accept()
        memory.forget()
        memory.scale = min(1, _FIRST_FALL * (abs(self.loss) or 1) / (memory.steepness or 1))

    def _try(self, length: float) -> tuple[float, float]:
        penalty, predicted = self.memory.move(length)
        weights, gradient, _ = self.memory.trial
        loss = penalty + self._objective.value_and_gradient(weights, gradient)
        return loss + (self._smooth(weights, gradient) if self._smooth else 0), predicted

    def step(self) -> float | None:
        """How far one step lowers the loss. None when the arithmetic allows no further progress."""
        fall = self._line_search()
        if fall is None and self.memory.forget():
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
                return fall if fall > 4 * noise else -(predicted + curvature / 2)
            excess = loss - self.loss - predicted
            length *= min(max(-predicted / (2 * excess), 0.02), 0.5) if predicted < 0 < excess else 0.1
        return None
