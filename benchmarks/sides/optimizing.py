"""The teaching optimizers and joint models, beside NLTK and NumPy."""

from itertools import pairwise
from typing import Any

import numpy as np

import featurelang
from benchmarks.harness import Place
from benchmarks.sides import Race, inputs, mostly_equal

_FIELDS = ("verb", "noun", "prep", "object")
_SPEC = f"data: columns({', '.join(_FIELDS)}, site)\nlabel: site\n" + "\n".join(_FIELDS)
_ITERATIONS = 5


def _rows(place: Place, size: int) -> list[tuple[str, ...]]:
    return [(*x, y) for x, y in zip(*inputs.examples(place, "attachment"), strict=True)][:size]


def scale(place: Place, method: str, size: int) -> Race:
    """Five iterations, with the features' extraction."""
    from nltk.classify import MaxentClassifier

    rows = _rows(place, size)
    records = [(dict(zip(_FIELDS, row, strict=False)), row[-1]) for row in rows]
    settings = [
        "model: maxent(pairs=seen)",
        "penalty: none",
        f"optimizer: {method}(iterations={_ITERATIONS})",
    ]
    questions = [record for record, _ in records[:500]]
    return Race(
        lambda: featurelang.train(_SPEC, rows, settings=settings),
        lambda: MaxentClassifier.train(records, method, trace=0, max_iter=_ITERATIONS + 1),
        lambda ours, theirs: mostly_equal(ours.predict(questions), theirs.classify_many(questions), 0.95),
    )


def descend(place: Place, size: int) -> Race:
    """Twenty steps of steepest descent, each with a line search."""
    from scipy.optimize import minimize_scalar
    from sklearn.preprocessing import OneHotEncoder

    rows = _rows(place, size)

    def theirs() -> float:
        signs = np.array([1.0 if row[-1] == "V" else -1.0 for row in rows])
        matrix = OneHotEncoder().fit_transform([row[:-1] for row in rows])
        weights = np.zeros(matrix.shape[1])

        def loss(step: float, margins: Any, change: Any, slope: Any) -> Any:
            return np.logaddexp(0, step * change - margins).sum() + ((weights - step * slope) ** 2).sum() / 2

        for _ in range(20):
            margins = signs * (matrix @ weights)
            slope = weights - matrix.T @ (signs / (1 + np.exp(margins)))
            found = minimize_scalar(
                loss, (0, 1e-3), args=(margins, signs * (matrix @ slope), slope), tol=1e-3
            )
            weights -= found.x * slope
        return float(found.fun)

    return Race(
        lambda: (
            featurelang.train(
                _SPEC, rows, settings=["penalty: l2(1)", "optimizer: gradient(iterations=20)"]
            ).summary.loss
        ),
        theirs,
        lambda ours, theirs: ours <= 1.01 * theirs,
    )


def joint(fields: int, values: int, size: int) -> Race:
    """A ring of pairwise margins, beside iterative proportional fitting."""
    chance, names = np.random.default_rng(0), [f"x{number}" for number in range(fields)]
    codes = (
        chance.integers(values, size=(size, 1)) * (chance.random((size, fields)) < 0.3)
    ) + chance.integers(values, size=(size, fields)) * (chance.random((size, fields)) < 0.8)
    rows = [dict(zip(names, row, strict=True)) for row in (codes % values).astype(str).tolist()]
    pairs = [*pairwise(range(fields)), (0, fields - 1)]

    def theirs() -> float:
        columns = [np.unique([row[name] for row in rows], return_inverse=True)[1] for name in names]
        targets = [
            np.bincount(columns[a] * values + columns[b], minlength=values**2) / size for a, b in pairs
        ]
        table, gap = np.full((values,) * fields, float(values) ** -fields), 1.0
        while gap > 1e-7:
            gap = 0
            for pair, target in zip(pairs, targets, strict=True):
                margin = table.sum(tuple(set(range(fields)) - set(pair)), keepdims=True)
                gap = max(gap, np.abs(margin.ravel() - target).max())
                table *= target.reshape(margin.shape) / margin
        return float(-(table * np.log(table)).sum())

    spec = "model: joint\n" + "\n".join(f"x{a} & x{b}" for a, b in pairs)
    return Race(lambda: featurelang.train(spec, rows).entropy(), theirs, lambda a, b: abs(a - b) < 1e-4)
