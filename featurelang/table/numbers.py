"""Columns of real numbers, which stay a plain array until something needs their distinct values."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from math import nan
from typing import Any

import numpy as np

from featurelang.language.literals import numeral
from featurelang.runtime import MISSING, Array, Codes, Floats, cached_property
from featurelang.table.column import Column
from featurelang.table.text.byte_spans import bytes_of, intern_spans

_FEW = 50
"""Fewer numbers than this are coded by a dict before a kernel has started."""
_MANY = 10_000
"""More numbers than this are not all spelt for the sake of one."""


class Numerals(Sequence[str]):
    """The text of some numbers, spelt only if a template reads them as text."""

    def __init__(self, numbers: Floats) -> None:
        self.numbers = numbers

    @cached_property
    def _texts(self) -> list[str]:
        return list(map(numeral, self.numbers.tolist()))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        if len(self.numbers) > _MANY and isinstance(index, int | np.integer):
            return numeral(float(self.numbers[index]))
        return self._texts[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)


def code_numbers(numbers: Array) -> tuple[Codes, Floats]:
    """A code for each number, in order of first appearance, and the distinct ones. NaN is missing."""
    if len(numbers) < _FEW:
        column = Column.of([x + 0.0 if x == x else None for x in numbers.tolist()])
        return column.codes, np.array(column.values, np.float64)
    known = np.add(numbers, 0.0, dtype=np.float64)  # The two zeros become one.
    absent = np.isnan(known)
    if has_gaps := absent.any():
        known = known[~absent]
    # Each number is coded as the text of its eight bytes.
    spans = np.arange(4, 8 * len(known) + 4, 4, dtype=np.int32).reshape(-1, 2) & ~7
    codes, _, places = intern_spans(bytes_of(known.tobytes()), spans)
    distinct = np.empty(len(places))
    distinct[codes] = known
    if has_gaps:
        present, codes = codes, np.full(len(absent), MISSING, np.int32)
        codes[~absent] = present
    return codes, distinct


def listed_numbers(numbers: Floats) -> Sequence[float]:
    """Its items are Python's own floats, and NumPy reads it without converting each."""
    return array("d", numbers.tobytes())


def as_numerals(numbers: Floats) -> Column:
    codes, distinct = code_numbers(numbers)
    return Column(codes, Numerals(distinct))


def as_numbers(numbers: Floats) -> Column:
    codes, distinct = code_numbers(numbers)
    return Column(codes, listed_numbers(distinct))


class NumberColumn(Column):
    """A column held as plain numbers, where NaN is missing. `code` makes its codes and values on demand.

    `view` may lie in the user's own array, so it is not for a plugin to have.
    """

    __slots__ = ("_code", "view")

    def __new__(cls, *_: Any, **fields: Any) -> Any:
        # `dataclasses.replace` passes a plain column's fields.
        return Column(**fields) if fields else object.__new__(cls)

    def __init__(self, view: Floats, code: Callable[[Floats], Column] = as_numerals, /) -> None:
        self.view, self._code = view, code
        self.offsets = self.amounts = None

    def __getattr__(self, name: str) -> Any:
        if name not in ("codes", "values"):
            raise AttributeError(name)
        coded = self._code(self.view)
        self.codes, self.values = coded.codes, coded.values
        return getattr(coded, name)

    def __len__(self) -> int:
        return len(self.view)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._code in (as_numerals, as_numbers):
            return NumberColumn, (self.view, self._code)
        return Column, (self.codes, self.values)

    def numbers(self) -> Floats:
        return self.view.copy()

    def presence(self) -> Codes:
        return np.negative(np.isnan(self.view), dtype=np.int32)

    def take(self, rows: Array) -> Column:
        # Coding the taken numbers afresh would not do: callers read the codes with this column's values.
        return NumberColumn(self.view[rows], lambda _: Column.take(self, rows))

    @staticmethod
    def joined(parts: Sequence["NumberColumn"], join: Callable[[], Column]) -> Column:
        """The parts end to end. `join` does the same to their codes and values."""
        codings = {part._code for part in parts}
        code = codings.pop() if codings in ({as_numerals}, {as_numbers}) else lambda _: join()
        return NumberColumn(np.concatenate([part.view for part in parts]), code)


def holds_numbers(column: Column) -> bool:
    """Whether it came as numbers, so that there is no need to spell and search its texts."""
    return isinstance(column, NumberColumn) or isinstance(column.values, Numerals)


def number_in(text: str) -> float:
    """NaN if the text spells none."""
    try:
        return nan if "_" in text else float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return nan
