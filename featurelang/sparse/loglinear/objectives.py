"""The negative log-likelihood of a classifier and of a chain, as a sum over shards of the data."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    Floats,
    Offsets,
    Singles,
    cached_property,
    kernel,
    offsets_of,
    parallel_map,
    thread_count,
)
from featurelang.sparse.loglinear.feature_sums import SplitExpectations
from featurelang.sparse.loglinear.history import edge_units, history_part, state_units, true_units
from featurelang.sparse.loglinear.minibatches import ChainShard, Revalue, Shard
from featurelang.sparse.loglinear.one_against_rest import MultilabelShard
from featurelang.sparse.loglinear.online import OnlineModel
from featurelang.sparse.loglinear.row_scores import Tables
from featurelang.sparse.loglinear.sparse_edges import are_sparse
from featurelang.sparse.loglinear.weight_table import Units, UnitSlots, WeightTable, lay_out
from featurelang.sparse.matrix import NO_VALUES, Dataset, FeatureMatrix, Layout
from featurelang.sparse.vectors import aligned_zeros, padded

Part = TypeVar("Part")

_SMALLEST_SHARD = 1 << 17
# A batch with more errors than this takes a shorter step.
_MOST_ERRORS = 8.0
# Threads that sweep apart are averaged, and longer steps make up for that only so far.
_MOST_SWEEPING_THREADS = 2
# In training, a padded row crowds the cache in three tables: the weights, the gradient and the steps.
_PADDING_COST = 4
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class LogLinear:
    """An objective over shards, each with its own copy of the gradient. One caller at a time."""

    dtype = np.dtype(np.float32)
    offers = frozenset(["batches", "curvature"])

    def __init__(
        self,
        layout: Layout,
        weight_tables: Sequence[WeightTable],
        shards: list[Shard],
        valued: bool,
        online: bool,
    ) -> None:
        """`online` says that there is one shard, whose blocks are single examples or sequences."""
        self.offers |= {"labellings"} if online else set()
        self.size = layout.weight_count
        self.example_count = sum(len(shard.labels) for shard in shards)
        self.batch_count = sum(shard.block_count for shard in shards)
        self._weight_tables, self._shards, self._valued = weight_tables, shards, valued
        self._sweepers = min(len(shards), _MOST_SWEEPING_THREADS)
        self._smoothing = _smoothing(layout)
        self._tables = [aligned_zeros(weight_table.size) for weight_table in weight_tables]
        self._targets = [aligned_zeros(len(shards), weight_table.size) for weight_table in weight_tables]

    def value_and_gradient(self, weights: Array, gradient: Array) -> float:
        return self._whole_pass(weights, gradient, curving=False)

    def curvature(self, weights: Array, diagonal: Array) -> float:
        return self._whole_pass(weights, diagonal, curving=True) / (self._mean_weight or 1)

    def _whole_pass(self, weights: Array, sums: Array, curving: bool) -> float:
        self._fill(weights)

        def run(shard: Shard, pass_tables: list[Tables]) -> float:
            return shard.run_whole([tables._replace(curving=curving) for tables in pass_tables])

        return self._collect(run, self._shards, sums)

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
        for weight_table in self._weight_tables:
            cells += _count(weight_table.weights.view(np.int32), self.size)
        return np.maximum(cells, 1) * np.float32(self._sweepers)

    def sweep(self, weights: Array, steps: Array, first_rate: float, last_rate: float, seed: int) -> float:
        self._fill(weights)
        step_tables = [weight_table.table(steps) for weight_table in self._weight_tables]
        limit = _MOST_ERRORS * self._mean_weight

        def run(shards: list[Shard], pass_tables: list[Tables]) -> float:
            for tables in pass_tables:
                tables.target[:] = tables.table
            own = [
                Tables(tables.target, tables.target, table, limit)
                for tables, table in zip(pass_tables, step_tables, strict=True)
            ]
            loss, ends = 0.0, offsets_of(np.array([shard.block_count for shard in shards]))
            rates = np.split(-np.linspace(first_rate, last_rate, ends[-1]), ends[1:-1])
            for shard, own_rates in zip(shards, rates, strict=True):
                loss += shard.run(_shuffled(shard.block_count, seed + 1), own_rates, own)
            # A slot has moved by its weights' summed steps times what it got, and each weight takes its part.
            for (table, target, *_), step_table in zip(pass_tables, step_tables, strict=True):
                target -= table
                np.divide(target, step_table, out=target, where=step_table != 0)
            return loss

        moves = np.empty_like(weights)
        groups = [self._shards[first :: self._sweepers] for first in range(self._sweepers)]
        loss = self._collect(run, groups, moves)
        moves *= steps
        moves /= self.copies
        weights += moves
        return loss

    def online_model(self, start: Array) -> OnlineModel:
        if "labellings" not in self.offers or start.shape != (self.size,):
            raise ValueError('this needs "labellings" among what the optimizer requires, and every weight')
        return OnlineModel(self._weight_tables, self._shards[0], start)

    @cached_property
    def _mean_weight(self) -> float:
        return float(sum(shard.weights.sum() for shard in self._shards) / max(self.example_count, 1))

    def _fill(self, weights: Array) -> None:
        for weight_table, table in zip(self._weight_tables, self._tables, strict=True):
            weight_table.fill(table, weights)

    def _collect(
        self, run: Callable[[Part, list[Tables]], float | None], parts: Sequence[Part], sums: Singles
    ) -> float:
        """Runs every part and sums what they scatter, in a fixed order. Returns the sum of their losses."""

        def start(number: int) -> float:
            targets = [rows[number] for rows in self._targets]
            for target in targets:
                target[:] = 0
            return run(parts[number], list(map(Tables, self._tables, targets))) or 0.0

        loss = sum(parallel_map(start, range(len(parts))))
        sums[:] = 0
        for weight_table, rows in zip(self._weight_tables, self._targets, strict=True):
            weight_table.add_up(rows[: len(parts)], sums)
        return loss if math.isfinite(loss) else math.inf

    def _observe(self, smoothing: float, revalue: Revalue) -> Singles:
        sums = np.empty(self.size, np.float32)
        self._collect(
            lambda shard, pass_tables: shard.observe(smoothing, revalue, pass_tables), self._shards, sums
        )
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
        return SplitExpectations(self._weight_tables[0], self._shards, self.size)


def classifier_objective(dataset: Dataset, online: bool = False) -> Classifier:
    """Each example given its true history. An example whose label is -1 adds nothing."""
    layout, (matrix, units) = dataset.layout, true_units(dataset)
    places, weight_table = _lay_out(units, matrix, padded(layout.label_count, len(matrix.attributes)))
    weights = _example_weights(dataset)

    def shard(rows: Offsets) -> Shard:
        return Shard.of_examples(places, matrix, layout.label_count, rows, dataset.labels, weights, online)

    counted = np.flatnonzero((dataset.labels >= 0) & (weights != 0))
    parts = [counted] if online else _deal(counted, np.diff(matrix.offsets) + 8, layout)
    return Classifier(layout, [weight_table], parallel_map(shard, parts), matrix.values is not None, online)


def multilabel_objective(dataset: Dataset, online: bool = False) -> LogLinear:
    """Each label of each example as a yes or no of its own. There is no history."""
    layout, matrix, offsets = dataset.layout, dataset.matrix, dataset.label_offsets
    assert offsets is not None and not online
    places, weight_table = _lay_out(state_units(layout), matrix, padded(layout.label_count))
    none, weights = np.full(len(matrix), -1, np.int32), _example_weights(dataset)

    def shard(rows: Offsets) -> Shard:
        plain = Shard.of_examples(places, matrix, layout.label_count, rows, none, weights, online)
        return MultilabelShard(plain, rows, dataset.labels, offsets)

    counted = np.flatnonzero((np.diff(offsets_of(dataset.labels < 0)[offsets]) == 0) & (weights != 0))
    parts = _deal(counted, np.diff(matrix.offsets) + 8, layout)
    return LogLinear(layout, [weight_table], parallel_map(shard, parts), matrix.values is not None, online)


def chain_objective(dataset: Dataset, online: bool = False) -> LogLinear:
    """Each sequence as a whole, summed over every value of the labels that are -1."""
    layout, matrix, labels = dataset.layout, dataset.matrix, dataset.labels
    starts = np.arange(len(matrix) + 1) if dataset.starts is None else dataset.starts
    lengths, weights = np.diff(starts), _example_weights(dataset)
    width = padded(layout.label_count, len(matrix.attributes))

    def edges() -> tuple[UnitSlots, WeightTable, list[FeatureMatrix]]:
        part, units = history_part(matrix, layout.schemes), edge_units(layout, width)
        uses = _count(part.attributes, len(units.sizes))
        sparse = are_sparse(units.sizes, uses, len(part), layout.label_count) & (not online)
        parts = [history_part(part, chosen.astype(np.int32)) for chosen in (~sparse, sparse)]
        return *lay_out(units, uses * ~sparse, (layout.label_count + 1) * width), parts

    sides = parallel_map(
        lambda make: make(), [lambda: (*_lay_out(state_units(layout), matrix, width), [matrix]), edges]
    )
    places, weight_tables, (state_parts, edge_parts) = zip(*sides, strict=True)
    matrices = state_parts + edge_parts

    def shard(chosen: Offsets) -> Shard:
        return ChainShard(
            places, matrices, layout.label_count, starts[chosen], lengths[chosen], labels, weights, online
        )

    labelled = np.flatnonzero(np.diff(np.append(0, np.cumsum(labels >= 0))[starts]))
    costs = np.diff(matrix.offsets[starts]) + lengths * (layout.label_count + 8)
    counted = labelled[weights[starts[labelled]] != 0]
    parts = [counted] if online else _deal(counted, costs, layout)
    return LogLinear(layout, weight_tables, parallel_map(shard, parts), matrix.values is not None, online)


def _smoothing(layout: Layout) -> float:
    """A feature bends the loss where its label is likely, not only where it is true."""
    sizes = np.diff(layout.starts)[layout.schemes == 0]
    return 0.5 if sizes.sum() >= np.count_nonzero(sizes) * layout.label_count else 0.1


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
    return np.ones(len(dataset.matrix)) if given is None else np.asarray(given, np.float64)


def _lay_out(units: Units, matrix: FeatureMatrix, width: int) -> tuple[UnitSlots, WeightTable]:
    return lay_out(units, _count(matrix.attributes, len(units.sizes)), width, _PADDING_COST)


@kernel
def _count(codes: Codes, size: int) -> Codes:
    """As `np.bincount`, without its copy of `codes`."""
    counts = np.empty(size, np.int32)
    counts[:] = 0
    for code in codes:
        counts[np.uint32(code)] += 1
    return counts
