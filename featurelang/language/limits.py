"""The limits of the language."""

from featurelang.runtime import LimitError, Span, SpecError

MAX_NESTING = 100
MAX_TEMPLATES = 200_000
MAX_NODES = 2_000_000
MAX_SHIFT = 1_000_000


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


def check_shift(distance: int, span: Span | None) -> None:
    if abs(distance) > MAX_SHIFT:
        raise SpecLimitError(f"this reaches further than the limit of {MAX_SHIFT:,} examples", span)
