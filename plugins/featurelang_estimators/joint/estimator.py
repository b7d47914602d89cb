"""The joint estimator: maximum entropy under constraints, and maximum likelihood from data."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from featurelang.extract import Candidates, Examples, TrainingExamples
from featurelang.language import render
from featurelang.plugin import (
    Domain,
    Fit,
    Plan,
    Predictor,
    Refitter,
    Task,
    Trained,
    find_candidates,
    report_infinite,
)
from featurelang.runtime import Array, DataError, FeaturelangError, Floats, SpecError, State, cached_property
from featurelang.sparse import Events, contradiction, joint_events
from featurelang.table import Column
from featurelang_estimators.joint import cells as joint_cells
from featurelang_estimators.joint.cell_problem import CellProblem, Goal, Solved
from featurelang_estimators.joint.margin_problem import MarginProblem, Margins
from featurelang_estimators.joint.model import JointTable
from featurelang_estimators.joint.objectives import JointObjective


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


def _fit_constraints(task: Task) -> Fit:
    plan, constraints = task.plan, task.plan.spec.constraints
    if task.examples.table.size:
        hint = "Train it without data, or add templates in place of any constraints."
        raise DataError("a joint model with no templates would ignore the data", plan.spec.source.name, hint)
    domain, names = Domain(plan.spec.domain or {}), joint_cells.constraint_names(plan.spec)
    if plan.spec.label is not None:
        joint_cells.cell_labels(TrainingExamples(domain.table, plan.learnt))  # It may read a file.
    values = joint_cells.constraint_values(domain, plan.learnt, training=True)
    targets = np.array([constraint.target for constraint in constraints], np.float64)
    problem = CellProblem(
        Goal(plan, targets, joint_cells.mean_squares(values, np.arange(len(names))), 1.0), values
    )
    start = None
    if isinstance(task.start, JointTable):
        known = dict(
            zip(task.start.feature_names(np.arange(len(task.start.weights))), task.start.weights, strict=True)
        )
        start = np.array([known.get(name, 0.0) for name in names])
    solved = problem.solve(start, lambda indices: [names[index] for index in indices], None)
    if solved is None:
        clashing = [constraints[number] for number in contradiction(problem.values, *problem.goal.bounds)]
        places = {x.span: f"line {x.span.written_line}" if x.span.written_line else "added" for x in clashing}
        lines = "".join(f"\n  {place}: {span.text}" for span, place in places.items())
        if len(clashing) == 1:
            raise SpecError("no distribution over the domain meets this constraint", clashing[0].span)
        hint = "Any fewer of them can hold. Change one, or soften them all with penalty: l2(…) or relaxed(…)."
        raise SpecError(f"these constraints contradict each other:{lines}", plan.spec.source.name, hint)
    model = JointTable(domain, solved.probabilities, plan.learnt, None, solved.trained.weights)
    return _reported(solved, model, plan)


def _reported(solved: Solved, model: JointTable, plan: Plan) -> Fit:
    """The fit, with a warning of any infinite weights."""
    fit = solved.fit(model)
    zeros = fit.details["zero_cells"]
    outcome = f"The model gives {zeros:,} cell{'s' * (zeros != 1)} the probability 0."
    infinite = report_infinite(np.flatnonzero(solved.infinite), model.feature_names, plan, outcome)
    return replace(fit, details={**fit.details, **infinite})


class _DataFitter(Refitter):
    """The `Refit` of a joint model."""

    def __init__(self, task: Task) -> None:
        spec = task.plan.spec
        if not task.examples.table.size:
            hint = f"Give data, or write constraints such as P({render(spec.templates[0].expression)}) = 0.5."
            raise DataError("templates need training data", spec.templates[0].span, hint)
        known = task.start if isinstance(task.start, JointTable) else None
        super().__init__(
            task, None if known is None or known.features is None else (known.features, known.weights)
        )
        self._domain = joint_cells.domain_of(task)
        self._places = joint_cells.training_places(self._domain, task.examples)
        for template in spec.templates:  # Sets and functions learn from the data, not the cells.
            task.examples.column(template.expression)
        self._margins = Margins(self._domain, task.plan.learnt, [x.expression for x in spec.templates])
        self._probabilities = np.broadcast_to(1 / self._domain.size, self._domain.size)

    def candidates(self) -> Candidates:
        """The features that the domain has, placed on the data, where a selector counts them."""
        found, examples = self._on_margins(), self._task.examples
        labels = self._labels.take(np.ravel_multi_index(tuple(self._places), self._domain.shape))
        return replace(found, examples=examples, labels=labels, matrix=found.features.matrix(examples))

    @cached_property
    def examples(self) -> Examples:
        return Examples(self._domain.table, self._task.plan.learnt)

    def events(self, below: float = 1) -> Events:
        return joint_events(self._labels.codes, self._probabilities, self._counts(self._task.example_weights))

    def fit(self) -> Fit:
        plan = self._task.plan
        if plan.selector is None:
            trained = self.train(candidates := self._on_margins())
        else:
            candidates, trained = self.select_and_train(self.candidates())
        solved, features = replace(self._solved, trained=trained), candidates.features
        model = JointTable(self._domain, solved.probabilities, plan.learnt, features, trained.weights)
        fit = _reported(solved, model, plan)
        return replace(fit, details={**fit.details, **candidates.details}, gains=candidates.gains)

    def _on_margins(self) -> Candidates:
        cells = self._margins.cells
        task = replace(self._task, examples=cells, labels=joint_cells.cell_labels(cells))
        found = find_candidates(task, "all", self._task.examples.size)
        if found.matrix.values is None:
            return found
        # A template has rows in the margins of the others too, which must not count.
        return replace(
            found, scales=joint_cells.mean_squares(self._margins.values(found.features), found.template_of)
        )

    @cached_property
    def _labels(self) -> Column:
        return joint_cells.cell_labels(self.examples)

    def _counts(self, example_weights: Floats | None) -> Floats:
        return joint_cells.count_cells(self._domain, self._places, example_weights, range(len(self._places)))

    def _minimize(self, candidates: Candidates, start: Array | None) -> Trained:
        plan, weights, features = self._task.plan, self._task.example_weights, candidates.features
        margins = self._margins = self._margins.covering(features)
        counts = margins.counts(self._places, weights)
        total = float(self._places.shape[1] if weights is None else weights.sum())
        values = margins.values(features)
        goal = Goal(plan, counts @ values / total, candidates.scales, total)
        solved = MarginProblem(goal, margins, features, values, counts / total).solve(start)
        if solved is None:
            problem = CellProblem(goal, joint_cells.feature_values(features, self.examples))
            solved = problem.solve(start, features.names, self._counts(weights) > 0)
        assert solved is not None, "the data's own distribution fits"
        self._solved, self._probabilities = solved, solved.probabilities
        return solved.trained

    def _loss(self, example_weights: Floats) -> float:
        counts = self._counts(example_weights)
        with np.errstate(divide="ignore"):
            return -float(counts[counts > 0] @ np.log(self._probabilities[counts > 0]))
