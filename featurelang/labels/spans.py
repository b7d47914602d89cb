"""The spans that labels mark, and precision, recall and F1 over them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from featurelang.labels.marking import span_rules
from featurelang.labels.matches import Matches
from featurelang.labels.schemes import Scheme, parse_tags
from featurelang.runtime import MISSING, Codes, Floats, Offsets, owners_of
from featurelang.table import Column


@dataclass(frozen=True, eq=False)
class LabelSpans:
    """Span i is the rows `begins[i]:ends[i]` and has the type `type_names[types[i]]`. They are in order."""

    begins: Offsets
    ends: Offsets
    types: Codes
    type_names: Sequence[str]
    """Bare tags such as B and I have the type ""."""
    probabilities: Floats | None = None
    """That each is a span, with just these edges and this type."""


class Entity(NamedTuple):
    """The stretch `start:end` of a text, in code points."""

    text: str
    start: int
    end: int
    type: str
    probability: float | None
    """That just this stretch is an entity of this type. None if the model cannot tell."""


class TextEntities(list[Entity]):
    """The entities of one text, which a notebook highlights in it."""

    def __init__(self, found: Iterable[Entity] = (), text: str = "") -> None:
        super().__init__(found)
        self.text = text


def find_spans(scheme: Scheme, labels: Column, starts: Offsets) -> LabelSpans:
    """A stray I opens a span, as in conlleval. In schemes that mark both ends only whole spans count."""
    codes, values = labels.codes, tuple(labels.values)
    types, joins, opens, closes = span_rules(scheme, values)
    continues = np.zeros(len(codes) + 1, np.bool_)
    continues[1:-1] = joins[codes[:-1], codes[1:]]
    continues[starts] = False
    inside = types[codes] >= 0
    begins, lasts = np.flatnonzero(inside & ~continues[:-1]), np.flatnonzero(inside & ~continues[1:])
    whole = opens[codes[begins]] & closes[codes[lasts]]
    begins, lasts = begins[whole], lasts[whole]
    return LabelSpans(begins, lasts + 1, types[codes[begins]], parse_tags(scheme, values).type_names)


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

    `unmarked` is as in a `Table`: further true spans, all of them missed.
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
        sequences[1] = np.append(sequences[1], owners_of(unmarked.offsets))
    found, real = zip(sequences, types, strict=True)
    return Matches(names, len(starts) - 1, (found[0][correct], found[1][correct]), found, real)
