"""Dividing data into folds, the same way every time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from featurelang.extract import TrainingExamples
from featurelang.model.corpus import Corpus, labels_of
from featurelang.model.recipe import Recipe
from featurelang.runtime import Array, Bools, DataError, Offsets
from featurelang.table import Scheme, Table

_ENOUGH_SEQUENCES = 10


def keeps_sequences(table: Table, recipes: Iterable[Recipe], scheme: Scheme | None) -> bool:
    """Whether a split must follow the table's sequences. A file of rows with a stray blank line need not."""
    if table.starts is None:
        return False
    lengths = np.diff(table.starts)
    if np.count_nonzero(lengths) >= _ENOUGH_SEQUENCES and 2 * lengths.max() < table.size:
        return True
    return scheme is not None or any(recipe.request(labelled=True).whole_sequences for recipe in recipes)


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
        take = self.table.take_sequences if self.sequences else self.table.take_rows
        return Units(take(np.flatnonzero(chosen)), self.sequences)

    def folds(self, count: int, corpus: Corpus, seed: int = 0) -> Array:
        """Each unit's fold. They are dealt at random, and single rows evenly by label."""
        filled = np.flatnonzero(np.diff(self.starts))
        if len(filled) < count:
            noun = self.noun if len(filled) > 1 else self.noun.removesuffix("s")
            hint = "Give development data, or more training data."
            if self.sequences and len(filled) == 1:
                hint = "Sequences stay whole. Mark where each one ends, or give development data."
            raise DataError(f"{len(filled):,} {noun} cannot be divided into {count:,} parts", hint=hint)
        order = np.random.default_rng(seed).permutation(filled)
        if not self.sequences:
            labels = labels_of(TrainingExamples(self.table, corpus.task.plan.learnt))
            order = order[np.argsort(labels.codes[order], kind="stable")]
        folds = np.zeros(len(self), np.int32)
        folds[order] = np.arange(len(order)) % count
        return folds
