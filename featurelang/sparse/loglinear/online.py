"""A log-linear model that labels one training example at a time while its weights change.

An example is a block of a shard: a whole sequence, or one row of a classifier, which is decoded as a chain
of length one with no transitions. The kernels read the weights from a table, as the objective does.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Offsets, Singles, kernel, offsets_of
from featurelang.sparse.chain.viterbi import find_best
from featurelang.sparse.loglinear.minibatches import Shard
from featurelang.sparse.loglinear.passes import Blocks, clamp
from featurelang.sparse.loglinear.row_scores import score
from featurelang.sparse.loglinear.weight_table import WeightTable
from featurelang.sparse.vectors import Lanes, aligned_zeros, borrowed, prefetch


class Mistake(NamedTuple):
    """An example whose best labelling is not its true one."""

    turn: int
    """Its place in the order of the visits."""
    example: int
    wrong_labels: int
    margin: float
    """The score of the true labelling less that of the best one, so at most 0."""
    indices: Offsets
    """The weights whose features differ between the two labellings, each listed once."""
    values: Floats
    """Those features along the true labelling, less along the best one."""


class _Scoring(NamedTuple):
    states: Blocks
    edges: Blocks
    patterns: Codes
    """Each row's edge scores among those of its example."""
    label_count: int
    labels: Codes
    table: Singles
    """That of the states, and from `first_edge` on that of the edges."""
    first_edge: int
    owners: Codes
    """The weight in each slot of the table, or -1."""


class _Sums(NamedTuple):
    """Room to add up a sparse vector."""

    indices: Codes
    values: Floats
    places: Codes
    """Where each weight stands among `indices`. Any place that does not hold it means that it is absent."""


class OnlineModel:
    """The weights of an online trainer, with the training examples. One caller at a time.

    A labelling has the code of a label for each row of its example.
    """

    def __init__(self, weight_tables: Sequence[WeightTable], shard: Shard, start: Array) -> None:
        self._weights = np.array(start, np.float32)
        self.weights: Singles = self._weights.view()
        """As they are now. Only `add` can change them."""
        self.weights.flags.writeable = False
        self._lanes, self._bounds = shard.lanes, shard.states.bounds
        self.example_weights: Floats = shard.weights[self._bounds[:-1]]
        """One for each example. Those with no weight or no known label are left out."""
        first_edge = weight_tables[0].size
        owners = np.full(sum(weight_table.size for weight_table in weight_tables), -1, np.int32)
        table = aligned_zeros(len(owners))
        for weight_table, first in zip(weight_tables, (0, first_edge), strict=False):
            owners[first:][weight_table.slots] = weight_table.weights
            weight_table.fill(table[first:], self._weights)
        slots = np.flatnonzero(owners >= 0)
        self._slots = slots[np.argsort(owners[slots], kind="stable")].astype(np.uint32)
        self._first_slots = offsets_of(np.bincount(owners[slots], minlength=len(start)))
        self._scoring = _Scoring(
            shard.states, *shard.transitions, shard.label_count, shard.labels, table, first_edge, owners
        )
        size = len(start)
        self._sums = _Sums(np.empty(size, np.int32), np.empty(size), np.zeros(size, np.int32))
        self._paths = np.zeros((2, np.diff(self._bounds).max(initial=0)), np.int32)

    def best_labelling(self, example: int) -> Codes:
        """The labelling with the highest score. Of equal labels the first wins."""
        return self._labellings(example)[1]

    def true_labelling(self, example: int) -> Codes:
        """Labels that are not known are the best that go with the others."""
        return self._labellings(example)[0]

    def features(self, example: int, labelling: Array) -> tuple[Offsets, Floats]:
        """The weights that a labelling uses, each listed once, and their features' summed values."""
        labels, size = np.array(labelling, np.int32), self._length(example)
        if labels.shape != (size,) or labels.min() < 0 or labels.max() >= self._scoring.label_count:
            raise ValueError(f"{labelling} is no labelling of example {example}")
        return _difference(self._scoring, self._sums, int(example), labels, np.full(size, -1, np.int32))

    def add(self, indices: Array, amounts: Array) -> None:
        """Adds an amount to each of these weights."""
        changes = np.asarray(indices, np.int64), np.asarray(amounts, np.float64)
        if not _add(self._weights, self._first_slots, self._slots, self._scoring.table, *changes):
            raise ValueError("add takes the indices of weights, and an amount for each")

    def mistakes(self, order: Array) -> Iterator[Mistake]:
        """Visits these examples in turn, and stops at each that the weights, as they then are, get wrong."""
        order = np.array(order, np.int64, ndmin=1)
        if len(order) and not 0 <= order.min() <= order.max() < len(self.example_weights):
            raise IndexError(f"the examples are numbered from 0 to {len(self.example_weights) - 1}")
        found = _mistakes(self._lanes, self._scoring, self._sums, self._weights, self._paths, order)
        return map(Mistake._make, found)

    def _length(self, example: int) -> int:
        if not 0 <= example < len(self.example_weights):
            raise IndexError(f"there is no example {example}")
        return int(self._bounds[example + 1] - self._bounds[example])

    def _labellings(self, example: int) -> tuple[Codes, Codes]:
        size, found = self._length(example), list(self.mistakes(np.array([example])))
        return self._paths[0 if found else 1, :size].copy(), self._paths[1, :size].copy()


