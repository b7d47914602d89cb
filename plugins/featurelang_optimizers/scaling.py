"""Iterative scaling: every weight steps at once to the optimum of a bound on the loss."""

import math
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from featurelang.plugin import FeatureSums, Objective, PenaltyTerms, Report, Solution
from featurelang.runtime import Array, Floats, kernel
from featurelang_optimizers.smooth_loss import SmoothLoss
from featurelang_optimizers.stopping import Tolerance, check_options, dot

_LARGEST_EXPONENT = 30.0


@dataclass(frozen=True)
class _Scaling:
    tolerance: float | None = None
    iterations: int = 50_000

    handles: ClassVar = frozenset(["quadratic"])
    requires: ClassVar = frozenset(["feature sums"])
    most_levels: ClassVar[int]

    def __post_init__(self) -> None:
        check_options(self.tolerance, self.iterations)

    def minimize(self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report) -> Solution:
        sums = cast(FeatureSums, objective)
        levels, observed = sums.sum_levels(self.most_levels), sums.observed
        total = SmoothLoss(objective, penalty, Tolerance(objective, self.tolerance))
        weights, precision = start.astype(objective.dtype), float(np.finfo(objective.dtype).eps)
        expected, steps = np.empty((len(levels), len(weights)), weights.dtype), np.empty_like(weights)

        def evaluate() -> tuple[float, Array]:
            value = sums.expectations(weights, levels, expected)
            gradient = expected.sum(axis=0) - observed
            return value + total.penalise(weights, gradient), gradient

        loss, gradient = evaluate()
        # A feature that is never observed would step to minus infinity. It aims at next to nothing instead.
        floors = expected.sum(axis=0) * precision
        for iteration in range(1, self.iterations + 1):
            _solve_steps(expected, levels, observed, floors, total.quadratic, weights, precision, steps)
            weights += steps
            before, (loss, gradient) = gradient, evaluate()
            report(loss, weights)
            # Gradients still measure a fall that is lost in the rounding of the loss.
            fall = abs(dot(before + gradient, steps)) / 2
            if not math.isfinite(loss) or total.ends(loss, weights, fall):
                return total.solution(loss, weights, iteration)
        return Solution(weights, loss, self.iterations, False)


class Gis(_Scaling):
    """Generalised iterative scaling (Darroch and Ratcliff 1972), for features that are never negative."""

    most_levels = 1


class Iis(_Scaling):
    """Improved iterative scaling (Della Pietra et al. 1997): longer steps where fewer features fire."""

    most_levels = 24


@kernel
def _solve_steps(
    expected: Array, levels: Floats, observed: Array, floors: Array, quadratic: Array,
    weights: Array, precision: float, steps: Array,
) -> None:  # fmt: skip
    """For each weight, the root d of Σ expected[k]·exp(levels[k]·d) + 2c(w + d) - observed.

    That function is convex and rising, so Newton's method falls to the root from any point above it.
    """
    for weight in range(len(weights)):
        slope, wanted = 2.0 * quadratic[weight], 1.0 * observed[weight]
        whole = moment = highest = 0.0
        for level in range(len(levels)):
            whole += expected[level, weight]
            moment += expected[level, weight] * levels[level]
            highest = levels[level] if expected[level, weight] > 0 else highest
        if slope == 0 and wanted <= 0:
            wanted = min(floors[weight], whole)
        wanted -= slope * weights[weight]
        if moment <= 0:
            steps[weight] = wanted / slope if slope > 0 else _LARGEST_EXPONENT / levels[-1] * (wanted > 0)
            continue
        step = (wanted - whole) / (moment + slope)
        if step * highest > 0.1:  # By Jensen's inequality this too is above the root, and it cannot overflow.
            step = min(step, math.log(wanted / whole) * whole / moment, _LARGEST_EXPONENT / highest)
        change = step
        for _ in range(100):
            # Newton's method squares the error, so a small change leaves a negligible one.
            if (change * highest) ** 2 <= precision:
                break
            excess, rise = slope * step - wanted, slope
            for level in range(len(levels)):
                if expected[level, weight] > 0:
                    part = expected[level, weight] * math.exp(levels[level] * step)
                    excess, rise = excess + part, rise + part * levels[level]
            change = excess / rise if excess > 0 else 0.0
            step -= change
        steps[weight] = step
