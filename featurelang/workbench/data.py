"""The workbench's data, its split, and the models fitted on that."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from featurelang.comparison.corpora import Corpora
from featurelang.comparison.repeats import input_fields, repeating_fields
from featurelang.comparison.splits import Units
from featurelang.comparison.trial import Run, Trial
from featurelang.comparison.variants import Variant
from featurelang.language import fields_of
from featurelang.model.corpus import Corpus, read_labelled
from featurelang.model.recipe import Recipe
from featurelang.runtime import FeaturelangError, cached_property, notice
from featurelang.table import Table

_HELD_OUT_ONE_IN = 5
_MODELS_KEPT = 4


@dataclass(frozen=True, eq=False)
class Reading:
    source: Any
    """As the user gave it, to be read again when the spec's reader or label changes."""
    table: Table

    @staticmethod
    def of(recipe: Recipe, source: Any, training: bool) -> "Reading":
        return Reading(source, read_labelled(recipe.reading(source), source, training, every_field=True))


@dataclass(eq=False)
class Bench:
    """One split, with the last few models fitted on it."""

    trial: Trial
    whole: Corpus
    _runs: dict[str, Run] = field(default_factory=dict)

    def run(self, recipe: Recipe) -> Run:
        """The spec's model. A new one may start from the last."""
        last = next((run.model for run in reversed(self._runs.values())), None)
        run = self._runs.get(recipe.document.source.text) or self.trial.run(recipe, last)
        others = [item for item in self._runs.items() if item[0] != run.model.spec]
        self._runs = dict([*others, (run.model.spec, run)][-_MODELS_KEPT:])
        return run


@dataclass(frozen=True, eq=False)
class Data:
    """The data that a session has read, good for as long as the spec's reader and label stay."""

    training: Reading | None = None
    dev: Reading | None = None
    group: str | None = None
    """The field whose values each stay on one side of the split."""
    _benches: dict[bool, Bench] = field(default_factory=dict, init=False)

    @property
    def labels(self) -> Sequence[str]:
        return next((bench.trial.labels for bench in self._benches.values()), ())

    def reread(self, recipe: Recipe) -> "Data":
        return Data(
            self.training and Reading.of(recipe, self.training.source, training=True),
            self.dev and Reading.of(recipe, self.dev.source, training=False),
            self.group,
        )

    def grouped_by(self, field: str | None) -> "Data":
        if field is not None:
            if self.dev is not None:
                raise FeaturelangError("there is development data, so no training data is held out")
            assert self.training is not None
            Units.of(self.training.table, sequences=False).grouped_by(field, _HELD_OUT_ONE_IN)
        return replace(self, group=field)

    def settle(self, recipe: Recipe) -> Recipe:
        """The recipe, knowing this data's format and fields."""
        if self.training is None:
            return replace(recipe, fields=None, sequences=None, label_values=None)
        return recipe.reading(self.training.source).knowing(self.training.table)

    def bench(self, recipe: Recipe, variants: Sequence[Variant] = ()) -> Bench:
        """The split that suits the spec and these variants of it."""
        whole, units = self._corpora.units(recipe, variants)
        if units.sequences not in self._benches:
            trial = Trial(*self._split(units, whole), whole.task.labels.values, whole.scheme)
            self._benches[units.sequences] = Bench(trial, whole)
        return self._benches[units.sequences]

    @cached_property
    def _corpora(self) -> Corpora:
        assert self.training is not None
        return Corpora(self.training.table)

    def _split(self, units: Units, whole: Corpus) -> tuple[Units, Units]:
        if self.dev is not None:
            return units, Units.of(self.dev.table, units.sequences)
        if self.group is not None:
            groups = units.grouped_by(self.group, _HELD_OUT_ONE_IN)
        else:  # The split outlasts changes to the templates, so it cannot go by the fields that they read.
            inputs = repeating_fields(units.table).difference(fields_of(whole.recipe.spec.label))
            groups = units.copies(inputs or input_fields(whole.recipe), _HELD_OUT_ONE_IN)
        held = units.folds(_HELD_OUT_ONE_IN, whole, groups=groups) == 0
        notice(f"With no development data, {held.sum():,} of the {len(units):,} {units.noun} are held out.")
        return units.take(~held), units.take(held)
