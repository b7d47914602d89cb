"""Features that the user has worked out already: a dict or a list of names for each token.

They mean what they do to python-crfsuite. Each becomes an element of one bag, with its value as its amount.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from numbers import Number
from typing import Any

import numpy as np

from featurelang.runtime import MISSING, Codes, DataError, Floats, Offsets, kernel, offsets_of
from featurelang.table.column import Column
from featurelang.table.normal_form import without_blanks
from featurelang.table.python.containers import listed
from featurelang.table.python.values import column_of_values
from featurelang.table.sequences import Locate, joined_lists, sequence_locator
from featurelang.table.table import Table, by_number
from featurelang.table.text import Lexicon
from featurelang.table.text.byte_spans import (
    Coded,
    bytes_of,
    decoded,
    encode_words,
    intern_spans,
    merge_coded,
)

ATTRIBUTE = "attribute"
_NUMBERS = (float, int, np.number, np.bool_)
_NESTED = (dict, list, tuple, set, frozenset, Mapping)
_LARGEST = 1e18
_TOKENS_AT_ONCE = 500
"""So few that their names stay in the cache."""


class AttributeCodes:
    """A model's attributes, to be found with no Python dict, in which each would miss the cache."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.of = Lexicon.of(names, np.arange(len(names), dtype=np.int32)).codes


def attribute_table(data: Any, labelled: bool, sequences: bool, known: AttributeCodes | None = None) -> Table:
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
    columns[ATTRIBUTE] = firing_attributes(items, locate, known)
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


def attribute_column(tokens: list[Any], locate: Locate, known: AttributeCodes | None = None) -> Column:
    """Attributes whose value is 0 or False are listed too. Given the `known` ones, no others are.

    Where every value is 1 there are no amounts.
    """
    coded: list[Any] = []
    values: dict[int, float] = {}
    ends = [0]
    try:
        for first in range(0, len(tokens) or 1, _TOKENS_AT_ONCE):
            names: list[str] = []
            done = ends[-1]
            for token in tokens[first : first + _TOKENS_AT_ONCE]:
                _add_attributes(token, "", names, values, done, known is None)
                ends.append(done + len(names))
            coded.append(known.of(names) if known else _interned(names))
    except (TypeError, OverflowError) as error:
        hint = (
            "With no spec, or under data: crfsuite, a token is a list of names, or a dict from names to "
            "text, finite numbers, bools, lists of names or such dicts."
        )
        raise DataError(str(error), locate(len(ends) - 1), hint) from None
    except DataError as error:
        raise DataError(error.message, locate(len(ends) - 1), error.hint) from None
    if known:
        column = Column(coded[0] if len(coded) == 1 else np.concatenate(coded), known.names)
    else:
        column = decoded(merge_coded(coded))
    amounts = np.ones(ends[-1])
    if values:
        amounts[np.fromiter(values, np.int64)] = np.fromiter(values.values(), float, len(values))
    return summed_attributes(column.codes, column.values, np.array(ends), amounts)


def _interned(names: list[str]) -> Coded:
    data, spans = encode_words(names)
    return intern_spans(bytes_of(data), spans)


def summed_attributes(codes: Codes, names: Sequence[str], offsets: Offsets, amounts: Floats) -> Column:
    """A name that a token has twice stands once, with the sum of its values. It overwrites the arrays."""
    count, is_valued = _sum_repeats(codes, offsets, amounts)
    return Column(codes[:count], names, offsets, amounts[:count] if is_valued else None)


@kernel
def _sum_repeats(codes: Codes, offsets: Offsets, amounts: Floats) -> tuple[int, bool]:
    """Leaves out MISSING too. Returns how many codes are left, and whether any amount is not 1."""
    size = 2
    for row in range(len(offsets) - 1):
        while size < 8 * (offsets[row + 1] - offsets[row]):
            size *= 2
    places = np.zeros(size, np.int64)  # A hash table of the row's codes, by their places from 1.
    count = start = 0
    is_valued = False
    for row in range(len(offsets) - 1):
        for at in range(start, offsets[row + 1]):
            code, amount = codes[at], amounts[at]
            spot = code * 0x9E3779B1 >> 12 & size - 1
            while places[spot] > offsets[row] and codes[places[spot] - 1] != code:
                spot = spot + 1 & size - 1
            if places[spot] > offsets[row]:
                amounts[places[spot] - 1] += amount
                is_valued = True
            elif code != MISSING:
                codes[count], amounts[count] = code, amount
                places[spot] = count = count + 1
                is_valued |= amount != 1
        start, offsets[row + 1] = offsets[row + 1], count
    return count, is_valued


def without_zeros(column: Column) -> Column:
    """Indicators are faster than real values, so the amounts go if all that are left are 1."""
    if column.amounts is None:
        return column
    assert column.offsets is not None
    fires = column.amounts != 0
    amounts, offsets = column.amounts[fires], offsets_of(fires)[column.offsets]
    return Column(column.codes[fires], column.values, offsets, None if (amounts == 1).all() else amounts)


def firing_attributes(tokens: list[Any], locate: Locate, known: AttributeCodes | None = None) -> Column:
    column = attribute_column(tokens, locate, known)
    return column if known else without_zeros(column)


def _add_attributes(
    token: Any, prefix: str, names: list[str], values: dict[int, float], done: int, lists_zeros: bool
) -> None:
    """`values` gets those that are not 1, by their place. So many were `done` before these `names`."""
    items: Iterable[tuple[Any, Any]]
    if isinstance(token, dict) or (type(token) is not list and isinstance(token, Mapping)):
        items = token.items()
    elif isinstance(token, _NESTED) or _lists_names(token):
        items = zip(token, repeat(True))
    else:
        raise TypeError(f"the token is a {type(token).__name__}")
    for key, value in items:
        if type(key) is not str:
            key = _name_text(key)
        if type(value) is str:
            names.append(f"{prefix}{key}:{value}")
        elif value is True:
            names.append(prefix + key)
        elif value is False and not lists_zeros:
            pass
        elif type(value) is float or (type(value) is not dict and isinstance(value, _NUMBERS)):
            if not -_LARGEST < (amount := float(value)) < _LARGEST:
                message = f"{prefix + key!r} has the value {amount!r}"
                raise DataError(message, hint="Keep values finite and below 1e18, or leave the key out.")
            if amount != 1:
                values[done + len(names)] = amount
            names.append(prefix + key)
        elif isinstance(value, _NESTED):
            _add_attributes(value, f"{prefix}{key}:", names, values, done, lists_zeros)
        elif isinstance(value, (str, bytes)):
            names.append(f"{prefix}{key}:{_name_text(value)}")
        elif isinstance(value, Number):  # Such as a Decimal. The test is too slow to come earlier.
            _add_attributes({key: float(value)}, prefix, names, values, done, lists_zeros)  # type: ignore[arg-type]
        else:
            raise TypeError(f"{key!r} has the value {value!r}")


def _lists_names(token: Any) -> bool:
    """A frame's row has `items`, and iterating over it would drop the keys."""
    return isinstance(token, Iterable) and not isinstance(token, str | bytes) and not hasattr(token, "items")


def _name_text(name: Any) -> str:
    if isinstance(name, str):
        return str.__str__(name)
    if not isinstance(name, bytes):
        raise TypeError(f"the name {name!r} is not text")
    return name.decode("utf-8", "backslashreplace")