@kernel
def _mistakes(
    lanes: Lanes, scoring: _Scoring, sums: _Sums, weights: Singles, paths: Codes, order: Offsets
) -> Iterator[tuple[int, int, int, float, Offsets, Floats]]:
    """Yields the members of each `Mistake`, with its true and its best labelling in `paths`.

    Resuming a generator costs far less than a call with all these arrays.
    """
    scoring, paths, order = borrowed((scoring, paths, order))
    states, edges, patterns, label_count, labels, table, first_edge, _ = scoring
    width, ends = len(states.blank), np.zeros(2, np.int64)
    scores = states.scores.reshape(-1, width)
    tables = edges.scores.reshape(-1, label_count + 1, width)
    for turn in range(len(order)):
        example = order[turn]
        first, last = states.bounds[example], states.bounds[example + 1]
        low, high, ends[1] = edges.bounds[example], edges.bounds[example + 1], last - first
        score(lanes, states.slot_index, first, last, table, states.blank, states.scores)
        score(lanes, edges.slot_index, low, high, table[first_edge:], edges.blank, edges.scores)
        known, true, best = labels[first:last], paths[0, : last - first], paths[1, : last - first]
        _fetch(states, labels, table, order, turn)
        find_best(lanes, scores, tables, patterns[first:last], ends, best)
        wrong = unknown = 0
        for row in range(last - first):
            true[row] = max(known[row], 0)
            wrong += (known[row] >= 0) & (known[row] != best[row])
            unknown += known[row] < 0
        if wrong:
            if unknown:
                clamp(known, states.scores, width, states.scores)
                find_best(lanes, scores, tables, patterns[first:last], ends, true)
            indices, values = _difference(scoring, sums, example, true, best)
            margin = 0.0
            for place in range(len(indices)):
                margin += weights[indices[place]] * values[place]
            yield turn, example, wrong, min(margin, 0.0), indices, values


