"""Scoring drafts on the comparison's benches, with all the training data or a sample of it."""

from collections.abc import Sequence
from dataclasses import replace

from featurelang.automatic.budget import Budget
from featurelang.automatic.drafts import Draft
from featurelang.automatic.survey import Survey
from featurelang.cluster import ClusterLike
from featurelang.comparison.corpora import Corpora
from featurelang.comparison.division import Division
from featurelang.comparison.jobs import Job, run_job
from featurelang.comparison.repeats import input_fields
from featurelang.comparison.results import Outcome
from featurelang.comparison.spreading import cluster_mapper
from featurelang.comparison.thresholds import rethresholded
from featurelang.comparison.trial import roughened
from featurelang.comparison.variants import Variant
from featurelang.model.model import Model
from featurelang.model.recipe import Recipe
from featurelang.runtime import FeaturelangError

FOLDS = 5
_BLOCKS = 100
_MOST_HELD_OUT = 60_000


def divided(recipe: Recipe, survey: Survey, seed: int) -> Division:
    corpus, units = Corpora(survey.table).units(recipe, [])
    if survey.dev is not None:
        return Division.by_dev(corpus, units, survey.dev, seed)
    # Neighbouring sentences share their names and topics, as new text will not.
    blocks = _BLOCKS if units.sequences else len(units)
    return Division.by_folds(corpus, units, FOLDS, input_fields(corpus.recipe), survey.group, seed, blocks)


class Scores:
    """How each draft did on one bench. Drafts are fitted roughly, and one fit serves every threshold."""

    def __init__(
        self, division: Division, examples: float, budget: Budget, folds: int = 1, cluster: ClusterLike = None
    ) -> None:
        """It trains on up to so many examples in each of the first folds."""
        self.bench = division.bench(folds, examples, min(examples, _MOST_HELD_OUT), timed=False)
        self.examples, self.folds = self.bench.trial.training.table.size, len(self.bench.splits)
        self._budget, self._cluster = budget, cluster
        self._outcomes: dict[str, Outcome] = {}
        self._fit_seconds: dict[str, float] = {}

    def knows(self, draft: Draft) -> bool:
        return _key(draft.recipe) in self._outcomes

    def model(self, draft: Draft) -> Model | None:
        """That of the first fold, if it is still at hand."""
        run = self.bench.splits[0].kept(_fitted(draft))
        return None if run is None else rethresholded(run.model, draft.recipe)

    def needs_fit(self, draft: Draft) -> bool:
        return not self.knows(draft) and self.bench.splits[-1].kept(_fitted(draft)) is None

    def forget_all_but(self, draft: Draft) -> None:
        fitted = _fitted(draft)
        for split in self.bench.splits:
            split.forget_all_but(fitted)

    def outcome(self, draft: Draft) -> Outcome:
        if not self.knows(draft):
            fitted, began = _fitted(draft), self._budget.elapsed
            runs = [split.run(fitted) for split in self.bench.splits]
            # By the budget's clock, which leaves out compiling.
            seconds = self._fit_seconds.setdefault(_key(fitted), self._budget.elapsed - began)
            if draft.threshold is not None:
                runs = [replace(run, model=rethresholded(run.model, draft.recipe)) for run in runs]
            folds = [split.trial.outcome(run) for split, run in zip(self.bench.splits, runs, strict=True)]
            pooled = Outcome.pooled(folds, self.bench.groups)
            self._outcomes[_key(draft.recipe)] = replace(pooled, seconds=seconds)
        return self._outcomes[_key(draft.recipe)]

    def spread(self, drafts: Sequence[Draft]) -> None:
        """Has the cluster score these at once, if there is one. The outcomes are those of this process."""
        drafts = list(filter(self.needs_fit, drafts))
        if self._cluster is None or not drafts:
            return
        recipes, jobs = [roughened(draft.recipe) for draft in drafts], []
        for recipe in recipes:
            spec = recipe.document, recipe.folder, recipe.implied_reader, recipe.registry
            for trial in (split.trial for split in self.bench.splits):
                jobs.append(Job(*spec, [], trial.training, trial.held_out, trial.labels, trial.scheme, None))
        variants = [Variant("try", _key(recipe), recipe.document) for recipe in recipes]
        with cluster_mapper(self._cluster, recipes[0], variants) as map_jobs:
            found = list(map_jobs(_run_or_fail, jobs))
        for number, draft in enumerate(drafts):
            if all(folds := found[number * self.folds :][: self.folds]):
                pooled = Outcome.pooled([fold[0] for fold in folds], self.bench.groups)
                self._outcomes[_key(draft.recipe)] = pooled


def _run_or_fail(job: Job) -> list[Outcome]:
    """A draft that cannot be fitted must not take the others with it."""
    try:
        return run_job(job)
    except FeaturelangError:
        return []


def _key(recipe: Recipe) -> str:
    return recipe.document.source.text


def _fitted(draft: Draft) -> Recipe:
    return roughened(draft.recipe if draft.threshold is None else replace(draft, threshold=None).recipe)
