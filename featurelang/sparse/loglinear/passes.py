"""Kernels that take blocks of examples from scores to loss to gradient while they are in the cache."""

import math
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Codes, Floats, Offsets, Singles, inline_kernel, kernel
from featurelang.sparse.chain.chains import Chains
from featurelang.sparse.chain.corrections import Corrections
from featurelang.sparse.chain.forward_backward import (
    count_edges,
    logarithmic_pass,
    path_edge_score,
    scaled_pass,
)
from featurelang.sparse.loglinear.row_scores import SlotIndex, Tables, scatter, score
from featurelang.sparse.loglinear.sparse_edges import SparseEdges
from featurelang.sparse.vectors import (
    Lanes,
    borrowed,
    exponentiate,
    lane_count,
    load,
    maximum,
    rescale,
    row_width,
    splat,
    total,
)

_LARGEST_PRODUCT = 1e200


class Blocks(NamedTuple):
    """Rows to score, a block at a time."""

    slot_index: SlotIndex
    bounds: Offsets
    """The first row of each block, and the end."""
    blank: Singles
    scores: Singles
    """Room for the largest block."""


class Sequences(NamedTuple):
    label_count: int
    starts: Offsets
    """For each block in turn, its sequences' first rows within it, and its end."""
    log_z: Floats
    weights: Floats
    bounds: Offsets
    """The first sequence of each block, and the end."""
    patterns: Codes
    """Each token's row of edge scores within its block."""
    by_pattern: Codes
    """Each block's own rows, in the order of their patterns."""
    counts: Floats
    clamped: Singles
    room: Singles


@inline_kernel
def damped(lanes: Lanes, residuals: Singles, size: int, tables: Tables, rate: float) -> float:
    """A lower rate for a block with many errors, such as a long list, which would throw the weights far."""
    if not len(tables.steps):
        return rate
    errors = splat(lanes, 0)
    for at in range(0, size, lane_count(lanes)):
        errors += maximum(load(lanes, residuals, at), load(lanes, residuals, at) * -1)
    return float(rate / max(1.0, abs(rate) * total(errors) / tables.limit))


@kernel
def classifier_pass(
    lanes: Lanes,
    states: Blocks,
    labels: Codes,
    weights: Floats,
    order: Offsets,
    rates: Floats,
    tables: Tables,
) -> float:
    """The loss of the blocks in `order`. Each scatters its gradient, times its rate."""
    (slot_index, bounds, blank, scores), tables = borrowed((states, tables))
    width, loss = row_width(lanes, len(blank)), 0.0
    for turn in range(len(order)):
        first, last = bounds[order[turn]], bounds[order[turn] + 1]
        score(lanes, slot_index, first, last, tables.table, blank, scores)
        masses = 1.0
        for row in range(first, last):
            at = (row - first) * width
            right = np.float64(scores[at + labels[row]])
            top, mass = exponentiate(lanes, scores, at, width)
            loss += weights[row] * (top - right)
            masses *= mass
            # One logarithm serves a run of equal weights.
            if row + 1 == last or weights[row + 1] != weights[row] or masses > _LARGEST_PRODUCT:
                loss, masses = loss + weights[row] * math.log(masses), 1.0
            rescale(lanes, scores, at, width, weights[row] / mass)
            scores[at + labels[row]] -= np.float32(weights[row])
        rate = damped(lanes, scores, (last - first) * width, tables, rates[turn])
        scatter(lanes, slot_index, first, last, scores, width, tables, rate)
    return loss


@inline_kernel
def clamp(labels: Codes, scores: Singles, width: int, clamped: Singles) -> None:
    """Copies the scores, with -inf for the rivals of each known label."""
    for row, label in enumerate(labels):
        for cell in range(row * width, (row + 1) * width):
            clamped[cell] = scores[cell] if label < 0 or cell == row * width + label else -np.inf


@kernel
def _score_corrections(
    lanes: Lanes, sparse: SparseEdges, first: int, last: int, table: Singles
) -> Corrections:
    """Those of the rows `first:last`, with no counts yet."""
    offsets, previous, labels, scores, counts, room = sparse.corrections
    for at in range(offsets[first], offsets[last]):
        scores[at] = counts[at] = 0
    score(lanes, sparse.slot_index, first, last, table, scores[:0], scores)
    return Corrections(offsets[first : last + 1], previous, labels, scores, counts, room)


