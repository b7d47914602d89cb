"""Fitting a joint model to data on its margins: a feature that reads k fields is a table over those k."""

import math
import time
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import numpy as np

from featurelang.extract import Examples, FeatureSet, Learnt
from featurelang.language import Expr
from featurelang.plugin import Domain, Trained
from featurelang.runtime import Array, Bools, Codes, Floats, owners_of, progress
from featurelang.sparse import Sparse, at_extremes
from featurelang_estimators.joint import cells as joint_cells
from featurelang_estimators.joint.cell_problem import LARGEST_PROGRAM, Goal, Solved
from featurelang_estimators.joint.junction_tree import MarginTree, Partition, ProportionalFit
from featurelang_estimators.joint.objectives import Likelihood

_CLOSED_GAP = 1e-11
_SWEEPS_TO_HALVE = 10


class Margins:
    """The margins that some templates read. Their cells, one margin after another, are the rows."""

    def __init__(self, domain: Domain, learnt: Learnt, templates: Iterable[Expr]) -> None:
        self._domain, self._learnt = domain, learnt
        self._fields = cache(lambda template: joint_cells.margin_of(domain, template, learnt.spec))
        fields = list(dict.fromkeys(map(self._fields, templates)))
        self.tree, self.cells = MarginTree(domain.shape, fields), Examples(domain.margins(fields), learnt)

    def covering(self, features: FeatureSet) -> "Margins":
        """Itself, unless a selector has made features that read other fields."""
        forms = [block.form for block in features.blocks]
        known = set(self.tree.margins).issuperset(map(self._fields, forms))
        return self if known else Margins(self._domain, self._learnt, forms)

    def homes(self, features: FeatureSet) -> list[int]:
        """The margin of each block."""
        return [self.tree.margins.index(self._fields(block.form)) for block in features.blocks]

    def values(self, features: FeatureSet) -> Sparse:
        """Rows by weights. A feature has values in its own margin alone."""
        values = joint_cells.feature_values(features, self.cells)
        homes = np.repeat(self.homes(features), np.diff(features.first_weights))
        margins = owners_of(values.indptr[self.tree.bounds])
        values.data[homes[values.indices] != margins] = 0
        values.eliminate_zeros()
        return values

    def counts(self, places: Codes, weights: Floats | None) -> Floats:
        """How many examples each row has."""
        return np.concatenate(
            [joint_cells.count_cells(self._domain, places, weights, x) for x in self.tree.margins]
        )


class MarginProblem:
    """Features over margins, fitted in proportion where that applies, and otherwise by the optimizer."""

    def __init__(
        self, goal: Goal, margins: Margins, features: FeatureSet, values: Sparse, shares: Floats
    ) -> None:
        """`shares` is the data's own distribution over the rows."""
        self._goal, self._margins, self._tree = goal, margins, margins.tree
        self._features, self._values, self._shares = features, values, shares
        self._bases, self._infinite = np.zeros(len(shares)), np.zeros(len(features), bool)
        if goal.is_tight:
            support = at_extremes(values, *goal.bounds, self._tree.bounds, self._still_possible)
            self._bases[~support.possible], self._infinite = -np.inf, support.forcing

    def solve(self, start: Array | None) -> Solved | None:
        """None where a list of all the cells is needed, or would be quicker."""
        goal, tree = self._goal, self._tree
        if goal.needs_sums:
            return None
        trained = self._fit_proportions(start) if goal.is_exact else None
        # Near a cell that must be empty it crawls, so convergence shows that there is none left to find.
        settled = trained is not None and trained.converged
        by_default = "optimizer" not in goal.plan.spans
        if trained is None or not (trained.interrupted or (settled and by_default)):
            wants_cells = (goal.is_tight and not settled) or tree.work > math.prod(tree.shape)
            if wants_cells and self._distinct_entries() <= LARGEST_PROGRAM:
                return None
            objective = Likelihood(self._values, self._bases, goal.targets, goal.count, tree.normalise)
            trained = goal.minimize(objective, trained.weights if trained and by_default else start)
        scores = self._values @ trained.weights + self._bases
        scores[: tree.bounds[1]] -= tree.normalise(scores)[1]
        logs = tree.spread(scores)
        return Solved(trained, np.exp(logs, out=logs), self._infinite)

    def _still_possible(self, allowed: Bools) -> Bools:
        return self._tree.normalise(np.where(allowed, 0.0, -np.inf))[0] > 0

    def _distinct_entries(self) -> int:
        """How many values the possible cells have, with those of equal features counted once."""
        # Summed over a cell's rows, the whole part counts its values and the fraction tells cells apart.
        marks = np.random.default_rng(0).random(len(self._features))
        fingerprints = np.sin(1000 * (self._values @ marks)) ** 2 / (len(self._tree.margins) + 1)
        keys = np.unique(self._tree.spread(np.diff(self._values.indptr) + fingerprints + self._bases))
        return int(np.floor(keys[keys > 0]).sum())

    def _partitions(self) -> list[Partition] | None:
        """For each block a class for each feature, then one for none. None unless they never overlap."""
        values, bounds, partitions = self._values, self._tree.bounds, []
        if (values.data != 1).any():
            return None
        rows = owners_of(values.indptr)
        spans = pairwise(self._features.first_weights.tolist())
        for margin, (first, end) in zip(self._margins.homes(self._features), spans, strict=True):
            low, high = bounds[margin : margin + 2]
            entries = slice(values.indptr[low], values.indptr[high])
            features = values.indices[entries]
            own = (first <= features) & (features < end)
            classes = np.full(high - low, end - first, np.int32)
            classes[rows[entries][own] - low] = features[own] - first
            if np.count_nonzero(classes < end - first) < np.count_nonzero(own):
                return None
            targets: Array = np.bincount(classes, self._shares[low:high], end - first + 1)
            partitions.append(Partition(margin, classes, targets))
        return partitions

    def _fit_proportions(self, start: Array | None) -> Trained | None:
        """It goes on only while it converges quickly. None where it does not apply."""
        began, goal, firsts = time.perf_counter(), self._goal, self._features.first_weights
        if not (partitions := self._partitions()):
            return None
        weights = np.zeros(firsts[-1]) if start is None else start.astype(np.float64)
        fit = ProportionalFit(self._tree, self._values @ weights + self._bases, partitions)
        loss = first_loss = goal.count * (fit.first_log_z - float(goal.targets @ weights))
        trace: list[tuple[float, float]] = []
        gaps, interrupted = [math.inf] * _SWEEPS_TO_HALVE, False
        try:
            while (gap := fit.sweep()) < math.inf:
                loss = first_loss - goal.count * fit.gain
                trace.append((time.perf_counter() - began, loss))
                progress("training", len(trace), None, f"loss {loss:,.6g}")
                if not _CLOSED_GAP < gap < gaps[-_SWEEPS_TO_HALVE] / 2:
                    break
                gaps.append(gap)
            else:
                return None
        except KeyboardInterrupt:
            gap, interrupted = math.inf, True
        # The class with no feature has no weight, so the others are measured from it.
        rests = firsts[1:] + np.arange(len(partitions))
        weights += np.delete(fit.logs, rests) - np.repeat(fit.logs[rests], np.diff(firsts))
        return Trained(weights, loss, len(trace), gap <= _CLOSED_GAP, interrupted, trace)
