"""Edge scores that single tokens add to their table's, at a cost that goes by their number.

Among many labels a feature such as `tag[-1] & word` touches few pairs, and a table for each word would be
nearly all copies. Forward-backward instead multiplies by the shared table, and then adds for each corrected
edge what its factor gains: the table's factor times exp(score) - 1.
"""

import math
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Codes, Floats, Offsets, Singles, inline_kernel, kernel
from featurelang.sparse.chain.chains import Chains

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


@kernel
def find_gains(chains: Chains, factors: Singles, corrections: Corrections) -> None:
    offsets, previous, labels, scores, _, gains = corrections
    for row, pattern in enumerate(chains.patterns):
        for at in range(offsets[row], offsets[row + 1]):
            cell = (pattern * (chains.label_count + 1) + previous[at]) * chains.width + labels[at]
            gains[at] = factors[cell] * math.expm1(scores[at])


@kernel
def correct_forward(
    chains: Chains, room: Singles, corrections: Corrections, row: int, forward: int, opens: bool,
    scale: np.float32,
) -> np.float32:  # fmt: skip
    """Completes the message of `row`, which is at `forward`. Returns what that adds to its sum."""
    offsets, previous, labels, _, _, gains = corrections
    added = np.float32(0)
    for at in range(offsets[row], offsets[row + 1]):
        gain = gains[at] if opens else gains[at] * room[forward - 2 * chains.width + previous[at]]
        gain *= chains.states[row * chains.width + labels[at]] * scale
        room[forward + labels[at]] += gain
        added += gain
    return added


@kernel
def correct_backward(room: Singles, corrections: Corrections, row: int, onward: int, sums: int) -> None:
    """Completes the `sums` over the edges into `row`, whose message is at `onward`."""
    offsets, previous, labels, _, _, gains = corrections
    for at in range(offsets[row], offsets[row + 1]):
        room[sums + previous[at]] += gains[at] * room[onward + labels[at]]


@kernel
def count_corrections(
    chains: Chains, room: Singles, corrections: Corrections, first: int, last: int, forward: int
) -> None:
    """Adds each corrected edge's count in a sequence, and what its table's count would miss of it."""
    label_count, width, _, _, index, _, states, counts, _ = chains
    offsets, previous, labels, _, own_counts, gains = corrections
    for at in range(offsets[first], offsets[first + 1]):
        own_counts[at] += states[first * width + labels[at]]
    for row in range(first + 1, last):
        before = forward + 2 * (row - first - 1) * width
        for at in range(offsets[row], offsets[row + 1]):
            ends = room[before + previous[at]] * room[before + 3 * width + labels[at]]
            cell = (index[row] * (label_count + 1) + previous[at]) * width + labels[at]
            counts[cell] += ends * gains[at]
            own_counts[at] += ends * (gains[at] + room[cell])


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
