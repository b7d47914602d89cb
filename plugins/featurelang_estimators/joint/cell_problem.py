"""What a joint fit must achieve, and its solution over a list of all the cells."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featurelang.plugin import (
    Fit,
    Objective,
    Plan,
    Predictor,
    Trained,
    fit_of,
    minimize_objective,
    negative_feature,
)
from featurelang.runtime import Array, Bools, Floats, SpecError, cached_property
from featurelang.sparse import Sparse, column_sizes, equal_rows, find_support, reachable
from featurelang_estimators.joint.objectives import JointObjective

LARGEST_PROGRAM = 300_000
_VISIBLE_MISS = 1e-5


@dataclass(frozen=True, eq=False)
class Goal:
    """The mean that each feature should have, over `count` examples."""

    plan: Plan
    targets: Floats
    scales: Floats
    count: float

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """A penalty is the price of missing a target. Only one that grows linearly sets a hard bound."""
        assert self.plan.penalty is not None
        terms = self.plan.penalty.terms(self.scales)
        free = np.where(np.greater(terms.quadratic, 0) | bool(terms.smooth), np.inf, 0)
        return self.targets - terms.above / self.count - free, self.targets + terms.below / self.count + free

    @property
    def is_tight(self) -> bool:
        """Whether some target is a bound, so that it can rule out cells that the data lacks."""
        return any((bound == self.targets).any() for bound in self.bounds)

    @property
    def is_exact(self) -> bool:
        return self.plan.penalty is not None and not self.plan.penalty.needs

    @property
    def needs_sums(self) -> bool:
        return self.plan.optimizer is not None and "feature sums" in self.plan.optimizer.requires

    def minimize(self, objective: Objective, start: Array | None) -> Trained:
        plan = self.plan
        assert plan.penalty is not None and plan.optimizer is not None
        if not objective.size:
            return Trained(
                self.targets, objective.value_and_gradient(self.targets, np.empty(0)), 0, True, False, []
            )
        return minimize_objective(objective, self.scales, plan.penalty, plan.optimizer, start)


@dataclass(frozen=True, eq=False)
class Solved:
    trained: Trained
    probabilities: Floats
    infinite: Bools

    def fit(self, model: Predictor) -> Fit:
        return fit_of(self.trained, model, {"zero_cells": int(np.count_nonzero(self.probabilities == 0))})


class CellProblem:
    """Features over cells. Those with equal features count as one row."""

    def __init__(self, goal: Goal, values: Sparse) -> None:
        firsts, self._groups = equal_rows(values)
        self.goal, self.values = goal, values[firsts]

    def solve(
        self, start: Array | None, names: Callable[[Array], list[str]], seen: Bools | None
    ) -> Solved | None:
        """None if no distribution fits. `seen` marks the cells that the data has."""
        goal, plan, groups, targets = self.goal, self.goal.plan, self._groups, self.goal.targets
        if goal.needs_sums and self.values.data.min(initial=0) < 0:
            raise negative_feature(
                names(self.values.indices[[self.values.data.argmin()]])[0], plan.spans.get("optimizer")
            )
        possible, infinite = np.ones(self.values.shape[0], bool), np.zeros(len(targets), bool)
        if seen is None or goal.is_tight:
            known, most = (None, np.inf) if seen is None else (np.bincount(groups, seen) > 0, LARGEST_PROGRAM)
            support = find_support(self.values, *goal.bounds, known, most)
            possible, infinite = support.possible, support.forcing
        if not possible.any():
            return None
        sizes, values = np.bincount(groups), self.values[possible]
        if exact := seen is None and goal.is_exact:
            targets = reachable(values, targets)
        objective = JointObjective(values, np.log(sizes[possible]), targets, goal.count)
        trained = goal.minimize(objective, start)
        shares = np.zeros(len(sizes))
        shares[possible] = objective.probabilities(trained.weights)[0]
        if exact and trained.converged:
            miss = np.abs(shares @ self.values - goal.targets) / column_sizes(self.values)
            if miss.max(initial=0) > _VISIBLE_MISS:
                message = f"the fit cannot meet the constraint on {names(miss.argmax(keepdims=True))[0]}"
                hint = "The constraints nearly contradict each other, or their numbers differ hugely in size."
                raise SpecError(message, plan.spec.source.name, hint)
        return Solved(trained, (shares / sizes)[groups], infinite)
