"""Tables from records, tuples, strings, sequences of them, and data frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from featurelang.runtime import DataError, Offsets, nearest
from featurelang.table.column import Column, missing_column
from featurelang.table.normal_form import without_blanks
from featurelang.table.python.containers import Unpacker, listed
from featurelang.table.python.frames import frame_columns, is_frame
from featurelang.table.python.records import record_columns, row_columns
from featurelang.table.python.values import column_of_values
from featurelang.table.sequences import joined_lists, sequence_locator, starts_by
from featurelang.table.table import Table, by_number

Names = tuple[str, ...]
SKIPPED = "_"


def table_from_python(
    data: Any,
    fields: Names | None,
    wanted: Names | None,
    label: str | None = None,
    sequences: bool = False,
    labelled: bool = False,
    by: str | None = None,
    nested: bool = False,
    single_valued: frozenset[str] = frozenset(),
    label_lists: bool = False,
) -> Table:
    """The examples in `data`, with the `wanted` fields (None: all).

    `fields` is the order of a tuple's items, where "_" skips one. `sequences` says that a flat list
    is one sequence, unless the field `by` cuts it into several. `nested` says that a list of lists
    is sequences, not bags, even if the rows are independent. A list under the key of the label, or of
    a `single_valued` field, is a column. With `label_lists`, only a list of lists is.
    """
    with_by = wanted if by is None or wanted is None or by in wanted else (*wanted, by)
    locate: Callable[[int], str] = by_number
    starts: Offsets | None = None
    single = False
    framed = not isinstance(data, list) and is_frame(data)
    if framed:
        columns, names = frame_columns(data, with_by, locate)
        size = len(data)
    else:
        inputs, plain, unpack, unpack_record = _forms(
            fields, wanted, label, labelled, single_valued, label_lists
        )
        data = data if isinstance(data, list) else unpack(data)
        single = not isinstance(data, list) and _is_one_record(data, plain, sequences)
        rows, kinds = (unpack if sequences or nested else unpack_record).each(
            [data] if single else listed(data)
        )
        if not single and _holds_sequences(rows, kinds, plain, sequences or nested):
            rows, starts, locate = _flatten(rows, kinds)
            rows, kinds = unpack_record.each(rows)
        size = len(rows)
        tuples = kinds == {tuple}  # The commonest form, spared the slow checks of the others.
        if not tuples and all(issubclass(kind, dict) or issubclass(kind, Mapping) for kind in kinds):
            columns, names = record_columns(rows, with_by, locate)
            if not size or (not labelled and any(name in columns for name in inputs)):
                columns = {name: missing_column(size) for name in inputs} | columns
        elif tuples or (not (plain and list in kinds) and _are_rows(kinds)):
            columns, names = _tuple_columns(rows, fields, wanted, label, locate)
        else:
            columns, names = _plain_columns(rows, kinds, inputs, plain, locate)
    if label in columns:
        columns[label] = without_blanks(columns[label])
    if starts is None and by is not None and by in columns:
        return Table(columns, size, starts_by(columns[by], by, locate), locate, names, single=single)
    if by is not None and starts is None and size and (framed or labelled):
        raise DataError(f"the data has no field {by} to mark its sequences", hint=nearest(by, names))
    if starts is None and sequences and not framed:
        starts, single = np.array([0, size] if size else [0]), size > 0
    return Table(columns, size, starts, locate, names, single=single)


@lru_cache(256)
def _forms(
    fields: Names | None,
    wanted: Names | None,
    label: str | None,
    labelled: bool,
    single_valued: frozenset[str],
    label_lists: bool,
) -> tuple[Names, bool, Unpacker, Unpacker]:
    """The inputs, whether a bare value is an example, and how to unpack sequences and single records."""
    inputs = _inputs(fields, wanted, label)
    plain = len(inputs) == 1 and not (labelled and label not in (None, *inputs))
    needed = (*inputs, label) if labelled and label else inputs
    columns = single_valued.union([label] if label and not label_lists else ())
    return inputs, plain, Unpacker(needed, columns), Unpacker(needed, None)


def _inputs(fields: Names | None, wanted: Names | None, label: str | None) -> Names:
    """The fields that prediction needs. For running text, that is the label itself."""
    names = tuple(name for name in ((fields or ()) if wanted is None else wanted) if name != SKIPPED)
    return names if fields == (label,) else tuple(name for name in names if name != label)


def _is_record(item: Any) -> bool:
    return isinstance(item, tuple | dict | Mapping | np.void) or is_dataclass(item)


def _are_rows(kinds: set[type]) -> bool:
    return all(issubclass(kind, tuple | list) for kind in kinds)


def _is_one_record(data: Any, plain: bool, sequences: bool) -> bool:
    if isinstance(data, tuple):
        return not (plain or sequences or all(_is_record(item) or isinstance(item, list) for item in data))
    return isinstance(data, Mapping)


def _holds_sequences(items: list[Any], kinds: set[type], plain: bool, sequences: bool) -> bool:
    """Whether the items are sequences. A list of strings is one only where a string is an example."""
    if kinds == {tuple}:
        return not (items[0] and isinstance(items[0][-1], str)) and all(map(_is_record, items[0]))
    if not any(issubclass(kind, list) for kind in kinds):
        return False
    first = next((item for item in items if isinstance(item, list | tuple) and len(item)), None)
    if first is None or plain:
        return sequences or (first is not None and _is_record(first[0]))
    return all(_is_record(item) or isinstance(item, list) for item in first)


def _flatten(sequences: list[Any], kinds: set[type]) -> tuple[list[Any], Offsets, Callable[[int], str]]:
    for index, sequence in enumerate(() if kinds == {list} else sequences):
        if not isinstance(sequence, list | tuple):
            message = f"expected a list of examples, not a value of type {type(sequence).__name__}"
            raise DataError(message, f"sequence {index + 1}", "Give one sequence, or a list of sequences.")
    rows, starts = joined_lists(sequences)
    return rows, starts, sequence_locator(starts, "example")


def _orders(fields: Names | None, wanted: Names | None, label: str | None) -> dict[int, Names]:
    """What the items of a tuple stand for, by its length: all fields or the used ones, label or none."""
    inputs = _inputs(fields, wanted, label)
    whole: list[Names]
    if fields is None:
        whole = [(*inputs, label or SKIPPED)] if len(inputs) == 1 else []
    else:
        whole = [fields, tuple(name for name in fields if name in (*inputs, label))]
    orders: dict[int, Names] = {}
    for order in whole:
        orders.setdefault(len(order), order)
        unlabelled = tuple(name for name in order if name != label)
        orders.setdefault(len(unlabelled), unlabelled)
    orders.pop(0, None)
    return orders


def _tuple_columns(
    rows: list[Any],
    fields: Names | None,
    wanted: Names | None,
    label: str | None,
    locate: Callable[[int], str],
) -> tuple[dict[str, Column], Names]:
    width = len(rows[0])
    if (found := _places(fields, wanted, label, width)) is None:
        forms = " or ".join(f"({', '.join(order)})" for order in _orders(fields, wanted, label).values())
        hint = f"Give {forms}, or a dict." if forms else "Give dicts, which name their fields."
        raise DataError(f"cannot tell which fields these {width} values are", locate(0), hint)
    places, names = found
    if (columns := row_columns(rows, places, width, locate)) is None:
        row = next(row for row, values in enumerate(rows) if len(values) != width)
        raise DataError(f"{len(rows[row])} values, where the first example has {width}", locate(row))
    return columns, names


@lru_cache(256)
def _places(
    fields: Names | None, wanted: Names | None, label: str | None, width: int
) -> tuple[dict[str, int], Names] | None:
    """Where the wanted fields stand in a tuple of this length, and the names of all that it has."""
    if (order := _orders(fields, wanted, label).get(width)) is None:
        return None
    names = tuple(name for name in order if name != SKIPPED)
    return {
        name: at for at, name in enumerate(order) if name in names and (wanted is None or name in wanted)
    }, names


def _plain_columns(
    rows: Sequence[Any], kinds: set[type], inputs: Names, plain: bool, locate: Callable[[int], str]
) -> tuple[dict[str, Column], Names]:
    if kinds != {str} and any(map(_is_record, rows)):
        row = next((row for row, item in enumerate(rows) if type(item) is not type(rows[0])), 0)
        message = f"a {type(rows[row]).__name__}, where the first example is a {type(rows[0]).__name__}"
        raise DataError(message, locate(row), "Give every example in the same form.")
    if not plain:
        needed = f"the fields {', '.join(inputs)}" if len(inputs) > 1 else "a label"
        message = f"each example is a single value, but it needs {needed}"
        raise DataError(message, locate(0), "Give tuples or dicts. To read a file, give a Path.")
    return {inputs[0]: column_of_values(rows, inputs[0], locate)}, inputs
