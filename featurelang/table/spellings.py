"""Telling when two texts spell one number, boolean, date or time, as `3.0` and `3` do."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import filterfalse

import numpy as np

from featurelang.runtime import cached_property
from featurelang.table.column import Column

PADDING = " \t"
"""What a CSV reader drops around a value, and a data frame keeps."""
_TYPED = re.compile(
    r"""(?P<boolean>true|True|TRUE|false|False|FALSE)
    | (?P<whole>[-+]?(?:0|[1-9]\d{0,99}))(?:\.0*)?  # With a leading zero it is a code, such as 007.
    | (?P<real>[-+]?(?:(?:0|[1-9]\d{0,99})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?|-?(?:inf|Inf|Infinity))
    | (?P<date>\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d(?::?\d\d)?)?)?)
    | (?=.)(?:(?P<days>-?\d{1,6})\ days?,?\ ?\+?)?
      (?:(?P<hours>\d\d?):(?P<minutes>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))?)?""",
    re.VERBOSE | re.ASCII,
)
_LONGEST_SINGLE = 12
"""A fraction in more characters than this may be a float32, printed as a double."""


def typed_value(text: str) -> Hashable | None:
    """What all spellings of a number, boolean, date or time have in common. None for any other text."""
    if (match := _TYPED.fullmatch(text)) is None:
        return None
    if match["boolean"]:
        return text.lower()  # Not a bool, which would equal 1.
    if match["whole"]:
        return int(match["whole"])
    if match["real"]:
        number = float(text)
        is_single = (
            len(text) > _LONGEST_SINGLE and abs(number) < 2**24 and float(np.float32(number)) == number
        )
        return float(str(np.float32(number))) if is_single else number
    if not match["date"]:
        return timedelta(
            **{unit: float(match[unit] or 0) for unit in ("days", "hours", "minutes", "seconds")}
        )
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def typed_texts(texts: Iterable[str]) -> list[str]:
    """Those that have the form of a number, boolean, date or time."""
    return [text for text in texts if _TYPED.fullmatch(text.strip(PADDING))]


def tag_number(text: str) -> int | None:
    return int(text) if text.removeprefix("-").isdecimal() else None


def with_tag_names(tags: Column, names: Sequence[str]) -> Column:
    """Numbers become the names that they have, from 0, and a negative one is missing. Text stays as it is."""
    numbers = zip(tags.values, map(tag_number, tags.values), strict=True)
    changes = {tag: None if n < 0 else names[n] for tag, n in numbers if n is not None and n < len(names)}
    return _changed(tags, changes)


def with_tag_numbers(tags: Column, names: Sequence[str]) -> Column:
    return _changed(tags, {name: str(number) for number, name in enumerate(names)})


def _changed(column: Column, changes: Mapping[str, str | None]) -> Column:
    return column.with_values(map(changes.get, column.values, column.values)) if changes else column


class Spellings:
    """The way that one field spells its numbers, booleans, dates and times."""

    def __init__(self, texts: Sequence[str]) -> None:
        """Of two texts with one value, each stays as it is, and the first stands for any third."""
        self._listed, self._texts = texts, frozenset(texts)
        # Among digits alone, as in a field of ids, no two texts have one value.
        self._is_settled = str.isdigit if all(map(str.isdigit, texts)) else self._texts.__contains__

    @cached_property
    def _by_value(self) -> dict[Hashable | None, str]:
        found = {self.meaning(text): text for text in reversed(self._listed)}
        found.pop(None, None)
        return found

    @staticmethod
    def meaning(text: str) -> Hashable | None:
        """What the spellings of one value have in common. None for a text that has no other."""
        return typed_value(text.strip(PADDING))

    def of(self, text: str) -> str:
        return text if text in self._texts else self._by_value.get(self.meaning(text), text)

    def respelt(self, column: Column) -> Column:
        """The column itself, if nothing changes."""
        doubtful = filterfalse(self._is_settled, column.values)
        return _changed(column, {text: spelt for text in doubtful if (spelt := self.of(text)) != text})
