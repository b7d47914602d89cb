"""Kernels that take blocks of examples from scores to loss to gradient while they are in the cache."""

import math
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Codes, Floats, Offsets, Singles, inline_kernel, kernel
from featurelang.sparse.chain import Chains, logarithmic_pass, scaled_pass
from featurelang.sparse.scoring import Flow, Routes, exponentiate, rescale, scatter, score
from featurelang.sparse.vectors import Lanes, borrowed, row_width


class Blocks(NamedTuple):
    """Rows to score, a block at a time."""

    routes: Routes
    bounds: Offsets
    """The first row of each block, and the end."""
    blank: Singles
    scores: Singles
    """Room for the largest block."""


class Sequences(NamedTuple):
    label_count: int
    starts: Offsets
    bounds: Offsets
    """The first sequence of each block, and the end."""
    index: Codes
    """Each token's row of edge scores within its block."""
    counts: Floats
    clamped: Singles
    room: Singles


@kernel
def classifier_pass(
    lanes: Lanes, states: Blocks, labels: Codes, weights: Floats, order: Offsets, rates: Floats, flow: Flow
) -> float:
    """The loss of the blocks in `order`. Each scatters its gradient, times its rate."""
    (routes, bounds, blank, scores), flow = borrowed((states, flow))
    width, loss = row_width(lanes, len(blank)), 0.0
    for turn in range(len(order)):
        first, last = bounds[order[turn]], bounds[order[turn] + 1]
        score(lanes, routes, first, last, flow.table, blank, scores)
        for row in range(first, last):
            at = (row - first) * width
            right = np.float64(scores[at + labels[row]])
            top, mass = exponentiate(lanes, scores, at, width)
            loss += weights[row] * (top - right + math.log(np.float64(mass)))
            rescale(lanes, scores, at, width, weights[row] / mass)
            scores[at + labels[row]] -= np.float32(weights[row])
        scatter(lanes, routes, first, last, scores, width, flow, rates[turn])
    return loss


@inline_kernel
def _true_path(chains: Chains, labels: Codes) -> float:
    """The weighted score of the true labels. Takes their edges off the counts."""
    label_count, width, starts, weights, index, edges, states, counts, _ = chains
    found = 0.0
    for sequence in range(len(weights)):
        previous = label_count
        for row in range(starts[sequence], starts[sequence + 1]):
            edge = (index[row] * (label_count + 1) + previous) * width + labels[row]
            found += weights[sequence] * (np.float64(states[row * width + labels[row]]) + edges[edge])
            counts[edge] -= weights[sequence]
            previous = labels[row]
    return found


@kernel
def chain_pass(
    lanes: Lanes, states: Blocks, labels: Codes, weights: Floats, order: Offsets, rates: Floats, flow: Flow,
    edges: Blocks, edge_flow: Flow, sequences: Sequences, careful: bool | None,
) -> tuple[float, int]:  # fmt: skip
    """As `classifier_pass`, with a weight for each sequence. Also returns how many blocks it has done.

    If `careful` is None it stops at a block that needs logarithms, and that code is not compiled.
    """
    states, edges, sequences, flow, edge_flow = borrowed((states, edges, sequences, flow, edge_flow))
    label_count, all_starts, bounds, index, counts, clamped, room = sequences
    width, size, scores, loss = row_width(lanes, len(states.blank)), len(edges.blank), states.scores, 0.0
    starts, log_z = np.empty(len(scores) // width + 1, np.int64), np.empty(len(scores) // width)
    for turn, block in enumerate(order):
        first, last = states.bounds[block], states.bounds[block + 1]
        low, high = edges.bounds[block], edges.bounds[block + 1]
        score(lanes, states.routes, first, last, flow.table, states.blank, scores)
        score(lanes, edges.routes, low, high, edge_flow.table, edges.blank, edges.scores)
        count, used, known = (
            bounds[block + 1] - bounds[block],
            (high - low) * size,
            borrowed(labels)[first:last],
        )
        for sequence in range(count + 1):
            starts[sequence] = all_starts[bounds[block] + sequence] - first
        for cell in range(used):
            counts[cell] = 0
        partial = False
        for label in known:
            partial |= label < 0
        if partial:
            for row, label in enumerate(known):
                for cell in range(row * width, (row + 1) * width):
                    clamped[cell] = scores[cell] if label < 0 or cell == row * width + label else -np.inf

        # The loss is log Z less the true path's score, or less the log Z of the paths that fit the known labels.
        for free in range(0 if partial else 1, 2):
            chains = Chains(
                label_count, width, starts[: count + 1], weights[bounds[block] : bounds[block + 1]],
                index[first:last], edges.scores[:used], scores if free else clamped, counts[:used], log_z,
            )  # fmt: skip
            change = 0.0 if partial else -_true_path(chains, known)
            if not scaled_pass(lanes, chains, room):
                if careful is None:
                    return loss, turn
                logarithmic_pass(lanes, chains, room)
            for sequence in range(count):
                change += chains.weights[sequence] * log_z[sequence]
            loss += change if free else -change
            for cell in range(0 if free else used):
                counts[cell] = -counts[cell]

        if partial:
            for cell in range(len(known) * width):
                scores[cell] -= clamped[cell]
        else:
            for sequence in range(count):
                for row in range(starts[sequence], starts[sequence + 1]):
                    scores[row * width + known[row]] -= np.float32(weights[bounds[block] + sequence])
        for cell in range(used):
            edges.scores[cell] = counts[cell]
        scatter(lanes, states.routes, first, last, scores, width, flow, rates[turn])
        scatter(lanes, edges.routes, low, high, edges.scores, size, edge_flow, rates[turn])
    return loss, len(order)


@kernel
def tally(
    lanes: Lanes, blocks: Blocks, events: Offsets, rows: Codes, columns: Codes, weights: Floats,
    on_column: float, on_each: float, flow: Flow,
) -> None:  # fmt: skip
    """Scatters weighted events, `events[b]:events[b + 1]` for block b. A column of -1 is none."""
    (routes, bounds, blank, scores), flow = borrowed((blocks, flow))
    width, sums = len(blank), np.empty(len(scores) // len(blank))
    for block in range(len(bounds) - 1):
        count = bounds[block + 1] - bounds[block]
        for row in range(count):
            sums[row] = 0
        for event in range(events[block], events[block + 1]):
            sums[rows[event]] += weights[event]
        for row in range(count):
            for cell in range(np.uint64(row * width), np.uint64((row + 1) * width)):
                scores[cell] = sums[row] * on_each
        for event in range(events[block], events[block + 1]):
            if columns[event] >= 0:
                scores[rows[event] * width + columns[event]] += weights[event] * on_column
        scatter(lanes, routes, bounds[block], bounds[block + 1], scores, width, flow, 1.0)
