"""Recognising the scheme that some labels follow, in spite of a few mistakes among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.labels.schemes import BEGIN, OUTSIDE, SINGLE, Scheme, broken_rules, parse_tags
from featurelang.language import render_literal
from featurelang.runtime import MISSING, Offsets, warn
from featurelang.table import Column

# The share of spans that may break a scheme. Names such as B-PER leave little doubt that there is
# one, but bare letters may mean anything.
_TOLERANCE_WITH_TYPES = 0.5
_TOLERANCE_WITHOUT_TYPES = 0.05
_TOLERANCE_OF_STRAYS = 0.05
"""The share of tokens whose label may be foreign to the scheme."""
_MOST_NAMED = 5
_TELLING_LETTERS = {
    Scheme.BIO: "I",
    Scheme.IOB1: "I",
    Scheme.IOE2: "IE",
    Scheme.IOE1: "IE",
    Scheme.IOBES: "BE",
    Scheme.BILOU: "BL",
}
"""Bare letters suggest a scheme only if these are among them."""


@dataclass(frozen=True)
class SchemeFit:
    """How well some labels follow a scheme. The fits of a corpus's parts add up to its own."""

    scheme: Scheme
    tokens: int
    spans: int
    violations: int
    """How many transitions in the data the scheme forbids."""
    first_violation: str | None
    """Where the first is."""
    strays: int
    """How many tokens have a label that is not of the scheme."""
    first_strays: dict[str, str]
    """The first few such labels, and where each first stands."""

    def __add__(self, later: "SchemeFit") -> "SchemeFit":
        first_strays = [*(self.first_strays | later.first_strays | self.first_strays).items()]
        return SchemeFit(
            self.scheme,
            self.tokens + later.tokens,
            self.spans + later.spans,
            self.violations + later.violations,
            self.first_violation or later.first_violation,
            self.strays + later.strays,
            dict(first_strays[:_MOST_NAMED]),
        )


def scheme_fits(labels: Column, starts: Offsets, locate: Callable[[int], str]) -> tuple[SchemeFit, ...]:
    """For each scheme that the labels' names suggest."""
    return tuple(scheme_fit(x, labels, starts, locate) for x in Scheme if _is_suggested(x, labels.values))


def _is_suggested(scheme: Scheme, labels: Sequence[str]) -> bool:
    tags = parse_tags(scheme, tuple(labels))
    return any(tags.type_names) or tags.letters.issuperset(_TELLING_LETTERS[scheme])


def scheme_fit(scheme: Scheme, labels: Column, starts: Offsets, locate: Callable[[int], str]) -> SchemeFit:
    """Missing and stray labels break no rule."""
    roles, types, _, _ = parse_tags(scheme, tuple(labels.values))
    is_stray = (roles == OUTSIDE) & [*(label != "O" for label in labels.values), False]
    strays = np.flatnonzero(is_stray[labels.codes])
    firsts = np.sort(strays[np.unique(labels.codes[strays], return_index=True)[1]])[:_MOST_NAMED].tolist()
    first_strays = {labels.values[labels.codes[row]]: locate(row) for row in firsts}
    edge, codes, filled = len(labels.values), labels.codes.copy(), np.diff(starts) > 0
    codes[strays] = MISSING
    before = np.roll(codes, 1)
    before[starts[:-1][filled]] = edge
    last_rows = starts[1:][filled] - 1
    forbidden = broken_rules(scheme, labels.values)
    broken = forbidden[before, codes] & (codes >= 0) & (before >= 0)
    broken[last_rows] |= forbidden[codes[last_rows], edge]
    opens = types[codes] != types[before]
    if scheme.marks_both_ends:
        opens |= np.isin(roles, (BEGIN, SINGLE))[codes]
    tokens, spans = int((labels.codes >= 0).sum()), int((opens & (before >= 0) & (types[codes] >= 0)).sum())
    first = locate(int(broken.argmax())) if broken.any() else None
    return SchemeFit(scheme, tokens, spans, int(broken.sum()), first, len(strays), first_strays)


def detect_scheme(labels: Sequence[str], fits: Sequence[SchemeFit]) -> SchemeFit | None:
    """The scheme that the training labels follow, if any."""
    if not fits:
        return None
    best = min(fits, key=lambda fit: fit.violations + fit.strays)
    typed = any(parse_tags(best.scheme, tuple(labels)).type_names)
    tolerance = _TOLERANCE_WITH_TYPES if typed else _TOLERANCE_WITHOUT_TYPES
    is_evident = typed and len(parse_tags(best.scheme, tuple(labels)).letters - {"O"}) > 1
    is_only_outside = (  # As in data that has OUT or _ for O.
        is_evident
        and "O" not in labels
        and len(best.first_strays) == 1
        and not any(_is_suggested(scheme, list(best.first_strays)) for scheme in Scheme)
    )
    if best.violations > max(tolerance * best.spans, min(2, best.spans // 4)):
        cause, where = f"they break the {best.scheme} scheme {best.violations:,} times", best.first_violation
    elif (
        is_only_outside
        or (typed and set(best.first_strays) <= {"0", "o"})  # They can only mean O, however many they are.
        or best.strays <= max(_TOLERANCE_OF_STRAYS * best.tokens, min(2, best.tokens // 8))
    ):
        return best
    else:
        label, where = next(iter(best.first_strays.items()))
        cause = f"{best.strays:,} of {best.tokens:,} are foreign to {best.scheme}"
        cause += f", such as {render_literal(label)}"
    if is_evident:
        hint = "So there are no span scores, and any label may follow any other. Correct them to gain both."
        warn(f"the labels are taken to mark no spans: {cause}, first here", where, hint)
    return None


def warn_of_strays(fit: SchemeFit) -> None:
    for label, where in fit.first_strays.items():
        message = f"the label {render_literal(label)} is not one of the {fit.scheme} scheme, first here"
        warn(message, where, "It counts as outside every span. Correct it, or remove a header line.")
