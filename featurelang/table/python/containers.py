"""The many things that may hold a record or a sequence, as plain dicts and lists."""

from collections.abc import Collection, Iterable, Mapping, Set, Sized
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, cast

import numpy as np

from featurelang.runtime import DataError, cached_property
from featurelang.table.field_names import fold_name
from featurelang.table.python.frames import header_of, is_frame

_NO_SEQUENCES = (str, bytes, bytearray, Set, Mapping)


def listed(data: Any) -> list[Any]:
    """The items of a list, an array, a series or any other iterable."""
    if isinstance(data, list):
        return data
    if isinstance(data, bytes | bytearray | set | frozenset) or not isinstance(data, Iterable):
        hint = "Give a Path, text, a list of records or of sequences, or a data frame."
        raise DataError(f"cannot read examples from a value of type {type(data).__name__}", hint=hint)
    if hasattr(data, "to_pylist"):
        return listed(data.to_pylist())
    # A narrow float and a date are spelt by their type, which `tolist` would lose.
    if isinstance(dtype := getattr(data, "dtype", None), np.dtype) and (dtype.kind in "fMm" or dtype.names):
        return list(np.asarray(data))
    return listed(data.tolist()) if hasattr(data, "tolist") else list(data)


def is_frame_row(data: Any, names: Collection[str]) -> bool:
    """Whether it is a pandas series with some of these fields in its index, as `frame.iloc[0]` is."""
    if not hasattr(data, "iloc") or is_frame(data) or data.index.dtype.kind != "O":
        return False
    return not set(map(fold_name, names)).isdisjoint(map(fold_name, data.index))


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, _NO_SEQUENCES)


def _is_nested(value: Any) -> bool:
    """By its first item that is not None. An iterator is not looked into, as that would use it up."""
    return isinstance(value, Sized) and _is_sequence(
        next((x for x in cast(Any, value) if x is not None), None)
    )


@dataclass(frozen=True)
class Unpacker:
    """Turns whatever names its fields into a dict, and whatever else holds examples into a list."""

    needed: tuple[str, ...]
    """The fields that an example must have."""
    single_valued: frozenset[str] | None
    """The fields that never hold a list, so that a list under such a key is a column. None: nothing is."""

    def __call__(self, item: Any) -> Any:
        if isinstance(item, Mapping):
            return self._rows_of(item) if self._holds_columns(item) else item
        if isinstance(item, tuple):
            names = getattr(item, "_fields", ())
            are_named = names and set(map(fold_name, self.needed)) <= set(map(fold_name, names))
            return self(dict(zip(names, item, strict=True))) if are_named else item
        if isinstance(item, np.void) and item.dtype.names:
            return {name: item[name] for name in item.dtype.names}
        if is_dataclass(item):
            return self({field.name: getattr(item, field.name) for field in fields(item)})
        if is_frame(item):
            return self._rows_of({name: item[name] for name in header_of(item)})
        if is_frame_row(item, self.needed):
            return self(dict(zip(item.index, item.to_numpy(), strict=True)))
        return listed(item) if _is_sequence(item) else item

    def each(self, items: list[Any]) -> tuple[list[Any], set[type]]:
        """The items unpacked, and their types."""
        kinds = set(map(type, items))
        if kinds <= {str, tuple, list} or (kinds == {dict} and not self._holds_columns(items[0])):
            return items, kinds
        items = list(map(self, items))
        return items, set(map(type, items))

    @cached_property
    def _single_valued(self) -> frozenset[str]:
        return frozenset(map(fold_name, self.single_valued or ()))

    @cached_property
    def _needed(self) -> frozenset[str]:
        return frozenset(map(fold_name, self.needed))

    def _holds_columns(self, mapping: Mapping[Any, Any]) -> bool:
        if self.single_valued is None:
            return False
        lists = {fold_name(key) for key, value in mapping.items() if _is_sequence(value)}
        # No field holds a list of lists, so that is a column too.
        if lists.isdisjoint(self._single_valued) and not any(
            _is_nested(mapping[key]) for key in mapping if fold_name(key) in self._needed & lists
        ):
            return False
        return (set(map(fold_name, mapping)) - lists).isdisjoint(self._needed)

    def _rows_of(self, mapping: Mapping[Any, Any]) -> list[Any]:
        """A value that is no column, such as a sentence's number, belongs to every row."""
        columns = {key: listed(value) for key, value in mapping.items() if _is_sequence(value)}
        if len(set(map(len, columns.values()))) > 1:
            lengths = ", ".join(f"{key} has {len(column):,}" for key, column in columns.items())
            raise DataError(f"the columns of this dict differ in length: {lengths}")
        shared = {key: value for key, value in mapping.items() if key not in columns}
        return [dict(zip(columns, row, strict=True)) | shared for row in zip(*columns.values(), strict=True)]
