"""A table's text is in Unicode's normal form C, whichever way it came."""

import unicodedata
from collections.abc import Collection
from itertools import chain, filterfalse, groupby

import numpy as np

from featurelang.runtime import Offsets
from featurelang.table.column import MISSING, Column
from featurelang.table.text.byte_spans import Spans, beyond_ascii, bytes_of, decoded, intern_on_threads

_LONG_TEXT = 1000


def compose(text: str) -> str:
    """The text in NFC."""
    if len(text) > _LONG_TEXT and not unicodedata.is_normalized("NFC", text):
        # Python puts a run of combining marks in order in quadratic time, so it is sorted first.
        runs = groupby(text, lambda char: unicodedata.combining(char) > 0)
        text = "".join(chain.from_iterable(sorted(run, key=unicodedata.combining) for _, run in runs))
    return unicodedata.normalize("NFC", text)


def normalised(column: Column) -> Column:
    """The column with its text in NFC."""
    return _normalised(column, (), "\n".join(filterfalse(str.isascii, column.values)))


def code_texts(
    data: bytes | memoryview, spans: Spans, picks: Offsets | None = None, missing: Collection[str] = ()
) -> Column:
    """`code_spans` in NFC, with the given marks as missing values."""
    coded = intern_on_threads(bytes_of(data), spans, picks)
    return _normalised(decoded(coded), missing, str(beyond_ascii(coded[1].data.toreadonly()), "utf-8"))


def _normalised(column: Column, missing: Collection[str], excerpt: str) -> Column:
    values = column.values
    if not unicodedata.is_normalized("NFC", excerpt):
        return column.with_values([None if value in missing else compose(value) for value in values])
    for mark in missing:
        if mark in values:
            gone = values.index(mark)
            new_codes = np.insert(np.arange(len(values) - 1, dtype=np.int32), gone, MISSING)
            values = [*values[:gone], *values[gone + 1 :]]
            column = Column(column.translate(new_codes), values, column.offsets, column.amounts)
    return column


def without_blanks(column: Column) -> Column:
    """For labels: blank text is no label, never a class."""
    if all(map(str.strip, column.values)):
        return column
    return column.with_values([value if value.strip() else None for value in column.values])
