"""Functions from text to text, and tests."""

import re
import unicodedata

import numpy as np

from featurelang.extract import search_each
from featurelang.plugin import Option, Tests, Values, seeing_missing, vectorised
from featurelang.runtime import MISSING
from featurelang.table import Column

_REPEAT = re.compile(r"(.)(?=\1)", re.DOTALL)
_TRUTHS = (False, True)


def at_least_one(name: str, value: int) -> None:
    if value < 1:
        raise ValueError(f"{name} must be 1 or more, not {value}")


@vectorised
def lower(text: list[str]) -> list[str]:
    """The text in lower case."""
    # A few letters compose with their accent only in lower case.
    return [x.lower() if x.isascii() else unicodedata.normalize("NFC", x.lower()) for x in text]


def strip(text: str, characters: Option[str | None] = None) -> str:
    """The text without white space, or without the given characters, at both ends."""
    return text.strip(characters)


@vectorised
def prefix(text: list[str], n: int) -> list[str | None]:
    """The first n characters, or nothing when the text is shorter."""
    at_least_one("n", n)
    return [value[:n] if len(value) >= n else None for value in text]


@vectorised
def suffix(text: list[str], n: int) -> list[str | None]:
    """The last n characters, or nothing when the text is shorter."""
    at_least_one("n", n)
    return [value[-n:] if len(value) >= n else None for value in text]


class _Shapes(dict[int, str]):
    """A table for `str.translate` that classifies each code point when it first occurs."""

    def __missing__(self, point: int) -> str:
        category = unicodedata.category(chr(point))
        self[point] = _SHAPE_OF_CATEGORY.get(category, chr(point))
        return self[point]


_SHAPE_OF_CATEGORY = {"Lu": "X", "Lt": "X", "Ll": "x", "Lo": "c", "Lm": "c", "Nd": "d"}
_SHAPE_OF_CATEGORY |= dict.fromkeys(("Mn", "Mc", "Me"), "")
_SHAPES = _Shapes()


@vectorised
def shape(text: list[str]) -> list[str]:
    """X for each capital, x for a small letter, c for a letter with no case and d for a digit."""
    return [value.translate(_SHAPES) for value in text]


@vectorised
def squeeze(text: list[str]) -> list[str]:
    """The text with each run of one character cut to a single one."""
    return [_REPEAT.sub("", value) for value in text]


@seeing_missing
@vectorised
def concat(*parts: list[str | None], skip_missing: Option[bool] = True) -> list[str | None]:
    """The texts one after another, without any that are missing."""
    return [
        unicodedata.normalize("NFC", "".join(filter(None, row))) if skip_missing or None not in row else None
        for row in zip(*parts, strict=True)
    ]


@vectorised
def extract(text: list[str], pattern: re.Pattern[str]) -> list[str | None]:
    """What the pattern's first group matches, or its whole match if it has no group."""
    group = 1 if pattern.groups else 0
    return [None if match is None else match[group] for match in search_each(pattern, text)]


def length(text: str) -> int:
    """The number of characters."""
    return len(text)


def text(test: bool) -> str:
    """A test as the text yes or no."""
    return "yes" if test else "no"


@vectorised
def capitalized(text: list[str]) -> list[bool]:
    """Whether the first character is a capital letter."""
    return [value[0].istitle() if value else False for value in text]


def missing(x: Values) -> Tests:
    """Whether there is no value."""
    return Column((x.codes == MISSING).astype(np.int32), _TRUTHS, x.offsets)


def bias() -> bool:
    """A test that is always true."""
    return True
