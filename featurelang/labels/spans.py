"""The spans that labels mark, and precision, recall and F1 over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.labels.schemes import BEGIN, INSIDE, LAST, OUTSIDE, SINGLE, Scheme, parse_tags
from featurelang.runtime import MISSING, Array, Codes, Offsets
from featurelang.table import Column


@dataclass(frozen=True, eq=False)
class LabelSpans:
    """Span i is the rows `begins[i]:ends[i]` and has the type `type_names[types[i]]`. They are in order."""

    begins: Offsets
    ends: Offsets
    types: Codes
    type_names: Sequence[str]
    """Bare tags such as B and I have the type ""."""


@dataclass(frozen=True, eq=False)
class SpanCounts:
    """Rows of three counts: correct, predicted and true spans."""

    type_names: Sequence[str]
    """Sorted. Each is the type of some predicted or true span."""
    by_type: Offsets
    by_sequence: Offsets

    @property
    def total(self) -> Offsets:
        return np.asarray(self.by_type.sum(axis=0))


def precision_recall_f1(counts: Array) -> Array:
    """The three scores of each row of span counts. An undefined one is 0."""
    correct, predicted, true = np.moveaxis(counts, -1, 0)
    wholes = np.stack([predicted, true, (predicted + true) / 2], axis=-1)
    return np.asarray(correct[..., None] / np.where(wholes > 0, wholes, 1))


def find_spans(scheme: Scheme, labels: Column, starts: Offsets) -> LabelSpans:
    """A stray I opens a span, as in conlleval. In schemes that mark both ends only whole spans count."""
    role_of, type_of, names, _ = parse_tags(scheme, tuple(labels.values))
    roles, types = role_of[labels.codes], type_of[labels.codes]
    continues = np.zeros(len(roles) + 1, np.bool_)
    unfinished = (roles == BEGIN) | (roles == INSIDE)
    continuing = (roles == INSIDE) | (roles == LAST)
    continues[1:-1] = unfinished[:-1] & continuing[1:] & (types[:-1] == types[1:])
    continues[starts] = False
    inside = roles != OUTSIDE
    begins, lasts = np.flatnonzero(inside & ~continues[:-1]), np.flatnonzero(inside & ~continues[1:])
    if scheme.marks_both_ends:
        whole = (roles[begins] == SINGLE) | (roles[begins] == BEGIN) & (roles[lasts] == LAST)
        begins, lasts = begins[whole], lasts[whole]
    return LabelSpans(begins, lasts + 1, types[begins], names)


def count_spans(scheme: Scheme, true: Column, predicted: Column, starts: Offsets) -> SpanCounts:
    """Compares two labellings, each with values of its own. Rows with no true label are in no span."""
    predicted = Column(np.where(true.codes < 0, MISSING, predicted.codes), predicted.values)
    both = [find_spans(scheme, labels, starts) for labels in (predicted, true)]
    names = sorted({spans.type_names[code] for spans in both for code in np.unique(spans.types)})
    number = {name: code for code, name in enumerate(names)}
    types = [np.array([number.get(name, -1) for name in s.type_names], np.int64)[s.types] for s in both]
    _, ours, theirs = np.intersect1d(both[0].begins, both[1].begins, assume_unique=True, return_indices=True)
    correct = ours[(both[0].ends[ours] == both[1].ends[theirs]) & (types[0][ours] == types[1][theirs])]
    sequences = [starts.searchsorted(spans.begins, side="right") - 1 for spans in both]

    def tabulate(groups: Sequence[Array], size: int) -> Offsets:
        return np.stack([np.bincount(g, minlength=size) for g in (groups[0][correct], *groups)], axis=1)

    return SpanCounts(names, tabulate(types, len(names)), tabulate(sequences, len(starts) - 1))
