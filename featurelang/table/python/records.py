"""Rows in Python, as arrays, tuples or mappings, turned into columns."""

from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any

from featurelang.runtime import Array
from featurelang.table.column import Column
from featurelang.table.field_names import keyed_columns
from featurelang.table.numbers import NumberColumn
from featurelang.table.python.values import are_floats, as_doubles, column_of_values
from featurelang.table.sequences import Locate


def array_columns(array: Array, places: Mapping[str, int], locate: Locate) -> dict[str, Column]:
    """The named columns of an array of two dimensions. Doubles are not copied."""
    if 2 * len(places) > array.shape[1] and are_floats(array):
        grid = as_doubles(array)
        return {name: NumberColumn(grid[:, place]) for name, place in places.items()}
    return {name: column_of_values(array[:, place], name, locate) for name, place in places.items()}


def row_columns(
    rows: list[Any], places: Mapping[str, int], width: int, locate: Locate
) -> dict[str, Column] | None:
    """The named items of tuples, lists or arrays. None unless each has `width` items."""
    if not set(map(len, rows)) <= {width}:
        return None
    return {
        name: column_of_values(list(map(itemgetter(at), rows)), name, locate) for name, at in places.items()
    }


def record_columns(
    records: list[Any], wanted: Iterable[str] | None, locate: Locate
) -> tuple[dict[str, Column], tuple[str, ...]]:
    """The wanted fields that some mapping has, and the names of all their fields."""
    every_key: dict[Any, Any] = {}
    for record in records:
        every_key.update(record)

    def column(name: str, keys: list[Any]) -> Column:
        last = keys[-1]
        items = [record.get(last) for record in records]
        for key in reversed(keys[:-1]):
            items = [record.get(key, item) for item, record in zip(items, records, strict=True)]
        return column_of_values(items, name, locate)

    return keyed_columns(every_key, wanted, column)
