"""What a fitted model thinks could have happened: labellings of each example, with their probabilities.

A large problem has too many to list. Its unlikely events are then sampled, and those that are kept
stand in for the rest, so that every feature's expected value is still right on average.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    Floats,
    Offsets,
    Singles,
    inline_kernel,
    kernel,
    offsets_of,
    parallel_map,
)
from featurelang.sparse.chain.forward_backward import chain_marginals
from featurelang.sparse.decoding.scorer import Scorer
from featurelang.sparse.loglinear.history import contexts_of, in_context
from featurelang.sparse.matrix import Dataset, FeatureMatrix, Layout, arrays_of
from featurelang.sparse.shifts import history_symbols
from featurelang.sparse.vectors import borrowed

MOST_LISTED = 500_000
"""Up to this many events, none is left out."""
_FEWEST_SAMPLED = 100_000
_SAMPLED_PER_ROW = 0.5
_FINEST_GRAIN = 0.001
_BLOCK_SCORES = 1 << 17
_BLOCK_EVENTS = 1 << 15
_TINY = 1e-30


class Events(NamedTuple):
    """They come in groups whose probabilities sum to 1: one for each example, or one for a joint model."""

    rows: Codes
    labels: Codes
    histories: Codes
    """Events by depth: the label d + 1 places back, where `label_count + k - 1` is START(k)."""
    probabilities: Floats
    observed: Floats
    """The weight of the examples that show the event."""
    groups: Codes
    starts: Offsets
    """Group g has the events `starts[g]:starts[g + 1]`."""
    weights: Floats
    """For each group, the weight of its examples."""
    chained: bool = False
    """The groups are a chain's tokens, which are not really independent."""


def joint_events(labels: Codes, probabilities: Floats, counts: Floats) -> Events:
    """An event for each cell that is possible."""
    cells = np.flatnonzero((probabilities > 0) | (counts > 0)).astype(np.int32)
    size, shares = len(cells), np.maximum(probabilities[cells], _TINY)
    groups = np.zeros(size, np.int32), np.array([0, size]), np.array([counts.sum()])
    return Events(cells, labels[cells], np.empty((size, 0), np.int32), shares, counts[cells], *groups)


