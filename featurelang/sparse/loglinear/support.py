"""Which cells can have any probability under bounds on the features' means.

No finite weights make a cell impossible, so such cells are found first and left out of the fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featurelang.runtime import Array, Bools, Floats, owners_of
from featurelang.sparse.loglinear.explicit import Sparse, column_sizes, equal_rows

_ROUNDING = 1e-13
_MOST_DENSE = 1000
_FIRST_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Support:
    possible: Bools
    """For each row. None is, if the bounds contradict each other."""
    forcing: Bools
    """For each feature, whether it helps to rule rows out, which takes an infinite weight."""


def find_support(
    values: Sparse, low: Floats, high: Floats, seen: Bools | None = None, most_entries: float = np.inf
) -> Support:
    """`seen` marks rows that are known to be possible. Past `most_entries`, only the quick tests are made."""
    quick = at_extremes(values, low, high, [0, values.shape[0]], lambda rows: rows)
    possible, forcing = quick.possible, quick.forcing
    rest = values[possible]
    if possible.any() and rest.nnz <= most_entries and (seen is None or not seen[possible].all()):
        ruled = _by_sample(rest, low, high) or _by_program(rest, low, high)
        if seen is None or ruled.possible[seen[possible]].all():
            possible[possible], forcing = ruled.possible, forcing | ruled.forcing
    return Support(possible, forcing)


def at_extremes(
    values: Sparse, low: Floats, high: Floats, bounds: Sequence[int], narrow: Callable[[Bools], Bools]
) -> Support:
    """A mean that must be a feature's least or greatest value rules out every row with another value.

    `bounds` cuts the rows into margins, and a feature lives on one of them. `narrow` says which rows are
    left, in all the margins, when only the given ones are allowed.
    """
    (size, width), margins = values.shape, len(bounds) - 1
    rows, margin_of_row = owners_of(values.indptr), owners_of(np.array(bounds))
    margin_of = np.zeros(width, np.int64)
    margin_of[values.indices] = margin_of_row[rows]
    possible, forcing = np.ones(size, bool), np.zeros(width, bool)
    while possible.any():
        live = possible[rows] & (values.data != 0)
        owners, features, amounts = rows[live], values.indices[live], values.data[live]
        everywhere = np.bincount(features, None, width) == np.bincount(margin_of_row, possible)[margin_of]
        least, most = np.where(everywhere, np.inf, 0), np.where(everywhere, -np.inf, 0)
        np.minimum.at(least, features, amounts)
        np.maximum.at(most, features, amounts)
        at_least = high <= least + _ROUNDING * np.abs(least)
        forced = (least < most) & (at_least | (low >= most - _ROUNDING * np.abs(most)))
        if not forced.any():
            break
        # A row must store each wanted value that is not zero, and no other.
        wanted = np.where(at_least, least, most) * forced
        marks = np.where(forced[features], np.where(amounts == wanted[features], 1, -np.inf), 0)
        needed = np.bincount(margin_of, wanted != 0, margins)[margin_of_row]
        possible, forcing = narrow(possible & (np.bincount(owners, marks, size) == needed)), forcing | forced
    return Support(possible, forcing)


def contradiction(values: Sparse, low: Floats, high: Floats) -> list[int]:
    """Features whose bounds cannot all hold, though any fewer of them can."""

    def clash(chosen: list[int]) -> bool:
        own = values[:, chosen]
        return not find_support(own[equal_rows(own)[0]], low[chosen], high[chosen]).possible.any()

    kept = list(range(values.shape[1]))
    step = len(kept)
    while step > 1:
        step = (step + 1) // 2
        for first in reversed(range(0, len(kept), step)):
            fewer = kept[:first] + kept[first + step :]
            if fewer and clash(fewer):
                kept = fewer
    return kept


def reachable(values: Sparse, means: Floats) -> Floats:
    """The nearest means that keep every linear relation among the features on these rows.

    Decimals such as 0.33333333333 miss a relation by a hair, and the weights would chase that for ever.
    """
    if not 0 < len(means) <= _MOST_DENSE:
        return means
    sizes, flat = column_sizes(values), _flat_directions(values)
    return np.asarray(means - sizes * (flat @ (flat.T @ ((means - values[[0]].toarray()[0]) / sizes))))


def _flat_directions(values: Sparse) -> Floats:
    """As columns, the combinations of the features, each over its size, that are the same in every row."""
    sizes, mean = column_sizes(values), np.asarray(values.sum(axis=0)) / values.shape[0]
    covariance = (values.T @ values).toarray() / values.shape[0] - np.outer(mean, mean)
    variances, directions = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    return np.asarray(directions[:, variances < 2e-15 * len(sizes)])


def _by_sample(values: Sparse, low: Floats, high: Floats) -> Support | None:
    """If a sample of the rows spans as much as all do, and all of it is possible, then every row is."""
    (rows, features), size = values.shape, _FIRST_SAMPLE
    while 4 * size <= rows and 0 < features <= _MOST_DENSE:
        sample = values[np.random.default_rng(0).choice(rows, size, replace=False)]
        spans = _flat_directions(sample).shape == _flat_directions(values).shape
        if spans and _by_program(sample, low, high).possible.all():
            return Support(np.ones(rows, bool), np.zeros(features, bool))
        size *= 4
    return None


def _by_program(values: Sparse, low: Floats, high: Floats) -> Support:
    """Maximises the number of rows with mass 1 or more, over all multiples of all fitting distributions."""
    from scipy.optimize import linprog
    from scipy.sparse import csr_array, diags_array, hstack, vstack

    rows, features = values.shape
    upper, lower = np.flatnonzero(np.isfinite(high)), np.flatnonzero(np.isfinite(low))
    bounded, signs = np.append(upper, lower), np.repeat([1.0, -1.0], [len(upper), len(lower)])
    limits, sizes = np.append(high[upper], low[lower]), column_sizes(values)[bounded]
    # The solver drops tiny coefficients, so a tiny bound and its feature meet half way.
    scales = signs / np.where(
        limits == 0, sizes, np.sqrt(np.clip(np.abs(limits), 1e-16 * sizes, sizes) * sizes)
    )
    means = diags_array(scales) @ values[:, bounded].T
    mass = vstack([means, csr_array(np.outer([1.0, -1.0], np.ones(rows)))])
    total = csr_array(np.append(-scales * limits, [-1, 1])[:, None])
    # Each row's mass is a part up to 1, which counts, and the rest.
    costs: Array = np.repeat([-1.0, 0.0], [rows, rows + 1])
    bounds: Any = np.column_stack([np.zeros(len(costs)), np.where(costs < 0, 1, np.inf)])
    inequalities: Sparse = hstack([mass, mass, total])
    for tolerance in (1e-9, 1e-7):  # The solver gives up on bounds that miss by just its tolerance.
        options: Any = {"primal_feasibility_tolerance": tolerance, "dual_feasibility_tolerance": tolerance}
        solved: Any = linprog(costs, inequalities, np.zeros(mass.shape[0]), bounds=bounds, options=options)
        if solved.success:
            break
    else:
        return Support(np.ones(rows, bool), np.zeros(features, bool))
    possible = solved.x[:rows] > 0.5
    pull = np.bincount(bounded, solved.ineqlin.marginals[:-2] * scales * sizes, features)
    return Support(possible, (np.abs(pull) > 1e-6) & ~possible.all())
