"""Rows in Python, as arrays, tuples or mappings, turned into columns."""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from featurelang.runtime import Array
from featurelang.table.column import Column
from featurelang.table.field_names import keyed_columns, spellings_of
from featurelang.table.numbers import NumberColumn
from featurelang.table.objects import ANY_KEYS, ONLY_THESE_KEYS, read_cells
from featurelang.table.values import Locate, are_floats, column_of_values, mixed_column, regular_columns


def array_columns(array: Array, places: Mapping[str, int], locate: Locate) -> dict[str, Column]:
    """The named columns of an array of two dimensions. Floats are not copied."""
    if array.dtype.kind == "f" or (2 * len(places) > array.shape[1] and are_floats(array)):
        grid = array.astype(np.float64, copy=False)
        return {name: NumberColumn(grid, place) for name, place in places.items()}
    return {name: column_of_values(array[:, place], name, locate) for name, place in places.items()}


def row_columns(
    rows: list[Any], places: Mapping[str, int], width: int, locate: Locate
) -> dict[str, Column] | None:
    """The named items of tuples, lists or arrays. None unless each has `width` items."""
    if not width:  # `read_cells` would take each row for a cell.
        return None if any(map(len, rows)) else {}
    keys = tuple(places.values())
    if (cells := read_cells(rows, keys, len(keys), width)) is None:
        rows = list(map(tuple, rows))
        if (cells := read_cells(rows, keys, len(keys), width)) is None:
            return None
    columns = regular_columns(cells, places)
    if len(columns) == len(keys):
        return columns
    return {
        name: columns[name] if name in columns else mixed_column([row[at] for row in rows], name, locate)
        for name, at in places.items()
    }


def record_columns(
    records: list[Any], wanted: Iterable[str] | None, locate: Locate
) -> tuple[dict[str, Column], tuple[str, ...]]:
    """The wanted fields that some mapping has, and the names of all their fields."""
    keys, wanted = list(records[0]) if records else [], None if wanted is None else tuple(wanted)
    spellings = spellings_of(tuple(map(str, keys)), wanted)
    # Most often the first has every key, which the kernel confirms as it goes.
    cells = read_cells(records, [keys[at] for at in spellings.order], len(spellings.single), ONLY_THESE_KEYS)
    if cells is None:
        every_key: dict[Any, Any] = {}
        deque(map(every_key.update, records), maxlen=0)
        keys = list(every_key)
        spellings = spellings_of(tuple(map(str, keys)), wanted)
        own = [keys[at] for at in spellings.order[: len(spellings.single)]]
        cells = read_cells(records, own, len(own), ANY_KEYS)
    regular = {} if cells is None else regular_columns(cells, spellings.single)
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
