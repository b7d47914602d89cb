"""Predicted things against true ones: spans, sentence ends or labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.runtime import Array, Offsets

Occurrences = tuple[Array, Array]
"""For each thing, the number of its sequence or independent example, and the number of its type."""


@dataclass(frozen=True, eq=False)
class Matches:
    """All that precision, recall and F1 rest on. Its tables have three columns: correct, predicted, true."""

    type_names: Sequence[str]
    sequences: int
    correct: Occurrences
    predicted: Occurrences
    true: Occurrences

    @property
    def by_sequence(self) -> Offsets:
        return self._tabulated(0, self.sequences)

    @property
    def by_type(self) -> Offsets:
        return self._tabulated(1, len(self.type_names))

    @property
    def total(self) -> Offsets:
        return np.array([len(types) for _, types in self.columns])

    @property
    def columns(self) -> tuple[Occurrences, ...]:
        return self.correct, self.predicted, self.true

    def _tabulated(self, axis: int, size: int) -> Offsets:
        return np.stack([np.bincount(own[axis], minlength=size) for own in self.columns], axis=1)


def precision_recall_f1(counts: Array) -> Array:
    """The three scores of each row of counts. An undefined one is 0."""
    correct, predicted, true = np.moveaxis(counts, -1, 0)
    wholes = np.stack([predicted, true, (predicted + true) / 2], axis=-1)
    return np.asarray(correct[..., None] / np.where(wholes > 0, wholes, 1))


def macro_f1(by_type: Array) -> Array:
    """The mean F1 of the types that are predicted or true somewhere. The counts are the last two axes."""
    occurring = by_type.any(axis=-1).sum(axis=-1)
    return np.asarray(precision_recall_f1(by_type)[..., 2].sum(axis=-1) / np.maximum(occurring, 1))
