"""Fitting and scoring any number of specs on one split of the data."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from weakref import WeakKeyDictionary

from featurelang.comparison.corpora import Corpora
from featurelang.comparison.latency import call_seconds
from featurelang.comparison.repeats import input_fields
from featurelang.comparison.results import Outcome
from featurelang.comparison.splits import Units
from featurelang.comparison.thresholds import rethresholded
from featurelang.comparison.variants import Variant
from featurelang.labels import Scheme
from featurelang.model.corpus import Corpus
from featurelang.model.model import Model
from featurelang.model.recipe import Recipe
from featurelang.model.training import fit
from featurelang.plugin import JointPredictor, Optimizer
from featurelang.plugin.contracts.capabilities import Tolerant
from featurelang.runtime import as_step

_TIGHT_TOLERANCE = 1e-3
_MANY_EXAMPLES = 50_000
_ROUGH_OPTIMIZER = "optimizer: lbfgs(tolerance=0.02)"


@dataclass(frozen=True, eq=False)
class Run:
    model: Model
    seconds: float


@dataclass(eq=False)
class Trial:
    """Fits specs on `training` and scores them on `held_out`. What one extracts is kept for the next."""

    training: Units
    held_out: Units
    labels: Sequence[str] = ()
    """Those of all the data, which a spec may name even if this part of it lacks them."""
    scheme: Scheme | None = None
    timed: bool = True
    """Whether an outcome says what one prediction costs."""

    def __post_init__(self) -> None:
        self._corpora = Corpora(self.training.table, self.labels)
        self._outcomes: WeakKeyDictionary[Run, dict[str | None, Outcome]] = WeakKeyDictionary()
        self._repeated = cache(partial(self.held_out.found_in, self.training))

    def corpus(self, recipe: Recipe) -> Corpus:
        return replace(self._corpora.under(recipe), scheme=self.scheme)

    def run(self, recipe: Recipe, start: Model | None = None) -> Run:
        began = time.perf_counter()
        return Run(fit_fairly(self.corpus(recipe), start), time.perf_counter() - began)

    def run_quickly(self, base: Model, variant: Variant) -> Run | None:
        """A rough fit from the base's weights, if a full one would be slow and only templates are added."""
        began, recipe = time.perf_counter(), replace(base.recipe, document=variant.document)
        corpus = self.corpus(recipe)
        old, new = ({x.expression for x in one.spec.templates} for one in (base.recipe, corpus.recipe))
        if not (
            old < new
            and all(recipe.name_of(key) == base.recipe.name_of(key) for key in recipe.document.settings)
            and recipe.name_of("optimizer") == "lbfgs"
            and corpus.task.plan.selector is None
            and _may_start(corpus, base)
            and _is_large_and_smooth(corpus)
        ):
            return None
        return Run(fit(self.corpus(roughened(recipe)), base), time.perf_counter() - began)

    def outcome(self, run: Run, metric: str | None = None) -> Outcome:
        """By the named score, or else the model's default."""
        known = self._outcomes.setdefault(run, {})
        if metric not in known:
            # Timed first, while the held-out tokens are still new to the model.
            cost = next((outcome.call_seconds for outcome in known.values()), None)
            if self.timed and not known:
                cost = call_seconds(run.model, self.training, self.held_out)
            judgement, features = run.model.judge(self.held_out.table), run.model.summary.features
            repeated = self._repeated(input_fields(run.model.recipe))
            found = Outcome.of(judgement, metric, self.held_out.starts, repeated, features, run.seconds)
            if isinstance(predictor := run.model.predictor, JointPredictor):
                found = replace(found, fields=frozenset(predictor.domain.values))
            known[metric] = replace(found, call_seconds=cost)
        return known[metric]

    def run_variants(self, base: Model, variants: Sequence[Variant]) -> Iterator[Run]:
        last = base
        for done, variant in enumerate(variants):
            recipe = replace(base.recipe, document=variant.document)
            with as_step("Comparing", done, len(variants)):
                if variant.kind == "threshold":
                    run = Run(rethresholded(base, recipe), 0.0)
                else:
                    run = self.run(recipe, last if variant.follows else base)
            last = run.model
            yield run


def roughened(recipe: Recipe) -> Recipe:
    """For a rough fit, unless the spec has an optimizer of its own."""
    return recipe.amended(_ROUGH_OPTIMIZER) if recipe.name_of("optimizer") == "lbfgs" else recipe


def fit_fairly(corpus: Corpus, start: Model | None) -> Model:
    """Starts from another model's weights where that saves time and does not change the result."""
    if start is not None and _may_start(corpus, start) and not _is_large_and_smooth(corpus):
        model = fit(corpus, start)
        if model.summary.converged:
            return model
    return fit(corpus)


def _may_start(corpus: Corpus, start: Model) -> bool:
    """It takes a penalty, without which there may be no optimum, and an optimizer that runs until it is near.

    Otherwise the new model would gain from having been trained twice.
    """
    plan, recipe = corpus.task.plan, corpus.recipe
    return (
        start.summary.converged
        and type(start.recipe.estimator) is type(recipe.estimator)
        and start.recipe.name_of("optimizer") == recipe.name_of("optimizer")
        and plan.penalty is not None
        and bool(plan.penalty.needs)
        and _ends_near_the_optimum(plan.optimizer)
    )


def _is_large_and_smooth(corpus: Corpus) -> bool:
    """There, old weights get near the optimum sooner, but a fresh start gets all the way sooner."""
    plan = corpus.task.plan
    smooth = plan.penalty is not None and plan.penalty.needs == {"quadratic"}
    return smooth and corpus.task.examples.table.size >= _MANY_EXAMPLES


def _ends_near_the_optimum(optimizer: Optimizer | None) -> bool:
    if not isinstance(optimizer, Tolerant) or "batches" in optimizer.requires:
        return False
    return optimizer.tolerance is None or optimizer.tolerance <= _TIGHT_TOLERANCE
