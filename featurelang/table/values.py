"""From the user's values and field names to a table's own."""

import re
import unicodedata
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain, filterfalse, groupby
from types import NoneType
from typing import Any

import numpy as np

from featurelang.language.literals import numeral
from featurelang.runtime import Array, DataError, Offsets, warn
from featurelang.table.column import MISSING, Column, offsets_of
from featurelang.table.numbers import column_of_numbers

_LONG_TEXT = 1000
_EXACT = 2**53
_SURROGATE = re.compile("[\ud800-\udfff]")
_BAGS = (list, tuple, set, frozenset, np.ndarray)


def compose(text: str) -> str:
    """The text in NFC."""
    if len(text) > _LONG_TEXT and not unicodedata.is_normalized("NFC", text):
        # Python puts a run of combining marks in order in quadratic time, so it is sorted first.
        runs = groupby(text, lambda char: unicodedata.combining(char) > 0)
        text = "".join(chain.from_iterable(sorted(run, key=unicodedata.combining) for _, run in runs))
    return unicodedata.normalize("NFC", text)


def normalised(column: Column, missing: Collection[str] = ()) -> Column:
    """The column with its text in NFC, and the given marks as missing values."""
    values = column.values
    others = list(filterfalse(str.isascii, values))
    if list(map(compose, others)) != others or any(mark in values for mark in missing):
        return column.with_values([None if value in missing else compose(value) for value in values])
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


def _are_floats(array: Array) -> bool:
    """Whether floats hold its items, and spell them the same."""
    if array.dtype.kind in "iu":
        return bool(array.min(initial=0) > -_EXACT and array.max(initial=0) < _EXACT)
    return array.dtype.kind == "f"


def column_of_values(items: Sequence[Any] | Array, name: str, locate: Callable[[int], str]) -> Column:
    """A field's Python values as a column of text, or of bags where some are lists."""
    if isinstance(items, np.ndarray):
        if _are_floats(items):
            return column_of_numbers(items)
        items = items.tolist()
    try:
        return _column_of_scalars(items)
    except TypeError:
        bags = [_as_bag(item) for item in items]
    try:
        column = _column_of_scalars(list(chain.from_iterable(bags)))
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
    if items and type(items[0]) is float and set(map(type, items)) <= {float, NoneType}:
        return column_of_numbers(np.array(items, np.float64))
    column = Column.of(items)
    try:
        others = list(filterfalse(str.isascii, column.values))
    except TypeError:
        if bool in set(map(type, items)):  # True and 1 are one key of a dict.
            return Column.of(map(text_of, items))
    else:
        if not others or list(map(text_of, others)) == others:
            return column
    return column.with_values(map(text_of, column.values))


def fold_name(name: object) -> str:
    """What two spellings of one field name share."""
    return compose(str(name)).strip().casefold()


def match_fields(
    header: Sequence[Any], wanted: Sequence[str] | None, where: str | None = None
) -> dict[str, int]:
    """The position of each wanted field that the header has. None wants every named one.

    Letter case and surrounding spaces matter only where two names differ in nothing else.
    """
    names = [compose(str(name)).strip() for name in header]
    folded = [name.casefold() for name in names]
    found = {}
    for field in filter(None, names) if wanted is None else wanted:
        key = fold_name(field)
        alike = [index for index, name in enumerate(folded) if name == key]
        exact = [index for index in alike if names[index] == field]
        places = exact or [index for index in alike if names[index] not in (wanted or ())]
        if len(places) > 1:
            message = f"columns {places[0] + 1} and {places[1] + 1} are both named {field}"
            raise DataError(message, where, "Rename one of them.")
        if places:
            found[field] = places[0]
    return found


def keyed_columns(
    keys: Collection[Any], wanted: Iterable[str] | None, column: Callable[[str, list[Any]], Column]
) -> tuple[dict[str, Column], tuple[str, ...]]:
    """The wanted fields that some key spells, and the names of all the keys' fields.

    `column` makes a field from its name and its keys, the most exact first.
    """
    fields = tuple(dict.fromkeys(compose(str(key)).strip() for key in keys))
    spellings: dict[str, list[Any]] = {}
    for key in keys:
        spellings.setdefault(fold_name(key), []).append(key)
    names = fields if wanted is None else tuple(wanted)
    columns = {}
    for name in names:
        alike = [key for key in spellings.get(fold_name(name), ()) if key == name or key not in names]
        if not alike:
            continue
        alike.sort(key=lambda key, name=name: key != name)  # type: ignore[misc]
        try:
            columns[name] = column(name, alike)
        except DataError:
            if wanted is not None:
                raise
    return columns, fields


def record_columns(
    records: Sequence[Mapping[Any, Any]], wanted: Iterable[str] | None, locate: Callable[[int], str]
) -> tuple[dict[str, Column], tuple[str, ...]]:
    """The wanted fields that some record has, and the names of all their fields."""

    def column(name: str, keys: list[Any]) -> Column:
        last = keys[-1]
        items = [record.get(last) for record in records]
        for key in reversed(keys[:-1]):
            items = [record.get(key, item) for item, record in zip(items, records, strict=True)]
        return column_of_values(items, name, locate)

    every_key: dict[Any, Any] = {}
    deque(map(every_key.update, records), maxlen=0)
    return keyed_columns(every_key, wanted, column)


def starts_by(column: Column, name: str, locate: Callable[[int], str]) -> Offsets:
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
