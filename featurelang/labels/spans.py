"""The spans that labels mark."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featurelang.labels.marking import span_rules
from featurelang.labels.schemes import Scheme, parse_tags
from featurelang.runtime import Codes, Floats, Offsets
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
