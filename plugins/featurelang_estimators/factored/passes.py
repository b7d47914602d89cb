"""Scoring and training p(word | history) = p(class | history) p(word | class, history) (Goodman 2001).

The labels are the classes, and then the words, class by class. So each factor is a softmax over one run of
labels, and an attribute's cells for it are one run of its cells. Cell i has weight i.

A repeat is a feature that fires for whichever word, or class, stood earlier in the text. The repeats' weights
follow those of the cells: two for each template `word = …`, and then the cache's.
"""

from typing import NamedTuple

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Offsets, Singles, inline_kernel, kernel
from featurelang.sparse import borrowed, prefetch

MOST_OFTEN = 3
"""The cache tells apart once, twice and more often."""
_ONE = np.float32(1)
_CELLS_IN_A_LINE = 16
"""Of the processor's cache."""
_FIRST_SQUARE = np.float32(0.25)
"""Where Adagrad's sums start. From 0, the least gradient would move a new weight by a whole step."""


class Factors(NamedTuple):
    """The shape of a model."""

    starts: Offsets
    """Attribute a has the cells `starts[a]:starts[a + 1]`."""
    labels: Codes
    """The label of each cell."""
    bounds: Offsets
    """The labels `bounds[0]:bounds[1]` are the classes, and `bounds[c + 1]:bounds[c + 2]` the words of c."""
    classes: Codes
    """For each label that is a word, its class."""
    cache_weights: Offsets
    """For each label, the first of its weights in the cache, by distance and then by how often."""
    is_topical: Array
    """For each label that is a word, whether it counts for its class in the cache."""
    distances: Codes
    """The bin of each distance that the cache reaches, from 1."""


class Text(NamedTuple):
    """Events, each a token or the end of a line."""

    offsets: Offsets
    attributes: Codes
    values: Singles
    """These three are a feature matrix. No values means that all are 1."""
    words: Codes
    openings: Offsets
    """The first event of each event's document."""
    copies: Codes
    """Events by templates `word = …`: the word for which it is true, or -1."""


@kernel
def find_repeats(factors: Factors, text: Text, event: int, places: Codes, repeats: Array) -> int:
    """Writes the label and the weight of each repeat, and returns how many. `places` is, and is left, 0."""
    factors, text, places, repeats = borrowed((factors, text, places, repeats))
    count = 0
    for template in range(text.copies.shape[1]):
        copy = text.copies[event, template]
        if copy >= 0:
            first = len(factors.labels) + 2 * template
            repeats[count, 0], repeats[count, 1] = factors.classes[copy], first
            repeats[count + 1, 0], repeats[count + 1, 1] = copy, first + 1
            count += 2
    copied = count
    for back in range(min(len(factors.distances), event - text.openings[event])):
        word = text.words[event - 1 - back]
        for is_class in range(1 + factors.is_topical[word]):
            label = factors.classes[word] if is_class else word
            if not places[label]:
                repeats[count, 0], repeats[count, 2] = label, 0
                repeats[count, 1] = factors.cache_weights[label] + factors.distances[back] * MOST_OFTEN
                count += 1
                places[label] = count
            repeats[places[label] - 1, 2] += 1
    for at in range(copied, count):
        places[repeats[at, 0]] = 0
        repeats[at, 1] += min(repeats[at, 2], MOST_OFTEN) - 1
    return count


@kernel
def repeat_room(factors: Factors, text: Text) -> tuple[Codes, Array]:
    most = 2 * (len(factors.distances) + text.copies.shape[1])
    return np.zeros(len(factors.classes), np.int32), np.empty((most, 3), np.int64)


@kernel
def _skip_below(labels: Codes, label: int, most: int, cells: Offsets, ends: Offsets) -> None:
    """Moves each of `cells` past the labels below `label`, of which there are at most `most`.

    The binary searches take turns and have no branch, so that their waits for memory overlap.
    """
    labels, cells, ends = borrowed((labels, cells, ends))
    stride = 1
    while 2 * stride <= most:
        stride *= 2
    while stride and most:
        for at in range(len(cells)):
            ahead = cells[at] + stride
            is_inside = ahead <= ends[at]
            cells[at] += stride * (is_inside & (labels[np.uint64((ahead - 1) * is_inside)] < label))
        stride >>= 1


