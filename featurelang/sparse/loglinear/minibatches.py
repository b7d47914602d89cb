"""Parts of the data, each laid out for one thread to work through in small blocks."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Offsets, Singles
from featurelang.sparse.chain.forward_backward import chain_room
from featurelang.sparse.loglinear.history import find_patterns, spans
from featurelang.sparse.loglinear.passes import Blocks, Sequences, chain_pass, classifier_pass
from featurelang.sparse.loglinear.row_scores import Tables, blank_row, index_slots, scatter
from featurelang.sparse.loglinear.weight_table import UnitSlots
from featurelang.sparse.matrix import FeatureMatrix, arrays_of
from featurelang.sparse.vectors import aligned_zeros, lanes_of

Revalue = Callable[[Singles], Singles]

# A block is also the minibatch of stochastic descent, which does better on small ones.
_BLOCK_ENTRIES = 1024
_BLOCK_TOKENS = 96
_TALLIED_CELLS = 1 << 17


def _cut(sizes: Offsets, limit: int) -> Offsets:
    """Bounds of runs of items that are about `limit` in size."""
    opens = np.diff((np.cumsum(sizes) - sizes) // limit, prepend=-1)
    return np.append(np.flatnonzero(opens), len(sizes))


def _blocks(
    places: UnitSlots, matrix: FeatureMatrix, rows: Offsets, bounds: Offsets, blank: Singles
) -> Blocks:
    room = aligned_zeros(np.diff(bounds).max(initial=0) * len(blank))
    return Blocks(index_slots(places, *arrays_of(matrix), rows), bounds, blank, room)


class Shard:
    """Rows with their labels and weights. A pass has one `Tables` for each weight table."""

    def __init__(self, label_count: int, states: Blocks, labels: Codes, weights: Floats) -> None:
        self.label_count, self.lanes = label_count, lanes_of(len(states.blank))
        self.states, self.labels, self._weights = states, labels, weights
        self.block_count = len(states.bounds) - 1

    @property
    def weights(self) -> Floats:
        """One for each row."""
        return self._weights

    @property
    def transitions(self) -> tuple[Blocks, Codes]:
        """The blocks of edge scores, here all 0, and each row's number among those of its block."""
        room = aligned_zeros((self.label_count + 1) * len(self.states.blank))
        empty = Blocks(self.states.slot_index, np.zeros_like(self.states.bounds), room, room)
        return empty, np.zeros(len(self.labels), np.int32)

    @staticmethod
    def of_examples(
        places: UnitSlots,
        matrix: FeatureMatrix,
        label_count: int,
        rows: Offsets,
        labels: Codes,
        weights: Floats,
        online: bool,
    ) -> "Shard":
        """`online` makes each example a block."""
        sizes = matrix.offsets[rows + 1] - matrix.offsets[rows] + max(32, label_count // 8)
        states = _blocks(
            places,
            matrix,
            rows,
            _cut(sizes, 1 if online else _BLOCK_ENTRIES),
            blank_row(label_count, places.width),
        )
        return Shard(label_count, states, labels[rows], weights[rows])

    def run(self, order: Offsets, rates: Floats, pass_tables: Sequence[Tables]) -> float:
        """The loss of the blocks in `order`. Each scatters its gradient, times its rate."""
        return classifier_pass(
            self.lanes, self.states, self.labels, self.weights, order, rates, pass_tables[0]
        )

    def observe(self, smoothing: float, revalue: Revalue, pass_tables: Sequence[Tables]) -> None:
        """Scatters the features' values at the true labels, a share `smoothing` being spread over all."""
        events = np.arange(len(self.labels)), self.labels, self.weights
        self._tally(
            self.states, revalue, *events, 1 - smoothing, smoothing / self.label_count, pass_tables[0]
        )

    def _tally(
        self, blocks: Blocks, revalue: Revalue, rows: Array, columns: Codes, weights: Floats,
        on_column: float, on_each: float, tables: Tables,
    ) -> None:  # fmt: skip
        """Scatters weighted events, which are in the order of their `rows`. A column of -1 is none."""
        index, width, count = blocks.slot_index, len(blocks.blank), int(blocks.bounds[-1])
        index = index._replace(row_values=revalue(index.row_values), cell_values=revalue(index.cell_values))
        spread = (np.bincount(rows, weights, count) * on_each).astype(np.float32)
        cells = rows.astype(np.int64) * width + np.maximum(columns, 0)
        amounts = (weights * on_column * (columns >= 0)).astype(np.float32)
        firsts = [*range(0, count, max(_TALLIED_CELLS // width, 1)), count]
        for (first, last), (low, high) in zip(
            pairwise(firsts), pairwise(rows.searchsorted(firsts)), strict=True
        ):
            scores = spread[first:last].repeat(width)
            np.add.at(scores, cells[low:high] - first * width, amounts[low:high])
            scatter(self.lanes, index, first, last, scores, width, tables, 1.0)


class ChainShard(Shard):
    def __init__(
        self,
        places: Sequence[UnitSlots],
        matrices: Sequence[FeatureMatrix],
        label_count: int,
        firsts: Offsets,
        lengths: Offsets,
        labels: Codes,
        weights: Floats,
        online: bool,
    ) -> None:
        """The sequences that start at `firsts`. Slots and matrices are those of states, then edges."""
        rows, starts, width = spans(firsts, lengths), np.append(0, np.cumsum(lengths)), places[0].width
        bounds = _cut(lengths, 1 if online else _BLOCK_TOKENS)
        states = _blocks(places[0], matrices[0], rows, starts[bounds], blank_row(label_count, width))
        super().__init__(label_count, states, labels[rows], weights[firsts])
        index, examples, patterns = find_patterns(*arrays_of(matrices[1]), rows, states.bounds)
        self.edges = _blocks(
            places[1], matrices[1], examples, patterns, aligned_zeros((label_count + 1) * width)
        )
        clamped = aligned_zeros(len(states.scores) if (self.labels < 0).any() else 0)
        room = chain_room(label_count, width, lengths.max(initial=0), np.diff(patterns).max(initial=0))
        counts = np.zeros(len(self.edges.scores))
        sizes = np.diff(bounds) + 1
        within = starts[spans(bounds[:-1], sizes)] - np.repeat(states.bounds[:-1], sizes)
        self.sequences = Sequences(
            label_count, within, np.zeros(len(firsts)), self._weights, bounds, index, counts, clamped, room
        )
        self._starts = starts

    @property
    def weights(self) -> Floats:
        return np.repeat(self._weights, np.diff(self._starts))

    @property
    def transitions(self) -> tuple[Blocks, Codes]:
        return self.edges, self.sequences.patterns

    def run(self, order: Offsets, rates: Floats, pass_tables: Sequence[Tables]) -> float:
        def attempt(done: int, careful: bool | None) -> tuple[float, int]:
            common = self.lanes, self.states, self.labels, order[done:], rates[done:]
            return chain_pass(*common, pass_tables[0], self.edges, pass_tables[1], self.sequences, careful)

        loss, done = attempt(0, None)
        return loss if done == len(order) else loss + attempt(done, True)[0]

    def observe(self, smoothing: float, revalue: Revalue, pass_tables: Sequence[Tables]) -> None:
        super().observe(smoothing, revalue, pass_tables)
        previous = np.roll(self.labels, 1)
        previous[self._starts[:-1]] = self.label_count
        columns = np.where(
            np.minimum(previous, self.labels) < 0, -1, previous * len(self.states.blank) + self.labels
        )
        rows = self.sequences.patterns + np.repeat(self.edges.bounds[:-1], np.diff(self.states.bounds))
        order = np.argsort(rows, kind="stable")
        events = rows[order], columns[order], self.weights[order]
        shares = 1 - smoothing, smoothing / self.label_count**2
        self._tally(self.edges, revalue, *events, *shares, pass_tables[1])
