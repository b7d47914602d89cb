"""Limited-memory BFGS, preconditioned by the curvature along each weight."""

import math
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from featurelang.plugin import Curved, Objective, PenaltyTerms, Report, Solution
from featurelang.runtime import Array
from featurelang_optimizers.history import History
from featurelang_optimizers.stochastic import base_curvature, head_start
from featurelang_optimizers.stopping import LowerBound, Tolerance, check_options

_SUFFICIENT_DECREASE = 1e-4
_MOST_TRIALS = 30
_FIRST_FALL = 0.05
# With fewer batches the sweeps get nowhere, and with fewer weights full steps get there sooner, but for L1.
_FEWEST_BATCHES, _FEWEST_WEIGHTS = 64, 128
_CURVATURE_OF_MASS = 0.8
_TRUST_IN_THE_DIAGONAL = 0.75
_NUMBERS_REMEMBERED = 1_000_000
_PATIENCE = 100


@dataclass(frozen=True)
class Lbfgs:
    """Quasi-Newton descent under any penalty. It ends within a share `tolerance` of the least loss."""

    memory: int | None = None
    """How many steps it remembers. By default from 6 to 50: as many as cost little."""
    tolerance: float | None = None
    """By default 0.001, and for a joint model as near as the arithmetic allows."""
    iterations: int = 20_000
    """With 0, the weights stay as they start."""

    handles: ClassVar[frozenset[str]] = frozenset(["quadratic", "orthant", "smooth"])
    requires: ClassVar[frozenset[str]] = frozenset()

    def __post_init__(self) -> None:
        if self.memory is not None and not 1 <= self.memory <= 200:
            raise ValueError(f"memory must be from 1 to 200, not {self.memory}")
        check_options(self.tolerance, self.iterations or 1)

    def minimize(self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report) -> Solution:
        return self.solve(objective, penalty, start, report)[0]

    def solve(
        self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report
    ) -> tuple[Solution, float]:
        """As `minimize`, with how far the solution may be above the least loss."""
        weights = start.astype(objective.dtype)
        scaling = _prepare(objective, penalty, weights) if self.iterations else np.ones_like(weights)
        history = History(weights, scaling, penalty, self.memory or _affordable_memory(objective))
        search, tolerance = _Search(objective, penalty, history), Tolerance(objective, self.tolerance)
        done, converged, stalled = 0, False, False
        while not (converged or stalled) and done < self.iterations and math.isfinite(search.loss):
            if not (stalled := not search.step()):
                done += 1
                report(search.loss, history.current.weights)
            converged = tolerance.is_met(search.loss, search.bound.gap, stalled)
        return Solution(history.current.weights, search.loss, done, converged), search.bound.gap


def _affordable_memory(objective: Objective) -> int:
    """As many steps as cost little, either outright or beside a pass over the data."""
    size = max(objective.size, 1)
    beside_a_pass = min(float(objective.support.sum()) / size, 20)
    return int(min(max(_NUMBERS_REMEMBERED // size, beside_a_pass, 6), 50))


def _prepare(objective: Objective, penalty: PenaltyTerms, weights: Array) -> Array:
    """Gives a cold start on large data its head start, and returns the preconditioner.

    That is part of the way, in logarithms, from the penalty's inverse curvature to that of the Hessian's
    diagonal. Frequent features are nearly sums of rarer ones, so going all the way leaves flat valleys
    between them. A measured diagonal is trusted further than a guess from the counts.
    """
    base, curved = base_curvature(objective, penalty), cast(Curved, objective)
    is_large = "curvature" in objective.offers and curved.batch_count >= _FEWEST_BATCHES
    if not is_large or penalty.smooth or not (penalty.nonsmooth or objective.size >= _FEWEST_WEIGHTS):
        return np.asarray(1 / (base * np.sqrt(1 + _CURVATURE_OF_MASS * objective.mass / base)))
    if not weights.any():
        head_start(curved, penalty, weights)
    diagonal = np.empty_like(weights)
    curved.curvature(weights, diagonal)
    return np.asarray(1 / (base * (1 + diagonal / base) ** _TRUST_IN_THE_DIAGONAL))


class _Search:
    """Steps along the directions that the history proposes."""

    def __init__(self, objective: Objective, penalty: PenaltyTerms, history: History) -> None:
        self._objective, self._smooth, self._history = objective, penalty.smooth, history
        self._precision = float(np.finfo(objective.dtype).eps)
        self.bound = LowerBound(objective, history.terms.quadratic)
        self._lowest_loss = self._lowest_gap = math.inf
        self._idle = 0
        self._accept(self._try(0)[0])
        history.forget()
        history.scale = min(1, _FIRST_FALL * (abs(self.loss) or 1) / (history.steepness or 1))

    def step(self) -> bool:
        """False when the arithmetic allows no further progress."""
        if self._idle < _PATIENCE and (
            self._line_search() or (self._history.forget() and self._line_search())
        ):
            return True
        self._tighten_bound()  # A second look at the last point, with the radius priced for it.
        return False

    def _tighten_bound(self) -> None:
        weights, _, slope = self._history.current
        self.bound.add(self.loss, weights, slope)

    def _try(self, length: float) -> tuple[float, float]:
        penalty, predicted = self._history.move(length)
        weights, gradient, _ = self._history.trial
        loss = penalty + self._objective.value_and_gradient(weights, gradient)
        return loss + (self._smooth(weights, gradient) if self._smooth else 0), predicted

    def _accept(self, loss: float) -> None:
        self.loss = loss
        self._history.accept()
        self._tighten_bound()
        self._idle += 1
        if loss < self._lowest_loss or self.bound.gap < 0.9 * self._lowest_gap:
            self._idle, self._lowest_gap = 0, min(self.bound.gap, self._lowest_gap)
            self._lowest_loss = min(loss, self._lowest_loss)

    def _line_search(self) -> bool:
        self._history.aim()
        length, noise = 1.0, 4 * self._precision * abs(self.loss)
        for _ in range(_MOST_TRIALS):
            loss, predicted = self._try(length)
            if abs(predicted) <= self._precision * noise:
                break
            rise = loss - self.loss
            # Gradients still measure a fall that is lost in the rounding of the loss.
            if noise < rise <= math.sqrt(self._precision) * abs(self.loss):
                rise = min(rise, predicted + self._history.trial_curvature() / 2)
            if predicted < 0 and rise <= _SUFFICIENT_DECREASE * predicted + noise:
                self._accept(loss)
                return True
            excess = rise - predicted
            length *= min(max(-predicted / (2 * excess), 0.02), 0.5) if predicted < 0 < excess else 0.1
        return False
