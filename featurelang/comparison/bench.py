"""The splits that the workbench and `auto` score on, and the models fitted on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from featurelang.comparison.results import Comparison, Outcome
from featurelang.comparison.summary import summarise
from featurelang.comparison.trial import Run, Trial
from featurelang.comparison.variants import Variant
from featurelang.model.corpus import Corpus
from featurelang.model.recipe import Recipe
from featurelang.runtime import Array, each_message_once

_MODELS_KEPT = 4


@dataclass(eq=False)
class Split:
    """One division of the data, with the last few models fitted on it."""

    trial: Trial
    _runs: dict[str, Run] = field(default_factory=dict)

    def run(self, recipe: Recipe) -> Run:
        """The spec's model. A new one may start from the last."""
        last = next((run.model for run in reversed(self._runs.values())), None)
        run = self.kept(recipe) or self.trial.run(recipe, last)
        others = [item for item in self._runs.items() if item[0] != run.model.spec]
        self._runs = dict([*others, (run.model.spec, run)][-_MODELS_KEPT:])
        return run

    def kept(self, recipe: Recipe) -> Run | None:
        return self._runs.get(recipe.document.source.text)

    def forget_all_but(self, recipe: Recipe) -> None:
        self._runs = {text: run for text, run in self._runs.items() if text == recipe.document.source.text}


@dataclass(frozen=True, eq=False)
class Bench:
    """Comparisons pool all the splits. Whatever needs a single model takes the first."""

    splits: Sequence[Split]
    whole: Corpus
    groups: Array | None = None
    """Of the held-out units, split after split."""

    @property
    def trial(self) -> Trial:
        return self.splits[0].trial

    def run(self, recipe: Recipe) -> Run:
        return self.splits[0].run(recipe)

    def attempt(self, recipe: Recipe, variant: Variant, metric: str | None, exact: bool) -> Comparison:
        """The variant's full fits are kept, as it may well become the spec."""
        exact = exact or len(self.splits) > 1  # A quick fit's wider intervals would undo what folds gain.

        def outcomes(split: Split) -> list[Outcome]:
            trial, base = split.trial, split.run(recipe)
            before = trial.outcome(base, metric)
            quick = None if exact else trial.run_quickly(base.model, variant)
            run = quick or split.run(replace(recipe, document=variant.document))
            return [before, replace(trial.outcome(run, metric), quick=quick is not None)]

        return self._pooled([variant], outcomes)

    def compare(self, recipe: Recipe, variants: Sequence[Variant], metric: str | None) -> Comparison:
        def outcomes(split: Split) -> list[Outcome]:
            base = split.run(recipe)
            runs = chain([base], split.trial.run_variants(base.model, variants))
            return [split.trial.outcome(run, metric) for run in runs]

        return self._pooled(variants, outcomes)

    def _pooled(self, variants: Sequence[Variant], outcomes: Callable[[Split], list[Outcome]]) -> Comparison:
        with each_message_once():
            by_spec = list(zip(*map(outcomes, self.splits), strict=True))
        base, *others = (Outcome.pooled(own, self.groups) for own in by_spec)
        return summarise(base, variants, others, len(self.splits) if self.splits[1:] else None, seed=0)
