"""The joint estimator: maximum entropy under constraints, and maximum likelihood from data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from featurelang.extract import Candidates, Examples
from featurelang.language import render
from featurelang.plugin import (
    Domain,
    Fit,
    Plan,
    Predictor,
    Task,
    Trained,
    find_candidates,
    minimize_objective,
)
from featurelang.runtime import Array, Bools, DataError, FeaturelangError, Floats, SpecError, State
from featurelang.sparse import Events, JointObjective, Sparse, column_sizes, equal_rows, joint_events
from featurelang_estimators import joint_cells
from featurelang_estimators.infinity import report_infinite
from featurelang_estimators.joint_model import JointTable
from featurelang_estimators.linear_fitting import fit_of, negative_feature
from featurelang_estimators.refitting import Refitter
from featurelang_estimators.support import contradiction, find_support, reachable

_LARGEST_PROGRAM = 300_000
_VISIBLE_MISS = 1e-5


class Joint:
    """One log-linear distribution over all the fields, from P(…) and E(…) constraints or from data."""

    offers = JointObjective.offers

    @property
    def settings(self) -> Mapping[str, str | None]:
        return {"domain": None, "weight": None, "penalty": "none", "optimizer": "lbfgs", "select": None}

    def check(self, plan: Plan) -> None:
        spec = plan.spec
        joint_cells.require_enumerable(spec.domain or {}, plan.spans.get("domain"))
        if spec.sequential:
            hint = "Remove the shifts, or use model: crf or model: hmm."
            raise SpecError("a joint model's examples are independent", plan.spans.get("model"), hint)
        if spec.templates and spec.constraints:
            hint = "Keep the constraints and give no data, or write each as a template."
            message = "a joint model has constraints or templates, not both"
            raise SpecError(message, spec.constraints[0].span, hint)
        if not spec.templates and spec.domain is None:
            hint = "Add a line such as domain: x in {a, b} & y in {1, 2, 3}, or add templates and give data."
            raise SpecError("this joint model has no domain", plan.spans.get("model"), hint)
        for key in () if spec.templates else plan.spans.keys() & {"select", "weight"}:
            raise SpecError(f"with no templates the {key} setting would be ignored", plan.spans[key])

    def candidates(self, task: Task) -> Candidates:
        return _DataFitter(task).candidates()

    def fit(self, task: Task) -> Fit:
        if not isinstance(task.start, JointTable | None):
            raise FeaturelangError("a joint model can only start from another joint model")
        return _DataFitter(task).fit() if task.plan.spec.templates else _fit_constraints(task)

    def restore(self, plan: Plan, state: State) -> Predictor:
        return JointTable.restore(plan.learnt, state)


@dataclass(frozen=True, eq=False)
class _Solved:
    trained: Trained
    probabilities: Floats
    infinite: Bools

    def fit(self, model: JointTable) -> Fit:
        return fit_of(self.trained, model, {"zero_cells": int(np.count_nonzero(self.probabilities == 0))})


class _Problem:
    """Features over cells, with the mean that each should have."""

    def __init__(self, plan: Plan, values: Sparse, targets: Floats, scales: Floats, count: float) -> None:
        assert plan.penalty is not None
        self._plan, self._targets, self._scales, self._count = plan, targets, scales, count
        firsts, self._groups = equal_rows(values)
        self.values = values[firsts]
        # A penalty is the price of missing a target. Only one that grows linearly sets a hard bound.
        terms = plan.penalty.terms(scales)
        free = np.where(np.greater(terms.quadratic, 0) | bool(terms.smooth), np.inf, 0)
        self.low, self.high = targets - terms.above / count - free, targets + terms.below / count + free

    def solve(
        self, start: Array | None, names: Callable[[Array], list[str]], seen: Bools | None
    ) -> _Solved | None:
        """None if no distribution fits. `seen` marks the cells that the data has."""
        plan, groups, targets = self._plan, self._groups, self._targets
        assert plan.penalty is not None and plan.optimizer is not None
        if "feature sums" in plan.optimizer.requires and self.values.data.min(initial=0) < 0:
            raise negative_feature(
                names(self.values.indices[[self.values.data.argmin()]])[0], plan.spans.get("optimizer")
            )
        possible, infinite = np.ones(self.values.shape[0], bool), np.zeros(len(targets), bool)
        if seen is None or ((self.low == targets) | (self.high == targets)).any():
            known, most = (
                (None, np.inf) if seen is None else (np.bincount(groups, seen) > 0, _LARGEST_PROGRAM)
            )
            support = find_support(self.values, self.low, self.high, known, most)
            possible, infinite = support.possible, support.forcing
        if not possible.any():
            return None
        sizes, values = np.bincount(groups), self.values[possible]
        if exact := seen is None and not plan.penalty.needs:
            targets = reachable(values, targets)
        objective = JointObjective(values, sizes[possible], targets, self._count)
        if len(targets):
            trained = minimize_objective(objective, self._scales, plan.penalty, plan.optimizer, start)
        else:
            trained = Trained(targets, objective.probabilities(targets)[1], 0, True, False, [])
        shares = np.zeros(len(sizes))
        shares[possible] = objective.probabilities(trained.weights)[0]
        if exact and trained.converged:
            miss = np.abs(shares @ self.values - self._targets) / column_sizes(self.values)
            if miss.max(initial=0) > _VISIBLE_MISS:
                message = f"the fit cannot meet the constraint on {names(miss.argmax(keepdims=True))[0]}"
                hint = "The constraints nearly contradict each other, or their numbers differ hugely in size."
                raise SpecError(message, plan.spec.source.name, hint)
        return _Solved(trained, (shares / sizes)[groups], infinite)


def _fit_constraints(task: Task) -> Fit:
    plan, constraints = task.plan, task.plan.spec.constraints
    if task.examples.table.size:
        hint = "Train it without data, or add templates in place of any constraints."
        raise DataError("a joint model with no templates would ignore the data", plan.spec.source.name, hint)
    domain, names = Domain(plan.spec.domain or {}), joint_cells.constraint_names(plan.spec)
    if plan.spec.label is not None:
        Examples(domain.table, plan.learnt, training=True).column(plan.spec.label)  # It may read a file.
        joint_cells.cell_labels(domain, plan.learnt)
    values = joint_cells.constraint_values(domain, plan.learnt, training=True)
    sums, counts = (np.bincount(values.indices, x, len(names)) for x in (values.data**2, None))
    targets = np.array([constraint.target for constraint in constraints], np.float64)
    problem = _Problem(plan, values, targets, np.where(counts, sums / np.maximum(counts, 1), 1.0), 1.0)
    start = None
    if isinstance(task.start, JointTable):
        known = dict(
            zip(task.start.feature_names(np.arange(len(task.start.weights))), task.start.weights, strict=True)
        )
        start = np.array([known.get(name, 0.0) for name in names])
    solved = problem.solve(start, lambda indices: [names[index] for index in indices], None)
    if solved is None:
        clashing = [
            constraints[number] for number in contradiction(problem.values, problem.low, problem.high)
        ]
        lines = "".join(dict.fromkeys(f"\n  line {one.span.line}: {one.span.text}" for one in clashing))
        if len(clashing) == 1:
            raise SpecError("no distribution over the domain meets this constraint", clashing[0].span)
        hint = "Any fewer of them can hold. Change one, or soften them all with penalty: l2(…) or relaxed(…)."
        raise SpecError(f"these constraints contradict each other:{lines}", plan.spec.source.name, hint)
    return solved.fit(JointTable(domain, solved.probabilities, plan.learnt, None, solved.trained.weights))


class _DataFitter(Refitter):
    """The `Refit` of a joint model."""

    def __init__(self, task: Task) -> None:
        spec, learnt = task.plan.spec, task.plan.learnt
        if not task.examples.table.size:
            hint = f"Give data, or write constraints such as P({render(spec.templates[0].expression)}) = 0.5."
            raise DataError("templates need training data", spec.templates[0].span, hint)
        known = task.start if isinstance(task.start, JointTable) else None
        super().__init__(
            task, None if known is None or known.features is None else (known.features, known.weights)
        )
        self._domain = joint_cells.domain_of(task)
        self._cell_of = joint_cells.training_cells(self._domain, task.examples)
        for template in spec.templates:
            task.examples.column(
                template.expression
            )  # Sets and functions learn from the data, not the cells.
        self._cells = Examples(self._domain.table, learnt)
        self._labels = joint_cells.cell_labels(self._domain, learnt)
        self._probabilities = np.full(self._domain.size, 1 / self._domain.size)

    def candidates(self) -> Candidates:
        """The features that the domain has, placed on the data, where a selector counts them."""
        found = find_candidates(replace(self._task, examples=self.examples, labels=self._labels), "all")
        examples, labels = self._task.examples, self._labels.take(self._cell_of)
        return replace(found, examples=examples, labels=labels, matrix=found.features.matrix(examples))

    @property
    def examples(self) -> Examples:
        return self._cells

    def events(self, below: float = 1) -> Events:
        return joint_events(self._labels.codes, self._probabilities, self._counts(self._task.example_weights))

    def fit(self) -> Fit:
        plan = self._task.plan
        candidates, trained = self.select_and_train(self.candidates())
        solved, features = replace(self._solved, trained=trained), candidates.features
        fit = solved.fit(
            JointTable(self._domain, solved.probabilities, plan.learnt, features, solved.trained.weights)
        )
        outcome = f"The model gives {fit.details['zero_cells']:,} cells the probability 0."
        infinite = report_infinite(np.flatnonzero(solved.infinite), features.names, plan, outcome)
        details = {**fit.details, **candidates.details, **infinite}
        return replace(fit, details=details, gains=candidates.gains)

    def _counts(self, example_weights: Floats | None) -> Floats:
        return np.bincount(self._cell_of, example_weights, self._domain.size).astype(np.float64)

    def _minimize(self, candidates: Candidates, start: Array | None) -> Trained:
        counts = self._counts(self._task.example_weights)
        features, count = candidates.features, float(counts.sum())
        values = joint_cells.feature_values(features, self.examples, self._labels.codes)
        problem = _Problem(self._task.plan, values, counts @ values / count, candidates.scales, count)
        solved = problem.solve(start, features.names, counts > 0)
        assert solved is not None, "the data's own distribution fits"
        self._solved, self._probabilities = solved, solved.probabilities
        return solved.trained

    def _loss(self, example_weights: Floats) -> float:
        counts = self._counts(example_weights)
        with np.errstate(divide="ignore"):
            return -float(counts[counts > 0] @ np.log(self._probabilities[counts > 0]))
