"""Numbers in semicolon files, where spreadsheets write 1.200,5 for 1200.5."""

import re
from collections.abc import Callable

import numpy as np

from featurelang.plugin import Request
from featurelang.runtime import DataError
from featurelang.table import Column

_WITH_COMMA = re.compile(r"[+-]?(\d*+|[1-9]\d{0,2}([. \xa0\u202f]\d{3})++)(,\d++)?([eE][+-]?\d+)?", re.ASCII)
_WITH_POINT = re.compile(r"[+-]?\d*+\.\d++([eE][+-]?\d+)?", re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}", re.ASCII)
_TO_POINT = str.maketrans(",", ".", ". \xa0\u202f")


class Decimals:
    """Remembers which decimal mark each column of one file has shown."""

    def __init__(self, stated: str | None, request: Request) -> None:
        self._stated, self._request = stated, request
        self._marks: dict[str, str | None] = {}

    def with_points(self, name: str, column: Column, locate: Callable[[int], str]) -> Column:
        """The column with its numbers as Python writes them. What the spec reads as text stays as it is."""
        values, is_number = column.values, name in self._request.numbers
        if name in self._request.texts or not (is_number or all(map(_WITH_COMMA.fullmatch, values))):
            return column
        mark = self._marks[name] = self._stated or self._marks.get(name) or _mark_of(column)
        if mark == ",":
            return column.with_values(
                [x.translate(_TO_POINT) if _WITH_COMMA.fullmatch(x) else x for x in values]
            )
        if mark is None and is_number:
            for code, value in enumerate(values):
                if _EITHER.fullmatch(value):
                    message = f"{name} is {value}, and nothing shows whether its point marks thousands"
                    hint = 'Name the decimal mark: data: csv(decimal=".") or data: csv(decimal=",")'
                    raise DataError(message, locate(int(np.argmax(column.codes == code))), hint)
        return column


def _mark_of(column: Column) -> str | None:
    """With both, the point: the cells with commas are then no numbers, and are refused."""
    plain = [value for value in column.values if not _EITHER.fullmatch(value)]
    if any(map(_WITH_POINT.fullmatch, plain)):
        return "."
    return "," if any(_WITH_COMMA.fullmatch(x) and ("," in x or "." in x) for x in plain) else None
