"""Predicted things against true ones: spans, sentence ends or labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featurelang.labels.schemes import Scheme
from featurelang.labels.spans import LabelSpans, find_spans
from featurelang.runtime import MISSING, Array, Offsets, owners_of
from featurelang.table import Column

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


def spans_to_compare(
    scheme: Scheme, true: Column, predicted: Column, starts: Offsets, unmarked: Column | None = None
) -> tuple[LabelSpans, LabelSpans]:
    """The true spans and the predicted ones. Rows with no true label are in no span."""
    predicted = Column(np.where(true.codes < 0, MISSING, predicted.codes), predicted.values)
    true_scheme = scheme if unmarked is None else Scheme.BIO
    return find_spans(true_scheme, true, starts), find_spans(scheme, predicted, starts)


def count_spans(
    scheme: Scheme, true: Column, predicted: Column, starts: Offsets, unmarked: Column | None = None
) -> Matches:
    """Compares two labellings, each with values of its own.

    `unmarked` has for each row a bag of the types of further true spans that begin there. All are missed.
    """
    return match_spans(*spans_to_compare(scheme, true, predicted, starts, unmarked), starts, unmarked)


def match_spans(
    true: LabelSpans, predicted: LabelSpans, starts: Offsets, unmarked: Column | None = None
) -> Matches:
    """Each span counts for the stretch between two of `starts` in which it begins."""
    both = [predicted, true]
    missed: list[Any] = [] if unmarked is None else unmarked.decode()
    names = sorted(
        {spans.type_names[code] for spans in both for code in np.unique(spans.types)}.union(missed)
    )
    number = {name: code for code, name in enumerate(names)}
    types = [np.array([number.get(name, -1) for name in s.type_names], np.int64)[s.types] for s in both]
    _, ours, theirs = np.intersect1d(both[0].begins, both[1].begins, assume_unique=True, return_indices=True)
    correct = ours[(both[0].ends[ours] == both[1].ends[theirs]) & (types[0][ours] == types[1][theirs])]
    sequences = [starts.searchsorted(spans.begins, side="right") - 1 for spans in both]
    if missed and unmarked is not None and unmarked.offsets is not None:
        types[1] = np.append(types[1], [number[name] for name in missed])
        sequences[1] = np.append(sequences[1], owners_of(unmarked.offsets[starts]))
    found, real = zip(sequences, types, strict=True)
    return Matches(names, len(starts) - 1, (found[0][correct], found[1][correct]), found, real)