@kernel
def _fetch(states: Blocks, labels: Codes, table: Singles, order: Offsets, turn: int) -> None:
    """Starts to load the coming examples: their offsets, a turn later their entries, and then weights."""
    slot_index, bounds, final = states.slot_index, states.bounds, len(order) - 1
    third, second, following = (
        order[min(turn + 3, final)],
        order[min(turn + 2, final)],
        order[min(turn + 1, final)],
    )
    for row in range(bounds[third], bounds[third + 1] + 8, 8):
        prefetch(slot_index.row_offsets, row)
        prefetch(slot_index.cell_offsets, row)
        prefetch(labels, row)
    first, last = bounds[second], bounds[second + 1]
    for entry in range(np.int64(slot_index.row_offsets[first]), np.int64(slot_index.row_offsets[last]), 16):
        prefetch(slot_index.row_slots, entry)
    for cell in range(np.int64(slot_index.cell_offsets[first]), np.int64(slot_index.cell_offsets[last]), 16):
        prefetch(slot_index.cell_slots, cell)
        prefetch(slot_index.cell_targets, cell)
    for cell in range(
        slot_index.cell_offsets[bounds[following]], slot_index.cell_offsets[bounds[following + 1]]
    ):
        prefetch(table, slot_index.cell_slots[cell])


@kernel
def _difference(
    scoring: _Scoring, sums: _Sums, example: int, one: Codes, other: Codes
) -> tuple[Offsets, Floats]:
    """The features along one labelling less those along another, in which -1 has none."""
    (states, edges, patterns, label_count, _, _, first_edge, owners), sums = borrowed((scoring, sums))
    width, first, count = len(states.blank), states.bounds[example], int(np.int64(0))
    has_edges = edges.bounds[example] < edges.bounds[example + 1]
    for row in range(len(one)):
        differs = one[row] != other[row]
        if differs or (row and one[row - 1] != other[row - 1]):
            for path, sign in ((one, 1.0), (other, -1.0)):
                if differs and path[row] >= 0:
                    count = _gather(states, owners, first + row, int(np.int64(path[row])), sign, sums, count)
                if has_edges and path[row] >= 0:
                    column = (path[row - 1] if row else label_count) * width + path[row]
                    pattern = edges.bounds[example] + patterns[first + row]
                    count = _gather(edges, owners[first_edge:], pattern, column, sign, sums, count)
    indices, values, kept = np.empty(count, np.int64), np.empty(count), 0
    for place in range(count):
        indices[kept], values[kept] = sums.indices[place], sums.values[place]
        kept += sums.values[place] != 0
    return indices[:kept], values[:kept]


@kernel
def _gather(
    blocks: Blocks, owners: Codes, row: int, column: int, sign: float, sums: _Sums, count: int
) -> int:
    """Adds the features that feed one score. Returns how many weights have then been touched."""
    offsets, slots, values, cell_offsets, cell_slots, cell_targets, cell_values = blocks.slot_index
    for entry in range(offsets[row], offsets[row + 1]):
        weight = owners[np.int64(slots[entry]) + column]
        if weight >= 0:
            amount = sign * values[entry] if len(values) else sign
            count = _accumulate(sums, count, weight, amount)
    target = np.uint32(row * len(blocks.blank) + column)
    for cell in range(cell_offsets[row], cell_offsets[row + 1]):
        if cell_targets[cell] == target:
            amount = sign * cell_values[cell] if len(cell_values) else sign
            count = _accumulate(sums, count, owners[cell_slots[cell]], amount)
    return count


@kernel
def _accumulate(sums: _Sums, count: int, weight: int, amount: float) -> int:
    place = sums.places[weight]
    if place < count and sums.indices[place] == weight:
        sums.values[place] += amount
        return count
    sums.places[weight], sums.indices[count], sums.values[count] = count, weight, amount
    return count + 1


@kernel
def _add(
    weights: Singles, first_slots: Offsets, slots: Array, table: Singles, indices: Offsets, amounts: Floats
) -> bool:
    """False, with nothing changed, for indices or amounts that do not fit."""
    fits = len(indices) == len(amounts)
    for weight in indices:
        fits &= 0 <= weight < len(weights)
    for place in range(len(indices) if fits else 0):
        weight = indices[place]
        weights[weight] += amounts[place]
        for cell in range(first_slots[weight], first_slots[weight + 1]):
            table[slots[cell]] = weights[weight]
    return fits
