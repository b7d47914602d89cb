"""Scoring drafts on folds or on development data, with all the training data or a sample of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featurelang.automatic.budget import Budget
from featurelang.automatic.drafts import Draft
from featurelang.cluster import ClusterLike
from featurelang.comparison.corpora import Corpora
from featurelang.comparison.jobs import Job, run_job
from featurelang.comparison.repeats import input_fields
from featurelang.comparison.results import Outcome
from featurelang.comparison.splits import Units
from featurelang.comparison.spreading import cluster_mapper
from featurelang.comparison.thresholds import rethresholded
from featurelang.comparison.trial import QUICK_OPTIMIZER, Run, Trial
from featurelang.comparison.variants import Variant
from featurelang.model.corpus import Corpus
from featurelang.model.model import Model
from featurelang.model.recipe import Recipe
from featurelang.runtime import Array, FeaturelangError
from featurelang.table import Table

FOLDS = 5
_BLOCKS = 100
_MOST_HELD_OUT = 60_000


@dataclass(frozen=True, eq=False)
class Splits:
    """The data, dealt into folds. Its samples are nested: a larger one holds every smaller one."""

    corpus: Corpus
    units: Units
    dev: Units | None
    groups: Array
    """For each unit, the first of its copies."""
    folds: Array | None
    """None if there is development data, or too little data to divide."""
    seed: int

    @staticmethod
    def of(recipe: Recipe, table: Table, dev: Table | None, group: str | None, seed: int) -> "Splits":
        corpus, units = Corpora(table).units(recipe, [])
        groups = units.grouped_by(group, FOLDS) if group else units.copies(input_fields(corpus.recipe), FOLDS)
        if dev is not None:
            return Splits(corpus, units, Units.of(dev, units.sequences), groups, None, seed)
        together = groups
        if units.sequences:  # Neighbouring sentences share their names and topics, as new text will not.
            _, firsts, blocks = np.unique(
                groups // -(-len(units) // _BLOCKS), return_index=True, return_inverse=True
            )
            together = firsts[blocks]
        count = min(FOLDS, len(np.unique(together[np.diff(units.starts) > 0])))
        return Splits(
            corpus,
            units,
            None,
            groups,
            units.folds(count, corpus, seed, together) if count > 1 else None,
            seed,
        )

    @property
    def count(self) -> int:
        return 1 if self.dev else 0 if self.folds is None else int(self.folds.max()) + 1

    def sample(self, units: Units, examples: float, among: Array | None = None) -> Array:
        """Which units make a random sample of about so many examples."""
        order = np.random.default_rng(self.seed).permutation(len(units))
        order = order if among is None else order[among[order]]
        size = np.searchsorted(np.cumsum(np.diff(units.starts)[order]), examples) + 1
        chosen = np.zeros(len(units), bool)
        chosen[order[:size]] = True
        return chosen

    def bench(self, examples: float, budget: Budget, folds: int = 1, cluster: ClusterLike = None) -> "Bench":
        """It trains on up to so many examples in each of the first folds."""
        trials, groups, scored = [], [], min(examples, _MOST_HELD_OUT)
        for fold in range(min(folds, self.count)):
            out = None if self.folds is None else self.folds == fold
            training = self.units.take(self.sample(self.units, examples, None if out is None else ~out))
            chosen = self.sample(source := self.dev or self.units, scored, out)
            groups.append(np.flatnonzero(chosen) if self.dev else self.groups[chosen])
            labels, scheme = self.corpus.task.labels.values, self.corpus.scheme
            trials.append(Trial(training, source.take(chosen), labels, scheme, timed=False))
        return Bench(trials, np.concatenate(groups), budget, cluster)


class Bench:
    """Drafts are fitted roughly, and each from nothing, so that none gains from the one before."""

    def __init__(self, trials: Sequence[Trial], groups: Array, budget: Budget, cluster: ClusterLike) -> None:
        self.trials, self._groups, self._budget, self._cluster = trials, groups, budget, cluster
        self.examples = trials[0].training.table.size
        self._outcomes: dict[str, Outcome] = {}
        self._runs: dict[str, list[Run]] = {}

    def knows(self, draft: Draft) -> bool:
        return _key(draft) in self._outcomes

    def model(self, draft: Draft) -> Model | None:
        """That of the first fold, if it is still at hand."""
        runs = self._runs.get(_key(replace(draft, threshold=None)))
        return rethresholded(runs[0].model, draft.recipe) if runs else None

    def has_weights(self, draft: Draft) -> bool:
        return _key(replace(draft, threshold=None)) in self._runs

    def forget_all_but(self, draft: Draft) -> None:
        self._runs = {x: y for x, y in self._runs.items() if x == _key(replace(draft, threshold=None))}

    def outcome(self, draft: Draft) -> Outcome:
        if not self.knows(draft):
            plain = replace(draft, threshold=None)
            if not self.has_weights(draft):
                self._runs[_key(plain)] = [self._run(trial, plain) for trial in self.trials]
            runs = self._runs[_key(plain)]
            if draft.threshold is not None:
                runs = [replace(run, model=rethresholded(run.model, _rough(draft))) for run in runs]
            self._note(draft, [trial.outcome(run) for trial, run in zip(self.trials, runs, strict=True)])
        return self._outcomes[_key(draft)]

    def _run(self, trial: Trial, draft: Draft) -> Run:
        began = self._budget.elapsed
        return Run(trial.run(_rough(draft)).model, self._budget.elapsed - began)

    def spread(self, drafts: Sequence[Draft]) -> None:
        """Has the cluster score these at once, if there is one. The outcomes are those of this process."""
        drafts = [draft for draft in drafts if not self.knows(draft) and not self.has_weights(draft)]
        if self._cluster is None or not drafts:
            return
        recipes = list(map(_rough, drafts))
        jobs = [
            Job(
                x.document,
                x.folder,
                x.implied_reader,
                x.registry,
                [],
                y.training,
                y.held_out,
                y.labels,
                y.scheme,
                None,
            )
            for x in recipes
            for y in self.trials
        ]
        variants = [Variant("try", x.document.source.text, x.document) for x in recipes]
        with cluster_mapper(self._cluster, recipes[0], variants) as map_jobs:
            found = list(map_jobs(_run_or_fail, jobs))
        for number, draft in enumerate(drafts):
            if all(folds := found[number * len(self.trials) :][: len(self.trials)]):
                self._note(draft, [fold[0] for fold in folds])

    def _note(self, draft: Draft, folds: Sequence[Outcome]) -> None:
        self._outcomes[_key(draft)] = Outcome.pooled(folds).by_group(self._groups)


def _run_or_fail(job: Job) -> list[Outcome]:
    """A draft that cannot be fitted must not take the others with it."""
    try:
        return run_job(job)
    except FeaturelangError:
        return []


def _key(draft: Draft) -> str:
    return draft.recipe.document.source.text


def _rough(draft: Draft) -> Recipe:
    recipe = draft.recipe
    return recipe.amended(QUICK_OPTIMIZER) if recipe.name_of("optimizer") == "lbfgs" else recipe
