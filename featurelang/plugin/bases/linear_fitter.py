"""Selecting features and fitting their weights, for any log-linear estimator."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from featurelang.extract import Candidates, Examples, FeatureSet, joined
from featurelang.plugin.bases.baseline import warn_if_below_baseline
from featurelang.plugin.bases.centring import Centring, has_bias, moments
from featurelang.plugin.bases.infinite_weights import infinite_weights, report_infinite
from featurelang.plugin.bases.linear_model import LinearModel
from featurelang.plugin.bases.map_reduce import ShardedObjective
from featurelang.plugin.bases.minimizing import Trained, minimize, minimize_objective
from featurelang.plugin.bases.refitter import Refitter
from featurelang.plugin.bases.tasks import history_depth
from featurelang.plugin.contracts.capabilities import is_idle
from featurelang.plugin.contracts.estimators import Fit, Predictor, Task
from featurelang.plugin.contracts.online import is_online
from featurelang.plugin.contracts.optimizers import Objective, Optimizer
from featurelang.runtime import (
    Array,
    Bools,
    Codes,
    DataError,
    FeaturelangError,
    Floats,
    Singles,
    Span,
    SpecError,
    warn,
)
from featurelang.sparse import (
    Dataset,
    Events,
    FeatureMatrix,
    chain_objective,
    classifier_objective,
    labelling_events,
    multilabel_objective,
)


class LinearFitter(Refitter):
    """Trains a `LinearModel` with the plan's selector, penalty and optimizer.

    `chain` normalises over whole sequences, as a CRF does.
    """

    def __init__(self, task: Task, chain: bool = False) -> None:
        if not isinstance(task.start, LinearModel | None):
            raise FeaturelangError("training can only start from a log-linear model")
        super().__init__(task, None)
        self._first_model = task.start
        self._depth = history_depth(task.plan.spec)
        self._chain = chain and self._depth > 0  # With no transitions a chain's rows are independent.
        self._online = is_online(task.plan.optimizer)
        self._lists = task.labels.offsets is not None
        self._make_objective = (
            chain_objective if self._chain else multilabel_objective if self._lists else classifier_objective
        )

    @property
    def examples(self) -> Examples:
        return self._task.examples

    def events(self, below: float = 1) -> Events:
        self._require_probabilities()
        if self._latest is None or self._last is None:
            nothing = FeatureSet(self._task.labels.values, [])
            dataset, weights = _dataset(self._task, nothing, nothing.matrix(self.examples)), np.empty(0)
        else:
            dataset, weights = _dataset(self._task, self._latest.features, self._latest.matrix), self._last[1]
        return labelling_events(dataset, weights, self._depth, self._chain, below)

    def _minimize(self, candidates: Candidates, start: Array | None) -> Trained:
        if start is None and self._first_model is not None:
            start = self._first_model.weights_for(candidates.features)
        optimizer = self._task.plan.optimizer
        assert optimizer is not None
        non_negative = "feature sums" in optimizer.requires
        if non_negative:
            _refuse_negative_values(candidates)
        centring = None
        if has_bias(candidates.features) and self.penalty.terms(candidates.scales).centred:
            centring = Centring.of(candidates.features, partial(self._moments, candidates), non_negative)
        centred = centring.centred_weights(start) if centring and start is not None else start
        trained = self._optimize(candidates, optimizer, centred, centring)
        if start is not None and is_idle(optimizer):  # Neither rounded nor held to a penalty's bounds.
            return replace(trained, weights=start)
        return replace(trained, weights=centring.raw_weights(trained.weights)) if centring else trained

    def _moments(self, candidates: Candidates, attributes: Codes) -> list[Floats]:
        if shards := self.examples.shards:
            return shards.reduce(partial(_shard_moments, candidates.features, attributes), joined)
        return [moments(candidates.matrix, candidates.features.layout.attribute_count, attributes)]

    def _optimize(
        self, candidates: Candidates, optimizer: Optimizer, start: Array | None, centring: Centring | None
    ) -> Trained:
        scales = centring.rescaled(candidates.scales) if centring else candidates.scales
        if shards := self.examples.shards:
            parts = shards.map(partial(_objective, self._make_objective, candidates.features, centring))
            return minimize_objective(ShardedObjective(parts), scales, self.penalty, optimizer, start)
        dataset = _dataset(self._task, candidates.features, candidates.matrix, centring)
        if self._online:  # Merged attributes would have the same optimum, but not the same steps.
            whole = self._make_objective(dataset, online=True)
            return minimize_objective(whole, scales, self.penalty, optimizer, start)
        return minimize(self._make_objective, dataset, scales, self.penalty, optimizer, start)

    def hold_out(self, rows: Bools) -> None:
        self._require_probabilities()
        super().hold_out(rows)

    def _require_probabilities(self) -> None:
        if self._lists:
            message = "this selector takes one label for each example"
            raise SpecError(message, hint="Write select: cutoff(2), or penalty: l1(0.1).")
        if self._online:
            message = "this selector goes by fitted probabilities, and an online trainer fits only the labels"
            raise SpecError(message, hint="Write optimizer: lbfgs, or select: cutoff(2).")

    def _loss(self, example_weights: Floats) -> float:
        self._require_probabilities()
        assert self._latest is not None and self._last is not None
        dataset, weights = _dataset(self._task, self._latest.features, self._latest.matrix), self._last[1]
        objective = self._make_objective(replace(dataset, example_weights=example_weights))
        return objective.value_and_gradient(weights, np.empty_like(weights))

    def fit(
        self, candidates: Candidates, make_predictor: Callable[[FeatureSet, Singles], Predictor] | None = None
    ) -> Fit:
        """`make_predictor` gets the features whose weights are not zero, and those weights."""
        make_predictor = make_predictor or partial(LinearModel, chain=self._chain)
        plan = self._task.plan
        candidates, trained = self.select_and_train(candidates)
        details = {}
        may_diverge = not (self.penalty.needs or self._online or is_idle(plan.optimizer))
        if may_diverge and (self.examples.shards or self._lists):
            teller = "a multilabel model" if self._lists else "a cluster"
            message = f"with no penalty some weights may run to infinity, and {teller} cannot tell which"
            warn(message, plan.spans.get("penalty"), "For a true optimum, write penalty: l2(1).")
        elif may_diverge and not trained.interrupted:
            found = infinite_weights(
                candidates,
                _dataset(self._task, candidates.features, candidates.matrix),
                self._make_objective,
                trained.weights,
            )
            details = report_infinite(
                found, candidates.features.names, plan, "Training stopped at finite values."
            )
        if trained.converged and not (self._depth or self._lists):
            warn_if_below_baseline(self._task, candidates, trained)
        used = trained.weights != 0
        predictor = make_predictor(candidates.features.keep(used), trained.weights[used])
        gains = None if candidates.gains is None else candidates.gains[used]
        return replace(fit_of(trained, predictor, {**candidates.details, **details}), gains=gains)


def _dataset(
    task: Task, features: FeatureSet, matrix: FeatureMatrix, centring: Centring | None = None
) -> Dataset:
    matrix = centring.matrix(matrix, features.layout.attribute_count) if centring else matrix
    starts = task.examples.starts if task.plan.spec.sequential else None
    return Dataset(
        matrix, features.layout, task.labels.codes, starts, task.example_weights, task.labels.offsets
    )


def _objective(
    make: Callable[[Dataset], Objective], features: FeatureSet, centring: Centring | None, shard: Task
) -> Objective:
    return make(_dataset(shard, features, features.matrix(shard.examples), centring))


def _shard_moments(features: FeatureSet, attributes: Codes, shard: Task) -> list[Floats]:
    return [moments(features.matrix(shard.examples), features.layout.attribute_count, attributes)]


def fit_of(trained: Trained, predictor: Predictor, details: Mapping[str, Any]) -> Fit:
    return Fit(
        predictor,
        loss=trained.loss,
        features=len(trained.weights),
        iterations=trained.iterations,
        converged=bool(trained.converged),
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
