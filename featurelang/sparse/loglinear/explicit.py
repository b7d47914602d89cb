"""Feature vectors spelt out weight by weight, for problems small enough to analyse whole."""

from typing import Any

import numpy as np

from featurelang.runtime import Codes, Floats, Offsets, owners_of, runs_from
from featurelang.sparse.loglinear.history import true_units
from featurelang.sparse.matrix import Dataset

Sparse = Any
"""A SciPy array of compressed rows."""


def column_sizes(values: Sparse) -> Floats:
    """The largest magnitude in each column, or 1 for an empty one."""
    sizes = np.zeros(values.shape[1])
    np.maximum.at(sizes, values.indices, np.abs(values.data))
    return np.where(sizes > 0, sizes, 1.0)


def equal_rows(values: Sparse) -> tuple[Offsets, Offsets]:
    """The first of each group of equal rows, and each row's group. It compares two random projections."""
    directions = np.random.default_rng(0).uniform(1, 2, (values.shape[1], 2)) / column_sizes(values)[:, None]
    keys = np.ascontiguousarray(values @ directions).view(np.complex128).ravel()
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, groups


def feature_vectors(dataset: Dataset, labels: Codes) -> Sparse:
    """Examples by weights, at `labels`. History features follow the dataset's labels, if it has `starts`."""
    from scipy.sparse import csr_array

    layout, width = dataset.layout, dataset.layout.label_count
    matrix, units = true_units(dataset)
    cells, bounds = runs_from(units.firsts, units.sizes)
    pairs = np.append(owners_of(bounds) * width + units.columns[cells], len(units.sizes) * width)
    rows = owners_of(matrix.offsets)
    wanted = matrix.attributes.astype(np.int64) * width + labels[rows]
    places = np.searchsorted(pairs, wanted)
    found = (pairs[places] == wanted) & (labels[rows] >= 0)
    amounts = np.ones(found.sum()) if matrix.values is None else matrix.values[found].astype(np.float64)
    columns = units.weights[cells[places[found]]]
    return csr_array((amounts, (rows[found], columns)), (len(matrix), layout.weight_count))
