"""Locally normalised models as chains, so that the chain's own search and marginals serve them.

With one label of history, each normaliser belongs to the label before it. With more, a beam search
keeps a few histories at each token, and those histories are the chain's labels.
"""

import numpy as np

from featurelang.runtime import Bools, Codes, Floats, Offsets, Singles, inline_kernel, kernel
from featurelang.sparse.loglinear.history import History, add_history_scores
from featurelang.sparse.vectors import Lanes, exp, lane_count, largest, load, maximum, splat, store, total


@inline_kernel
def _log_sum(lanes: Lanes, left: Singles, one: int, right: Singles, other: int, width: int) -> float:
    """The log of the summed exponentials of two rows added together."""
    highest, sums = splat(lanes, -np.inf), splat(lanes, 0)
    for at in range(0, width, lane_count(lanes)):
        highest = maximum(load(lanes, left, one + at) + load(lanes, right, other + at), highest)
    top = largest(highest)
    for at in range(0, width, lane_count(lanes)):
        sums += exp(load(lanes, left, one + at) + load(lanes, right, other + at) - top)
    return float(top + np.log(total(sums)))


@kernel
def normalise(
    lanes: Lanes, scores: Singles, tables: Singles, index: Codes, starts: Offsets, states: Singles
) -> None:
    """Takes from `states` the normalisers of `scores`, so that each path sums to its log-probability.

    `states` is `scores` with some labels ruled out, and may be the same array.
    """
    labels, width = tables.shape[1] - 1, tables.shape[2]
    for sequence in range(len(starts) - 1):
        for row in range(starts[sequence], starts[sequence + 1]):
            table = index[row] * (labels + 1) * width
            if row == starts[sequence]:
                normaliser = _log_sum(lanes, scores, row * width, tables, table + labels * width, width)
                for label in range(labels):
                    states[row, label] -= normaliser
                continue
            for previous in range(labels):
                if states[row - 1, previous] > -np.inf:
                    edges = table + previous * width
                    states[row - 1, previous] -= _log_sum(lanes, scores, row * width, tables, edges, width)


@kernel
def bar_dead_ends(barriers: Singles, starts: Offsets, forbidden: Bools) -> None:
    """Sets -inf for each label from which no allowed path leads to its sequence's end."""
    labels = len(forbidden) - 1
    for sequence in range(len(starts) - 1):
        last = starts[sequence + 1] - 1
        for row in range(last, starts[sequence] - 1, -1):
            for label in range(labels):
                leads_on = row == last and not forbidden[label, labels]
                for following in range(0 if row == last else labels):
                    if barriers[row + 1, following] == 0 and not forbidden[label, following]:
                        leads_on = True
                        break
                if not leads_on:
                    barriers[row, label] = -np.inf


@kernel
def _group(histories: Codes, size: int, leaders: Codes) -> None:
    """Finds for each history the first that differs from it in no label but the oldest."""
    for slot in range(size):
        for other in range(slot + 1):
            same = True
            for back in range(histories.shape[1] - 1):
                same = same and histories[slot, back] == histories[other, back]
            if same:
                leaders[slot] = other
                break


@kernel
def _select(merged: Floats, leaders: Codes, size: int, scores: Floats, parents: Codes, labels: Codes) -> int:
    """Lists the best extensions of the leading histories, best first. Returns how many there are."""
    beam, kept, worst = len(scores), 0, -np.inf
    for slot in range(size):
        for label in range(merged.shape[1] if leaders[slot] == slot else 0):
            score = merged[slot, label]
            if score > worst:
                place = min(kept, beam - 1)
                while place and scores[place - 1] < score:
                    scores[place] = scores[place - 1]
                    parents[place], labels[place] = parents[place - 1], labels[place - 1]
                    place -= 1
                scores[place], parents[place], labels[place] = score, slot, label
                kept = min(kept + 1, beam)
                worst = scores[beam - 1] if kept == beam else worst
    return kept


@kernel
def search_beam(
    lanes: Lanes,
    model: History,
    depth: int,
    part: tuple[Offsets, Codes, Singles],
    states: Singles,
    barriers: Singles,
    forbidden: Singles,
    starts: Offsets,
    tables: Singles,
    meanings: Codes,
    allowed: Singles,
) -> None:
    """Writes the log-probabilities between kept histories to `tables`, and their last labels to `meanings`.

    `barriers` (by row) and `forbidden` (by previous label) are 0 or -inf. `allowed`, unless empty, gets the
    log-probability that each history is followed by a label which they let through.
    """
    offsets, attributes, values = part
    labels, width, beam = len(forbidden) - 1, states.shape[1], meanings.shape[1]
    histories, extended = np.empty((beam, depth), np.int32), np.empty((beam, depth), np.int32)
    leaders, parents, scores = np.empty(beam, np.int32), np.empty(beam, np.int32), np.empty(beam)
    local, merged = np.empty((beam, width), np.float32), np.empty((beam, labels))
    extra = np.empty(width, np.float32)
    for sequence in range(len(starts) - 1):
        size, scores[0] = 1, 0
        for back in range(depth):
            histories[0, back] = labels + back
        for row in range(starts[sequence], starts[sequence + 1]):
            _group(histories, size, leaders)
            for slot in range(size):
                for at in range(0, width, lane_count(lanes)):
                    store(extra, at, splat(lanes, 0))
                add_history_scores(
                    model, attributes, values, offsets[row], offsets[row + 1], histories[slot], extra
                )
                normaliser = _log_sum(lanes, states, row * width, extra, 0, width)
                for at in range(0, width, lane_count(lanes)):
                    step = load(lanes, states, row * width + at) + load(lanes, extra, at) - normaliser
                    step += load(lanes, forbidden, histories[slot, 0] * width + at)
                    store(local, slot * width + at, step + load(lanes, barriers, row * width + at))
                if len(allowed):
                    allowed[row, slot] = _log_sum(lanes, local, slot * width, barriers, row * width, width)
                leader = leaders[slot]
                for label in range(labels):
                    score = scores[slot] + local[slot, label]
                    merged[leader, label] = score if leader == slot else max(score, merged[leader, label])
            kept = _select(merged, leaders, size, scores, parents, meanings[row])
            for new in range(kept):
                extended[new, 0] = label = meanings[row, new]
                for back in range(1, depth):
                    extended[new, back] = histories[parents[new], back - 1]
                for slot in range(size):
                    if leaders[slot] == parents[new]:
                        tables[row, beam if row == starts[sequence] else slot, new] = local[slot, label]
            histories, extended, size = extended, histories, kept


@kernel
def allowed_mass(tables: Singles, allowed: Singles, starts: Offsets) -> Floats:
    """Each sequence's log-probability of meeting the constraints, taking the beam to stand for all paths."""
    beam = allowed.shape[1]
    masses, shares, reached = np.zeros(len(starts) - 1), np.empty(beam), np.empty(beam)
    for sequence in range(len(masses)):
        for row in range(starts[sequence], starts[sequence + 1]):
            opening, passing, kept = row == starts[sequence], -np.inf, -np.inf
            reached[:] = -np.inf
            for slot in range(1 if opening else beam):
                share = 0.0 if opening else shares[slot]
                passing = np.logaddexp(passing, share + allowed[row, slot])
                for new in range(beam):
                    step = tables[row, beam if opening else slot, new]
                    if step > -np.inf:
                        reached[new] = np.logaddexp(reached[new], share + step)
            for new in range(beam):
                kept = np.logaddexp(kept, reached[new])
            for new in range(beam):
                shares[new] = reached[new] - kept
            masses[sequence] += passing
    return masses
