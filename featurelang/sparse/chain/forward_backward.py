"""Forward-backward over linear chains.

The fast form multiplies probabilities, rescaled at each token. That is exact to float32 while the edge
scores lie within `_SAFE_RANGE` of each other, whatever the state scores are: no path that underflows
can then recover.

Large data and weak penalties give wider edges. Training then adds `_FLOOR`, more than underflow can take,
to every message. The messages become upper bounds, and Z is too large by at most what the floors add,
which is checked at each token. Whatever fails that check, or has forbidden edges, is done in logarithms.

The code for `corrections` is not compiled where they are None.
"""

import math
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Codes, Floats, Offsets, Singles, inline_kernel, kernel
from featurelang.sparse.chain.chains import SPARE_ROWS, Chains, chain_room
from featurelang.sparse.chain.corrections import (
    DEEPEST_CUT,
    Corrections,
    correct_backward,
    correct_forward,
    count_corrections,
    extremes,
    find_gains,
    put_in,
    take_out,
)
from featurelang.sparse.vectors import (
    Lanes,
    accumulate,
    borrowed,
    broadcast,
    exp,
    exponentiate,
    lane_count,
    lanes_for,
    largest,
    load,
    maximum,
    rescale,
    row_width,
    splat,
    store,
    store_totals,
    total,
)

_SAFE_RANGE = 25.0
_WIDEST_RANGE = 75.0
# Wide edge scores are moved so that this is their highest, which leaves float32 the most room.
_TOP = 17.0
_FLOOR = 1e-22
# For each label, the sum over a token's paths beside which its floors add under one part in 10⁸.
_LEAST_MASS = _FLOOR * math.exp(_TOP) * 1e8
# Edge counts are summed in float32 over at most this many tokens, and in float64 beyond.
_LONGEST_RUN = 64
_TINY = 1e-200
_NO_COUNTS = np.empty(0)


class Edges(NamedTuple):
    """The score of label y after label p at row i is `tables[index[i], p, y]`. The last p is the start."""

    tables: Singles
    index: Codes  # type: ignore[assignment]


def chain_marginals(states: Singles, edges: Edges, starts: Offsets) -> tuple[Singles, Floats]:
    """Each row's marginals, and each sequence's log Z: -inf, with no marginals, if it has no path."""
    (tables, index), width = edges, states.shape[1]
    label_count = tables.shape[1] - 1
    lengths = starts[1:] - starts[:-1]
    marginals = states.copy()
    log_z = np.empty(len(lengths))
    weights, flat = np.ones(len(lengths)), marginals.reshape(-1)
    chains = Chains(label_count, width, starts, weights, index, tables.reshape(-1), flat, _NO_COUNTS, log_z)
    lanes, room = lanes_for(label_count), chain_room(label_count, width, lengths.max(initial=0), len(tables))
    if not scaled_pass(lanes, chains, room, None):
        logarithmic_pass(lanes, chains, room, None)
    if not (possible := log_z > -np.inf).all():
        log_z[~possible] = -np.inf
        marginals[np.repeat(~possible, lengths)] = 0
    return marginals[:, :label_count], log_z


