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
from typing import Any, NamedTuple

import numpy as np

from featurelang.runtime import Codes, Floats, Offsets, Singles, inline_kernel, kernel
from featurelang.sparse.chain.corrections import DEEPEST_CUT, Corrections, extremes, put_in, take_out
from featurelang.sparse.vectors import (
    Lanes,
    accumulate,
    aligned_zeros,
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


class Chains(NamedTuple):
    """Sequences with their scores, in flat arrays of padded rows."""

    label_count: int
    width: int
    starts: Offsets
    weights: Floats
    """What each sequence's marginals and edge counts are multiplied by."""
    patterns: Codes
    """Each row's table of `edges`."""
    edges: Singles
    states: Singles
    """Forward-backward replaces them by the marginals."""
    counts: Floats
    """Shaped as `edges`, or empty. Forward-backward adds the expected counts to them."""
    log_z: Floats


def chain_room(label_count: int, width: int, longest: int, patterns: int) -> Singles:
    """Working memory for forward-backward."""
    return aligned_zeros((3 * longest + (patterns + 1) * (2 * label_count + 2)) * width + longest)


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


@inline_kernel
def _factor(lanes: Lanes, labels: int, row: int, column: int) -> int:
    """A place in a table of factors. They lie in strips one vector wide, for products to read in order."""
    lane = column & (lane_count(lanes) - 1)
    return int((column - lane) * (labels + 1) + row * lane_count(lanes) + lane)


@inline_kernel
def _product(
    lanes: Lanes, vector: Singles, first: int, count: int, matrix: Singles, at: int, width: int
) -> Any:
    """One vector's worth of `count` numbers times the strip at `at`. Two sums hide each other's latency."""
    even, odd, step = splat(lanes, 0), splat(lanes, 0), lane_count(lanes)
    for row in range(0, width, 2):
        if row >= count:
            break
        even += load(lanes, matrix, at + row * step) * broadcast(lanes, vector, first + row)
        odd += load(lanes, matrix, at + (row + 1) * step) * broadcast(lanes, vector, first + row + 1)
    return even + odd


@kernel
def _edge_factors(
    lanes: Lanes, edges: Singles, labels: int, width: int, factors: Singles, wide: int,
    rise: float, fall: float,
) -> bool:  # fmt: skip
    """Writes exp of each table, then its transpose. False if the scores lie too far apart for that.

    Corrections may add up to `rise` to a score, or take `fall` off.
    """
    width = row_width(lanes, width)
    size = (labels + 1) * width
    for pattern in range(len(edges) // size):
        source, target = pattern * size, pattern * (2 * labels + 2) * width
        highest = lowest = splat(lanes, 0)
        for at in range(source, source + size, lane_count(lanes)):
            scores = load(lanes, edges, at)
            highest, lowest = maximum(highest, scores), maximum(lowest, scores * -1)
        if not largest(highest) + largest(lowest) + rise + fall <= (_WIDEST_RANGE if wide else _SAFE_RANGE):
            return False
        shift = _TOP - largest(highest) - rise if wide else 0.0
        for at in range(0, width, lane_count(lanes)):
            for previous in range(labels + 1):
                place = target + _factor(lanes, labels, previous, at)
                store(factors, place, exp(load(lanes, edges, source + previous * width + at) + shift))
                store(factors, place + size, splat(lanes, 0))
        for at in range(0, labels, lane_count(lanes)):
            for label in range(labels):
                column, row = (
                    target + _factor(lanes, labels, at, label),
                    target + size + _factor(lanes, labels, label, at),
                )
                for lane in range(min(lane_count(lanes), labels - at)):
                    factors[np.uint64(row + lane)] = factors[np.uint64(column + lane * lane_count(lanes))]
    return True


@kernel
def _count_edges(lanes: Lanes, chains: Chains, first: int, length: int, room: Singles) -> None:
    """Adds the outer products of a sequence's neighbouring messages, four previous labels at a time."""
    labels, width, _, _, index, edges, _, counts, _ = chains
    width = row_width(lanes, width)
    size, stride = (labels + 1) * width, (2 * labels + 2) * width
    forward = len(edges) // size * stride
    onward = forward + length * width
    low = 1
    while low < length:
        pattern, high = index[first + low], low + 1
        while high < min(length, low + _LONGEST_RUN) and index[first + high] == pattern:
            high += 1
        for at in range(0, width, lane_count(lanes)):
            for previous in range(0, labels, 4):
                a = b = c = d = splat(lanes, 0)
                for token in range(low, high):
                    after = load(lanes, room, onward + token * width + at)
                    before = forward + (token - 1) * width + previous
                    a += after * broadcast(lanes, room, before)
                    b += after * broadcast(lanes, room, before + 1)
                    c += after * broadcast(lanes, room, before + 2)
                    d += after * broadcast(lanes, room, before + 3)
                for label in range(previous, min(previous + 4, labels)):
                    factors = load(lanes, room, pattern * stride + _factor(lanes, labels, label, at))
                    accumulate(counts, pattern * size + label * width + at, a * factors)
                    a, b, c = b, c, d
        low = high


@kernel
def _correct_messages(
    chains: Chains, room: Singles, corrections: Corrections, first: int, length: int,
    token: int, ahead_scale: np.float32, behind_scale: np.float32,
) -> tuple[np.float32, np.float32]:  # fmt: skip
    """Completes the messages of one step of `scaled_pass`. Returns what that adds to their sums."""
    _, width, _, _, _, edges, states, _, _ = chains
    offsets, previous, labels, _, _, gains = corrections
    forward, mirror = 2 * len(edges) + token * width, length - 1 - token
    onward = 2 * len(edges) + (length + mirror) * width
    ahead = behind = np.float32(0)
    for at in range(offsets[first + token], offsets[first + token + 1]):
        gain = gains[at] * room[forward - width + previous[at]] if token else gains[at]
        gain *= states[(first + token) * width + labels[at]] * ahead_scale
        room[forward + labels[at]] += gain
        ahead += gain
    for at in range(offsets[first + mirror + 1], offsets[first + mirror + 1 + (token > 0)]):
        gain = gains[at] * room[onward + width + labels[at]] * behind_scale
        room[onward + length * width + previous[at]] += gain
        gain *= states[(first + mirror) * width + previous[at]]
        room[onward + previous[at]] += gain
        behind += gain
    return ahead, behind


@inline_kernel
def _corrected_factor(
    lanes: Lanes, chains: Chains, room: Singles, corrections: Corrections, row: int, at: int
) -> Any:
    """What the table of `row` has for the edge of correction `at`."""
    table = chains.patterns[row] * (2 * chains.label_count + 2) * chains.width
    return room[table + _factor(lanes, chains.label_count, corrections.previous[at], corrections.labels[at])]


@kernel
def _count_corrections(
    lanes: Lanes, chains: Chains, first: int, length: int, room: Singles, corrections: Corrections
) -> None:
    """Adds each corrected edge's count, and what `_count_edges` misses of it."""
    label_count, width, _, _, index, edges, states, counts, _ = chains
    offsets, previous, labels, _, own_counts, gains = corrections
    for at in range(offsets[first], offsets[first + 1]):
        own_counts[at] += states[first * width + labels[at]]
    for row in range(first + 1, first + length):
        forward, table = 2 * len(edges) + (row - first) * width, index[row] * (label_count + 1) * width
        for at in range(offsets[row], offsets[row + 1]):
            ends = room[forward - width + previous[at]] * room[forward + length * width + labels[at]]
            counts[table + previous[at] * width + labels[at]] += ends * gains[at]
            own_counts[at] += ends * (
                gains[at] + _corrected_factor(lanes, chains, room, corrections, row, at)
            )


@kernel
def scaled_pass(lanes: Lanes, chains: Chains, room: Singles, corrections: Corrections | None) -> bool:
    """Forward-backward on probabilities. False if it cannot be exact. Without `counts`, nothing has then
    changed. With them, log Z may be that of moved edge scores, which `path_edge_score` reads too.

    `room` holds the edge factors, then a sequence's messages: `forward` and `onward` include the token's
    own state factor and `backward` does not.
    """
    chains, room = borrowed((chains, room))
    labels, width, starts, weights, index, edges, states, counts, log_z = chains
    width = row_width(lanes, width)
    wide, rise, fall = 0, 0.0, 0.0
    if corrections is not None:
        rise, fall = extremes(corrections)
        fall = fall if fall <= DEEPEST_CUT else np.inf
    while not _edge_factors(lanes, edges, labels, width, room, wide, rise, fall):
        if wide or not len(counts):
            return False
        wide += 1
    if corrections is not None:
        for row in range(starts[-1]):
            for at in range(corrections.offsets[row], corrections.offsets[row + 1]):
                factor = _corrected_factor(lanes, chains, room, corrections, row, at)
                corrections.room[at] = factor * math.expm1(corrections.scores[at])
    floor, least_mass = np.float32(_FLOOR * wide), np.float32(_LEAST_MASS * width * wide)
    step, size, stride = lane_count(lanes), (labels + 1) * width, (2 * labels + 2) * width
    forward = len(edges) // size * stride
    for sequence in range(len(starts) - 1):
        first, length = starts[sequence], starts[sequence + 1] - starts[sequence]
        onward, backward, scales = (
            forward + length * width,
            forward + 2 * length * width,
            forward + 3 * length * width,
        )
        logarithm, product = 0.0, 1.0
        for row in range(first, first + length):
            logarithm += exponentiate(lanes, states, row * width, width)[0]

        # The two recursions are independent, so running them together keeps the processor busy.
        ahead_scale = behind_scale = np.float32(1)
        for token in range(length):
            mirror = length - 1 - token
            ahead = behind = splat(lanes, 0)
            for at in range(0, width, step):
                table = index[np.uint64(first + token)] * stride + at * (labels + 1)
                if token:
                    arriving = _product(
                        lanes, room, forward + (token - 1) * width, labels, room, table, width
                    )
                    table = index[np.uint64(first + mirror + 1)] * stride + size + at * (labels + 1)
                    leaving = _product(lanes, room, onward + (mirror + 1) * width, labels, room, table, width)
                else:
                    arriving, leaving = load(lanes, room, table + labels * step), splat(lanes, 1)
                arriving = (
                    arriving * (load(lanes, states, (first + token) * width + at) * ahead_scale) + floor
                )
                store(room, forward + token * width + at, arriving)
                ahead += arriving
                leaving *= behind_scale
                store(room, backward + mirror * width + at, leaving)
                leaving = leaving * load(lanes, states, (first + mirror) * width + at) + floor
                store(room, onward + mirror * width + at, leaving)
                behind += leaving
            ahead_sum, behind_sum = total(ahead), total(behind)
            if corrections is not None:
                gains = _correct_messages(
                    chains, room, corrections, first, length, token, ahead_scale, behind_scale
                )
                ahead_sum, behind_sum = ahead_sum + gains[0], behind_sum + gains[1]
            ahead_scale, behind_scale = np.float32(1) / ahead_sum, np.float32(1) / behind_sum
            room[np.uint64(scales + token)] = ahead_scale
            product *= ahead_sum
            if not _TINY < product < 1 / _TINY:
                logarithm, product = logarithm + math.log(product), 1.0
        log_z[sequence] = logarithm + math.log(product)

        weight = np.float32(weights[sequence])
        for token in range(length):
            both = splat(lanes, 0)
            for at in range(token * width, (token + 1) * width, step):
                through = load(lanes, room, forward + at) * load(lanes, room, backward + at)
                store(states, first * width + at, through)
                both += through
            if total(both) < least_mass:
                return False
            share = np.float32(1) / total(both)
            ahead_scale = room[np.uint64(scales + token)]
            for at in range(token * width, (token + 1) * width, step):
                store(states, first * width + at, load(lanes, states, first * width + at) * share * weight)
                store(room, onward + at, load(lanes, room, onward + at) * share)
                store(room, forward + at, load(lanes, room, forward + at) * ahead_scale * weight)
        if length and len(counts):
            _count_edges(lanes, chains, first, length, room)
            if corrections is not None:
                _count_corrections(lanes, chains, first, length, room, corrections)
            for at in range(0, width, step):
                accumulate(
                    counts, index[first] * size + labels * width + at, load(lanes, states, first * width + at)
                )
    return True


@inline_kernel
def path_edge_score(lanes: Lanes, chains: Chains, path: Codes, room: Singles, scaled: bool) -> float:
    """The weighted edge scores of `path`, as the last pass saw them. Takes its edges off the counts.

    The same rounded factor serves thousands of tokens, so its error would not average out of the loss.
    """
    labels, width, starts, weights, index, edges, _, counts, _ = chains
    found = 0.0
    for sequence in range(len(weights)):
        previous, logarithm, product = labels, 0.0, 1.0
        for row in range(starts[sequence], starts[sequence + 1]):
            table, cell = index[row] * (labels + 1) * width, previous * width + path[row]
            counts[np.uint64(table + cell)] -= weights[sequence]
            if scaled:
                product *= room[np.uint64(2 * table + _factor(lanes, labels, previous, path[row]))]
                if not _TINY < product < 1 / _TINY:
                    logarithm, product = logarithm + math.log(product), 1.0
            else:
                logarithm += edges[table + cell]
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
