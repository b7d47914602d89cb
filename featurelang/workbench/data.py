"""The workbench's data, and how it is divided."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from featurelang.comparison.bench import Bench
from featurelang.comparison.corpora import Corpora
from featurelang.comparison.division import Division
from featurelang.comparison.repeats import input_fields, repeating_fields
from featurelang.comparison.splits import Units
from featurelang.comparison.variants import Variant, number_fields
from featurelang.labels import find_spans
from featurelang.language import fields_of
from featurelang.model.corpus import Corpus, read_labelled
from featurelang.model.recipe import Recipe
from featurelang.plugin.bases.user_data import sources_of
from featurelang.runtime import FeaturelangError, cached_property, notice
from featurelang.table import Table
from featurelang.table.numbers import holds_numbers

_HELD_OUT_ONE_IN = 5
_ENOUGH_TO_SCORE = 10_000
"""Of spans, or else of examples. With fewer, a fifth of them is too few to tell a gain from noise."""
_TOO_MANY_FOR_FOLDS = 200_000


@dataclass(frozen=True, eq=False)
class Reading:
    source: Any
    """As the user gave it, to be read again when the spec's reader or label changes."""
    table: Table
    numbers: frozenset[str]
    """The fields that were read as numbers."""
    training: bool

    @staticmethod
    def of(recipe: Recipe, source: Any, training: bool, numbers: frozenset[str] = frozenset()) -> "Reading":
        numbers |= number_fields(recipe)
        return Reading(source, read_labelled(recipe, source, training, True, numbers), numbers, training)

    def with_numbers(self, recipe: Recipe, numbers: frozenset[str]) -> "Reading":
        """Read again, if it can be and taking these fields for numbers changes any of them."""
        columns = self.table.columns
        new = [name for name in (numbers - self.numbers) & columns.keys() if not holds_numbers(columns[name])]
        if not new or isinstance(self.source, Iterator):
            return self
        if not all(source.is_rereadable for source in sources_of(self.source) or ()):
            return self
        again = Reading.of(recipe, self.source, self.training, numbers)
        is_same = all(list(again.table.columns[x].values) == list(columns[x].values) for x in new)
        return self if is_same else again


@dataclass(frozen=True, eq=False)
class Data:
    """The data that a session has read, good for as long as the spec's reader and label stay."""

    training: Reading | None = None
    dev: Reading | None = None
    group: str | None = None
    """The field whose values each stay on one side of the split."""
    _benches: dict[bool, Bench] = field(default_factory=dict, init=False)
    _by_numbers: dict[frozenset[str], "Data"] = field(default_factory=dict, init=False)

    @property
    def labels(self) -> Sequence[str]:
        benches = (bench for data in self._by_numbers.values() for bench in data._benches.values())
        return next((bench.trial.labels for bench in benches), ())

    def read_for(self, recipe: Recipe, variants: Sequence[Variant] = ()) -> "Data":
        """As it would have been read for these specs, which may take more of its fields for numbers."""
        numbers = number_fields(recipe, variants)
        if numbers not in self._by_numbers:
            training, dev = (x and x.with_numbers(recipe, numbers) for x in (self.training, self.dev))
            is_same = training is self.training and dev is self.dev
            self._by_numbers[numbers] = self if is_same else Data(training, dev, self.group)
        return self._by_numbers[numbers]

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
        data = self.read_for(recipe, variants)
        whole, units = data._corpora.units(recipe, variants)
        if units.sequences not in data._benches:
            data._benches[units.sequences] = data._divided(units, whole)
        return data._benches[units.sequences]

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
