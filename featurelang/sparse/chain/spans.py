"""The probabilities of whole spans in a linear chain.

Given its input, a chain is a Markov chain whose step from state a to state b at row i has the probability
`factors[index[i], a, b] * ahead[i, b] / totals[i, a]`, where `ahead` is the backward message with the row's
own score. A span's probability is that of stepping into it, along it and out of it.
"""

from typing import NamedTuple

import numpy as np

from featurelang.runtime import Array, Bools, Codes, Floats, Offsets, Singles, inline_kernel, kernel
from featurelang.sparse.chain.forward_backward import Edges

_LOWEST_SCORE = -200.0
"""Beside the best of its row or table. A product of three such factors is still a float64."""


class SpanRules(NamedTuple):
    """How labels mark spans."""

    types: Codes
    """Of each label, or -1 outside every span."""
    continues: Bools
    """`[a, b]` says that b after a is in the same span."""
    opens: Bools
    closes: Bools
    """Whether each label may be a span's first, and its last."""


class ScoredSpans(NamedTuple):
    """Span i is the rows `begins[i]:ends[i]`. They are in order of their first rows."""

    begins: Offsets
    ends: Offsets
    types: Codes
    probabilities: Floats


def likely_spans(
    states: Singles,
    edges: Edges,
    labels: Codes,
    starts: Offsets,
    rules: SpanRules,
    least: float,
    asked: Offsets,
) -> ScoredSpans:
    """Those with a probability from `least` up, and at each row the one whose length and type are `asked`.

    `labels` gives the label of each state at each row.
    """
    size = labels.shape[1]
    ahead, factors = _factors(states[:, :size], (1,)), _factors(edges.tables[:, :, :size], (1, 2))
    totals = np.zeros((len(ahead), size + 1))
    _backward(ahead, factors, edges.index, starts, totals)
    found = _walk((ahead, factors, edges.index, totals, labels), starts, rules, least, asked)
    begins, ends, types, probabilities = found.T
    return ScoredSpans(
        begins.astype(np.int64), ends.astype(np.int64), types.astype(np.int32), np.minimum(probabilities, 1)
    )


def _factors(scores: Singles, axes: tuple[int, ...]) -> Floats:
    possible = scores > -np.inf
    top = scores.max(axes, keepdims=True, initial=np.finfo(np.float32).min)
    return np.ascontiguousarray(np.exp(np.maximum(scores - top.astype(np.float64), _LOWEST_SCORE)) * possible)


@kernel
def _backward(ahead: Floats, factors: Floats, index: Codes, starts: Offsets, totals: Floats) -> None:
    size = ahead.shape[1]
    for sequence in range(len(starts) - 1):
        last = starts[sequence + 1] - 1
        for row in range(last, starts[sequence] - 1, -1):
            top = 1e-300
            for state in range(size):
                ahead[row, state] *= totals[row + 1, state] if row < last else 1.0
                top = max(top, ahead[row, state])
            for state in range(size):
                ahead[row, state] /= top
                for previous in range(size + 1):
                    totals[row, previous] += factors[index[row], previous, state] * ahead[row, state]


@inline_kernel
def _step(
    chain: tuple[Array, ...], continues: Bools, row: int, before: Floats, same: Floats, new: Floats
) -> float:
    """Moves the masses `before` to `row`, in the `same` span or not. Entry `size` stands for the start."""
    ahead, factors, index, totals, labels = chain
    size, staying = ahead.shape[1], 0.0
    for state in range(size + 1):
        same[state] = new[state] = 0.0
    for previous in range(size + 1):
        if before[previous] > 0 and totals[row, previous] > 0:
            for state in range(size):
                mass = before[previous] * (
                    factors[index[row], previous, state] * ahead[row, state] / totals[row, previous]
                )
                if previous < size and continues[labels[row - 1, previous], labels[row, state]]:
                    same[state] += mass
                    staying += mass
                else:
                    new[state] += mass
    return staying


@kernel
def _walk(
    chain: tuple[Array, ...], starts: Offsets, rules: SpanRules, least: float, asked: Offsets
) -> Floats:
    """A row for each span: its first row, end, type and probability."""
    labels, (types, continues, opens, closes) = chain[4], rules
    size, type_count = labels.shape[1], types.max() + 1
    marginals, same, new = np.zeros(size + 1), np.zeros(size + 1), np.zeros(size + 1)
    inside, closing, spare = np.zeros(size + 1), np.zeros(size + 1), np.zeros(size + 1)
    found = [0.0][:0]
    for sequence in range(len(starts) - 1):
        end = starts[sequence + 1]
        for state in range(size + 1):
            marginals[state] = state == size
        for first in range(starts[sequence], end):
            _step(chain, continues, first, marginals, same, new)
            for state in range(size + 1):
                marginals[state] = same[state] + new[state]
            for kind in range(type_count):
                asked_end, mass = first + asked[first, 0] * (asked[first, 1] == kind), 0.0
                for state in range(size):
                    label = labels[first, state]
                    inside[state] = new[state] * (types[label] == kind and opens[label])
                    mass += inside[state]
                row = first + 1
                while row <= end and (mass >= least or row <= asked_end):
                    probability = 0.0
                    for state in range(size):
                        closing[state] = inside[state] * closes[labels[row - 1, state]]
                        probability += closing[state]
                    if row < end:
                        probability -= _step(chain, continues, row, closing, same, spare)
                        mass = _step(chain, continues, row, inside, same, spare)
                        inside, same = same, inside
                    if probability >= least or row == asked_end:
                        for number in (float(first), float(row), float(kind), max(probability, 0.0)):
                            found.append(number)
                    row += 1
    return np.array(found).reshape(-1, 4)
