"""Features that the user has worked out already, a dict or a list of names for each token.

They mean what they do to python-crfsuite. Each becomes an element of one bag-valued field.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from featurelang.extract.match.factors import LARGEST_VALUE
from featurelang.language import render_literal
from featurelang.runtime import Offsets, offsets_of
from featurelang.sklearn.inputs import InputError, token_locator
from featurelang.sparse import index_rows
from featurelang.table import Column, Table

FIELD, LABEL = "attribute", "label"
_NUMBERS = (int, float, np.number, np.bool_)
_TRACE = 1e-12
_NESTED = (dict, Mapping, list, tuple, set, frozenset)


def _text(name: Any) -> str:
    if isinstance(name, str):
        return str.__str__(name)
    if not isinstance(name, bytes):
        raise TypeError(f"the name {name!r} is not text")
    return name.decode("utf-8", "backslashreplace")


def _add_attributes(token: Any, prefix: str, amounts: dict[str, float]) -> None:
    if not isinstance(token, _NESTED):
        raise TypeError(f"the token is a {type(token).__name__}")
    for key, value in token.items() if isinstance(token, (dict, Mapping)) else zip(token, repeat(1.0)):
        name = prefix + (key if type(key) is str else _text(key))
        if isinstance(value, str):
            name, value = f"{name}:{value}", 1.0
        elif isinstance(value, _NUMBERS):
            value = float(value)
        elif isinstance(value, bytes):
            name, value = f"{name}:{_text(value)}", 1.0
        elif isinstance(value, _NESTED):
            _add_attributes(value, f"{name}:", amounts)
            continue
        else:
            raise TypeError(f"{key!r} has the value {value!r}")
        amounts[name] = amounts[name] + value if name in amounts else value


def attribute_table(tokens: list[Any], starts: Offsets) -> Table:
    """Attributes whose value is 0 or False are listed too."""
    names: list[str] = []
    values: list[float] = []
    ends, locate = [0], token_locator(starts)
    try:
        for token in tokens:
            own: dict[str, float] = {}
            _add_attributes(token, "", own)
            names += own
            values += own.values()
            ends.append(len(names))
    except (TypeError, OverflowError) as error:
        hint = (
            "With no spec, a token is a list of names, or a dict from names to text, finite numbers, "
            "bools, lists of names or such dicts."
        )
        raise InputError(str(error), locate(len(ends) - 1), hint) from None
    offsets, amounts = np.array(ends), np.array(values, np.float64)
    for at in np.flatnonzero(~(np.abs(amounts) < LARGEST_VALUE))[:1].tolist():
        where = locate(int(offsets.searchsorted(at, side="right")) - 1)
        raise InputError(f"{names[at]!r} has the value {values[at]!r}", where, "Keep values below 1e18.")
    return Table({FIELD: replace(Column.of(names, offsets), amounts=amounts)}, len(tokens), starts, locate)


def without_zeros(table: Table) -> Table:
    """Indicators are faster than real values, so the amounts go if all that are left are 1."""
    column = table.columns[FIELD]
    assert column.amounts is not None and column.offsets is not None
    fires = column.amounts != 0
    amounts = column.amounts[fires]
    offsets = offsets_of(fires)[column.offsets]
    fired = Column(column.codes[fires], column.values, offsets, None if (amounts == 1).all() else amounts)
    return replace(table, columns={FIELD: fired})


def with_traces_of_zeros(table: Table, labels: Column) -> Table:
    """An attribute that is only ever 0 or False with some label still gets a weight for that label.

    A zero would not fire, so one of them becomes a value too small to change any score.
    """
    column = table.columns[FIELD]
    assert column.amounts is not None and column.offsets is not None
    is_zero = column.amounts == 0
    concerned = np.bincount(column.codes[is_zero], minlength=len(column.values)) > 0
    entries = np.flatnonzero(concerned[column.codes])
    own_labels = labels.codes.repeat(np.diff(column.offsets))[entries]
    pairs, distinct = index_rows(np.array([column.codes[entries], own_labels], np.int32))
    witnesses = np.empty(len(distinct), np.int64)
    witnesses[pairs] = entries
    amounts = column.amounts.copy()
    amounts[witnesses[np.bincount(pairs, ~is_zero[entries], len(distinct)) == 0]] = _TRACE
    return replace(table, columns={FIELD: replace(column, amounts=amounts)})


def dictionary_spec(labels: Column, starts: Offsets, all_states: bool, all_transitions: bool) -> str:
    """CRFsuite's features. None of them marks the first label of a sequence."""
    lines = [
        f"label: {LABEL}",
        f"model: crf(pairs={'all' if all_states else 'seen'})",
        FIELD,
    ]
    if all_transitions:
        return "\n".join([*lines, f"{LABEL}[-1] & {LABEL}[-1] != START(1)", ""])
    follows = np.ones(len(labels) + 1, bool)
    follows[starts] = False
    rows = np.flatnonzero(follows)
    pairs = np.unique(labels.codes[rows - 1].astype(np.int64) * len(labels.values) + labels.codes[rows])
    names = list(map(render_literal, labels.values))
    for before, after in (divmod(pair, len(names)) for pair in pairs.tolist()):
        lines.append(f"{LABEL}[-1]={names[before]} & {LABEL}={names[after]}")
    return "\n".join([*lines, ""])
