"""The negative log-likelihood of a classifier and of a chain, as a sum over shards of the data."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    Floats,
    Offsets,
    Singles,
    cached_property,
    kernel,
    parallel_map,
    thread_count,
)
from featurelang.sparse.history import edge_units, history_part, state_units, true_units
from featurelang.sparse.matrix import Dataset, FeatureMatrix, Layout
from featurelang.sparse.online import OnlineModel
from featurelang.sparse.scoring import NO_VALUES, Flow
from featurelang.sparse.shards import ChainShard, Revalue, Shard
from featurelang.sparse.sums import SplitExpectations
from featurelang.sparse.vectors import aligned_zeros, padded
from featurelang.sparse.wiring import Places, Units, Wiring, wire

_SMALLEST_SHARD = 1 << 17
# A batch with more errors than this takes a shorter step.
_MOST_ERRORS = 8.0
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class LogLinear:
    """An objective over shards, each with its own copy of the gradient. One caller at a time."""

    dtype = np.dtype(np.float32)
    offers = frozenset(["batches"])

    def __init__(
        self, layout: Layout, wirings: Sequence[Wiring], shards: list[Shard], valued: bool, online: bool
    ) -> None:
        """`online` says that there is one shard, whose blocks are single examples or sequences."""
        self.offers |= {"labellings"} if online else set()
        self.size = layout.weight_count
        self.example_count = sum(len(shard.labels) for shard in shards)
        self.batch_count = sum(shard.block_count for shard in shards)
        self._wirings, self._shards, self._valued = wirings, shards, valued
        self._smoothing = _smoothing(layout)
        self._tables = [aligned_zeros(wiring.size) for wiring in wirings]
        self._targets = [aligned_zeros(len(shards), wiring.size) for wiring in wirings]

    def value_and_gradient(self, weights: Array, gradient: Array) -> float:
        self._fill(weights)

        def run(shard: Shard, flows: list[Flow]) -> float:
            return shard.run(np.arange(shard.block_count), np.ones(shard.block_count), flows)

        return self._collect(run, gradient)

    @cached_property
    def support(self) -> Array:
        return self._observe(self._smoothing, lambda _: NO_VALUES)

    @cached_property
    def mass(self) -> Array:
        return self._observe(self._smoothing, _squared) if self._valued else self.support

    @cached_property
    def observed(self) -> Array:
        return self._observe(0.0, lambda values: values)

    @cached_property
    def copies(self) -> Array:
        cells = np.zeros(self.size, np.float32)
        for wiring in self._wirings:
            cells += _count(wiring.weights.view(np.int32), self.size)
        return np.maximum(cells, 1) * np.float32(len(self._shards))

    def sweep(self, weights: Array, steps: Array, first_rate: float, last_rate: float, seed: int) -> float:
        self._fill(weights)
        step_tables = [wiring.table(steps) for wiring in self._wirings]
        limit = _MOST_ERRORS * self._mean_weight

        def run(shard: Shard, flows: list[Flow]) -> float:
            for flow in flows:
                flow.target[:] = flow.table
            own = [
                Flow(flow.target, flow.target, table, limit)
                for flow, table in zip(flows, step_tables, strict=True)
            ]
            rates = -np.linspace(first_rate, last_rate, shard.block_count)
            loss = shard.run(_shuffled(shard.block_count, seed + 1), rates, own)
            for flow in flows:
                np.subtract(flow.target, flow.table, out=flow.target)
            return loss

        moves = np.empty_like(weights)
        loss = self._collect(run, moves)
        moves /= self.copies
        weights += moves
        return loss

    def online_model(self, start: Array) -> OnlineModel:
        if "labellings" not in self.offers or start.shape != (self.size,):
            raise ValueError('this needs "labellings" among what the optimizer requires, and every weight')
        return OnlineModel(self._wirings, self._shards[0], start)

    @cached_property
    def _mean_weight(self) -> float:
        return float(sum(shard.weights.sum() for shard in self._shards) / max(self.example_count, 1))

    def _fill(self, weights: Array) -> None:
        for wiring, table in zip(self._wirings, self._tables, strict=True):
            wiring.fill(table, weights)

    def _collect(self, run: Callable[[Shard, list[Flow]], float | None], sums: Singles) -> float:
        """Runs every shard and sums what they scatter, in a fixed order. Returns the sum of their losses."""

        def start(number: int) -> float:
            targets = (rows[number] for rows in self._targets)
            return run(self._shards[number], list(map(Flow, self._tables, targets))) or 0.0

        loss = sum(parallel_map(start, range(len(self._shards))))
        sums[:] = 0
        for wiring, rows in zip(self._wirings, self._targets, strict=True):
            wiring.drain(rows, sums)
        return loss if math.isfinite(loss) else math.inf

    def _observe(self, smoothing: float, revalue: Revalue) -> Singles:
        sums = np.empty(self.size, np.float32)
        self._collect(lambda shard, flows: shard.observe(smoothing, revalue, flows), sums)
        return sums


class Classifier(LogLinear):
    """Its examples are independent, so it also has what iterative scaling needs."""

    offers = LogLinear.offers | {"feature sums"}

    def sum_levels(self, most: int) -> Floats:
        return self._split.levels(most)

    def expectations(self, weights: Array, levels: Floats, expected: Array) -> float:
        return self._split(weights, levels, expected)

    @cached_property
    def _split(self) -> SplitExpectations:
        return SplitExpectations(self._wirings[0], self._shards, self.size)


def classifier_objective(dataset: Dataset, online: bool = False) -> Classifier:
    """Each example given its true history. An example whose label is -1 adds nothing."""
    layout, (matrix, units) = dataset.layout, true_units(dataset)
    places, wiring = _wire(units, matrix, padded(layout.label_count))
    weights = _example_weights(dataset)

    def shard(rows: Offsets) -> Shard:
        return Shard.of_examples(places, matrix, layout.label_count, rows, dataset.labels, weights, online)

    counted = np.flatnonzero((dataset.labels >= 0) & (weights != 0))
    parts = [counted] if online else _deal(counted, np.diff(matrix.offsets) + 8, layout)
    return Classifier(layout, [wiring], parallel_map(shard, parts), matrix.values is not None, online)


def chain_objective(dataset: Dataset, online: bool = False) -> LogLinear:
    """Each sequence as a whole, summed over every value of the labels that are -1."""
    layout, matrix, labels = dataset.layout, dataset.matrix, dataset.labels
    starts = np.arange(len(matrix) + 1) if dataset.starts is None else dataset.starts
    lengths, weights, width = np.diff(starts), _example_weights(dataset), padded(layout.label_count)

    def edges() -> tuple[Places, Wiring, FeatureMatrix]:
        part = history_part(matrix, layout.schemes)
        return *_wire(edge_units(layout), part, (layout.label_count + 1) * width), part

    sides = parallel_map(
        lambda make: make(), [lambda: (*_wire(state_units(layout), matrix, width), matrix), edges]
    )
    places, wirings, matrices = zip(*sides, strict=True)

    def shard(chosen: Offsets) -> Shard:
        return ChainShard(
            places, matrices, layout.label_count, starts[chosen], lengths[chosen], labels, weights, online
        )

    labelled = np.flatnonzero(np.diff(np.append(0, np.cumsum(labels >= 0))[starts]))
    costs = np.diff(matrix.offsets[starts]) + lengths * (layout.label_count + 8)
    counted = labelled[weights[starts[labelled]] != 0]
    parts = [counted] if online else _deal(counted, costs, layout)
    return LogLinear(layout, wirings, parallel_map(shard, parts), matrix.values is not None, online)


def _smoothing(layout: Layout) -> float:
    """A feature bends the loss where its label is likely, not only where it is true."""
    sizes = np.diff(layout.starts)[layout.schemes == 0]
    return 0.5 if sizes.sum() == np.count_nonzero(sizes) * layout.label_count else 0.1


def _squared(values: Singles) -> Singles:
    with np.errstate(over="ignore"):
        return np.square(values)


def _shuffled(count: int, seed: int) -> Offsets:
    """An order that takes long strides, so that neighbours come from far apart and cover the data evenly."""
    stride = int(count * ((seed + 1) * _GOLDEN_RATIO % 1))
    while math.gcd(stride, count) != 1:
        stride += 1
    return (np.arange(count) + seed) * stride % max(count, 1)


def _deal(items: Offsets, costs: Offsets, layout: Layout) -> list[Offsets]:
    """Shuffles examples or sequences into equal parts, as many as repay a thread and a gradient."""
    items = items[_shuffled(len(items), 0)]
    work = np.cumsum(costs[items] * -(-layout.label_count // 32))
    whole = int(work.max(initial=0))
    count = max(1, min(thread_count(), len(items), whole // max(len(layout.labels) // 4, _SMALLEST_SHARD)))
    return np.split(items, np.searchsorted(work, np.arange(1, count) * whole // count, side="right"))


def _example_weights(dataset: Dataset) -> Floats:
    given = dataset.example_weights
    return np.ones(len(dataset.labels)) if given is None else np.asarray(given, np.float64)


def _wire(units: Units, matrix: FeatureMatrix, width: int) -> tuple[Places, Wiring]:
    return wire(units, _count(matrix.attributes, len(units.sizes)), width)


@kernel
def _count(codes: Codes, size: int) -> Codes:
    """As `np.bincount`, without its copy of `codes`."""
    counts = np.empty(size, np.int32)
    counts[:] = 0
    for code in codes:
        counts[np.uint32(code)] += 1
    return counts
