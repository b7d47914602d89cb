"""From the user's values to a table's own."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, filterfalse
from types import NoneType
from typing import Any

import numpy as np

from featurelang.language.literals import numeral
from featurelang.runtime import Array, DataError, Floats, offsets_of
from featurelang.table.column import Column
from featurelang.table.normal_form import compose
from featurelang.table.numbers import NumberColumn, as_numerals
from featurelang.table.sequences import Locate

_EXACT = 2**53
"""Whole numbers below this are floats too, and are spelt the same."""
_SURROGATE = re.compile("[\ud800-\udfff]")


def text_of(value: Any) -> str | None:
    """One value as a file would spell it: 3.0 is "3" and True is "true". None and NaN are missing.

    It raises a TypeError for a collection, and for an object that has no text but its address.
    """
    if isinstance(value, np.generic):
        value = _python_values(np.array([value]))[0]
    if isinstance(value, str):
        return str.__str__(value) if value.isascii() else compose(_SURROGATE.sub("\ufffd", value))
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if value != value else numeral(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Iterable) or (text := str(value)) == object.__repr__(value):
        raise TypeError(type(value).__name__)
    return compose(text)


def _python_values(array: Array) -> list[Any]:
    if array.dtype.kind == "f":
        array = as_doubles(array)
    elif array.dtype.kind in "Mm" and np.datetime_data(array.dtype)[0] == "ns":  # Or else they are integers.
        array = array.astype(f"{array.dtype.kind}8[us]")
    values: list[Any] = array.tolist()
    return values


def as_doubles(array: Array) -> Floats:
    """A narrower float becomes the number that it prints as, and that a file would have: 0.1 stays 0.1."""
    if array.dtype == np.float32:
        import pyarrow as pa

        printed = pa.array(array.ravel()).cast(pa.large_string())
        return np.array(printed.cast(pa.float64())).reshape(array.shape)
    return (array.astype(str) if array.dtype == np.float16 else array).astype(np.float64, copy=False)


def well_formed(column: Column) -> Column:
    """As `normalised`, for Python's own strings. Half of an emoji cannot be stored, so it is replaced."""
    texts = column.values
    if all(map(str.isascii, texts)):
        return column
    others = "\n".join(filterfalse(str.isascii, texts))
    if unicodedata.is_normalized("NFC", others) and not _SURROGATE.search(others):
        return column
    return column.with_values(map(text_of, texts))


def are_floats(array: Array) -> bool:
    """Whether floats hold its items, and spell them the same."""
    if array.dtype.kind in "iu":
        return bool(array.min(initial=0) > -_EXACT and array.max(initial=0) < _EXACT)
    return array.dtype.kind == "f"


def column_of_values(items: Sequence[Any] | Array, name: str, locate: Locate) -> Column:
    """A field's Python values as a column of text, or of bags where some are lists."""
    if isinstance(items, np.ndarray):
        if are_floats(items) and items.ndim == 1:
            return NumberColumn(as_doubles(items))
        items = _python_values(items)
    if len(items) and isinstance(items[0], np.ndarray) and (vectors := _column_of_vectors(items)) is not None:
        return vectors
    try:
        return _column_of_scalars(items)
    except TypeError:
        bags = list(map(_as_bag, items))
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


def _column_of_vectors(items: Sequence[Any]) -> Column | None:
    """Flat arrays of one type of float, as bags. No number becomes a Python object."""
    kinds = {(x.dtype, x.ndim) if isinstance(x, np.ndarray) else (None, 0) for x in items if x is not None}
    if len(kinds) != 1 or (kind := kinds.pop())[1] != 1 or np.dtype(kind[0]).kind != "f":
        return None
    arrays = [np.full(1, np.nan, kind[0]) if x is None else x for x in items]
    column = as_numerals(as_doubles(np.concatenate(arrays)))
    return Column(column.codes, column.values, offsets_of(np.array(list(map(len, arrays)))))


def _as_bag(item: Any) -> Sequence[Any]:
    if isinstance(item, np.ndarray):
        item = _python_values(item)
    if isinstance(item, set | frozenset):
        return sorted(item, key=str)
    return item if isinstance(item, list | tuple) else (item,)


def _column_of_scalars(items: Sequence[Any]) -> Column:
    if not len(items) or type(items[0]) in (str, NoneType):  # Then only the distinct values need a look.
        coded = Column.of(items)
        if {str}.issuperset(map(type, coded.values)):
            return well_formed(coded)
    kinds = set(map(type, items))
    kinds.discard(NoneType)
    if kinds in ({np.float32}, {np.float16}):
        return NumberColumn(as_doubles(np.array(items, kinds.pop())))
    if kinds <= {int, float, np.float64}:
        with suppress(OverflowError):
            numbers = np.array(items, np.float64)
            if int not in kinds or not (np.abs(numbers) >= _EXACT).any():
                return NumberColumn(numbers)
    if len(kinds - {str}) > 1:  # True, 1 and 1.0 are one key of a dict.
        return Column.of(map(text_of, items))
    coded = Column.of(items)
    return coded.with_values(map(text_of, coded.values))
