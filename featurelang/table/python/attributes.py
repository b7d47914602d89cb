"""Features that the user has worked out already: a dict or a list of names for each token.

They mean what they do to python-crfsuite. Each becomes an element of one bag, with its value as its amount.
"""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any

import numpy as np

from featurelang.runtime import DataError, Floats, offsets_of, owners_of
from featurelang.table.column import Column
from featurelang.table.normal_form import without_blanks
from featurelang.table.python.containers import listed
from featurelang.table.python.values import column_of_values
from featurelang.table.sequences import Locate, joined_lists, sequence_locator
from featurelang.table.table import Table, by_number

ATTRIBUTE = "attribute"
_NUMBERS = (float, int, np.number, np.bool_)
_NESTED = (dict, list, tuple, set, frozenset, Mapping)
_LARGEST = 1e18


def attribute_table(data: Any, labelled: bool, sequences: bool) -> Table:
    """From a list of tokens or a list of such lists. A token with its label is a pair.

    `sequences` says that a flat list is one sequence, and not independent examples.
    """
    items = [data] if isinstance(data, Mapping) else listed(unwrapped(data))
    first = next((item for item in items if not isinstance(item, list | tuple) or item), [])
    starts, flat = None, _is_token(first)
    if not flat:
        items, starts = joined_lists([listed(unwrapped(item)) for item in items])
    elif sequences:
        starts = np.array([0, len(items)])
    locate = by_number if starts is None else sequence_locator(starts, "token")
    columns = {}
    if items and (labelled or _is_pair(items[0])):
        for row in (row for row, item in enumerate(items) if not _is_pair(item)):
            raise DataError("this token has no label", locate(row), "Give each as a pair: (features, label).")
        columns["label"] = without_blanks(column_of_values([pair[1] for pair in items], "label", locate))
        items = [pair[0] for pair in items]
    columns[ATTRIBUTE] = without_zeros(attribute_column(items, locate))
    single = flat and (sequences or isinstance(data, Mapping))
    return Table(columns, len(items), starts, locate, single=single)


def unwrapped(sequence: Any) -> Any:
    """The tokens of python-crfsuite's ItemSequence, which cannot be iterated. Anything else stays."""
    return sequence if isinstance(sequence, Iterable) or not hasattr(sequence, "items") else sequence.items()


def _is_pair(item: Any) -> bool:
    is_two = isinstance(item, tuple) and len(item) == 2
    return is_two and isinstance(item[0], _NESTED) and not isinstance(item[1], _NESTED)


def _is_token(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and (isinstance(item[0], str | bytes) or _is_pair(item))
    return isinstance(item, (*_NESTED, str))


def attribute_column(tokens: list[Any], locate: Locate) -> Column:
    """Attributes whose value is 0 or False are listed too."""
    names: list[str] = []
    values: dict[int, float] = {}
    ends = [0]
    try:
        for token in tokens:
            _add_attributes(token, "", names, values)
            ends.append(len(names))
    except (TypeError, OverflowError) as error:
        hint = (
            "With no spec, or under data: crfsuite, a token is a list of names, or a dict from names to "
            "text, finite numbers, bools, lists of names or such dicts."
        )
        raise DataError(str(error), locate(len(ends) - 1), hint) from None
    offsets = np.array(ends)
    amounts = np.ones(len(names))
    if values:
        amounts[np.fromiter(values, np.int64)] = np.fromiter(values.values(), np.float64)
    column = _summed(Column.of(names, offsets), amounts)
    assert column.amounts is not None and column.offsets is not None
    for at in (~(np.abs(column.amounts) < _LARGEST)).nonzero()[0][:1].tolist():
        where = locate(int(column.offsets.searchsorted(at, side="right")) - 1)
        message = f"{column.values[column.codes[at]]!r} has the value {column.amounts.item(at)!r}"
        raise DataError(message, where, "Keep values below 1e18.")
    return column


def _summed(names: Column, amounts: Floats) -> Column:
    """A name that a token has twice stands once, with the sum of its values."""
    assert names.offsets is not None
    keys = owners_of(names.offsets) * len(names.values) + names.codes
    ordered = keys.copy()
    ordered.sort()
    if not (ordered[1:] == ordered[:-1]).any():
        return Column(names.codes, names.values, names.offsets, amounts)
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    kept = firsts[groups] == np.arange(len(keys))
    sums = np.bincount(groups, amounts)[groups[kept]]
    return Column(names.codes[kept], names.values, offsets_of(kept)[names.offsets], sums)


def without_zeros(column: Column) -> Column:
    """Indicators are faster than real values, so the amounts go if all that are left are 1."""
    assert column.amounts is not None and column.offsets is not None
    fires = column.amounts != 0
    amounts, offsets = column.amounts[fires], offsets_of(fires)[column.offsets]
    return Column(column.codes[fires], column.values, offsets, None if (amounts == 1).all() else amounts)


def _text(name: Any) -> str:
    if isinstance(name, str):
        return str.__str__(name)
    if not isinstance(name, bytes):
        raise TypeError(f"the name {name!r} is not text")
    return name.decode("utf-8", "backslashreplace")


def _add_attributes(token: Any, prefix: str, names: list[str], values: dict[int, float]) -> None:
    """`values` gets those that are not 1, by their place in `names`."""
    if not isinstance(token, _NESTED):
        raise TypeError(f"the token is a {type(token).__name__}")
    for key, value in token.items() if isinstance(token, (dict, Mapping)) else zip(token, repeat(True)):
        if type(key) is not str:
            key = _text(key)
        if type(value) is str:
            names.append(f"{prefix}{key}:{value}")
        elif value is True:
            names.append(prefix + key)
        elif value is False or (type(value) is not dict and isinstance(value, _NUMBERS)):
            values[len(names)] = float(value)
            names.append(prefix + key)
        elif isinstance(value, _NESTED):
            _add_attributes(value, f"{prefix}{key}:", names, values)
        elif isinstance(value, (str, bytes)):
            names.append(f"{prefix}{key}:{_text(value)}")
        else:
            raise TypeError(f"{key!r} has the value {value!r}")
