"""Features that the user has worked out already: a dict or a list of names for each token.

They mean what they do to python-crfsuite. Each becomes an element of one bag, with its value as its amount.
"""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any

import numpy as np

from featurelang.runtime import DataError, offsets_of, owners_of
from featurelang.table.column import Column
from featurelang.table.normal_form import without_blanks
from featurelang.table.python.attribute_codes import AttributeCodes, Scope, name_text
from featurelang.table.python.containers import listed
from featurelang.table.python.values import column_of_values
from featurelang.table.sequences import Locate, joined_lists, sequence_locator
from featurelang.table.table import Table, by_number

ATTRIBUTE = "attribute"
_NUMBERS = (float, int, np.number, np.bool_)
_NESTED = (dict, list, tuple, set, frozenset, Mapping)
_LARGEST = 1e18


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
    """Attributes whose value is 0 or False are listed too. Given the `known` ones, only those that fire are.

    Where every value is 1 there are no amounts.
    """
    known = known or AttributeCodes()
    codes: list[int] = []
    values: dict[int, float] = {}
    ends, has_repeats = [0], False
    try:
        for token in tokens:
            _add_attributes(token, known, known.root, codes, values)
            own = codes[ends[-1] :]
            has_repeats = has_repeats or len(set(own)) < len(own)
            ends.append(len(codes))
    except (TypeError, OverflowError) as error:
        hint = (
            "With no spec, or under data: crfsuite, a token is a list of names, or a dict from names to "
            "text, finite numbers, bools, lists of names or such dicts."
        )
        raise DataError(str(error), locate(len(ends) - 1), hint) from None
    except DataError as error:
        raise DataError(error.message, locate(len(ends) - 1), error.hint) from None
    amounts = None
    if values:
        amounts = np.ones(len(codes))
        amounts[np.fromiter(values, np.int64, len(values))] = np.fromiter(values.values(), float, len(values))
    column = Column(np.fromiter(codes, np.int32, len(codes)), known.names, np.array(ends), amounts)
    return with_repeats_summed(column) if has_repeats else column


def with_repeats_summed(names: Column) -> Column:
    """A name that a token has twice stands once, with the sum of its values."""
    assert names.offsets is not None
    keys = owners_of(names.offsets) * len(names.values) + names.codes
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    kept = firsts[groups] == np.arange(len(keys))
    sums = np.bincount(groups, names.amounts)[groups[kept]].astype(np.float64)
    return Column(names.codes[kept], names.values, offsets_of(kept)[names.offsets], sums)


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
    token: Any, known: AttributeCodes, scope: Scope, codes: list[int], values: dict[int, float]
) -> None:
    """`values` gets those that are not 1, by their place in `codes`."""
    items: Iterable[tuple[Any, Any]]
    if isinstance(token, dict) or (type(token) is not list and isinstance(token, Mapping)):
        items = token.items()
    elif isinstance(token, _NESTED):
        items = zip(token, repeat(True))
    else:
        raise TypeError(f"the token is a {type(token).__name__}")
    below, grows = scope.below, known.grows
    for key, value in items:
        if type(value) is str:
            try:
                own = below[key]
            except KeyError:
                own = known.under(scope, key)
            if (code := own.codes.get(value)) is not None:
                codes.append(code)
            elif grows:
                codes.append(known.add(own, value))
            continue
        if type(key) is not str:
            key = name_text(key)
        if value is True or value is False:
            amount: float = value
        elif type(value) is float or (type(value) is not dict and isinstance(value, _NUMBERS)):
            if not -_LARGEST < (amount := float(value)) < _LARGEST:
                message = f"{scope.prefix + key!r} has the value {amount!r}"
                raise DataError(message, hint="Keep values finite and below 1e18, or leave the key out.")
        elif isinstance(value, _NESTED):
            _add_attributes(value, known, below.get(key) or known.under(scope, key), codes, values)
            continue
        elif isinstance(value, (str, bytes)):
            _add_attributes({key: name_text(value)}, known, scope, codes, values)
            continue
        else:
            raise TypeError(f"{key!r} has the value {value!r}")
        if grows:
            code = known.add(scope, key) if (code := scope.codes.get(key)) is None else code
        elif not amount or (code := scope.codes.get(key)) is None:
            continue
        if amount != 1:
            values[len(codes)] = amount
        codes.append(code)