@kernel
def chain_pass(
    lanes: Lanes, states: Blocks, all_labels: Codes, order: Offsets, rates: Floats, tables: Tables,
    edges: Blocks, edge_tables: Tables, sequences: Sequences, sparse: SparseEdges | None,
    careful: bool | None,
) -> tuple[float, int]:  # fmt: skip
    """As `classifier_pass`, for sequences. Also returns how many blocks it has done.

    The loss is log Z less the true path's score or, where labels are missing, less the log Z of the paths
    that fit the others. If `careful` is None no label may be missing, it stops at a block that needs
    logarithms, and the code for both is not compiled.
    """
    states, edges, sequences, tables, edge_tables = borrowed((states, edges, sequences, tables, edge_tables))
    label_count, all_starts, all_log_z, all_weights, bounds, index, rows, counts, clamped, room = sequences
    width, size, scores, loss = row_width(lanes, len(states.blank)), len(edges.blank), states.scores, 0.0
    turn, scaled = 0, True
    while turn < len(order):
        block = order[turn]
        first, last = states.bounds[block], states.bounds[block + 1]
        low, high = edges.bounds[block], edges.bounds[block + 1]
        score(lanes, states.slot_index, first, last, tables.table, states.blank, scores)
        score(lanes, edges.slot_index, low, high, edge_tables.table, edges.blank, edges.scores)
        if sparse is None:
            corrections = None
        else:
            corrections = _score_corrections(lanes, sparse, first, last, edge_tables.table)
            corrected = range(corrections.offsets[0], corrections.offsets[-1])
        labels = borrowed(all_labels)[first:last]
        opening, closing, used = bounds[block], bounds[block + 1], (high - low) * size
        starts, weights = all_starts[opening + block : closing + block + 1], all_weights[opening:closing]
        for cell in range(used):
            counts[cell] = 0
        known, partial, spoilt = 0.0, False, False
        for sequence, weight in enumerate(weights):
            for row in range(starts[sequence], starts[sequence + 1]):
                partial |= labels[row] < 0
                known += weight * scores[np.uint64(row * width + max(labels[row], 0))]
        if careful is not None and partial:
            clamp(labels, scores, width, clamped)

        for free in range(0 if partial else 1, 2):
            chains = Chains(
                label_count, width, starts, weights, index[first:last], edges.scores[:used],
                scores if free else clamped, counts[:used], all_log_z[opening:closing],
            )  # fmt: skip
            if careful is not None and not scaled:
                logarithmic_pass(lanes, chains, room, corrections)
            elif scaled_pass(lanes, chains, room, corrections):
                count_edges(lanes, chains, rows[first:last], room)
            else:
                spoilt = True
                break
            log_z = 0.0
            for sequence in range(closing - opening):
                log_z += weights[sequence] * chains.log_z[sequence]
            if careful is None or free:
                loss += log_z - known - (0.0 if partial else path_edge_score(chains, labels, room, scaled))
            else:
                known = log_z
                for cell in range(used):
                    counts[cell] = -counts[cell]
                if sparse is not None:
                    for at in corrected:
                        sparse.corrections.counts[at] *= -1

        if spoilt and careful is None:
            return loss, turn
        scaled = not spoilt
        if spoilt:
            continue

        if careful is not None and partial:
            for cell in range(len(labels) * width):
                scores[cell] -= clamped[cell]
        for sequence in range(0 if partial else len(weights)):
            for row in range(starts[sequence], starts[sequence + 1]):
                scores[np.uint64(row * width + labels[row])] -= np.float32(weights[sequence])
        for cell in range(used):
            edges.scores[cell] = counts[cell]
        rate = damped(lanes, scores, (last - first) * width, tables, rates[turn])
        scatter(lanes, states.slot_index, first, last, scores, width, tables, rate)
        scatter(lanes, edges.slot_index, low, high, edges.scores, size, edge_tables, rate)
        if sparse is not None:
            residuals = sparse.corrections.room
            for at in corrected:
                observed = 0.0 if partial else sparse.observed[at]
                loss -= observed * sparse.corrections.scores[at]
                residuals[at] = sparse.corrections.counts[at] - observed
            scatter(lanes, sparse.slot_index, first, last, residuals, 0, edge_tables, rate)
        turn += 1
    return loss, turn
