"""A tag dictionary: a frequent value may only get the labels that it had in training."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from featurelang.extract import Examples, codes_by_value, recoded
from featurelang.language import Expr, Kind
from featurelang.plugin.bases.map_reduce import reduce_task
from featurelang.plugin.contracts.estimators import Decoding, Task
from featurelang.runtime import Array, Bools, SpecError, State, checked_array, offsets_of
from featurelang.sparse import Constraints, ScoreDecoder
from featurelang.table import Column, Value, merge_values

_Seen = tuple[Sequence[Value], Bools, Array]
"""Values, the labels that each had, and how often it had one."""


class TagDictionary:
    def __init__(self, key: Expr, values: Sequence[Value], labels: Bools) -> None:
        self._key, self._values, self._labels = key, values, labels
        self._codes = codes_by_value(values)
        self._with_unknown = np.vstack([labels, np.ones((1, labels.shape[1]), bool)])

    @staticmethod
    def learn(key: Expr, task: Task, least: int) -> "TagDictionary":
        task.examples.column(key)  # So that what the key learns is learnt from all the data.
        values, labels, counts = reduce_task(task, partial(_seen, key), _merged)
        frequent = np.flatnonzero(counts >= least)
        return TagDictionary(key, [values[code] for code in frequent.tolist()], labels[frequent])

    @staticmethod
    def restore(key: Expr, state: State, label_count: int) -> "TagDictionary":
        labels = checked_array(state, "labels", np.bool_, (len(state["values"]), label_count))
        return TagDictionary(key, state["values"], labels)

    def state(self) -> State:
        return {"values": list(self._values), "labels": self._labels}

    def allowed(self, examples: Examples, decoding: Decoding) -> Bools:
        """Rows by labels. It gives way in each sequence where it would leave no valid labelling."""
        codes = recoded(_single_values(self._key, examples), self._codes)
        allowed: Bools = self._with_unknown.take(np.maximum(codes, -1), axis=0)
        if decoding.forbidden is not None:
            constraints = Constraints(decoding.fixed, None, decoding.forbidden, examples.table.locate)
            decoder, starts = ScoreDecoder(allowed.shape[1]), examples.starts
            closest = decoder.best_path(allowed, starts, constraints)
            strays = ~allowed[np.arange(len(closest)), closest]
            if decoding.fixed is not None:
                strays &= decoding.fixed < 0
            allowed[np.repeat(np.diff(offsets_of(strays)[starts]) > 0, np.diff(starts))] = True
        return allowed


def _seen(key: Expr, task: Task) -> _Seen:
    column, labels = _single_values(key, task.examples), task.labels
    known = (column.codes >= 0) & (labels.codes >= 0)
    seen = np.zeros((len(column.values), len(labels.values)), bool)
    seen[column.codes[known], labels.codes[known]] = True
    return column.values, seen, np.bincount(column.codes[known], minlength=len(seen))


def _merged(parts: list[_Seen]) -> _Seen:
    values, new_codes = merge_values([part[0] for part in parts])
    seen, counts = np.zeros((len(values), parts[0][1].shape[1]), bool), np.zeros(len(values), np.int64)
    for (_, own_labels, own_counts), codes in zip(parts, new_codes, strict=True):
        seen[codes] |= own_labels
        counts[codes] += own_counts
    return values, seen, counts


def _single_values(key: Expr, examples: Examples) -> Column:
    column = examples.column(key)
    if column.offsets is not None or key.kind is Kind.TUPLE:
        raise SpecError("a dictionary needs one value for each example", key.span)
    return column
