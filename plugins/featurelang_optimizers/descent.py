"""Steepest descent and stochastic gradient descent."""

import math
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from featurelang.plugin import Batched, Objective, PenaltyTerms, Report, Solution
from featurelang.runtime import Array
from featurelang_optimizers.smooth_loss import SmoothLoss
from featurelang_optimizers.stochastic import Descent
from featurelang_optimizers.stopping import Tolerance, check_options, dot

_MOST_TRIALS = 50
_MANY_BATCHES = 64
_FIRST_ROUND = 32
_COOLING = 0.7
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Gradient:
    """Steepest descent, each step going to the least loss along the gradient."""

    tolerance: float | None = None
    iterations: int = 20_000

    handles: ClassVar = frozenset(["quadratic", "smooth"])
    requires: ClassVar[frozenset[str]] = frozenset()

    def __post_init__(self) -> None:
        check_options(self.tolerance, self.iterations)

    def minimize(self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report) -> Solution:
        total = SmoothLoss(objective, penalty, Tolerance(objective, self.tolerance))
        here = _Point.at(total, start.astype(objective.dtype))
        # Steepest descent zigzags, so the step before last is the best guess at the next.
        lengths = [1 / max(float(objective.mass.max()), 1e-30)] * 2
        for iteration in range(self.iterations):
            found = _line_minimum(total, here, lengths[-2]) if math.isfinite(here.loss) else None
            if found is None:
                return total.solution(here.loss, here.weights, iteration)
            fall = found[0] * dot(here.gradient, here.gradient) / 2
            lengths, here = [lengths[-1], found[0]], found[1]
            report(here.loss, here.weights)
            if total.ends(here.loss, here.weights, fall):
                return total.solution(here.loss, here.weights, iteration + 1)
        return Solution(here.weights, here.loss, self.iterations, False)


@dataclass(frozen=True)
class Sgd:
    """Stochastic gradient descent on small batches. It finds its own rate; an iteration is one sweep."""

    tolerance: float | None = None
    iterations: int = 20_000
    seed: int = 0

    handles: ClassVar = frozenset(["quadratic"])
    requires: ClassVar = frozenset(["batches"])

    def __post_init__(self) -> None:
        check_options(self.tolerance, self.iterations)
        if not 0 <= self.seed < 2**31:
            raise ValueError(f"seed must be from 0 to {2**31 - 1}, not {self.seed}")

    def minimize(self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report) -> Solution:
        batched = cast(Batched, objective)
        total = SmoothLoss(objective, penalty, Tolerance(objective, self.tolerance, usual=5e-3))
        descent, here = _ProximalDescent(batched, penalty), _Point.at(total, start.astype(objective.dtype))
        if batched.batch_count >= _MANY_BATCHES and not start.any():
            return self._in_rounds(descent, total, here, report)
        rate, failures = 1.0, 0
        for iteration in range(1, self.iterations + 1):
            weights = here.weights.copy()
            descent.step(weights, rate, self.seed + iteration)
            trial = _Point.at(total, weights)
            fall = here.loss - trial.loss
            if abs(fall) <= 8 * np.finfo(objective.dtype).eps * abs(here.loss):
                fall = dot(here.gradient + trial.gradient, here.weights - weights) / 2
            # A sweep that does harm is undone. At a low enough rate it is plain descent, which helps.
            here, rate, failures = (trial, rate * 1.1, 0) if fall > 0 else (here, rate / 2, failures + 1)
            report(here.loss, here.weights)
            if failures == _MOST_TRIALS or (fall > 0 and total.ends(here.loss, here.weights, fall)):
                return total.solution(here.loss, here.weights, iteration)
        return Solution(here.weights, here.loss, self.iterations, False)

    def _in_rounds(self, descent: Descent, total: SmoothLoss, here: "_Point", report: Report) -> Solution:
        """Noise from many batches hides a sweep's gain, so the loss is read only when the rate has died away.

        Each round is twice as long as the last.
        """
        done, sweeps, rate = 0, _FIRST_ROUND, 1.0
        while sweeps := min(sweeps, self.iterations - done):
            weights = here.weights.copy()
            try:
                descent.anneal(weights, sweeps, rate, self.seed + done, "sweeping")
            except KeyboardInterrupt:
                if (loss := _Point.at(total, weights).loss) < here.loss:
                    report(loss, weights)
                raise
            trial, is_whole = _Point.at(total, weights), sweeps > done
            fall, done = here.loss - trial.loss, done + sweeps
            here = trial if fall > 0 else here
            report(here.loss, here.weights)
            stalled = is_whole and abs(fall) <= _ROUNDING * here.loss
            if stalled or total.converged(here.loss, here.weights, stalled=False):
                return total.solution(here.loss, here.weights, done)
            sweeps, rate = 2 * sweeps, rate * (_COOLING if fall > 0 else _COOLING / 4)
        return Solution(here.weights, here.loss, done, False)


class _ProximalDescent(Descent):
    def sweep(self, weights: Array, first_rate: float, last_rate: float, seed: int) -> float:
        """With the penalty last. On a single batch, that leaves the optimum where it is."""
        loss = self._move(weights, first_rate, last_rate, seed)
        self.shrink(weights, (first_rate + last_rate) / 2)
        return loss

    def step(self, weights: Array, rate: float, seed: int) -> None:
        # A falling rate quiets the noise of many batches, but would count a few of them unequally.
        slant = 0.9 * rate if self._objective.batch_count >= _MANY_BATCHES else 0.0
        self.sweep(weights, rate + slant, rate - slant, seed)


@dataclass(frozen=True, eq=False)
class _Point:
    weights: Array
    loss: float
    gradient: Array

    @staticmethod
    def at(total: SmoothLoss, weights: Array) -> "_Point":
        gradient = np.empty_like(weights)
        return _Point(weights, total(weights, gradient), gradient)


def _line_minimum(total: SmoothLoss, here: _Point, length: float) -> tuple[float, _Point] | None:
    """The step at which the slope along the gradient is zero, by secants. None if no step helps."""
    precision, first = float(np.finfo(here.weights.dtype).eps), -dot(here.gradient, here.gradient)
    if not first:
        return None
    low, high, best = 0.0, math.inf, None
    earlier, earlier_slope = 0.0, first
    for _ in range(_MOST_TRIALS):
        trial = _Point.at(total, here.weights - length * here.gradient)
        slope = -dot(trial.gradient, here.gradient) if math.isfinite(trial.loss) else math.inf
        no_worse = trial.loss <= here.loss + 8 * precision * abs(here.loss)
        if no_worse and abs(slope) <= -first * 8 * math.sqrt(precision):
            return length, trial
        if slope < 0:
            low, best = length, (length, trial)
        else:
            high = length
        if low >= high * (1 - math.sqrt(precision)):
            break
        secant = (slope - earlier_slope) / (length - earlier) if math.isfinite(slope - earlier_slope) else 0.0
        guess = length - slope / secant if secant > 0 else math.inf
        earlier, earlier_slope = length, slope
        if high == math.inf:
            length = min(guess, 10 * length)
        else:
            length = guess if low < guess < high else (low + high) / 2 if low else high / 10
        if length == earlier:
            break
    return None if best is None or np.array_equal(best[1].weights, here.weights) else best
