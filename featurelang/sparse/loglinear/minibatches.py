"""Parts of the data, each laid out for one thread to work through in small blocks."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Offsets, Singles, runs_from
from featurelang.sparse.chain.chains import chain_room
from featurelang.sparse.loglinear.history import find_patterns
from featurelang.sparse.loglinear.passes import Blocks, Sequences, chain_pass, classifier_pass
from featurelang.sparse.loglinear.row_scores import SlotIndex, Tables, blank_row, index_slots, scatter
from featurelang.sparse.loglinear.sparse_edges import sparse_edges
from featurelang.sparse.loglinear.weight_table import UnitSlots
from featurelang.sparse.matrix import FeatureMatrix, arrays_of
from featurelang.sparse.vectors import aligned_zeros, lanes_of

Revalue = Callable[[Singles], Singles]

# A block is also the minibatch of stochastic descent, which does better on small ones.
_BLOCK_ENTRIES = 1024
_BLOCK_TOKENS = 96
# Large blocks share each table of edge scores among more tokens, but leave the cache.
_LARGE_BLOCK_SCORES = 1 << 20
_LEAST_SAVING = 8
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


def _revalued(index: SlotIndex, revalue: Revalue) -> SlotIndex:
    return index._replace(row_values=revalue(index.row_values), cell_values=revalue(index.cell_values))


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

    def run_whole(self, pass_tables: Sequence[Tables]) -> float:
        """The loss of all the rows. Scatters its gradient."""
        return self.run(np.arange(self.block_count), np.ones(self.block_count), pass_tables)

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
        index, width, count = _revalued(blocks.slot_index, revalue), len(blocks.blank), int(blocks.bounds[-1])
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


class _ChainBlocks(NamedTuple):
    states: Blocks
    edges: Blocks
    sequences: Sequences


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
        """The sequences that start at `firsts`. Slots are those of states, then edges.

        So are the matrices, and a third has the edges that are corrections.
        """
        (rows, starts), width = runs_from(firsts, lengths), places[0].width
        bounds = _cut(lengths, 1 if online else _BLOCK_TOKENS)
        states = _blocks(places[0], matrices[0], rows, starts[bounds], blank_row(label_count, width))
        super().__init__(label_count, states, labels[rows], weights[firsts])
        self._starts = starts
        patterns = find_patterns(*arrays_of(matrices[1]), rows, states.bounds)
        self._small = self._large = self._chain_blocks(places[1], matrices[1], bounds, patterns)
        if not online and (count := len(patterns[1])) > _LEAST_SAVING * self.block_count:
            bounds = _cut(lengths, _LARGE_BLOCK_SCORES // width)
            patterns = find_patterns(*arrays_of(matrices[1]), rows, starts[bounds])
            size = np.diff(patterns[2]).max() * places[1].width
            if _LEAST_SAVING * len(patterns[1]) < count and size < 2 * _LARGE_BLOCK_SCORES:
                self._large = self._chain_blocks(places[1], matrices[1], bounds, patterns)
        self._sparse = None
        if len(matrices[2].attributes):
            opens = np.isin(np.arange(len(rows)), starts)
            true = self._true_edges(), opens, self.weights
            self._sparse = sparse_edges(places[1], matrices[2], rows, label_count, *true)

    def _chain_blocks(
        self, places: UnitSlots, matrix: FeatureMatrix, bounds: Offsets, found: tuple[Codes, Offsets, Offsets]
    ) -> _ChainBlocks:
        """`bounds` has the first sequence of each block, and `found` the patterns of those blocks."""
        (index, examples, patterns), starts, width = found, self._starts, len(self.states.blank)
        scores = aligned_zeros(np.diff(starts[bounds]).max(initial=0) * width)
        states = self.states._replace(bounds=starts[bounds], scores=scores)
        edges = _blocks(places, matrix, examples, patterns, aligned_zeros(places.width))
        clamped = aligned_zeros(len(scores) if (self.labels < 0).any() else 0)
        longest = np.diff(starts).max(initial=0)
        room = chain_room(
            self.label_count, width, longest, np.diff(patterns).max(initial=0), len(scores) // width
        )
        sizes, log_z = np.diff(bounds) + 1, np.zeros(len(self._weights))
        within = starts[runs_from(bounds[:-1], sizes)[0]] - np.repeat(states.bounds[:-1], sizes)
        lengths = np.diff(states.bounds)
        order = np.argsort(index + np.repeat(patterns[:-1], lengths), kind="stable")
        by_pattern = (order - np.repeat(states.bounds[:-1], lengths)).astype(np.int32)
        counts = aligned_zeros(2 * len(edges.scores)).view(np.float64)
        rest = self._weights, bounds, index, by_pattern, counts, clamped, room
        return _ChainBlocks(states, edges, Sequences(self.label_count, within, log_z, *rest))

    @property
    def weights(self) -> Floats:
        return np.repeat(self._weights, np.diff(self._starts))

    @property
    def transitions(self) -> tuple[Blocks, Codes]:
        return self._small.edges, self._small.sequences.patterns

    def run(self, order: Offsets, rates: Floats, pass_tables: Sequence[Tables]) -> float:
        return self._run(self._small, order, rates, pass_tables)

    def run_whole(self, pass_tables: Sequence[Tables]) -> float:
        # Residuals of edges cancel within a block, and would hide their curvature.
        blocks = self._small if pass_tables[1].curving else self._large
        count = len(blocks.states.bounds) - 1
        return self._run(blocks, np.arange(count), np.ones(count), pass_tables)

    def _run(self, blocks: _ChainBlocks, order: Offsets, rates: Floats, tables: Sequence[Tables]) -> float:
        def attempt(done: int, careful: bool | None) -> tuple[float, int]:
            common = self.lanes, blocks.states, self.labels, order[done:], rates[done:], tables[0]
            return chain_pass(*common, blocks.edges, tables[1], blocks.sequences, self._sparse, careful)

        loss, done = (0.0, 0) if len(blocks.sequences.clamped) else attempt(0, None)
        return loss if done == len(order) else loss + attempt(done, True)[0]

    def _true_edges(self) -> Codes:
        """Each row's column among the edge scores, or -1 if it is not known."""
        previous = np.roll(self.labels, 1)
        previous[self._starts[:-1]] = self.label_count
        columns = previous * len(self.states.blank) + self.labels
        return np.where(np.minimum(previous, self.labels) < 0, -1, columns)

    def observe(self, smoothing: float, revalue: Revalue, pass_tables: Sequence[Tables]) -> None:
        super().observe(smoothing, revalue, pass_tables)
        edges, patterns = self.transitions
        lengths = np.diff(self.states.bounds)
        rows = patterns + np.repeat(edges.bounds[:-1], lengths)
        order = self._small.sequences.by_pattern + np.repeat(self.states.bounds[:-1], lengths)
        events = rows[order], self._true_edges()[order], self.weights[order]
        shares = 1 - smoothing, smoothing / self.label_count**2
        self._tally(edges, revalue, *events, *shares, pass_tables[1])
        if self._sparse is not None:
            slot_index, corrections, observed = self._sparse
            each = np.repeat(self.weights, np.diff(corrections.offsets))
            amounts = (observed * shares[0] + each * shares[1]).astype(np.float32)
            slot_index = _revalued(slot_index, revalue)
            scatter(self.lanes, slot_index, 0, len(self.labels), amounts, 0, pass_tables[1], 1.0)
