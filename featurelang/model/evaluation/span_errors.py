"""Wrong predictions a span at a time: missed, spurious, with wrong edges or of the wrong type."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from featurelang.labels import LabelSpans

KINDS = ("missed", "spurious", "wrong edges", "wrong type")


class Marked(NamedTuple):
    """The rows `begin:end`, as a span of this type."""

    begin: int
    end: int
    type: str


class SpanError(NamedTuple):
    kind: str
    true: Marked | None
    predicted: list[Marked]
    """Those that overlap the true span, or else the one spurious span."""


def span_errors(true: LabelSpans, predicted: LabelSpans) -> Iterator[SpanError]:
    """One for each true span that was not found, and for each predicted one that overlaps no true span."""
    guesses, touched = _listed(predicted), np.zeros(len(predicted.begins), bool)
    firsts = predicted.ends.searchsorted(true.begins, side="right").tolist()
    ends = predicted.begins.searchsorted(true.ends).tolist()
    for span, first, end in zip(_listed(true), firsts, ends, strict=True):
        touched[first:end] = True
        overlapping = guesses[first:end]
        if not overlapping:
            yield SpanError("missed", span, [])
        elif overlapping != [span]:
            yield SpanError(
                "wrong type" if overlapping[0][:2] == span[:2] else "wrong edges", span, overlapping
            )
    for place in np.flatnonzero(~touched).tolist():
        yield SpanError("spurious", None, [guesses[place]])


def _listed(spans: LabelSpans) -> list[Marked]:
    types = [spans.type_names[code] or "span" for code in spans.types.tolist()]
    return list(map(Marked, spans.begins.tolist(), spans.ends.tolist(), types))
