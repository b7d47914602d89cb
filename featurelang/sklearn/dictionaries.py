"""The features that CRFsuite would make of feature dicts."""

from dataclasses import replace

import numpy as np

from featurelang.language import render_literal
from featurelang.runtime import Offsets
from featurelang.sparse import index_rows
from featurelang.table import ATTRIBUTE, Column

LABEL = "label"
_TRACE = 1e-12


def with_traces_of_zeros(column: Column, labels: Column) -> Column:
    """An attribute that is only ever 0 or False with some label still gets a weight for that label.

    A zero would not fire, so one of them becomes a value too small to change any score.
    """
    if column.amounts is None:
        return column
    assert column.offsets is not None
    is_zero = column.amounts == 0
    concerned = np.bincount(column.codes[is_zero], minlength=len(column.values)) > 0
    entries = np.flatnonzero(concerned[column.codes])
    own_labels = labels.codes.repeat(np.diff(column.offsets))[entries]
    pairs, distinct = index_rows(np.array([column.codes[entries], own_labels], np.int32))
    witnesses = np.empty(len(distinct), np.int64)
    witnesses[pairs] = entries
    amounts = column.amounts.copy()
    amounts[witnesses[np.bincount(pairs, ~is_zero[entries], len(distinct)) == 0]] = _TRACE
    return replace(column, amounts=amounts)


def dictionary_spec(labels: Column, starts: Offsets, all_states: bool, all_transitions: bool) -> str:
    """CRFsuite's features. None of them marks the first label of a sequence."""
    lines = [
        "data: crfsuite",
        f"model: crf(pairs={'all' if all_states else 'seen'})",
        ATTRIBUTE,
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
