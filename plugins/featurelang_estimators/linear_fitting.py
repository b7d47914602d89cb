"""Selecting features and fitting their weights, for any log-linear estimator."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from featurelang.extract import Candidates, FeatureSet
from featurelang.plugin import Fit, Plan, Predictor, Refit, Task, Trained, minimize
from featurelang.runtime import Array, DataError, FeaturelangError, Singles, Span
from featurelang.sparse import Dataset
from featurelang_estimators.infinity import infinite_weights, report_infinite
from featurelang_estimators.linear import LinearModel


class Fitter:
    """Fits one set of features after another, each from where the last left off."""

    def __init__(self, task: Task, make_objective: Callable[[Dataset], Any]) -> None:
        self._task, self._make_objective = task, make_objective
        self._last: tuple[FeatureSet, Array] | None = None
        if isinstance(task.start, LinearModel):
            self._last = task.start.features, task.start.weights
        elif task.start is not None:
            raise FeaturelangError("training can only start from a log-linear model")

    def __call__(self, candidates: Candidates) -> Array:
        return self.train(candidates).weights

    def train(self, candidates: Candidates) -> Trained:
        task, features = self._task, candidates.features
        assert task.plan.penalty is not None and task.plan.optimizer is not None
        start = None
        if self._last is not None:
            start = np.append(self._last[1], np.float32(0))[features.positions_in(self._last[0])]
        if "feature sums" in task.plan.optimizer.requires:
            _refuse_negative_values(candidates)
        dataset = self._dataset(candidates)
        trained = minimize(
            self._make_objective, dataset, candidates.scales, task.plan.penalty, task.plan.optimizer, start
        )
        self._last = features, trained.weights
        return trained

    def fit(self, candidates: Candidates, make_predictor: Callable[[FeatureSet, Singles], Predictor]) -> Fit:
        plan = self._task.plan
        candidates = select(plan, candidates, self)
        trained = self.train(candidates)
        details = {}
        if plan.penalty is not None and not plan.penalty.needs and not trained.interrupted:
            found = infinite_weights(
                candidates, self._dataset(candidates), self._make_objective, trained.weights
            )
            details = report_infinite(
                found, candidates.features.names, plan, "Training stopped at finite values."
            )
        used = trained.weights != 0
        return fit_of(trained, make_predictor(candidates.features.keep(used), trained.weights[used]), details)

    def _dataset(self, candidates: Candidates) -> Dataset:
        task = self._task
        starts = task.examples.starts if task.plan.spec.sequential else None
        return Dataset(
            candidates.matrix, candidates.features.layout, task.labels.codes, starts, task.example_weights
        )


def select(plan: Plan, candidates: Candidates, refit: Refit) -> Candidates:
    try:
        return candidates if plan.selector is None else plan.selector.select(candidates, refit)
    except FeaturelangError as error:
        error.where = error.where or plan.spans.get("select")
        raise


def fit_of(trained: Trained, predictor: Predictor, details: Mapping[str, Any]) -> Fit:
    return Fit(
        predictor,
        loss=trained.loss,
        features=len(trained.weights),
        iterations=trained.iterations,
        converged=trained.converged,
        interrupted=trained.interrupted,
        trace=trained.trace,
        details={"nonzero": int(np.count_nonzero(trained.weights)), **details},
    )


def negative_feature(name: str, where: str | Span | None) -> DataError:
    message = f"{name} has a negative value, which iterative scaling cannot take"
    return DataError(message, where, "These optimizers would work: gradient, lbfgs, sgd.")


def _refuse_negative_values(candidates: Candidates) -> None:
    matrix, features = candidates.matrix, candidates.features
    for entry in () if matrix.values is None else np.flatnonzero(matrix.values < 0)[:1]:
        weight = features.layout.weights[[features.layout.starts[matrix.attributes[entry]]]]
        where = candidates.examples.table.locate(int(np.searchsorted(matrix.offsets, entry, "right")) - 1)
        raise negative_feature(features.names(weight, with_label=False)[0], where)
