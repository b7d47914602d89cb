"""BIO and its kin: what each label says about a span, and which labels may follow one another."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Bools, Codes
from featurelang.table import Column

OUTSIDE, BEGIN, INSIDE, LAST, SINGLE = range(5)
_ROLES = {"B": BEGIN, "I": INSIDE, "M": INSIDE, "E": LAST, "L": LAST, "S": SINGLE, "U": SINGLE}
_LETTER_FIRST = re.compile("(?P<letter>[BIMELSU])(?:[-_](?P<type>.*))?", re.DOTALL)
_LETTER_LAST = re.compile("(?:(?P<type>.*)[-_])?(?P<letter>[BIMELSU])", re.DOTALL)


class Scheme(StrEnum):
    """Where labels fit two schemes equally well, the earlier one is taken."""

    BIO = "BIO"
    """Also called IOB2: B opens every span."""
    IOB1 = "IOB1"
    """B only parts two neighbouring spans of one type."""
    IOE2 = "IOE2"
    """E closes every span."""
    IOE1 = "IOE1"
    """E only parts two neighbouring spans of one type."""
    IOBES = "IOBES"
    """M may stand for I, as in BMES."""
    BILOU = "BILOU"

    @property
    def letters(self) -> str:
        return "BIMES" if self is Scheme.IOBES else self.strip("12").replace("O", "")

    @property
    def marks_both_ends(self) -> bool:
        return self in (Scheme.IOBES, Scheme.BILOU)


class Tags(NamedTuple):
    """Labels as a scheme reads them. The arrays end with one more, outside any span, for an edge."""

    roles: Codes
    """A label that the scheme does not have is outside."""
    types: Codes
    type_names: Sequence[str]
    letters: frozenset[str]


@lru_cache(maxsize=64)
def parse_tags(scheme: Scheme, labels: tuple[str, ...]) -> Tags:
    """The letter stands first, as in B-PER and B_PER, unless more of the labels have it last."""
    letters = scheme.letters

    def matches(form: re.Pattern[str]) -> list[re.Match[str] | None]:
        return [x if x and x["letter"] in letters else None for x in map(form.fullmatch, labels)]

    found = [*min(matches(_LETTER_FIRST), matches(_LETTER_LAST), key=lambda own: own.count(None)), None]
    roles = np.array([_ROLES[x["letter"]] if x else OUTSIDE for x in found], np.int32)
    types = Column.of(x["type"] or "" if x else None for x in found)
    return Tags(roles, types.codes, types.values, frozenset(x["letter"] for x in found if x))


def broken_rules(scheme: Scheme, labels: Sequence[str]) -> Bools:
    """As `forbidden_transitions`, even if that leaves no labelling."""
    roles, types, _, _ = parse_tags(scheme, tuple(labels))
    same_type = types[:, None] == types
    match scheme:
        case Scheme.BIO | Scheme.IOB1:
            return np.asarray((roles == (INSIDE if scheme is Scheme.BIO else BEGIN)) & ~same_type)
        case Scheme.IOE2 | Scheme.IOE1:
            return np.asarray((roles == (INSIDE if scheme is Scheme.IOE2 else LAST))[:, None] & ~same_type)
    unfinished = np.isin(roles, (BEGIN, INSIDE))[:, None]
    continuing = np.isin(roles, (INSIDE, LAST))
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
    forbidden = broken_rules(scheme, labels)
    if not _passable(forbidden):
        forbidden[:, -1] = False
    if not _passable(forbidden):
        forbidden[:] = False
    return forbidden
