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
    """One column of a grid of numbers, where NaN is missing. `code` makes its codes and values on demand.

    The grid may be the user's own array.
    """

    __slots__ = ("_code", "grid", "place")

    def __new__(cls, *_: Any, **fields: Any) -> Any:
        # `dataclasses.replace` passes a plain column's fields.
        return Column(**fields) if fields else object.__new__(cls)

    def __init__(self, grid: Floats, place: int, code: Callable[[Floats], Column] = as_numerals, /) -> None:
        self.grid, self.place, self._code = grid, place, code
        self.offsets = self.amounts = None

    def __getattr__(self, name: str) -> Any:
        if name not in ("codes", "values"):
            raise AttributeError(name)
        coded = self._code(self.view)
        self.codes, self.values = coded.codes, coded.values
        return getattr(coded, name)

    def __len__(self) -> int:
        return len(self.grid)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._code in (as_numerals, as_numbers):
            return NumberColumn, (self.view[:, None], 0, self._code)
        return Column, (self.codes, self.values)

    @property
    def view(self) -> Floats:
        """The numbers where they lie, so not for a plugin to have."""
        return self.grid[:, self.place]

    def numbers(self) -> Floats:
        return self.view.copy()

    def presence(self) -> Codes:
        return np.negative(np.isnan(self.view), dtype=np.int32)

    def take(self, rows: Array) -> Column:
        # Coding the taken numbers afresh would not do: callers read the codes with this column's values.
        return NumberColumn(self.view[rows, None], 0, lambda _: Column.take(self, rows))

    @staticmethod
    def joined(parts: Sequence["NumberColumn"], join: Callable[[], Column]) -> Column:
        """The parts end to end. `join` does the same to their codes and values."""
        codings = {part._code for part in parts}
        code = codings.pop() if codings in ({as_numerals}, {as_numbers}) else lambda _: join()
        return NumberColumn(np.concatenate([part.view for part in parts])[:, None], 0, code)


def number_in(text: str) -> float:
    """NaN if the text spells none."""
    try:
        return nan if "_" in text else float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return nan
