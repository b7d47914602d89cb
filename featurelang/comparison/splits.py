"""Dividing data into folds, the same way every time."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from featurelang.comparison.repeats import first_in_group, originals, repeats_earlier
from featurelang.extract import TrainingExamples
from featurelang.labels import Scheme
from featurelang.model.corpus import Corpus, labels_of
from featurelang.model.recipe import Recipe
from featurelang.runtime import Array, Bools, DataError, Offsets, nearest
from featurelang.table import Column, Table
from featurelang.table.numbers import Numerals

_ENOUGH_SEQUENCES = 10
_MANY_VALUES = 1000


def keeps_sequences(table: Table, recipes: Iterable[Recipe], scheme: Scheme | None) -> bool:
    """Whether a split must follow the table's sequences. A file of rows with a stray blank line need not."""
    if table.starts is None:
        return False
    lengths = np.diff(table.starts)
    if np.count_nonzero(lengths) >= _ENOUGH_SEQUENCES and 2 * lengths.max() < table.size:
        return True
    return scheme is not None or any(recipe.request(labelled=True).whole_sequences for recipe in recipes)


def with_own_values(column: Column) -> Column:
    """Less the values that no row has. Functions run on all the values, so those would cost as much."""
    if type(column) is not Column:
        return column
    used, values = np.unique(column.codes[column.codes >= 0]), column.values
    own = (
        Numerals(values.numbers[used]) if isinstance(values, Numerals) else [values[x] for x in used.tolist()]
    )
    codes = np.where(column.codes < 0, column.codes, used.searchsorted(column.codes)).astype(np.int32)
    return replace(column, codes=codes, values=own)


def _is_mostly_unused(column: Column) -> bool:
    return type(column) is Column and len(column.values) >= max(2 * len(column.codes), _MANY_VALUES)


@dataclass(frozen=True, eq=False)
class Units:
    """A table as the pieces that splits and resamples keep whole: its sequences, or its rows."""

    table: Table
    sequences: bool

    @staticmethod
    def of(table: Table, sequences: bool) -> "Units":
        return Units(table, sequences and table.starts is not None)

    @property
    def starts(self) -> Offsets:
        return self.table.starts if self.sequences else np.arange(self.table.size + 1)  # type: ignore[return-value]

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def noun(self) -> str:
        return "sequences" if self.sequences else "examples"

    def take(self, chosen: Bools) -> "Units":
        if chosen.all():
            return self
        take = self.table.take_sequences if self.sequences else self.table.take_rows
        part = take(np.flatnonzero(chosen))
        columns = {
            name: with_own_values(x) if _is_mostly_unused(x) else x for name, x in part.columns.items()
        }
        return Units(replace(part, columns=columns), self.sequences)

    def found_in(self, other: "Units", fields: Collection[str]) -> Bools:
        """For each unit, whether `other` has one with the same values of these fields."""
        parts = [
            Table({x: y for x, y in one.table.columns.items() if x in fields}, one.table.size, one.starts)
            for one in (other, self)
        ]
        both = Units(Table.concatenate(parts), sequences=True)
        return repeats_earlier(both.table, both.starts, fields, len(other))

    def copies(self, fields: Collection[str], count: int) -> Array:
        """Groups that join each unit with its copies, unless that leaves too few for `count` folds."""
        groups = originals(self.table, self.starts, fields)
        return groups if len(self._leaders(groups)) >= count else np.arange(len(self))

    def grouped_by(self, field: str, count: int) -> Array:
        """Groups of the units that share a value of the field, of which `count` folds need as many."""
        if (column := self.table.columns.get(field)) is None:
            raise DataError(f"there is no field {field} to group by", hint=nearest(field, self.table.columns))
        if column.offsets is not None:
            raise DataError(f"{field} is a list, and an example has one group")
        groups = first_in_group(column, self.starts)
        if (found := len(self._leaders(groups))) < count:
            raise DataError(f"{count:,} folds need as many values of {field}, and it has {found:,}")
        return groups

    def _leaders(self, groups: Array) -> Array:
        return np.flatnonzero((groups == np.arange(len(self))) & (np.diff(self.starts) > 0))

    def folds(self, count: int, corpus: Corpus, seed: int = 0, groups: Array | None = None) -> Array:
        """Each unit's fold. They are dealt at random, and single rows evenly by label.

        `groups` gives each unit the first of those that must share its fold. Large groups are dealt first.
        """
        groups = np.arange(len(self)) if groups is None else groups
        filled = self._leaders(groups)
        if len(filled) < count:
            noun = self.noun if len(filled) > 1 else self.noun.removesuffix("s")
            hint = "Give development data, or more training data."
            if self.sequences and len(filled) == 1:
                hint = "Sequences stay whole. Mark where each one ends, or give development data."
            raise DataError(f"{len(filled):,} {noun} cannot be divided into {count:,} parts", hint=hint)
        order = np.random.default_rng(seed).permutation(filled)
        if not self.sequences and not corpus.recipe.spec.label_lists:
            labels = labels_of(TrainingExamples(self.table, corpus.task.plan.learnt))
            order = order[np.argsort(labels.codes[order], kind="stable")]
        order = order[np.argsort(-np.bincount(groups)[order], kind="stable")]
        folds = np.zeros(len(self), np.int32)
        folds[order] = np.arange(len(order)) % count
        return folds[groups]
