"""The loss and gradient of part of the data.

A shard works through blocks small enough to stay in the cache from scoring to the scatter.
"""

import math
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Codes, Floats, Offsets, Singles, kernel
from featurelang.sparse.chain import Chains, logarithmic_pass, scaled_pass
from featurelang.sparse.scoring import Routes, exponentiate, rescale, scatter, score
from featurelang.sparse.vectors import Lanes


class Examples(NamedTuple):
    routes: Routes
    labels: Codes
    weights: Floats
    blocks: Offsets
    """The first row of each block, and the end."""
    blank: Singles
    scores: Singles
    """Room for a block."""


class Sequences(NamedTuple):
    label_count: int
    starts: Offsets
    blocks: Offsets
    """The first sequence of each block, and the end."""
    routes: Routes
    """A row for each pattern of history attributes in each block."""
    patterns: Offsets
    """The first pattern of each block, and the end."""
    index: Codes
    """Each token's pattern within its block."""
    blank: Singles
    edges: Singles
    counts: Floats
    clamped: Singles
    room: Singles


@kernel
def classifier_pass(
    lanes: Lanes, examples: Examples, first: int, last: int, table: Singles, gradient: Singles
) -> float:
    """The loss of the blocks `first:last`. Adds their gradient to `gradient`, which is laid out as `table`."""
    routes, labels, weights, blocks, blank, scores = examples
    width, loss = len(blank), 0.0
    for block in range(first, last):
        low, high = blocks[block], blocks[block + 1]
        score(lanes, routes, low, high, table, blank, scores)
        for row in range(low, high):
            at = (row - low) * width
            right = np.float64(scores[at + labels[row]])
            top, mass = exponentiate(lanes, scores, at, width)
            loss += weights[row] * (top - right + math.log(np.float64(mass)))
            rescale(lanes, scores, at, width, weights[row] / mass)
            scores[at + labels[row]] -= weights[row]
        scatter(lanes, routes, low, high, gradient, width, scores)
    return loss


@kernel
def _expect(lanes: Lanes, chains: Chains, room: Singles, careful: bool | None) -> float:
    """Forward-backward, and the weighted sum of log Z. NaN if that takes logarithms and `careful` is None."""
    if not scaled_pass(lanes, chains, room):
        if careful is None:
            return math.nan
        else:  # noqa: RET505 - Numba compiles only the branch that the type of `careful` takes.
            logarithmic_pass(lanes, chains, room)
    loss = 0.0
    for sequence in range(len(chains.weights)):
        loss += chains.weights[sequence] * chains.log_z[sequence]
    return loss


@kernel
def chain_pass(
    lanes: Lanes, examples: Examples, sequences: Sequences, first: int, last: int,
    table: Singles, edge_table: Singles, gradient: Singles, edge_gradient: Singles, careful: bool | None,
) -> tuple[float, int]:  # fmt: skip
    """As `classifier_pass`, with a weight for each sequence. Also returns the block that it stopped at.

    It stops early at a block that needs logarithms if `careful` is None. Few jobs ever compile those.
    """
    routes, all_labels, all_weights, row_blocks, blank, scores = examples
    (
        label_count,
        all_starts,
        blocks,
        edge_routes,
        patterns,
        all_index,
        edge_blank,
        all_edges,
        all_counts,
        clamped,
        room,
    ) = sequences
    width, size, loss = len(blank), len(edge_blank), 0.0
    for block in range(first, last):
        low, high = row_blocks[block], row_blocks[block + 1]
        labels, index = all_labels[low:high], all_index[low:high]
        weights = all_weights[blocks[block] : blocks[block + 1]]
        starts, log_z = np.empty(len(weights) + 1, np.int64), np.empty(len(weights))
        for sequence in range(len(starts)):
            starts[sequence] = all_starts[blocks[block] + sequence] - low
        used = (patterns[block + 1] - patterns[block]) * size
        edges, counts = all_edges[:used], all_counts[:used]
        score(lanes, routes, low, high, table, blank, scores)
        score(lanes, edge_routes, patterns[block], patterns[block + 1], edge_table, edge_blank, edges)
        counts[:] = 0

        known, partial = 0.0, False
        for row in range(len(labels)):
            partial |= labels[row] < 0
        if partial:
            for row in range(len(labels)):
                for label in range(width):
                    fits = labels[row] < 0 or labels[row] == label
                    clamped[row * width + label] = scores[row * width + label] if fits else -np.inf
            known = _expect(
                lanes,
                Chains(label_count, width, starts, weights, index, edges, clamped, counts, log_z),
                room,
                careful,
            )
            for cell in range(used):
                counts[cell] = -counts[cell]
        else:
            for sequence in range(len(weights)):
                previous = label_count
                for row in range(starts[sequence], starts[sequence + 1]):
                    edge = index[row] * size + previous * width + labels[row]
                    known += weights[sequence] * (np.float64(scores[row * width + labels[row]]) + edges[edge])
                    counts[edge] -= weights[sequence]
                    previous = labels[row]

        free = _expect(
            lanes,
            Chains(label_count, width, starts, weights, index, edges, scores, counts, log_z),
            room,
            careful,
        )
        if math.isnan(free) and careful is None:
            return loss, block
        loss += free - known

        if partial:
            for cell in range(len(labels) * width):
                scores[cell] -= clamped[cell]
        else:
            for sequence in range(len(weights)):
                for row in range(starts[sequence], starts[sequence + 1]):
                    scores[row * width + labels[row]] -= np.float32(weights[sequence])
        for cell in range(used):
            edges[cell] = counts[cell]
        scatter(lanes, routes, low, high, gradient, width, scores)
        scatter(lanes, edge_routes, patterns[block], patterns[block + 1], edge_gradient, size, edges)
    return loss, last