@kernel
def scaled_pass(lanes: Lanes, chains: Chains, room: Singles, corrections: Corrections | None) -> bool:
    """Forward-backward on probabilities. False if it cannot be exact. Without `counts`, nothing has then
    changed. With them, `count_edges` must follow, and log Z may be that of moved edge scores, which
    `path_edge_score` reads too.
    """
    chains, room = borrowed((chains, room))
    labels, width, starts, weights, index, edges, states, counts, log_z = chains
    width, step = row_width(lanes, width), lane_count(lanes)
    size, rise, fall = (labels + 1) * width, 0.0, 0.0
    if corrections is not None:
        rise, fall = extremes(corrections)
        fall = fall if fall <= DEEPEST_CUT else np.inf
    highest = lowest = splat(lanes, 0)
    for at in range(0, len(edges), step):
        scores = load(lanes, edges, at)
        highest, lowest = maximum(highest, scores), maximum(lowest, scores * -1)
    spread = largest(highest) + largest(lowest) + rise + fall
    if not spread <= (_WIDEST_RANGE if len(counts) else _SAFE_RANGE):
        return False
    wide = spread > _SAFE_RANGE
    shift = (_TOP - largest(highest) - rise) * wide
    floor, least_mass = np.float32(_FLOOR * wide), np.float32(_LEAST_MASS * width * wide)
    for at in range(0, len(edges), step):
        store(room, at, exp(load(lanes, edges, at) + shift))
    messages = len(edges) + SPARE_ROWS * width
    for at in range(len(edges), messages, step):
        store(room, at, splat(lanes, 0))
    if corrections is not None:
        find_gains(chains, room, corrections)

    for sequence in range(len(starts) - 1):
        first, length = starts[sequence], starts[sequence + 1] - starts[sequence]
        forward, sums = messages + 2 * first * width * (len(counts) > 0), messages - width
        backward = forward + 2 * length * width
        scales = backward + length * width
        logarithm, product = 0.0, 1.0
        for row in range(first, first + length):
            logarithm += exponentiate(lanes, states, row * width, width)[0]

        # The two recursions are independent, so running them together keeps the processor busy.
        ahead_scale = behind_scale = np.float32(1)
        for token in range(length):
            mirror = length - 1 - token
            here, onward = forward + 2 * token * width, forward + (2 * mirror + 1) * width
            if token:
                table = index[np.uint64(first + mirror + 1)] * size
                for previous in range(0, labels, 4):
                    a = b = c = d = splat(lanes, 0)
                    for at in range(0, width, step):
                        after, cell = (
                            load(lanes, room, onward + 2 * width + at),
                            table + previous * width + at,
                        )
                        a += after * load(lanes, room, cell)
                        b += after * load(lanes, room, cell + width)
                        c += after * load(lanes, room, cell + 2 * width)
                        d += after * load(lanes, room, cell + 3 * width)
                    store_totals(room, sums + previous, a, b, c, d)
                if corrections is not None:
                    correct_backward(room, corrections, first + mirror + 1, onward + 2 * width, sums)
            ahead = behind = splat(lanes, 0)
            for at in range(0, width, step):
                table = index[np.uint64(first + token)] * size + at
                if token:
                    even = odd = splat(lanes, 0)  # Two sums hide each other's latency.
                    for previous in range(0, labels, 2):
                        cell, before = table + previous * width, here - 2 * width + previous
                        even += load(lanes, room, cell) * broadcast(lanes, room, before)
                        odd += load(lanes, room, cell + width) * broadcast(lanes, room, before + 1)
                    arriving, leaving = even + odd, load(lanes, room, sums + at) * behind_scale
                else:
                    arriving, leaving = load(lanes, room, table + labels * width), splat(lanes, 1)
                arriving *= load(lanes, states, (first + token) * width + at) * ahead_scale
                store(room, here + at, arriving + floor)
                ahead += arriving + floor
                store(room, backward + mirror * width + at, leaving)
                leaving = leaving * load(lanes, states, (first + mirror) * width + at) + floor
                store(room, onward + at, leaving)
                behind += leaving
            ahead_sum = total(ahead)
            if corrections is not None:
                ahead_sum += correct_forward(
                    chains, room, corrections, first + token, here, token == 0, ahead_scale
                )
            ahead_scale, behind_scale = np.float32(1) / ahead_sum, np.float32(1) / total(behind)
            room[np.uint64(scales + token)] = ahead_scale
            product *= ahead_sum
            if not _TINY < product < 1 / _TINY:
                logarithm, product = logarithm + math.log(product), 1.0
        log_z[sequence] = logarithm + math.log(product)

        weight = np.float32(weights[sequence])
        for token in range(length):
            here, cell, both = forward + 2 * token * width, (first + token) * width, splat(lanes, 0)
            for at in range(0, width, step):
                through = load(lanes, room, here + at) * load(lanes, room, backward + token * width + at)
                store(states, cell + at, through)
                both += through
            if total(both) < least_mass:
                return False
            share, ahead_scale = np.float32(1) / total(both), room[np.uint64(scales + token)]
            for at in range(0, width, step):
                marginals = load(lanes, states, cell + at) * share * weight
                store(states, cell + at, marginals)
                store(room, here + at, load(lanes, room, here + at) * ahead_scale * weight)
                # No edge joins a sequence to the one before it.
                store(room, here + width + at, load(lanes, room, here + width + at) * share * min(token, 1))
                if len(counts) and not token:
                    accumulate(counts, index[first] * size + labels * width + at, marginals)
        if corrections is not None and length and len(counts):
            count_corrections(chains, room, corrections, first, first + length, forward)
    return True


@inline_kernel
def count_edges(lanes: Lanes, chains: Chains, rows: Codes, room: Singles) -> None:
    """Adds the outer products of the neighbouring messages that `scaled_pass` has left.

    `rows` has all the rows by pattern, so that those of one are summed in registers, four labels at a time.
    """
    labels, width, _, _, index, edges, _, counts, _ = chains
    width, low = row_width(lanes, width), 0
    onward = len(edges) + (SPARE_ROWS + 1) * width
    while low < len(rows):
        pattern, high = index[rows[low]], low + 1
        while high < min(len(rows), low + _LONGEST_RUN) and index[np.uint32(rows[high])] == pattern:
            high += 1
        for previous in range(0, labels, 4):
            for at in range(0, width, lane_count(lanes)):
                a = b = c = d = splat(lanes, 0)
                for place in range(low, high):
                    here = onward + 2 * rows[np.uint64(place)] * width
                    after, before = load(lanes, room, here + at), here - 3 * width + previous
                    a += after * broadcast(lanes, room, before)
                    b += after * broadcast(lanes, room, before + 1)
                    c += after * broadcast(lanes, room, before + 2)
                    d += after * broadcast(lanes, room, before + 3)
                for label in range(previous, min(previous + 4, labels)):
                    cell = (pattern * (labels + 1) + label) * width + at
                    accumulate(counts, cell, a * load(lanes, room, cell))
                    a, b, c = b, c, d
        low = high


