"""A tag dictionary: a frequent value may only get the labels that it had in training."""

from collections.abc import Sequence

import numpy as np

from featurelang.extract import Examples, codes_by_value, recoded
from featurelang.language import Expr, Kind
from featurelang.runtime import Bools, SpecError, State, checked_array
from featurelang.table import Column, Value


class TagDictionary:
    def __init__(self, key: Expr, values: Sequence[Value], labels: Bools) -> None:
        self._key, self._values, self._labels = key, values, labels
        self._codes = codes_by_value(values)
        self._with_unknown = np.vstack([labels, np.ones((1, labels.shape[1]), bool)])

    @staticmethod
    def learn(key: Expr, examples: Examples, labels: Column, least: int) -> "TagDictionary":
        column = _single_values(key, examples)
        known = (column.codes >= 0) & (labels.codes >= 0)
        seen = np.zeros((len(column.values), len(labels.values)), bool)
        seen[column.codes[known], labels.codes[known]] = True
        frequent = np.flatnonzero(np.bincount(column.codes[known], minlength=len(seen)) >= least)
        return TagDictionary(key, [column.values[code] for code in frequent.tolist()], seen[frequent])

    @staticmethod
    def restore(key: Expr, state: State, label_count: int) -> "TagDictionary":
        labels = checked_array(state, "labels", np.bool_, (len(state["values"]), label_count))
        return TagDictionary(key, state["values"], labels)

    def state(self) -> State:
        return {"values": list(self._values), "labels": self._labels}

    def allowed(self, examples: Examples) -> Bools:
        return self._with_unknown[np.maximum(recoded(_single_values(self._key, examples), self._codes), -1)]


def _single_values(key: Expr, examples: Examples) -> Column:
    column = examples.column(key)
    if column.offsets is not None or key.kind is Kind.TUPLE:
        raise SpecError("a dictionary needs one value for each example", key.span)
    return column
