"""A logistic regression for each label, all in one pass over the examples.

With s the score of a label, and y 1 if the example has that label and otherwise 0, the loss is the sum over
examples and labels of log(1 + exp(s)) - y·s. Its derivative in s is sigmoid(s) - y.
"""

import math
from collections.abc import Sequence

import numpy as np

from featurelang.runtime import Codes, Floats, Offsets, kernel, owners_of, take_runs
from featurelang.sparse.loglinear.minibatches import Revalue, Shard
from featurelang.sparse.loglinear.passes import Blocks, damped
from featurelang.sparse.loglinear.row_scores import Tables, scatter, score
from featurelang.sparse.vectors import Lanes, borrowed, exp, lane_count, load, maximum, row_width, store

_LARGEST_PRODUCT = 1e200


class MultilabelShard(Shard):
    """The blocks of a shard of `rows`, where row i has the labels `labels[offsets[i]:offsets[i + 1]]`."""

    def __init__(self, shard: Shard, rows: Offsets, labels: Codes, offsets: Offsets) -> None:
        super().__init__(shard.label_count, shard.states, shard.labels, shard.weights)
        positions, self._offsets = take_runs(offsets, rows)
        self._true = labels[positions]

    def run(self, order: Offsets, rates: Floats, pass_tables: Sequence[Tables]) -> float:
        truth = self.label_count, self._true, self._offsets, self.weights
        return _logistic_pass(self.lanes, self.states, *truth, order, rates, pass_tables[0])

    def observe(self, smoothing: float, revalue: Revalue, pass_tables: Sequence[Tables]) -> None:
        super().observe(smoothing, revalue, pass_tables)  # Its labels are all -1, so this only smooths.
        owners = owners_of(self._offsets)
        events = owners, self._true, self.weights[owners]
        self._tally(self.states, revalue, *events, 1 - smoothing, 0.0, pass_tables[0])


@kernel
def _logistic_pass(
    lanes: Lanes, states: Blocks, label_count: int, labels: Codes, offsets: Offsets, weights: Floats,
    order: Offsets, rates: Floats, tables: Tables,
) -> float:  # fmt: skip
    """The loss of the blocks in `order`. Each scatters its gradient, times its rate."""
    (slot_index, bounds, blank, scores), tables = borrowed((states, tables))
    width, loss = row_width(lanes, len(blank)), 0.0
    powers = np.empty(width, np.float32)  # exp(-|s|), which cannot overflow.
    for turn in range(len(order)):
        first, last = bounds[order[turn]], bounds[order[turn] + 1]
        score(lanes, slot_index, first, last, tables.table, blank, scores)
        for row in range(first, last):
            at, weight = (row - first) * width, np.float32(weights[row])
            for lane in range(0, width, lane_count(lanes)):
                own = load(lanes, scores, at + lane)
                store(powers, lane, exp(maximum(own, own * -1) * -1))
            terms, product = 0.0, 1.0
            for label in range(label_count):
                terms += max(float(scores[np.uint64(at + label)]), 0.0)
                product *= 1.0 + powers[label]
                if product > _LARGEST_PRODUCT:  # One logarithm serves many labels.
                    terms, product = terms + math.log(product), 1.0
            for entry in range(offsets[row], offsets[row + 1]):
                terms -= scores[at + labels[entry]]
            loss += weights[row] * (terms + math.log(product))
            for label in range(width):  # Padding has the score -inf, and so the residual 0.
                above = np.float32(1) if scores[np.uint64(at + label)] > 0 else powers[label]
                scores[np.uint64(at + label)] = weight * above / (np.float32(1) + powers[label])
            for entry in range(offsets[row], offsets[row + 1]):
                scores[at + labels[entry]] -= weight
        rate = damped(lanes, scores, (last - first) * width, tables, rates[turn])
        scatter(lanes, slot_index, first, last, scores, width, tables, rate)
    return loss
