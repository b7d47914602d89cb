"""The workbench's data, and how it is divided."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from featurelang.comparison.bench import Bench
from featurelang.comparison.corpora import Corpora
from featurelang.comparison.division import Division
from featurelang.comparison.repeats import input_fields, repeating_fields
from featurelang.comparison.splits import Units
from featurelang.comparison.variants import Variant
from featurelang.labels import find_spans
from featurelang.language import fields_of
from featurelang.model.corpus import Corpus, read_labelled
from featurelang.model.recipe import Recipe
from featurelang.runtime import FeaturelangError, cached_property, notice
from featurelang.table import Table

_HELD_OUT_ONE_IN = 5
_ENOUGH_TO_SCORE = 10_000
"""Of spans, or else of examples. With fewer, a fifth of them is too few to tell a gain from noise."""
_TOO_MANY_FOR_FOLDS = 200_000


@dataclass(frozen=True, eq=False)
class Reading:
    source: Any
    """As the user gave it, to be read again when the spec's reader or label changes."""
    table: Table

    @staticmethod
    def of(recipe: Recipe, source: Any, training: bool) -> "Reading":
        return Reading(source, read_labelled(recipe, source, training, every_field=True))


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
        """The splits that suit the spec and these variants of it."""
        whole, units = self._corpora.units(recipe, variants)
        if units.sequences not in self._benches:
            self._benches[units.sequences] = self._divided(units, whole)
        return self._benches[units.sequences]

    @cached_property
    def _corpora(self) -> Corpora:
        assert self.training is not None
        return Corpora(self.training.table)

    def _divided(self, units: Units, whole: Corpus) -> Bench:
        if self.dev is not None:
            return Division.by_dev(whole, units, self.dev.table).bench()
        # The split outlasts changes to the templates, so it cannot go by the fields that they read.
        inputs = repeating_fields(units.table).difference(fields_of(whole.recipe.spec.label))
        inputs = inputs or input_fields(whole.recipe)
        division = Division.by_folds(whole, units, _HELD_OUT_ONE_IN, inputs, self.group)
        held = division.folds[0].sum()
        notice(f"With no development data, {held:,} of the {len(units):,} {units.noun} are held out.")
        if not _is_small(whole):
            return division.bench(folds=1)
        notice(f"That is few, so comparisons hold out each of {division.count} folds in turn.")
        return division.bench()


def _is_small(corpus: Corpus) -> bool:
    table = corpus.task.examples.table
    if corpus.scheme is None or table.starts is None or table.size >= _TOO_MANY_FOR_FOLDS:
        return table.size < _ENOUGH_TO_SCORE
    return len(find_spans(corpus.scheme, corpus.task.labels, table.starts).begins) < _ENOUGH_TO_SCORE