@inline_kernel
def path_edge_score(chains: Chains, path: Codes, room: Singles, scaled: bool) -> float:
    """The weighted edge scores of `path`, as the last pass saw them. Takes its edges off the counts.

    The same rounded factor serves thousands of tokens, so its error would not average out of the loss.
    """
    labels, width, starts, weights, index, edges, _, counts, _ = chains
    found = 0.0
    for sequence in range(len(weights)):
        previous, logarithm, product = labels, 0.0, 1.0
        for row in range(starts[sequence], starts[sequence + 1]):
            cell = np.uint64((index[row] * (labels + 1) + previous) * width + path[row])
            counts[cell] -= weights[sequence]
            if scaled:
                product *= room[cell]
                if not _TINY < product < 1 / _TINY:
                    logarithm, product = logarithm + math.log(product), 1.0
            else:
                logarithm += edges[cell]
            previous = path[row]
        found += weights[sequence] * (logarithm + math.log(product))
    return found


@kernel
def _arrivals(lanes: Lanes, chains: Chains, row: int, before: int, room: Singles) -> None:
    """How each label at `row` is reached from the forward message at `room[before]`.

    Writes to `room` a row for each previous label, of exp(score - best), then the best, then the sum.
    """
    labels, width, _, _, index, edges, _, _, _ = chains
    table = index[row] * (labels + 1) * width
    for at in range(0, width, lane_count(lanes)):
        best, sums = splat(lanes, -np.inf), splat(lanes, 0)
        for previous in range(labels):
            scores = load(lanes, edges, table + previous * width + at) + broadcast(
                lanes, room, before + previous
            )
            store(room, previous * width + at, scores)
            best = maximum(best, scores)
        for previous in range(labels):
            powers = exp(load(lanes, room, previous * width + at) - best)
            store(room, previous * width + at, powers)
            sums += powers
        store(room, labels * width + at, best)
        store(room, (labels + 1) * width + at, sums)


@kernel
def logarithmic_pass(lanes: Lanes, chains: Chains, room: Singles, corrections: Corrections | None) -> None:
    """Forward in logarithms, then each token's marginals handed back to the labels that lead to them."""
    chains, room = borrowed((chains, room))
    labels, width, starts, weights, index, edges, states, counts, log_z = chains
    step, size = lane_count(lanes), (labels + 1) * width
    best, sums, forward = labels * width, (labels + 1) * width, (labels + 2) * width
    for sequence in range(len(starts) - 1):
        first, last = starts[sequence], starts[sequence + 1]
        log_z[sequence] = 0
        if first == last:
            continue
        for row in range(first, last):
            here, top = forward + (row - first) * width, np.float32(-np.inf)
            if corrections is not None:
                put_in(corrections, row, edges[index[row] * size :], width)
            if row > first:
                _arrivals(lanes, chains, row, here - width, room)
            for label in range(labels):
                if row > first:
                    arriving = room[best + label] + math.log(room[sums + label])
                else:
                    arriving = edges[index[row] * size + labels * width + label]
                room[here + label] = arriving + states[row * width + label]
                top = max(top, room[here + label])
            if corrections is not None:
                take_out(corrections, row, edges[index[row] * size :], width)
            for label in range(labels):
                room[here + label] -= top
                states[row * width + label] = room[here + label]
            log_z[sequence] += top
        log_z[sequence] += math.log(exponentiate(lanes, states, (last - 1) * width, width)[1])

        for row in range(last - 1, first - 1, -1):
            mass = splat(lanes, 0)
            for at in range(row * width, (row + 1) * width, step):
                mass += load(lanes, states, at)
            rescale(
                lanes, states, row * width, width, weights[sequence] / total(mass) if total(mass) else 0.0
            )
            if row == first:
                break
            if corrections is not None:
                put_in(corrections, row, edges[index[row] * size :], width)
            _arrivals(lanes, chains, row, forward + (row - 1 - first) * width, room)
            for label in range(width):
                room[sums + label] = states[row * width + label] / max(room[sums + label], np.float32(1))
            if corrections is not None:
                take_out(corrections, row, edges[index[row] * size :], width)
                for at in range(corrections.offsets[row], corrections.offsets[row + 1]):
                    label = corrections.labels[at]
                    corrections.counts[at] += (
                        room[corrections.previous[at] * width + label] * room[sums + label]
                    )
            for previous in range(width):
                mass = splat(lanes, 0)
                for at in range(0, width if previous < labels else 0, step):
                    pairs = load(lanes, room, previous * width + at) * load(lanes, room, sums + at)
                    mass += pairs
                    if len(counts):
                        accumulate(counts, index[row] * size + previous * width + at, pairs)
                states[(row - 1) * width + previous] = total(mass)
        if corrections is not None:
            for at in range(corrections.offsets[first], corrections.offsets[first + 1]):
                corrections.counts[at] += states[first * width + corrections.labels[at]]
        for at in range(0, width if len(counts) else 0, step):
            accumulate(
                counts, index[first] * size + labels * width + at, load(lanes, states, first * width + at)
            )
