"""Labels that are lists. An example with no labels has an empty bag, and an unlabelled one a lone MISSING."""

import numpy as np

from featurelang.language import Call, Constant, Expr, fields_of
from featurelang.runtime import MISSING, Bools, offsets_of, owners_of
from featurelang.table import Column, Table, without_blanks


def as_label_lists(column: Column, label: Expr, table: Table) -> Column:
    """The values of `label` in the table, with no repeats or blanks. A single value is a list of one."""
    column = without_blanks(Column(column.codes, column.values, column.offsets))
    if column.offsets is None:
        return Column(column.codes, column.values, np.arange(table.size + 1))
    owners, width = owners_of(column.offsets), len(column.values) + 1
    kept = column.codes >= 0
    # A blank cell is the only way for a table to say that there are no labels.
    if any(table.columns[name].offsets is not None for name in fields_of(label)):
        kept |= np.diff(column.offsets)[owners] == 1
    owners, codes = np.divmod(np.unique((owners * width + column.codes - MISSING)[kept]), width)
    offsets = offsets_of(np.bincount(owners, minlength=table.size))
    return Column((codes + MISSING).astype(np.int32), column.values, offsets)


def labelled_rows(labels: Column) -> Bools:
    """For single labels and for lists, whether each example is labelled."""
    if labels.offsets is None:
        return labels.codes >= 0
    return np.asarray(np.diff(offsets_of(labels.codes < 0)[labels.offsets]) == 0)


def separator_of(label: Expr | None) -> str:
    """What joins a list of labels in a cell, so that the spec can read it back."""
    for node in label.walk() if label else ():
        if isinstance(node, Call) and node.function.name == "split":
            return next((str(x.value) for x in node.arguments[1:] if isinstance(x, Constant)), ",")
    return ","
