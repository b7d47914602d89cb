"""Numbers as spreadsheets write them: 1200.5 may be 1.200,5 or 1,200.5."""

import re
from collections.abc import Callable, Iterable
from typing import NoReturn

import numpy as np

from featurelang.plugin import Request
from featurelang.runtime import DataError
from featurelang.table import Column

_THOUSANDS = {".": ", '’\xa0\u202f", ",": ". '’\xa0\u202f"}
"""What may part the thousands, under each decimal mark."""
_FITS = {
    mark: re.compile(
        rf"[−+-]?(\d*+|[1-9]\d{{0,2}}([{others}]\d{{3}})++)([{mark}]\d++)?([eE][+-]?\d+)?", re.ASCII
    ).fullmatch
    for mark, others in _THOUSANDS.items()
}
is_unclear = re.compile(r"[−+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII).fullmatch
"""Whether a number's one mark may part thousands as well as decimals."""
_HINT = 'Name the decimal mark: data: csv(decimal=".") or data: csv(decimal=",")'


class Decimals:
    """The decimal mark of each column of one file. `delimiter` is None for a file of one column."""

    def __init__(self, stated: str | None, delimiter: str | None, request: Request) -> None:
        self._stated, self._delimiter, self._request = stated, delimiter, request
        self._usual = stated or ("," if delimiter == ";" else ".")
        self.marks: dict[str, str] = {}
        self.unusual: dict[str, str] = {}
        """The marks of the columns that are not written as a program would, for the model to remember."""

    def expects_point(self, name: str) -> bool:
        if mark := self._stated or self.marks.get(name):
            return mark == "."
        return self._usual == self._request.decimal_marks.get(name, ".") == "."

    def with_points(self, name: str, column: Column, locate: Callable[[int], str]) -> Column:
        """The column with its numbers as Python writes them. What the spec reads as text stays as it is."""
        values, is_number = column.values, name in self._request.numbers
        may_be_one = self._usual == "," and name not in self._request.texts
        if not (is_number or (may_be_one and all(map(_FITS[","], values)))):
            return column

        def refuse(value: str, cause: str) -> NoReturn:
            row = int(np.argmax(column.codes == values.index(value)))
            raise DataError(f"{name} is {value}, {cause}", locate(row), _HINT)

        mark = self._stated or self.marks.get(name) or next((x for x in ".," if _showing(x, values)), None)
        if mark is None and (unclear := next(filter(is_unclear, values), None)):
            if not is_number:
                return column
            sign = unclear[-4]
            mark = self._mark_for(name, sign) or refuse(
                unclear,
                f"and nothing shows whether its {'point' if sign == '.' else 'comma'} marks thousands",
            )
        if mark == "," and not self._stated and (other := _showing(".", values)):
            refuse(other, "where the numbers before it were read with a decimal comma")
        text = "".join(values)
        if mark is not None:
            self.marks[name] = mark
            if is_number and (mark == "," or self._usual == "," or "," in text):
                self.unusual[name] = mark
        mark = mark or "."
        if mark == "." and not any(sign in text for sign in _THOUSANDS[mark]):
            return column
        plain = str.maketrans(mark, ".", _THOUSANDS[mark])
        return column.with_values([x.translate(plain) if _FITS[mark](x) else x for x in values])

    def _mark_for(self, name: str, sign: str) -> str | None:
        """Where a column has only numbers such as 1.200: what training and the delimiter agree on."""
        learnt = self._request.decimal_marks.get(name)
        if sign != self._usual or (learnt and self._delimiter not in (",", ";")):
            return learnt
        return sign if sign == "," or learnt != "," else None


def _showing(mark: str, values: Iterable[str]) -> str | None:
    """A value that is a number with this decimal mark, and none with the other."""
    other = _FITS["," if mark == "." else "."]
    return next((x for x in values if ("." in x or "," in x) and _FITS[mark](x) and not other(x)), None)
