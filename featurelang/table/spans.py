"""Label schemes that mark spans: recognising one, its valid sequences, and the spans themselves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

import numpy as np

from featurelang.runtime import Array, Bools, Codes, Offsets
from featurelang.table.column import MISSING, Column

_OUTSIDE, _BEGIN, _INSIDE, _LAST, _SINGLE = range(5)
_ROLES = {"B": _BEGIN, "I": _INSIDE, "M": _INSIDE, "E": _LAST, "L": _LAST, "S": _SINGLE, "U": _SINGLE}

# The share of spans that may break a scheme. Names such as B-PER leave little doubt that there is
# one, but bare letters may mean anything.
_TOLERANCE_WITH_TYPES = 0.5
_TOLERANCE_WITHOUT_TYPES = 0.05


class Scheme(StrEnum):
    BIO = "BIO"
    """Also called IOB2: B opens every span."""
    IOB1 = "IOB1"
    """B only parts two neighbouring spans of one type."""
    IOBES = "IOBES"
    """M may stand for I, as in word segmentation."""
    BILOU = "BILOU"

    @property
    def marks_ends(self) -> bool:
        return self in (Scheme.IOBES, Scheme.BILOU)


@dataclass(frozen=True)
class SchemeFit:
    """How well some labels follow a scheme."""

    scheme: Scheme
    spans: int
    violations: int
    """How many transitions in the data the scheme forbids."""
    first_violation: str | None
    """Where the first is."""

    def __add__(self, later: "SchemeFit") -> "SchemeFit":
        first = self.first_violation or later.first_violation
        return SchemeFit(self.scheme, self.spans + later.spans, self.violations + later.violations, first)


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


@lru_cache(maxsize=64)
def _parse(labels: tuple[str, ...]) -> tuple[Codes, Codes, Sequence[str]]:
    """Each label's role and type, and the types' names. One more, outside any span, stands last."""
    parts = [label.partition("-") for label in (*labels, "O")]
    roles = np.array([_ROLES.get(letter, _OUTSIDE) for letter, _, _ in parts], np.int32)
    types = Column.of(name if letter in _ROLES else None for letter, _, name in parts)
    return roles, types.codes, types.values


def _broken_rules(scheme: Scheme, labels: Sequence[str]) -> Bools:
    roles, types, _ = _parse(tuple(labels))
    same_type = types[:, None] == types
    if scheme is Scheme.BIO:
        return np.asarray((roles == _INSIDE) & ~same_type)
    if scheme is Scheme.IOB1:
        return np.asarray((roles == _BEGIN) & ~same_type)
    unfinished = np.isin(roles, (_BEGIN, _INSIDE))[:, None]
    continuing = np.isin(roles, (_INSIDE, _LAST))
    return np.where(unfinished, ~(continuing & same_type), continuing)


def _passable(forbidden: Bools) -> bool:
    """Whether sequences of every length have a path."""
    allowed = ~forbidden[:-1, :-1]
    reached, seen = ~forbidden[-1, :-1], set()
    while reached.tobytes() not in seen:
        if forbidden[:-1, -1][reached].all():
            return False
        seen.add(reached.tobytes())
        reached = reached @ allowed
    return True


def forbidden_transitions(scheme: Scheme, labels: Sequence[str]) -> Bools:
    """`[a, b]` is true if b may not follow a. The last row is a sequence's start, the last column its end.

    Where too few labels exist for some length, a span may stay unfinished at the end, or, failing that,
    nothing is forbidden.
    """
    forbidden = _broken_rules(scheme, labels)
    if not _passable(forbidden):
        forbidden[:, -1] = False
    if not _passable(forbidden):
        forbidden[:] = False
    return forbidden


def _candidates(labels: Sequence[str]) -> tuple[Scheme, ...]:
    """The schemes that the names alone allow."""
    letters = {label.partition("-")[0] for label in labels if label != "O"}
    if not letters or not letters <= _ROLES.keys():
        return ()
    bare = all(len(label) == 1 for label in labels)
    if letters <= set("BI"):
        return () if bare and "I" not in letters else (Scheme.BIO, Scheme.IOB1)
    for scheme, own, pair in ((Scheme.IOBES, "BIMES", "BE"), (Scheme.BILOU, "BILU", "BL")):
        if letters <= set(own) and (not bare or letters >= set(pair)):
            return (scheme,)
    return ()


def scheme_fits(labels: Column, starts: Offsets, locate: Callable[[int], str]) -> tuple[SchemeFit, ...]:
    """For each scheme that the labels' names allow. Missing labels break no rule."""
    schemes = _candidates(labels.values)
    if not schemes:
        return ()
    filled = np.diff(starts) > 0
    edge, codes = len(labels.values), labels.codes
    before = np.roll(codes, 1)
    before[starts[:-1][filled]] = edge
    last_rows = starts[1:][filled] - 1
    known = (codes >= 0) & (before >= 0)
    roles, types, _ = _parse(tuple(labels.values))
    found = []
    for scheme in schemes:
        forbidden = _broken_rules(scheme, labels.values)
        broken = forbidden[before, codes] & known
        broken[last_rows] |= forbidden[codes[last_rows], edge]
        opens = types[codes] != types[before]
        if scheme.marks_ends:
            opens |= np.isin(roles, (_BEGIN, _SINGLE))[codes]
        spans, violations = int((opens & known & (types[codes] >= 0)).sum()), int(broken.sum())
        found.append(
            SchemeFit(scheme, spans, violations, locate(int(broken.argmax())) if violations else None)
        )
    return tuple(found)


def detect_scheme(labels: Sequence[str], fits: Sequence[SchemeFit]) -> SchemeFit | None:
    """The scheme that the training labels follow, if any."""
    if not fits:
        return None
    best = min(fits, key=lambda fit: fit.violations)
    tolerance = _TOLERANCE_WITH_TYPES if any(_parse(tuple(labels))[2]) else _TOLERANCE_WITHOUT_TYPES
    return best if best.violations <= max(tolerance * best.spans, min(2, best.spans // 4)) else None


def find_spans(scheme: Scheme, labels: Column, starts: Offsets) -> LabelSpans:
    """A stray I opens a span, as in conlleval. In schemes that mark ends only whole spans count."""
    role_of, type_of, names = _parse(tuple(labels.values))
    roles, types = role_of[labels.codes], type_of[labels.codes]
    continues = np.zeros(len(roles) + 1, np.bool_)
    unfinished = (roles == _BEGIN) | (roles == _INSIDE)
    continuing = (roles == _INSIDE) | (roles == _LAST)
    continues[1:-1] = unfinished[:-1] & continuing[1:] & (types[:-1] == types[1:])
    continues[starts] = False
    inside = roles != _OUTSIDE
    begins, lasts = np.flatnonzero(inside & ~continues[:-1]), np.flatnonzero(inside & ~continues[1:])
    if scheme.marks_ends:
        whole = (roles[begins] == _SINGLE) | (roles[begins] == _BEGIN) & (roles[lasts] == _LAST)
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
