"""The best paths through a chain of scores, where -inf rules a label or a transition out.

`states` has a padded row of labels for each token, and `tables[index[row], p, y]` scores y after p.
The last p is the start.
"""

import heapq

import numpy as np

from featurelang.runtime import Codes, Floats, Offsets, Singles, inline_kernel, kernel
from featurelang.sparse.vectors import Lanes, broadcast, lane_count, largest, load, maximum, splat, store


@kernel
def _forward(
    lanes: Lanes, states: Singles, tables: Singles, index: Codes, first: int, last: int, best: Singles
) -> int:
    """Fills `best` with the score of the best path to each label. Returns a row none reaches, or -1.

    Each row is kept relative to its largest score, so precision does not fall along a sequence.
    """
    labels, width, step = tables.shape[1] - 1, tables.shape[2], lane_count(lanes)
    for row in range(first, last):
        table, here = index[row] * (labels + 1) * width, (row - first) * width
        highest = splat(lanes, -np.inf)
        for at in range(0, width, step):
            if row == first:
                scores = load(lanes, tables, table + labels * width + at)
            else:
                # Two maxima hide each other's latency. With an odd count the last label is in both.
                scores = others = splat(lanes, -np.inf)
                for one in range(0, labels, 2):
                    other = min(one + 1, labels - 1)
                    edges = load(lanes, tables, table + one * width + at)
                    scores = maximum(edges + broadcast(lanes, best, here - width + one), scores)
                    edges = load(lanes, tables, table + other * width + at)
                    others = maximum(edges + broadcast(lanes, best, here - width + other), others)
                scores = maximum(scores, others)
            scores += load(lanes, states, row * width + at)
            store(best, here + at, scores)
            highest = maximum(scores, highest)
        top = largest(highest)
        if not top > -np.inf:
            return row
        for at in range(0, width, step):
            store(best, here + at, load(lanes, best, here + at) - top)
    return -1


@kernel
def _trace_back(tables: Singles, index: Codes, first: int, best: Singles, path: Codes, known: int) -> None:
    """Completes a path, known from the place `known` on, in the best way.

    Finding one label's predecessor again costs less than recording those of all labels.
    """
    labels = tables.shape[1] - 1
    for place in range(known - 1, -1, -1):
        top, choice = np.float32(-np.inf), 0
        ends = place + 1 == len(path)
        pattern = np.uint64(0 if ends else index[first + place + 1])
        following = np.uint64(0 if ends else path[place + 1])
        for label in range(labels):
            score = best[np.uint64(place), label]
            if not ends:
                score += tables[pattern, label, following]
            choice = label if score > top else choice
            top = score if score > top else top
        path[place] = choice


@inline_kernel
def _room(starts: Offsets, width: int) -> Singles:
    longest = 0
    for sequence in range(len(starts) - 1):
        longest = max(longest, starts[sequence + 1] - starts[sequence])
    return np.empty((longest, width), np.float32)


@kernel
def find_best(
    lanes: Lanes, states: Singles, tables: Singles, index: Codes, starts: Offsets, path: Codes
) -> int:
    """Fills `path`. Returns the first row that no path reaches, or -1."""
    best = _room(starts, states.shape[1])
    for sequence in range(len(starts) - 1):
        first, last = starts[sequence], starts[sequence + 1]
        dead_end = _forward(lanes, states, tables, index, first, last, best)
        if dead_end >= 0:
            return dead_end
        _trace_back(tables, index, first, best, path[first:last], last - first)
    return -1


@kernel
def _rank(tables: Singles, index: Codes, first: int, best: Singles, paths: Codes, losses: Floats) -> int:
    """Fills `paths` in order, with how far each falls short of the first. Returns how many there are.

    Every path but the best is an earlier one with one label changed, and the best way to that label
    before it. Changing only places before the earlier path's own change finds each path once.
    """
    labels, (count, length) = tables.shape[1] - 1, paths.shape
    changes = [(0.0, 0, length, 0)]  # Loss, the earlier path, place, new label.
    found, worst = 0, np.inf
    while found < count and len(changes):
        loss, earlier, changed, label = heapq.heappop(changes)
        path = paths[found]
        for place in range(changed, length):
            path[place] = label if place == changed else paths[earlier, place]
        _trace_back(tables, index, first, best, path, changed)
        losses[found] = loss
        found += 1
        for place in range(changed if found < count else 0):
            kept = best[place, path[place]]
            if place + 1 < length:
                kept += tables[index[first + place + 1], path[place], path[place + 1]]
            for label in range(labels):
                score = best[place, label]
                if place + 1 < length:
                    score += tables[index[first + place + 1], label, path[place + 1]]
                total = loss + (np.float64(kept) - np.float64(score))
                if total < worst and label != path[place]:
                    heapq.heappush(changes, (total, found - 1, place, label))
            if len(changes) > 2 * count:  # Only the best few can still be needed. In order, they are a heap.
                changes = [heapq.heappop(changes) for _ in range(count - found)]
                worst = changes[-1][0]
    return found


@kernel
def find_ranked(
    lanes: Lanes,
    states: Singles,
    tables: Singles,
    index: Codes,
    starts: Offsets,
    paths: Codes,
    scores: Floats,
) -> int:
    """Fills each sequence's row of `scores`, as far as it has paths, and its run of `paths`.

    Returns the first row that no path reaches, or -1.
    """
    best, count = _room(starts, states.shape[1]), scores.shape[1]
    for sequence in range(len(starts) - 1):
        first, last = starts[sequence], starts[sequence + 1]
        dead_end = _forward(lanes, states, tables, index, first, last, best)
        if dead_end >= 0:
            return dead_end
        ranked = paths[count * first : count * last].reshape(count, last - first)
        found = _rank(tables, index, first, best, ranked, scores[sequence])
        top, previous = 0.0, tables.shape[1] - 1
        for row in range(first, last):
            label = ranked[0, row - first]
            top += np.float64(states[row, label]) + np.float64(tables[index[row], previous, label])
            previous = label
        for rank in range(found):
            scores[sequence, rank] = top - scores[sequence, rank]
    return -1
