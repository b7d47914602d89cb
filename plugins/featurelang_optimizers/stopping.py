"""When an optimizer is near enough to the optimum to stop."""

import math
from collections.abc import Sequence

import numpy as np

from featurelang.plugin import Objective
from featurelang.runtime import Array

_EXACT = 1e-15


def check_options(tolerance: float | None, iterations: int) -> None:
    if tolerance is not None and not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be 0 or more and below 1, not {tolerance}")
    if iterations < 1:
        raise ValueError(f"iterations must be 1 or more, not {iterations}")


def tolerance_for(objective: Objective, tolerance: float | None, usual: float = 1e-3) -> float:
    """By default, an objective in double precision is solved as exactly as it can be."""
    if tolerance is not None:
        return tolerance
    return _EXACT if objective.dtype == np.float64 else usual


def remaining(falls: Sequence[float]) -> float:
    """How much further the loss may fall, going by how its falls have been shrinking."""
    window = max(4, len(falls) // 4)
    if len(falls) < 2 * window:
        return math.inf
    earlier, later = sum(falls[-2 * window : -window]), sum(falls[-window:])
    return max(later, 3 * later * later / (earlier - later)) if later < earlier else math.inf


def dot(left: Array, right: Array) -> float:
    """Without BLAS, whose idle threads would spin against ours."""
    return float(np.multiply(left, right).sum(dtype=np.float64))
