"""The levels of the feature sum M, by which iterative scaling splits each expectation."""

import numpy as np

from featurelang.runtime import Array, DataError, Floats, inline_kernel


def require_non_negative(values: Array | None) -> None:
    if values is not None and values.min(initial=0) < 0:
        raise DataError("iterative scaling needs features that are never negative", hint="Use lbfgs.")


def choose_levels(sums: Array, most: int) -> Floats:
    """The distinct positive sums or, if there are more than `most`, a geometric grid up to the largest."""
    distinct = np.unique(sums[sums > 0]).astype(np.float64)
    if len(distinct) <= most:
        return distinct if len(distinct) else np.ones(1)
    return np.geomspace(distinct[-1], max(distinct[0], distinct[-1] / 1000), most)[::-1].copy()


@inline_kernel
def place_on_levels(total: float, levels: Floats) -> tuple[int, float]:
    """The level at or below a sum, and the share of it that goes to the next one."""
    level = 0
    while level + 1 < len(levels) and levels[level + 1] <= total:
        level += 1
    if level + 1 == len(levels) or total <= levels[0]:
        return level, 0.0
    return level, (total - levels[level]) / (levels[level + 1] - levels[level])
