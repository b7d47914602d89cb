"""Finding the most similar vectors through an inverted index."""

import math
from typing import Literal, NamedTuple, get_args

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    Floats,
    Offsets,
    Singles,
    kernel,
    offsets_of,
    owners_of,
    parallel_map,
)
from featurelang.sparse import FeatureMatrix
from featurelang.table import Column

Measure = Literal["cosine", "dot", "jaccard", "dice", "euclidean"]
_COSINE, _DOT, _JACCARD, _DICE, _EUCLIDEAN = range(5)

_DENSE_SHARE = 8
_QUERIES_AT_ONCE = 64


class _Postings(NamedTuple):
    """For each attribute, the examples that have it. A common one has a whole row, which adds faster."""

    starts: Offsets
    examples: Array
    values: Singles
    dense_row: Codes
    dense: Singles


class Nearest(NamedTuple):
    """A row for each query."""

    examples: Codes
    """The nearest first, and of equals the earliest."""
    similarities: Array
    """0 marks an empty place."""
    tied_count: Offsets
    """How many examples, listed or not, are exactly as similar as the one in the last place."""
    tied_weights: Array
    """Their summed weight, by label."""


class Index:
    def __init__(
        self, matrix: FeatureMatrix, attribute_count: int, measure: Measure, labels: Column, weights: Floats
    ) -> None:
        self._labels, self._weights = labels, weights
        self._measure, values = get_args(Measure).index(measure), _values(matrix)
        self._squares = _squares(matrix)
        if measure == "cosine":
            norms = np.sqrt(np.where(self._squares > 0, self._squares, 1))
            values = (values / np.repeat(norms, np.diff(matrix.offsets))).astype(np.float32)
        counts = np.bincount(matrix.attributes, minlength=attribute_count)
        common = counts * _DENSE_SHARE > len(matrix)
        dense_row = np.where(common, np.cumsum(common) - 1, -1).astype(np.int32)
        examples, is_dense = owners_of(matrix.offsets).astype(np.uint32), common[matrix.attributes]
        dense = np.zeros((np.count_nonzero(common), len(matrix)), np.float32)
        dense[dense_row[matrix.attributes[is_dense]], examples[is_dense]] = values[is_dense]
        posted = np.flatnonzero(~is_dense)[np.argsort(matrix.attributes[~is_dense])]
        starts = offsets_of(np.where(common, 0, counts))
        self._postings = _Postings(starts, examples[posted], values[posted], dense_row, dense)

    def nearest(self, queries: FeatureMatrix, count: int) -> Nearest:
        size, shape = len(queries), (len(queries), min(count, len(self._squares)))
        tied = np.zeros(size, np.int64), np.zeros((size, len(self._labels.values)))
        found = Nearest(np.zeros(shape, np.int32), np.zeros(shape), *tied)
        known = self._postings, self._squares, self._labels.codes, self._weights, self._measure
        vectors = queries.offsets, queries.attributes, _values(queries), _squares(queries)

        def search(first: int) -> None:
            _search(*known, *vectors, first, min(first + _QUERIES_AT_ONCE, size), found)

        parallel_map(search, range(0, size, _QUERIES_AT_ONCE))
        return found


def _values(matrix: FeatureMatrix) -> Singles:
    return np.ones(len(matrix.attributes), np.float32) if matrix.values is None else matrix.values


def _squares(matrix: FeatureMatrix) -> Array:
    """Each row's squared length."""
    sizes = np.diff(matrix.offsets)
    if matrix.values is None:
        return sizes.astype(np.float64)
    squares = np.square(matrix.values, dtype=np.float64)
    return np.bincount(owners_of(matrix.offsets), squares, len(sizes)).astype(np.float64)


@kernel
def _search(
    postings: _Postings, squares: Array, labels: Codes, weights: Floats, measure: int,
    offsets: Offsets, attributes: Codes, values: Singles, own_squares: Array,
    first: int, last: int, nearest: Nearest,
) -> None:  # fmt: skip
    found, similarities, tied_count, tied_weights = nearest
    size = len(squares)
    products, scores = np.empty(size, np.float32), np.empty(size)
    for query in range(first, last):
        own = own_squares[query]
        if measure == _EUCLIDEAN:
            # Near points that lie far from the origin differ only past single precision.
            scores[:] = 0
            _add_products(postings, attributes, values, offsets[query], offsets[query + 1], scores)
            for other in range(size):
                scores[other] = 1 / (1 + math.sqrt(max(own + squares[other] - 2 * scores[other], 0.0)))
        elif own == 0:
            continue
        else:
            products[:] = 0
            _add_products(postings, attributes, values, offsets[query], offsets[query + 1], products)
            if measure == _JACCARD:
                for other in range(size):
                    scores[other] = products[other] / (own + squares[other] - products[other])
            elif measure == _DICE:
                for other in range(size):
                    scores[other] = 2 * products[other] / (own + squares[other])
            else:
                scale = 1 / math.sqrt(own) if measure == _COSINE else 1.0
                for other in range(size):
                    scores[other] = products[other] * scale
        least = _keep_largest(scores, found[query], similarities[query])
        for other in range(size if least > 0 else 0):
            if scores[other] == least:
                tied_count[query] += 1
                tied_weights[query, labels[other]] += weights[other]


@kernel
def _keep_largest(scores: Floats, places: Codes, largest: Floats) -> float:
    """Sorts the largest positive scores into `largest`, which starts as zeros, and returns its last."""
    least = 0.0
    for other in range(len(scores)):
        if scores[other] > least:
            at = len(largest) - 1
            while at and largest[at - 1] < scores[other]:
                places[at], largest[at] = places[at - 1], largest[at - 1]
                at -= 1
            places[at], largest[at] = other, scores[other]
            least = largest[-1]
    return least


@kernel
def _add_products(
    postings: _Postings, attributes: Codes, values: Singles, first: int, last: int, sums: Array
) -> None:
    starts, examples, posted, dense_row, dense = postings
    for entry in range(first, last):
        attribute, value = attributes[entry], sums.dtype.type(values[entry])
        if dense_row[attribute] >= 0:
            row = dense[dense_row[attribute]]
            for other in range(len(sums)):
                sums[other] += value * row[other]
        for at in range(np.uint64(starts[attribute]), np.uint64(starts[attribute + 1])):
            sums[examples[at]] += value * posted[at]
