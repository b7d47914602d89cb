"""From the user's values to a table's own."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain, filterfalse, groupby
from typing import Any

import numpy as np

from featurelang.language.literals import numeral
from featurelang.runtime import Array, DataError, Offsets, warn
from featurelang.table.byte_spans import Spans, beyond_ascii, bytes_of, decoded, intern_on_threads
from featurelang.table.column import MISSING, Column, offsets_of
from featurelang.table.numbers import NumberColumn
from featurelang.table.objects import EXACT, NUMBERS, TEXTS, Cells, read_cells

Locate = Callable[[int], str]

_LONG_TEXT = 1000
_SURROGATE = re.compile("[\ud800-\udfff]")
_BAGS = (list, tuple, set, frozenset, np.ndarray)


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


def text_of(value: Any) -> str | None:
    """One value as a file would spell it: 3.0 is "3" and True is "true". None and NaN are missing."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return str.__str__(value) if value.isascii() else compose(_SURROGATE.sub("\ufffd", value))
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if value != value else numeral(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, (Mapping, bytes, bytearray, *_BAGS)):
        raise TypeError(type(value).__name__)
    return compose(str(value))


def column_of_texts(codes: Array, texts: list[str]) -> Column:
    """From codes into distinct texts, which need not be in NFC."""
    column = Column(codes, texts)
    if all(map(str.isascii, texts)):
        return column
    others = "\n".join(filterfalse(str.isascii, texts))
    if unicodedata.is_normalized("NFC", others) and not _SURROGATE.search(others):
        return column
    return column.with_values(map(text_of, texts))


def are_floats(array: Array) -> bool:
    """Whether floats hold its items, and spell them the same."""
    if array.dtype.kind in "iu":
        return bool(array.min(initial=0) > -EXACT and array.max(initial=0) < EXACT)
    return array.dtype.kind == "f"


def regular_columns(cells: Cells, names: Iterable[str]) -> dict[str, Column]:
    """Those of the fields that hold only text or only numbers."""
    kinds, texts, codes, numbers = cells
    columns: dict[str, Column] = {}
    grid = numbers.T
    for place, name in enumerate(names):
        if kinds[place] <= TEXTS:
            columns[name] = column_of_texts(codes[place], list(texts[place]))
        elif kinds[place] == NUMBERS:
            columns[name] = NumberColumn(grid, place)
    return columns


def column_of_values(items: Sequence[Any] | Array, name: str, locate: Locate) -> Column:
    """A field's Python values as a column of text, or of bags where some are lists."""
    if isinstance(items, np.ndarray):
        if are_floats(items):
            return NumberColumn(items.astype(np.float64, copy=False)[:, None], 0)
        items = items.tolist()
    column = _regular_column(items)
    return mixed_column(items, name, locate) if column is None else column


def _regular_column(items: Any) -> Column | None:
    cells = read_cells(items, (None,), 1, 0)
    return None if cells is None else regular_columns(cells, ("",)).get("")


def mixed_column(items: Sequence[Any], name: str, locate: Locate) -> Column:
    """As `column_of_values`, where the items are not all text or all numbers."""
    try:
        return _column_of_scalars(items)
    except TypeError:
        bags = [_as_bag(item) for item in items]
    elements = list(chain.from_iterable(bags))
    try:
        column = _regular_column(elements) or _column_of_scalars(elements)
    except TypeError:
        for row, bag in enumerate(bags):
            try:
                list(map(text_of, bag))
            except TypeError as error:
                message = f"the field {name} holds a value of type {error}"
                hint = "A field holds text, a number, true or false, or a flat list of those."
                raise DataError(message, locate(row), hint) from None
        raise
    return Column(column.codes, column.values, offsets_of(np.fromiter(map(len, bags), np.int64, len(bags))))


def _as_bag(item: Any) -> Sequence[Any]:
    if isinstance(item, np.ndarray):
        item = item.tolist()
    if isinstance(item, set | frozenset):
        return sorted(item, key=str)
    return item if isinstance(item, list | tuple) else (item,)


def _column_of_scalars(items: Sequence[Any]) -> Column:
    if bool in set(map(type, items)):  # True and 1 are one key of a dict.
        return Column.of(map(text_of, items))
    column = Column.of(items)
    return column.with_values(map(text_of, column.values))


def starts_by(column: Column, name: str, locate: Locate) -> Offsets:
    """The sequences that a field marks: each lasts until a row has another value."""
    if column.offsets is not None:
        raise DataError(f"the field {name} holds lists, so it cannot mark sequences", locate(0))
    marked = np.flatnonzero(column.codes != MISSING)
    changes = marked[np.diff(column.codes[marked], prepend=MISSING) != 0]
    codes = column.codes[changes]
    if len(repeats := np.flatnonzero(np.bincount(codes) > 1)):
        message = f"the rows with {name}={column.values[repeats[0]]} are not together"
        warn(
            message,
            locate(int(changes[codes == repeats[0]][1])),
            f"They are read as several sequences. For one, sort by {name}.",
        )
    return np.unique(np.concatenate([[0], changes, [len(column)]]))
