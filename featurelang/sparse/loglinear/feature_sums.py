"""A classifier's expectations split by the feature sum M(x, y), for iterative scaling."""

import math
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Singles, kernel, parallel_map
from featurelang.sparse.loglinear.levels import choose_levels, place_on_levels, require_non_negative
from featurelang.sparse.loglinear.minibatches import Shard
from featurelang.sparse.loglinear.passes import Blocks
from featurelang.sparse.loglinear.row_scores import Tables, scatter, score
from featurelang.sparse.loglinear.weight_table import WeightTable
from featurelang.sparse.vectors import Lanes, aligned_zeros, borrowed, exponentiate, row_width

_MOST_SLOTS = 1 << 25


class _Room(NamedTuple):
    sums: Singles
    """M, for a block's examples and labels."""
    parts: Singles
    """The block's probabilities, by level."""
    runs: Array
    """For each level, the run of rows that waits to be scattered."""


class SplitExpectations:
    """It holds no array of examples by labels: M is scored anew, as the model whose weights are all 1."""

    def __init__(self, weight_table: WeightTable, shards: list[Shard], size: int) -> None:
        for shard in shards:
            require_non_negative(shard.states.slot_index.row_values)
            require_non_negative(shard.states.slot_index.cell_values)
        self._wiring, self._shards = weight_table, shards
        self._ones, self._table = (
            weight_table.table(np.ones(size, np.float32)),
            aligned_zeros(weight_table.size),
        )
        self._targets = aligned_zeros(0, len(shards), weight_table.size)

    def levels(self, most: int) -> Floats:
        def distinct(shard: Shard) -> Array:
            slot_index, bounds, blank, scores = shard.states
            found = [np.zeros(1, np.float32)]
            for first, last in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
                score(shard.lanes, slot_index, first, last, self._ones, blank, scores)
                found.append(np.unique(scores[: (last - first) * len(blank)]))
            return np.concatenate(found)

        affordable = max(_MOST_SLOTS // max(self._wiring.size * len(self._shards), 1), 2)
        return choose_levels(np.concatenate(list(map(distinct, self._shards))), min(most, affordable))

    def __call__(self, weights: Singles, levels: Floats, expected: Array) -> float:
        weight_table = self._wiring
        weight_table.fill(self._table, weights)
        if len(self._targets) != len(levels):
            self._targets = aligned_zeros(len(levels), len(self._shards), weight_table.size)

        def run(number: int) -> float:
            shard, tables = self._shards[number], Tables(self._table, self._targets.reshape(-1))
            places = number * weight_table.size, len(self._shards) * weight_table.size
            labelled = shard.states, shard.labels, shard.weights, shard.label_count
            parts = aligned_zeros(len(levels) * len(shard.states.scores))
            room = _Room(np.empty_like(shard.states.scores), parts, np.zeros((len(levels), 2), np.int64))
            return _split_pass(shard.lanes, *labelled, tables, self._ones, levels, *places, room)

        loss = sum(parallel_map(run, range(len(self._shards))))
        expected[:] = 0
        for targets, sums in zip(self._targets, expected, strict=True):
            weight_table.add_up(targets, sums)
        self._targets[:] = 0
        return loss if math.isfinite(loss) else math.inf


@kernel
def _split_pass(
    lanes: Lanes, states: Blocks, labels: Codes, weights: Floats, label_count: int,
    tables: Tables, ones: Singles, levels: Floats, first_target: int, stride: int, room: _Room,
) -> float:  # fmt: skip
    """The loss. Scatters the probabilities on level k to the table at `first_target + k * stride`."""
    (slot_index, bounds, blank, scores), (sums, parts, runs) = borrowed((states, room))
    tables, ones, levels = borrowed((tables, ones, levels))
    width, loss = row_width(lanes, len(blank)), 0.0
    for block in range(len(bounds) - 1):
        first, last = bounds[block], bounds[block + 1]
        score(lanes, slot_index, first, last, tables.table, blank, scores)
        if len(levels) > 1:
            score(lanes, slot_index, first, last, ones, blank, sums)
        for row in range(first, last + 1):
            at = (row - first) * width
            if row < last:
                right = np.float64(scores[at + labels[row]])
                top, mass = exponentiate(lanes, scores, at, width)
                loss += weights[row] * (top - right + math.log(np.float64(mass)))
                for cell in range(at, at + label_count):
                    amount = scores[cell] * weights[row] / mass
                    level, share = place_on_levels(sums[cell], levels)
                    for own in range(level, level + 1 + (share > 0)):
                        parts[own * len(scores) + cell] = amount * (1 - share if own == level else share)
                        runs[own, 0], runs[own, 1] = runs[own, 0] if runs[own, 1] else row, row + 1
            for level in range(len(levels)):
                if 0 < runs[level, 1] <= row:
                    begin, end = runs[level, 0], runs[level, 1]
                    residuals = parts[level * len(scores) + (begin - first) * width :]
                    into = Tables(
                        tables.table,
                        tables.target[first_target + level * stride :],
                        tables.steps,
                        tables.limit,
                        tables.curving,
                    )
                    scatter(lanes, slot_index, begin, end, residuals, width, into, 1.0)
                    for cell in range((end - begin) * width):
                        residuals[cell] = 0
                    runs[level, 1] = 0
    return loss