def labelling_events(dataset: Dataset, weights: Array, depth: int, chain: bool, below: float = 1) -> Events:
    """Each label of each example: after its true history or, in a chain, after each previous label.

    `depth` may exceed the layout's. Only examples whose own label has a probability up to `below` count.
    """
    layout, matrix, labels = dataset.layout, dataset.matrix, dataset.labels
    size, width, scorer = len(matrix), layout.label_count, Scorer(layout, weights)
    starts = np.arange(size + 1) if dataset.starts is None else dataset.starts
    counted = np.ones(size) if dataset.example_weights is None else dataset.example_weights
    histories = np.empty((size, depth), np.int32)
    for back in range(depth):
        histories[:, back] = history_symbols(labels, starts, width, -back - 1)
    cuts = np.arange(0, size, max(_BLOCK_SCORES // scorer.width, 64))
    if chain:
        counted = counted[np.repeat(starts[:-1], np.diff(starts))]
        cuts = np.unique(starts[np.searchsorted(starts, cuts, side="right") - 1])
    else:
        matrix = in_context(matrix, contexts_of(layout), labels, starts)
    choices = width * (width + 1) if chain else width

    def block(bounds: tuple[int, int]) -> tuple[Array, ...]:
        first, last = bounds
        part, truth, count = matrix.between(first, last), labels[first:last], last - first
        if chain:
            own = starts[np.searchsorted(starts, first) : np.searchsorted(starts, last) + 1] - first
            shares, arrivals = _chain_view(scorer, part, own, histories[first:last, 0])
        else:
            shares, arrivals = np.exp(scorer.log_probabilities(part)), _NO_ARRIVALS
        right = np.where(truth < 0, 0, shares[np.arange(count), truth])
        used = np.where((truth >= 0) & (np.minimum(right, 1) <= below), counted[first:last], 0.0)
        doubt = np.maximum(1 - right, 0, dtype=np.float64)
        if chain:
            doubt[1:] = np.minimum(doubt[1:] + doubt[:-1], 1)
        grain, room = 0.0, count * choices
        if size * choices > MOST_LISTED:
            allowed = math.ceil(count * max(_FEWEST_SAMPLED / size, _SAMPLED_PER_ROW))
            grain, room = max(doubt[used > 0].sum() / allowed, _FINEST_GRAIN), 4 * allowed + 8 * count
        room += choices
        found = _Listed(np.empty((3, room), np.int32), np.empty((2, room)), np.zeros(count, np.int64))
        end = _list_events(np.ascontiguousarray(shares), arrivals, truth, used, doubt, grain, first, found)
        kept = found.sizes > 0
        return found.codes[:, :end].copy(), found.numbers[:, :end].copy(), found.sizes[kept], used[kept]

    parts = zip(*parallel_map(block, pairwise([*cuts.tolist(), size])), strict=True)
    (rows, chosen, previous), numbers, sizes, totals = (np.concatenate(part, axis=-1) for part in parts)
    groups = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    before = previous.reshape(-1, 1) if chain else histories[rows]
    return Events(rows, chosen, before, numbers[0], numbers[1], groups, offsets_of(sizes), totals, chain)


class _Arrivals(NamedTuple):
    """Label y at row i follows p in proportion to `before[i, p] * factors[patterns[i], p, y]`."""

    before: Singles
    factors: Singles
    patterns: Codes
    truth: Codes


_NO_ARRIVALS = _Arrivals(
    np.empty((0, 0), np.float32),
    np.empty((0, 0, 0), np.float32),
    np.empty(0, np.int32),
    np.empty(0, np.int32),
)


class _Listed(NamedTuple):
    codes: Codes
    """Each event's row, label and previous label."""
    numbers: Floats
    """Its probability and what is observed of it."""
    sizes: Offsets


def _chain_view(
    scorer: Scorer, matrix: FeatureMatrix, starts: Offsets, previous: Codes
) -> tuple[Singles, _Arrivals]:
    states, edges = scorer.state_scores(matrix), scorer.edge_scores(matrix)
    marginals = chain_marginals(states, edges, starts)[0]
    factors = edges.tables.copy()
    for scores, axes in ((states, 1), (factors, (1, 2))):
        scores -= scores.max(axis=axes, keepdims=True)
        np.exp(np.maximum(scores, -40, out=scores), out=scores)
    before = np.zeros((len(matrix), marginals.shape[1] + 1), np.float32)
    arrivals = _Arrivals(before, factors, edges.index, np.ascontiguousarray(previous))
    _forward(states, starts, arrivals)
    return marginals, arrivals


@kernel
def _forward(states: Singles, starts: Offsets, arrivals: _Arrivals) -> None:
    """Fills `before` with each previous label's probability, given the rows up to it."""
    before, factors, index, _ = arrivals
    labels, width = before.shape[1] - 1, states.shape[1]
    sums = np.empty(width, np.float32)
    for sequence in range(len(starts) - 1):
        if starts[sequence] < starts[sequence + 1]:
            before[starts[sequence], labels] = 1
        for row in range(starts[sequence], starts[sequence + 1] - 1):
            table, mass = index[row], 0.0
            for label in range(width):
                sums[label] = 0
            for previous in range(labels + 1):
                share = before[row, previous]
                if share > 1e-18:
                    for label in range(width):
                        sums[label] += share * factors[table, previous, label]
            for label in range(labels):
                mass += sums[label] * states[row, label]
            for label in range(labels):
                before[row + 1, label] = sums[label] * states[row, label] / mass


@inline_kernel
def _chance(number: int) -> float:
    """A fixed pseudo-random number from 0 to 1."""
    mixed = np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return float(mixed >> np.uint64(11)) / 2.0**53


@kernel
def _thin(masses: Floats, total: float, truth: int, grain: float, chance: float) -> None:
    """Scales `masses` to `total`, and gathers those under `grain`, but for `truth`, at a sample of them."""
    whole = small = 0.0
    for place in range(len(masses)):
        whole += masses[place]
    for place in range(len(masses)):
        masses[place] *= total / whole
        if masses[place] < grain and place != truth:
            small += masses[place]
    if small > 0:
        step = small / math.ceil(small / grain)
        waiting = step * chance
        for place in range(len(masses)):
            if masses[place] < grain and place != truth:
                waiting -= masses[place]
                masses[place] = 0
                while waiting < 0:
                    masses[place] += step
                    waiting += step
    if truth >= 0:
        masses[truth] = max(masses[truth], _TINY)


@kernel
def _list_events(
    shares: Singles,
    arrivals: _Arrivals,
    truth: Codes,
    weights: Floats,
    doubt: Floats,
    grain: float,
    first_row: int,
    found: _Listed,
) -> int:
    """A row with less doubt than `grain` is kept by chance, and its weight grows to make up for that."""
    before, factors, index, previous_truth = arrivals
    codes, numbers, sizes = found
    width, count = shares.shape[1], 0
    masses, parts = np.empty(width), np.empty(max(before.shape[1], 1))
    for row in range(len(shares)):
        seed = (first_row + row) * (width + 2)
        if weights[row] == 0 or doubt[row] < grain * _chance(seed):
            continue
        if count + width * len(parts) > codes.shape[1]:
            break
        if doubt[row] < grain:
            weights[row] *= grain / max(doubt[row], _TINY)
        for label in range(width):
            masses[label] = shares[row, label]
        _thin(masses, 1.0, truth[row], grain, _chance(seed + 1))
        for label in range(width):
            if masses[label] == 0:
                continue
            parts[0], known = masses[label], -1
            if len(before):
                for previous in range(len(parts)):
                    parts[previous] = np.float64(before[row, previous]) * factors[index[row], previous, label]
                known = previous_truth[row] if label == truth[row] else -1
                _thin(parts, masses[label], known, grain, _chance(seed + 2 + label))
            for previous in range(len(parts)):
                if parts[previous] > 0:
                    # An unknown previous label is observed as the model expects it.
                    seen = parts[previous] / masses[label] if known < 0 else 1.0 * (previous == known)
                    codes[0, count], codes[1, count], codes[2, count] = first_row + row, label, previous
                    numbers[0, count] = parts[previous]
                    numbers[1, count] = weights[row] * seen if label == truth[row] else 0.0
                    sizes[row] += 1
                    count += 1
    return count


def firing(events: Events, matrix: FeatureMatrix, layout: Layout) -> FeatureMatrix:
    """Events by weights: the features that each event has, and their values."""
    contexts = np.empty(0, np.int64) if layout.contexts is None else layout.contexts
    cells = layout.starts, layout.labels, layout.weights, contexts, layout.schemes, layout.context_codes
    room = matrix.offsets[1:][events.rows] - matrix.offsets[events.rows]

    def block(first: int) -> tuple[Array, ...]:
        own = slice(first, first + _BLOCK_EVENTS)
        size = int(room[own].sum())
        sizes, weights = np.empty(len(room[own]), np.int64), np.empty(size, np.int32)
        values = np.empty(0 if matrix.values is None else size, np.float32)
        listed = events.rows[own], events.labels[own], events.histories[own]
        end = _fire(listed, arrays_of(matrix), cells, sizes, weights, values)
        return sizes, weights[:end], values[:end]

    parts = parallel_map(block, range(0, max(len(room), 1), _BLOCK_EVENTS))
    sizes, weights, values = map(np.concatenate, zip(*parts, strict=True))
    return FeatureMatrix(offsets_of(sizes), weights, None if matrix.values is None else values)


@kernel
def _fire(
    events: tuple[Array, ...],
    matrix: tuple[Array, ...],
    cells: tuple[Array, ...],
    sizes: Offsets,
    fired: Codes,
    amounts: Singles,
) -> int:
    rows, chosen, histories = borrowed(events)
    offsets, attributes, values = borrowed(matrix)
    starts, labels, weights, contexts, schemes, codes = borrowed(cells)
    count = 0
    for event in range(len(rows)):
        first, label = count, chosen[event]
        for entry in range(offsets[rows[event]], offsets[rows[event] + 1]):
            attribute = np.uint32(attributes[entry])
            low, size, scheme = (
                starts[attribute],
                starts[attribute + 1] - starts[attribute],
                schemes[attribute],
            )
            if size == 0:
                continue
            context = 0
            for back in range(codes.shape[1] if scheme else 0):
                context += codes[scheme, back, histories[event, back]]
            while size > 1:
                middle = np.uint64(low + (size >> 1))
                own = contexts[middle] if scheme else 0
                low += (size >> 1) * ((own < context) | ((own == context) & (labels[middle] <= label)))
                size -= size >> 1
            fired[np.uint64(count)] = weights[np.uint64(low)]
            if len(values):
                amounts[count] = values[entry]
            count += (labels[np.uint64(low)] == label) & (scheme == 0 or contexts[low] == context)
        sizes[event] = count - first
    return count
