"""Columns of real numbers, with no Python object for each."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from featurelang.language.literals import numeral
from featurelang.runtime import Array, Codes, Floats
from featurelang.table.byte_spans import bytes_of, intern_spans
from featurelang.table.column import MISSING, Column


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


def column_of_numbers(numbers: Array) -> Column:
    codes, distinct = code_numbers(numbers)
    return Column(codes, Numerals(distinct))
