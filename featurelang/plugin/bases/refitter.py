"""What every log-linear estimator does for a selector: warm starts, rough fits and held-out examples."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from featurelang.extract import Candidates, Examples, FeatureSet
from featurelang.plugin.bases.minimizing import Trained
from featurelang.plugin.contracts.estimators import Task
from featurelang.plugin.contracts.optimizers import (
    Objective,
    Optimizer,
    Penalty,
    PenaltyTerms,
    Report,
    Solution,
)
from featurelang.runtime import Array, Bools, DataError, FeaturelangError, Floats
from featurelang.sparse import Events

_ROUGH_WINDOW = 3
_ROUGH_FALL = 0.01


class Refitter(ABC):
    """Fits one set of features after another, each from where the last left off."""

    def __init__(self, task: Task, start: tuple[FeatureSet, Array] | None) -> None:
        self._task, self._last = task, start
        self._latest: Candidates | None = None
        """Those that `_last` was fitted to, unless it came from another model."""
        self._held_out: Floats | None = None

    @property
    @abstractmethod
    def examples(self) -> Examples: ...

    @abstractmethod
    def events(self, below: float = 1) -> Events: ...

    @abstractmethod
    def _minimize(self, candidates: Candidates, start: Array | None) -> Trained:
        """Under the plan and the example weights that `_task` has now."""

    @abstractmethod
    def _loss(self, example_weights: Floats) -> float:
        """Of the latest fit, without the penalty."""

    def train(self, candidates: Candidates, start: Array | None = None) -> Trained:
        if start is None and self._last is not None:
            known, start = self._last
            if known is not candidates.features:
                start = np.append(start, start.dtype.type(0))[candidates.features.positions_in(known)]
        trained = self._minimize(candidates, start)
        self._last, self._latest = (candidates.features, trained.weights), candidates
        return trained

    def select_and_train(self, candidates: Candidates) -> tuple[Candidates, Trained]:
        """After Ctrl-C in a selector, the last features that it tried."""
        task = self._task
        try:
            if task.plan.selector is not None:
                candidates = task.plan.selector.select(candidates, self)
        except FeaturelangError as error:
            error.where = error.where or task.plan.spans.get("select")
            raise
        except KeyboardInterrupt:
            if self._latest is None or self._last is None:
                raise
            return self._latest, Trained(self._last[1], np.nan, 0, False, True, [])
        finally:
            self._task = task
        self.examples.release()
        return candidates, self.train(candidates)

    def __call__(self, candidates: Candidates, start: Array | None = None, rough: bool = False) -> Array:
        task = self._task
        if rough and task.plan.optimizer is not None:
            self._task = replace(task, plan=replace(task.plan, optimizer=_Impatient(task.plan.optimizer)))
        try:
            trained = self.train(candidates, start)
        finally:
            self._task = task
        if trained.interrupted:
            raise KeyboardInterrupt
        return trained.weights

    @property
    def penalty(self) -> Penalty:
        assert self._task.plan.penalty is not None
        return self._task.plan.penalty

    def hold_out(self, rows: Bools) -> None:
        given = self._task.example_weights
        weights = np.ones(len(rows)) if given is None else given
        kept, self._held_out = weights * ~rows, weights * rows
        counted = self._task.labels.codes >= 0 if self._task.plan.spec.label else True
        if not (kept * counted).any() or not (self._held_out * counted).any():
            raise DataError("there are too few examples to hold some out", hint="Sequences stay whole.")
        self._task = replace(self._task, example_weights=kept)

    def held_out_loss(self) -> float:
        if self._held_out is None or self._latest is None:
            raise FeaturelangError("a selector must hold examples out and fit before it asks for their loss")
        return self._loss(self._held_out) / float(self._held_out.sum())


class _Slowed(Exception):
    pass


@dataclass(frozen=True)
class _Impatient:
    """Any optimizer, stopped as soon as its last few iterations have gained little."""

    inner: Optimizer

    @property
    def handles(self) -> frozenset[str]:
        return self.inner.handles

    @property
    def requires(self) -> frozenset[str]:
        return self.inner.requires

    def minimize(self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report) -> Solution:
        losses: list[float] = []
        latest = start

        def watch(loss: float, weights: Array) -> None:
            nonlocal latest
            report(loss, weights)
            losses.append(loss)
            latest = weights
            if len(losses) > _ROUGH_WINDOW and 0 <= losses[-1 - _ROUGH_WINDOW] - loss < _ROUGH_FALL * loss:
                raise _Slowed

        try:
            return replace(self.inner.minimize(objective, penalty, start, watch), converged=True)
        except _Slowed:
            return Solution(latest, losses[-1], len(losses), True)