@kernel
def _score(
    factors: Factors, weights: Singles, text: Text, event: int, repeats: Array, low: int, high: int,
    scores: Singles, runs: Array,
) -> None:  # fmt: skip
    """The scores of the labels `low:high`. Entry a gets the cells `runs[0, a]:runs[1, a]` for them."""
    factors, weights, text, repeats, scores, runs = borrowed((factors, weights, text, repeats, scores, runs))
    labels, row = factors.labels, text.offsets[event]
    scores[low:high] = 0
    count = text.offsets[event + 1] - row
    firsts, ends, limits = runs[0, :count], runs[1, :count], runs[2, :count]
    for at in range(count):
        attribute = text.attributes[row + at]
        firsts[at], limits[at] = factors.starts[attribute], factors.starts[attribute + 1]
    _skip_below(labels, low, low, firsts, limits)
    for at in range(count):
        ends[at] = firsts[at]
        prefetch(weights, firsts[at])
    _skip_below(labels, high, high - low, ends, limits)
    for at in range(count):
        if at + 1 < count:
            for cell in range(firsts[at + 1], ends[at + 1], _CELLS_IN_A_LINE):
                prefetch(labels, cell)
                prefetch(weights, cell)
        value = text.values[row + at] if len(text.values) else _ONE
        for cell in range(np.uint64(firsts[at]), np.uint64(ends[at])):
            scores[np.uint32(labels[cell])] += value * weights[cell]
    for at in range(len(repeats)):
        if low <= repeats[at, 0] < high:
            scores[repeats[at, 0]] += weights[repeats[at, 1]]


@kernel
def _normalise(scores: Singles, powers: Singles) -> None:
    """Turns scores into log-probabilities, and `powers` into the probabilities."""
    top, total = scores.max(), 0.0
    for at in range(len(scores)):
        powers[at] = np.exp(scores[at] - top)
        total += powers[at]
    for at in range(len(scores)):
        scores[at] -= top + np.log(total)
        powers[at] /= total


@inline_kernel
def _descend(weights: Singles, squares: Singles, index: int, gradient: np.float32, step: float) -> None:
    squares[index] += gradient * gradient
    weights[index] -= np.float32(step) * gradient / np.sqrt(squares[index] + _FIRST_SQUARE)


@kernel
def _learn(
    labels: Codes,
    weights: Singles,
    squares: Singles,
    errors: Singles,
    value: np.float32,
    step: float,
    own: Singles,
) -> None:
    """One step for a run of cells. Their errors are gathered into `own`, so that the rest vectorises."""
    labels, weights, squares, errors, own = borrowed((labels, weights, squares, errors, own))
    for cell in range(0, len(labels), _CELLS_IN_A_LINE):
        prefetch(squares, cell)
    for cell in range(len(labels)):
        own[cell] = errors[np.uint32(labels[cell])]
    for cell in range(len(labels)):
        # A cell is there because its label comes somewhere. It must not learn that in advance.
        is_met = (squares[cell] > 0) | (own[cell] < 0)
        _descend(weights, squares, cell, value * own[cell] * np.float32(is_met), step)


@kernel
def visit(
    factors: Factors, weights: Singles, text: Text, events: Offsets, squares: Singles, step: float
) -> Floats:
    """The log-probability of each of `events`. With `squares`, Adagrad's sums, it learns from each too."""
    factors, weights, text, squares = borrowed((factors, weights, text, squares))
    places, room = repeat_room(factors, text)
    scores, errors = np.empty(len(places), np.float32), np.empty(len(places), np.float32)
    own_errors = np.empty_like(errors)
    runs, logs = np.empty((3, _widest(text, events)), np.int64), np.zeros(len(events))
    for number, event in enumerate(events):
        repeats = room[: find_repeats(factors, text, event, places, room)]
        word, row = text.words[event], text.offsets[event]
        for true, factor in ((factors.classes[word], 0), (word, factors.classes[word] + 1)):
            low, high = factors.bounds[factor], factors.bounds[factor + 1]
            if high - low == 1:
                continue
            _score(factors, weights, text, event, repeats, low, high, scores, runs)
            _normalise(scores[low:high], errors[low:high])
            logs[number] += scores[true]
            if not len(squares):
                continue
            errors[true] -= _ONE
            for at in range(text.offsets[event + 1] - row):
                value = text.values[row + at] if len(text.values) else _ONE
                cells = slice(runs[0, at], runs[1, at])
                _learn(factors.labels[cells], weights[cells], squares[cells], errors, value, step, own_errors)
            for at in range(len(repeats)):
                if low <= repeats[at, 0] < high:
                    _descend(weights, squares, repeats[at, 1], errors[repeats[at, 0]], step)
    return logs


@inline_kernel
def _widest(text: Text, events: Offsets) -> int:
    most = 0
    for event in events:
        most = max(most, text.offsets[event + 1] - text.offsets[event])
    return most


@kernel
def distributions(factors: Factors, weights: Singles, text: Text, events: Offsets) -> Singles:
    """Events by words: the probability of each word."""
    places, room = repeat_room(factors, text)
    scores, powers = np.empty(len(places), np.float32), np.empty(len(places), np.float32)
    runs, bounds = np.empty((3, _widest(text, events)), np.int64), factors.bounds
    found = np.empty((len(events), len(places) - bounds[1]), np.float32)
    for number, event in enumerate(events):
        repeats = room[: find_repeats(factors, text, event, places, room)]
        _score(factors, weights, text, event, repeats, bounds[0], bounds[-1], scores, runs)
        for factor in range(len(bounds) - 1):
            low, high = bounds[factor], bounds[factor + 1]
            _normalise(scores[low:high], powers[low:high])
        for word in range(bounds[1], len(places)):
            found[number, word - bounds[1]] = powers[factors.classes[word]] * powers[word]
    return found
