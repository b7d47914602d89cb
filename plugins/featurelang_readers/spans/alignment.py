"""From annotations at character offsets to a BIO label for each token."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from featurelang.runtime import warn
from featurelang.table import Column, compose, normalised
from featurelang_readers.spans.documents import Annotation, Document
from featurelang_readers.spans.tokens import Tokens

_MOST_IN_FULL = 10
_FATE = "Its tokens are not learnt as this entity, and in scores it counts as a miss."

Fault = tuple[Annotation, str]


def bio_labels(documents: Sequence[Document], tokens: Tokens, faults: list[Fault]) -> tuple[Column, Column]:
    """The labels, and the note `UNMARKED`. `faults` gains each annotation that labels cannot mark."""
    labels = ["O"] * len(tokens.begins)
    unmarked: list[tuple[int, str]] = []
    begins, ends, starts = tokens.begins.tolist(), tokens.ends.tolist(), tokens.starts.tolist()
    for number, document in enumerate(documents):
        low, high = starts[number : number + 2]
        distinct = {(x.start, x.end, x.type, x.whole): x for x in document.annotations or ()}
        for one in sorted(distinct.values(), key=lambda x: (x.start - x.end, x.start)):
            first, last = bisect_left(begins, one.start, low, high), bisect_left(ends, one.end, low, high)
            if not (fault := _fault_in_text(one, document.text)):
                if first > low and ends[first - 1] > one.start:
                    fault = f"cuts the token {document.text[begins[first - 1] : ends[first - 1]]!r:.60}"
                elif last < high and begins[last] < one.end < ends[last]:
                    fault = f"cuts the token {document.text[begins[last] : ends[last]]!r:.60}"
                elif first == high or last == high or (begins[first], ends[last]) != (one.start, one.end):
                    fault = "starts or ends between tokens"
                elif set(labels[first : last + 1]) != {"O"}:
                    fault = "overlaps another"
            if fault:
                shown = document.text[max(one.start, 0) : max(one.end, 0)]
                faults.append((one, f"{one.type} at {one.start}:{one.end}, {shown!r:.60}, {fault}"))
                # At the token where it starts, or the nearest. A text with no token borrows a neighbour's.
                row = min(bisect_right(ends, one.start, low, high), high - 1)
                unmarked += [(max(row, 0), one.type)] if labels else []
            else:
                labels[first : last + 1] = [f"B-{one.type}", *[f"I-{one.type}"] * (last - first)]
    unmarked.sort()
    offsets = np.searchsorted([row for row, _ in unmarked], np.arange(len(labels) + 1))
    return normalised(Column.of(labels)), normalised(Column.of([name for _, name in unmarked], offsets))


def _fault_in_text(one: Annotation, text: str) -> str | None:
    if one.start < 0 or one.end > len(text):
        return f"lies outside the text, which has {len(text):,} characters"
    if one.start >= one.end:
        return "is empty"
    if not one.whole:
        return "is in several parts"
    if one.quoted and _letters(one.quoted) != _letters(text[one.start : one.end]):
        return f"should be {one.quoted!r:.60}, so its offsets are not code points of this text"
    return None


def _letters(text: str) -> str:
    """Tools trim the text that they quote, and Label Studio spells out its line breaks."""
    return compose("".join(text.replace("\\n", "").split()))


def report(faults: Sequence[Fault]) -> None:
    for annotation, fault in faults[:_MOST_IN_FULL]:
        warn(f"the annotation {fault}", annotation.where, _FATE)
    lines: dict[str, list[str]] = {}
    for annotation, _ in faults[_MOST_IN_FULL:]:
        name, _, line = annotation.where.rpartition(":")
        lines.setdefault(name, []).append(line)
    if lines:
        places = "; ".join(
            f"{name}{':' * bool(name)}{', '.join(dict.fromkeys(x))}" for name, x in lines.items()
        )
        hint = "If they cut tokens, set finer ones with data: entities(pattern=…)."
        warn(f"{len(faults) - _MOST_IN_FULL:,} more annotations count as misses, at {places}", hint=hint)
