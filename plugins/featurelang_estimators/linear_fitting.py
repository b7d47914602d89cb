"""Selecting features and fitting their weights, for any log-linear estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from featurelang.extract import Candidates, FeatureSet
from featurelang.plugin import Fit, Predictor, Task, Trained, minimize
from featurelang.runtime import Array, FeaturelangError, Singles
from featurelang.sparse import Dataset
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
        starts = task.examples.starts if task.plan.spec.sequential else None
        dataset = Dataset(candidates.matrix, features.layout, task.labels.codes, starts, task.example_weights)
        trained = minimize(
            self._make_objective, dataset, candidates.scales, task.plan.penalty, task.plan.optimizer, start
        )
        self._last = features, trained.weights
        return trained

    def fit(self, candidates: Candidates, make_predictor: Callable[[FeatureSet, Singles], Predictor]) -> Fit:
        plan = self._task.plan
        if plan.selector is not None:
            try:
                candidates = plan.selector.select(candidates, self)
            except FeaturelangError as error:
                error.where = error.where or plan.spans.get("select")
                raise
        trained = self.train(candidates)
        used = trained.weights != 0
        return Fit(
            make_predictor(candidates.features.keep(used), trained.weights[used]),
            loss=trained.loss,
            features=len(used),
            iterations=trained.iterations,
            converged=trained.converged,
            interrupted=trained.interrupted,
            trace=trained.trace,
            details={"nonzero": int(used.sum())},
        )
