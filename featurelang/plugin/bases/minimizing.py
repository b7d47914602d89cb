"""Running an optimizer: the reductions before it, its progress, and what to say when it stops."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from featurelang.plugin.contracts.capabilities import is_idle
from featurelang.plugin.contracts.online import is_online
from featurelang.plugin.contracts.optimizers import Objective, Optimizer, Penalty, PenaltyTerms
from featurelang.runtime import Array, DataError, Floats, progress, warn
from featurelang.sparse import Dataset, merge_attributes

_WORTH_MERGING = 10_000


@dataclass(frozen=True, eq=False)
class Trained:
    weights: Array
    loss: float
    """The objective plus the penalty."""
    iterations: int
    converged: bool
    interrupted: bool
    trace: list[tuple[float, float]]
    """Seconds since the start, and the loss, after each iteration."""


def minimize(
    make_objective: Callable[[Dataset], Objective],
    dataset: Dataset,
    scales: Floats,
    penalty: Penalty,
    optimizer: Optimizer,
    start: Array | None = None,
) -> Trained:
    """Fits the layout's weights. `make_objective` may be given a smaller, equivalent dataset."""
    began, terms = time.perf_counter(), penalty.terms(scales)
    if terms.smooth or is_idle(optimizer) or dataset.layout.weight_count < _WORTH_MERGING:
        return _run(make_objective(dataset), terms, optimizer, start, began)
    parts = [_plain(term) for term in (terms.quadratic, terms.above, terms.below)]
    varying = np.array([part for part in parts if np.ndim(part)], np.float32)
    dataset, merger = merge_attributes(dataset, varying.reshape(-1, dataset.layout.weight_count))
    objective = make_objective(dataset)
    del dataset  # Its layout is large, and the objective has its own.
    quadratic, above, below = (
        part[merger.originals] if isinstance(part, np.ndarray) else part for part in parts
    )
    terms = PenaltyTerms(quadratic / merger.sizes if np.any(quadratic) else 0.0, above, below)
    start = None if start is None else merger.merge(start)
    trained = _run(objective, terms, optimizer, start, began)
    return replace(trained, weights=merger.split(trained.weights))


def minimize_objective(
    objective: Objective, scales: Floats, penalty: Penalty, optimizer: Optimizer, start: Array | None = None
) -> Trained:
    """As `minimize`, for an objective that is ready. The weights have the objective's type."""
    return _run(objective, penalty.terms(scales), optimizer, start, time.perf_counter())


def _plain(term: Array | float) -> Array | float:
    """One number, if all of them are the same."""
    return float(np.max(term)) if np.min(term) == np.max(term) else term


def _require_finite(number: float) -> None:
    if not math.isfinite(number):
        hint = "Scale them down, for example with log(…) or standard(…)."
        raise DataError("some feature values or example weights are too large to train on", hint=hint)


def _run(
    objective: Objective, terms: PenaltyTerms, optimizer: Optimizer, start: Array | None, began: float
) -> Trained:
    latest = np.zeros(objective.size, objective.dtype) if start is None else start.astype(objective.dtype)
    trace: list[tuple[float, float]] = []

    def report(loss: float, weights: Array) -> None:
        nonlocal latest
        latest = weights
        trace.append((time.perf_counter() - began, loss))
        progress("training", len(trace), None, f"loss {loss:,.6g}")

    try:
        _require_finite(objective.mass.max(initial=0))
        solution = optimizer.minimize(objective, terms, latest, report)
    except KeyboardInterrupt:
        return Trained(latest, trace[-1][1] if trace else math.nan, len(trace), False, True, trace)
    _require_finite(solution.loss)
    # Few data are free of mistakes, as an online trainer needs to converge.
    if not (solution.converged or is_idle(optimizer) or is_online(optimizer)):
        warn(
            f"training stopped after {solution.iterations:,} iterations without converging",
            hint="Raise the optimizer's iterations=, use a stronger penalty, or give numbers as standard(…).",
        )
    return Trained(solution.weights, solution.loss, solution.iterations, solution.converged, False, trace)
