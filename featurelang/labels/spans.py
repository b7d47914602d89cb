"""The spans that labels mark, and precision, recall and F1 over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.labels.matches import Matches
from featurelang.labels.schemes import BEGIN, INSIDE, LAST, OUTSIDE, SINGLE, Scheme, parse_tags
from featurelang.runtime import MISSING, Codes, Offsets
from featurelang.table import Column


@dataclass(frozen=True, eq=False)
class LabelSpans:
    """Span i is the rows `begins[i]:ends[i]` and has the type `type_names[types[i]]`. They are in order."""

    begins: Offsets
    ends: Offsets
    types: Codes
    type_names: Sequence[str]
    """Bare tags such as B and I have the type ""."""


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


def count_spans(scheme: Scheme, true: Column, predicted: Column, starts: Offsets) -> Matches:
    """Compares two labellings, each with values of its own. Rows with no true label are in no span."""
    predicted = Column(np.where(true.codes < 0, MISSING, predicted.codes), predicted.values)
    both = [find_spans(scheme, labels, starts) for labels in (predicted, true)]
    names = sorted({spans.type_names[code] for spans in both for code in np.unique(spans.types)})
    number = {name: code for code, name in enumerate(names)}
    types = [np.array([number.get(name, -1) for name in s.type_names], np.int64)[s.types] for s in both]
    _, ours, theirs = np.intersect1d(both[0].begins, both[1].begins, assume_unique=True, return_indices=True)
    correct = ours[(both[0].ends[ours] == both[1].ends[theirs]) & (types[0][ours] == types[1][theirs])]
    sequences = [starts.searchsorted(spans.begins, side="right") - 1 for spans in both]
    found, real = zip(sequences, types, strict=True)
    return Matches(names, len(starts) - 1, (found[0][correct], found[1][correct]), found, real)
