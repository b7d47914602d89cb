"""From the user's values and field names to a table's own."""

import re
import unicodedata
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, filterfalse, groupby
from typing import Any, NamedTuple

import numpy as np

from featurelang.language.literals import numeral
from featurelang.runtime import Array, DataError, Offsets, warn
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


def normalised(column: Column, missing: Collection[str] = ()) -> Column:
    """The column with its text in NFC, and the given marks as missing values."""
    values = column.values
    if not unicodedata.is_normalized("NFC", "\n".join(filterfalse(str.isascii, values))):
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


def _are_floats(array: Array) -> bool:
    """Whether floats hold its items, and spell them the same."""
    if array.dtype.kind in "iu":
        return bool(array.min(initial=0) > -EXACT and array.max(initial=0) < EXACT)
    return array.dtype.kind == "f"


def array_columns(array: Array, places: Mapping[str, int], locate: Locate) -> dict[str, Column]:
    """The named columns of an array of two dimensions. Floats are not copied."""
    if array.dtype.kind == "f" or (2 * len(places) > array.shape[1] and _are_floats(array)):
        grid = array.astype(np.float64, copy=False)
        return {name: NumberColumn(grid, place) for name, place in places.items()}
    return {name: column_of_values(array[:, place], name, locate) for name, place in places.items()}


def row_columns(
    rows: list[Any], places: Mapping[str, int], width: int, locate: Locate
) -> dict[str, Column] | None:
    """The named items of tuples, lists or arrays. None unless each has `width` items."""
    keys = tuple(places.values())
    if (cells := read_cells(rows, keys, len(keys), width)) is None:
        rows = list(map(tuple, rows))
        if (cells := read_cells(rows, keys, len(keys), width)) is None:
            return None
    columns = _regular_columns(cells, places)
    if len(columns) == len(keys):
        return columns
    return {
        name: columns[name] if name in columns else _mixed_column([row[at] for row in rows], name, locate)
        for name, at in places.items()
    }


def _regular_columns(cells: Cells, names: Iterable[str]) -> dict[str, Column]:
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
        if _are_floats(items):
            return NumberColumn(items.astype(np.float64, copy=False)[:, None], 0)
        items = items.tolist()
    column = _regular_column(items)
    return _mixed_column(items, name, locate) if column is None else column


def _regular_column(items: Any) -> Column | None:
    cells = read_cells(items, (None,), 1, 0)
    return None if cells is None else _regular_columns(cells, ("",)).get("")


def _mixed_column(items: Sequence[Any], name: str, locate: Locate) -> Column:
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


def fold_name(name: object) -> str:
    """What two spellings of one field name share."""
    return compose(str(name)).strip().casefold()


def match_fields(
    header: Sequence[Any], wanted: Sequence[str] | None, where: str | None = None
) -> dict[str, int]:
    """The position of each wanted field that the header has. None wants every named one.

    Letter case and surrounding spaces matter only where two names differ in nothing else.
    """
    try:
        return dict(_matched(tuple(map(str, header)), None if wanted is None else tuple(wanted)))
    except DataError as error:
        error.where = where
        raise


@lru_cache(64)
def _matched(header: tuple[str, ...], wanted: tuple[str, ...] | None) -> dict[str, int]:
    names = [compose(name).strip() for name in header]
    by_key: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        by_key.setdefault(name.casefold(), []).append(index)
    found = {}
    for field in filter(None, names) if wanted is None else wanted:
        alike = by_key.get(fold_name(field), [])
        exact = [index for index in alike if names[index] == field]
        places = exact or [index for index in alike if names[index] not in (wanted or ())]
        if len(places) > 1:
            message = f"columns {places[0] + 1} and {places[1] + 1} are both named {field}"
            raise DataError(message, hint="Rename one of them.")
        if places:
            found[field] = places[0]
    return found


class _Spellings(NamedTuple):
    fields: tuple[str, ...]
    """The names of all the keys' fields."""
    places: dict[str, list[int]]
    """For each wanted field that some keys spell, where those stand, the most exact first."""
    single: tuple[str, ...]
    """The wanted fields that have a key of their own and no other."""
    order: list[int]
    """The places of those fields' keys, and then of the rest."""


@lru_cache(64)
def _spellings(keys: tuple[str, ...], wanted: tuple[str, ...] | None) -> _Spellings:
    fields = tuple(dict.fromkeys(compose(key).strip() for key in keys))
    by_key: dict[str, list[int]] = {}
    for place, key in enumerate(keys):
        by_key.setdefault(fold_name(key), []).append(place)
    names = dict.fromkeys(fields if wanted is None else wanted)
    places, single = {}, {}
    for name in names:
        alike = [at for at in by_key.get(fold_name(name), ()) if keys[at] == name or keys[at] not in names]
        if alike:
            places[name] = sorted(alike, key=lambda at: keys[at] != name)
        if len(alike) == 1:
            single[alike[0]] = name
    rest = [place for place in range(len(keys)) if place not in single]
    return _Spellings(fields, places, tuple(single.values()), [*single, *rest])


def keyed_columns(
    keys: Collection[Any], wanted: Iterable[str] | None, column: Callable[[str, list[Any]], Column]
) -> tuple[dict[str, Column], tuple[str, ...]]:
    """The wanted fields that some key spells, and the names of all the keys' fields.

    `column` makes a field from its name and its keys, the most exact first.
    """
    listed = list(keys)
    spellings = _spellings(tuple(map(str, listed)), None if wanted is None else tuple(wanted))
    columns = {}
    for name, places in spellings.places.items():
        try:
            columns[name] = column(name, [listed[place] for place in places])
        except DataError:
            if wanted is not None:
                raise
    return columns, spellings.fields


def record_columns(
    records: list[Any], wanted: tuple[str, ...] | None, locate: Locate
) -> tuple[dict[str, Column], tuple[str, ...]]:
    """The wanted fields that some mapping has, and the names of all their fields."""

    def read(rows: list[Any], keys: list[Any]) -> tuple[_Spellings, Cells | None]:
        spellings = _spellings(tuple(map(str, keys)), wanted)
        return spellings, read_cells(rows, [keys[at] for at in spellings.order], len(spellings.single), -1)

    keys = list(records[0]) if records else []
    spellings, cells = read(records, keys)  # Most often the first has every key.
    if cells is None:
        every_key: dict[Any, Any] = {}
        deque(map(every_key.update, records), maxlen=0)
        keys = list(every_key)
        spellings, cells = read([x if type(x) is dict else dict(x) for x in records], keys)
    regular = {} if cells is None else _regular_columns(cells, spellings.single)
    if len(regular) == len(spellings.places):
        return regular, spellings.fields

    def column(name: str, keys: list[Any]) -> Column:
        if name in regular:
            return regular[name]
        last = keys[-1]
        items = [record.get(last) for record in records]
        for key in reversed(keys[:-1]):
            items = [record.get(key, item) for item, record in zip(items, records, strict=True)]
        return column_of_values(items, name, locate)

    return keyed_columns(keys, wanted, column)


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
