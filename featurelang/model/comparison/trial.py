"""Fitting and scoring any number of specs on one split of the data."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from featurelang.model.comparison.results import Outcome
from featurelang.model.comparison.splits import Units
from featurelang.model.comparison.variants import Variant
from featurelang.model.corpus import Corpus
from featurelang.model.fitted import Model
from featurelang.model.recipe import Recipe
from featurelang.model.training import fit
from featurelang.plugin import Optimizer
from featurelang.runtime import progress
from featurelang.table import Scheme

_TIGHT_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Run:
    model: Model
    seconds: float


@dataclass(eq=False)
class Trial:
    """All that is learnt is learnt from `training`, and what one spec extracts is kept for the next."""

    training: Units
    held_out: Units
    labels: Sequence[str] = ()
    """Those of all the data, which a spec may name even if this part of it lacks them."""
    scheme: Scheme | None = None

    def __post_init__(self) -> None:
        self._corpora: dict[bool, Corpus] = {}

    def corpus(self, recipe: Recipe) -> Corpus:
        table = self.training.table
        recipe = replace(recipe, fields=table.field_names, sequences=table.starts is not None)
        # What is learnt from single rows is not what is learnt from sequences.
        sequential = recipe.spec.sequential
        if sequential in self._corpora:
            return self._corpora[sequential].variant(recipe)
        corpus = Corpus.of(recipe, table, retain=True, other_labels=self.labels)
        return self._corpora.setdefault(sequential, replace(corpus, scheme=self.scheme))

    def run(self, recipe: Recipe, start: Model | None = None) -> Run:
        began = time.perf_counter()
        return Run(fit_fairly(self.corpus(recipe), start), time.perf_counter() - began)

    def outcome(self, run: Run) -> Outcome:
        judgement = run.model.judge(self.held_out.table)
        return Outcome.of(judgement, self.held_out.starts, run.model.summary.features, run.seconds)

    def run_variants(self, base: Model, variants: Sequence[Variant]) -> Iterator[Run]:
        last = base
        for done, variant in enumerate(variants):
            progress("Comparing", done, len(variants), variant.statement)
            start = last if variant.follows else base
            recipe = replace(base.recipe, document=variant.document)
            run = self.run(recipe, start if start.summary.converged else None)
            last = run.model
            yield run


def fit_fairly(corpus: Corpus, start: Model | None) -> Model:
    """Starts from another model's weights only where that changes the time taken and not the result.

    That takes a penalty, without which there may be no optimum, and an optimizer that runs until it is
    close. Otherwise the new model would gain from having been trained twice.
    """
    plan, recipe = corpus.task.plan, corpus.recipe
    if (
        start is not None
        and type(start.recipe.estimator) is type(recipe.estimator)
        and start.recipe.name_of("optimizer") == recipe.name_of("optimizer")
        and plan.penalty is not None
        and plan.penalty.needs
        and _ends_near_the_optimum(plan.optimizer)
    ):
        model = fit(corpus, start)
        if model.summary.converged:
            return model
    return fit(corpus)


def _ends_near_the_optimum(optimizer: Optimizer | None) -> bool:
    if optimizer is None or "batches" in optimizer.requires:
        return False
    tolerance = getattr(optimizer, "tolerance", 1)
    return tolerance is None or tolerance <= _TIGHT_TOLERANCE
