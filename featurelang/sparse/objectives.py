"""The negative log-likelihood of a classifier and of a chain, as a sum over shards of the data."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Offsets, Singles, kernel, parallel_map, thread_count
from featurelang.sparse.chain import chain_room
from featurelang.sparse.history import (
    contexts_of,
    edge_units,
    find_patterns,
    history_part,
    in_context,
    spans,
    state_units,
)
from featurelang.sparse.matrix import Dataset, FeatureMatrix
from featurelang.sparse.scoring import Units, Wiring, arrays_of, blank_row, route
from featurelang.sparse.shards import Examples, Sequences, chain_pass, classifier_pass
from featurelang.sparse.vectors import aligned_zeros, lanes_for, padded

Shard = Callable[[int, int, Sequence[Singles], Sequence[Singles]], float]
"""Given a range of blocks and the tables, returns the loss and adds to tables of gradients."""

_BLOCK_SCORES = 1 << 13
_SMALLEST_SHARD = 1 << 15


class LogLinear:
    """What both objectives share. An *item* is what is kept whole: an example or a sequence."""

    dtype = np.dtype(np.float32)
    offers: frozenset[str] = frozenset()

    def __init__(self, dataset: Dataset, wirings: list[Wiring], items: Offsets, costs: Array) -> None:
        self.dataset = dataset
        self.size = dataset.layout.weight_count
        self.lanes = lanes_for(dataset.layout.label_count)
        self.width = padded(dataset.layout.label_count)
        self.wirings = wirings
        self.items = items
        self._costs = costs

    def shard(self, items: Offsets, block_rows: int) -> tuple[Shard, int]:
        """A shard of these items, and its number of blocks."""
        raise NotImplementedError

    @cached_property
    def _workers(self) -> tuple[list[tuple[Shard, int]], list[Singles], list[Singles]]:
        # Each shard has its own gradient, which is not worth having for little work.
        work = np.cumsum(self._costs, dtype=np.float64)
        whole = work[-1] if len(work) else 0
        overhead = max(sum(len(wiring.slots) for wiring in self.wirings) // 4, _SMALLEST_SHARD)
        count = max(1, min(thread_count(), int(whole // overhead), len(self.items)))
        parts = np.split(self.items, np.searchsorted(work, np.arange(1, count) * whole / count))
        shards = parallel_map(lambda part: self.shard(part, max(_BLOCK_SCORES // self.width, 16)), parts)
        tables = [aligned_zeros(wiring.size) for wiring in self.wirings]
        return shards, tables, [aligned_zeros(count, -(-wiring.size // 32) * 32) for wiring in self.wirings]

    def value_and_gradient(self, weights: Array, gradient: Array) -> float:
        shards, tables, gradients = self._workers
        for wiring, table in zip(self.wirings, tables, strict=True):
            wiring.fill(table, weights)

        def run(number: int) -> float:
            shard, blocks = shards[number]
            return shard(0, blocks, tables, [rows[number] for rows in gradients])

        loss = sum(parallel_map(run, range(len(shards))))
        gradient[:] = 0
        for wiring, rows in zip(self.wirings, gradients, strict=True):
            wiring.drain(rows, gradient)
        return loss if math.isfinite(loss) else math.inf


def _wiring(units: Units, matrix: FeatureMatrix, width: int) -> Wiring:
    return Wiring.of(units, _count(matrix.attributes, len(units.sizes)), width)


@kernel
def _count(units: Codes, size: int) -> Offsets:
    counts = np.empty(size, np.int64)
    counts[:] = 0
    for unit in units:
        counts[np.uint32(unit)] += 1
    return counts


def _example_weights(dataset: Dataset) -> Floats:
    given = dataset.example_weights
    return np.ones(len(dataset.labels)) if given is None else np.asarray(given, np.float64)


class Classifier(LogLinear):
    def __init__(self, dataset: Dataset) -> None:
        layout, width = dataset.layout, padded(dataset.layout.label_count)
        self.matrix, contexts = dataset.matrix, None
        if layout.depth and dataset.starts is not None:
            contexts = contexts_of(layout)
            self.matrix = in_context(dataset.matrix, contexts, dataset.labels, dataset.starts)
        self.example_weights = _example_weights(dataset)
        rows = np.flatnonzero((dataset.labels >= 0) & (self.example_weights != 0))
        costs = (np.diff(self.matrix.offsets)[rows] + 8) * -(-width // 32)
        super().__init__(dataset, [_wiring(state_units(layout, contexts), self.matrix, width)], rows, costs)

    def shard(self, items: Offsets, block_rows: int) -> tuple[Shard, int]:
        examples = Examples(
            route(self.wirings[0].places, *arrays_of(self.matrix), items),
            self.dataset.labels[items],
            self.example_weights[items],
            np.append(np.arange(0, len(items), block_rows), len(items)),
            blank_row(self.dataset.layout.label_count),
            aligned_zeros(block_rows * self.width),
        )
        lanes = self.lanes

        def run(first: int, last: int, tables: Sequence[Singles], gradients: Sequence[Singles]) -> float:
            return classifier_pass(lanes, examples, first, last, tables[0], gradients[0])

        return run, len(examples.blocks) - 1


class Chain(LogLinear):
    def __init__(self, dataset: Dataset) -> None:
        layout, matrix, width = dataset.layout, dataset.matrix, padded(dataset.layout.label_count)
        self.starts = np.arange(len(matrix) + 1) if dataset.starts is None else dataset.starts
        self.history = history_part(matrix, layout.schemes)
        self.example_weights = _example_weights(dataset)
        labelled = np.diff(np.append(0, np.cumsum(dataset.labels >= 0))[self.starts])
        items = np.flatnonzero(labelled)
        items = items[self.example_weights[self.starts[items]] != 0]
        costs = np.diff(matrix.offsets[self.starts] + self.starts * (2 * layout.label_count + 8))
        wirings = [
            _wiring(state_units(layout), matrix, width),
            _wiring(edge_units(layout), self.history, (layout.label_count + 1) * width),
        ]
        super().__init__(dataset, wirings, items, costs[items] * -(-width // 32))

    def shard(self, items: Offsets, block_rows: int) -> tuple[Shard, int]:
        label_count, width, lanes = self.dataset.layout.label_count, self.width, self.lanes
        lengths = self.starts[items + 1] - self.starts[items]
        rows, starts = spans(self.starts[items], lengths), np.append(0, np.cumsum(lengths))
        blocks = np.append(np.flatnonzero(np.diff(starts[:-1] // block_rows, prepend=-1)), len(items))
        index, examples_of_patterns, patterns = find_patterns(*arrays_of(self.history), rows, starts[blocks])
        most_rows, most_patterns = np.diff(starts[blocks]).max(initial=0), np.diff(patterns).max(initial=0)
        size, labels = (label_count + 1) * width, self.dataset.labels[rows]
        examples = Examples(
            route(self.wirings[0].places, *arrays_of(self.dataset.matrix), rows),
            labels,
            self.example_weights[self.starts[items]],
            starts[blocks],
            blank_row(label_count),
            aligned_zeros(most_rows * width),
        )
        sequences = Sequences(
            label_count,
            starts,
            blocks,
            route(self.wirings[1].places, *arrays_of(self.history), examples_of_patterns),
            patterns,
            index,
            aligned_zeros(size),
            aligned_zeros(most_patterns * size),
            np.zeros(most_patterns * size),
            aligned_zeros(most_rows * width if (labels < 0).any() else 0),
            chain_room(label_count, width, lengths.max(initial=0), most_patterns),
        )

        def run(first: int, last: int, tables: Sequence[Singles], gradients: Sequence[Singles]) -> float:
            arrays = tables[0], tables[1], gradients[0], gradients[1]
            loss, reached = chain_pass(lanes, examples, sequences, first, last, *arrays, None)
            if reached < last:
                loss += chain_pass(lanes, examples, sequences, reached, last, *arrays, True)[0]
            return loss

        return run, len(blocks) - 1


def classifier_objective(dataset: Dataset) -> Classifier:
    """Each example given its true history. An example whose label is -1 adds nothing."""
    return Classifier(dataset)


def chain_objective(dataset: Dataset) -> Chain:
    """Each sequence as a whole, summed over every value of the labels that are -1."""
    return Chain(dataset)
