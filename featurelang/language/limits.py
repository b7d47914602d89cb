"""The limits of the language."""

import re

from featurelang.runtime import LimitError, Span, SpecError

MAX_NESTING = 100
MAX_TEMPLATES = 200_000
MAX_NODES = 2_000_000
MAX_SHIFT = 1_000_000
MAX_PATTERN = 200_000

_PATTERN_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\\\]])*+\]|\{(?P<least>[0-9]+)(?:,[0-9]*)?\}|\S")


class SpecLimitError(SpecError, LimitError):
    """A spec past one of the limits."""


def too_deep(span: Span | None) -> SpecLimitError:
    message = f"this is nested more than {MAX_NESTING} deep, with its definitions expanded"
    return SpecLimitError(message, span, "Split it into simpler templates.")


def check_size(templates: int, nodes: int, span: Span) -> None:
    hint = "Narrow the ranges, or use fewer definitions that repeat one another."
    if templates > MAX_TEMPLATES:
        raise SpecLimitError(f"this takes the spec past the limit of {MAX_TEMPLATES:,} templates", span, hint)
    if nodes > MAX_NODES:
        message = f"expanded, this takes the spec past the limit of {MAX_NODES:,} nodes"
        raise SpecLimitError(message, span, hint)


def check_pattern(pattern: str, span: Span) -> None:
    """Compiling writes out a copy for each required repeat, so `(a{9999}){9999}` would fill the memory."""
    sizes, last = [0], 0
    for part in _PATTERN_PART.finditer(pattern):
        if part["least"] or part[0] == "+":
            added = last * int((part["least"] or "1")[:18])
            last += added
        elif part[0] == ")" and len(sizes) > 1:
            added = last = sizes.pop()
        elif part[0] == "(":
            sizes.append(0)
            added = last = 0
        else:
            added = last = 1
        sizes[-1] += added
        if sizes[-1] > MAX_PATTERN:
            message = f"with its repeats written out, this pattern passes the limit of {MAX_PATTERN:,} parts"
            raise SpecLimitError(message, span, "For long text, test length(…) instead.")
        if len(sizes) > MAX_NESTING:
            raise too_deep(span)


def check_shift(distance: int, span: Span | None) -> None:
    if abs(distance) > MAX_SHIFT:
        raise SpecLimitError(f"this reaches further than the limit of {MAX_SHIFT:,} examples", span)
