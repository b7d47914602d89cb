"""Edge scores that single tokens add to their table's, at a cost that goes by their number.

Among many labels a feature such as `tag[-1] & word` touches few pairs, and a table for each word would be
nearly all copies. Forward-backward instead multiplies by the shared table, and then adds for each corrected
edge what its factor gains: the table's factor times exp(score) - 1.
"""

from typing import NamedTuple

import numpy as np

from featurelang.runtime import Codes, Floats, Offsets, Singles, inline_kernel

DEEPEST_CUT = 6.0
"""A lower score than minus this would leave too few digits of the factor that it cancels."""


class Corrections(NamedTuple):
    """Row i has those at `offsets[i]:offsets[i + 1]`, each of another edge that can lead to it."""

    offsets: Offsets
    previous: Codes
    labels: Codes
    scores: Singles
    counts: Floats
    """Forward-backward adds each corrected edge's expected count."""
    room: Singles
    """A number for each: what its factor gains or, in logarithms, the score that is not in the table."""


@inline_kernel
def extremes(corrections: Corrections) -> tuple[float, float]:
    """How far the scores reach above 0, and below."""
    rise = fall = np.float32(0)
    for at in range(corrections.offsets[0], corrections.offsets[-1]):
        rise, fall = max(rise, corrections.scores[at]), max(fall, -corrections.scores[at])
    return float(rise), float(fall)


@inline_kernel
def put_in(corrections: Corrections, row: int, table: Singles, width: int) -> None:
    """Makes `table` that of `row`, until `take_out`."""
    for at in range(corrections.offsets[row], corrections.offsets[row + 1]):
        cell = corrections.previous[at] * width + corrections.labels[at]
        corrections.room[at] = table[cell]
        table[cell] += corrections.scores[at]


@inline_kernel
def take_out(corrections: Corrections, row: int, table: Singles, width: int) -> None:
    for at in range(corrections.offsets[row], corrections.offsets[row + 1]):
        table[corrections.previous[at] * width + corrections.labels[at]] = corrections.room[at]
