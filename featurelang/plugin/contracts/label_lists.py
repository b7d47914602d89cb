"""Predictions that give each example any number of labels, and how they reach a reader's `write`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from featurelang.plugin.contracts.readers import Predictions
from featurelang.runtime import Bools
from featurelang.table import Column


@dataclass(slots=True, eq=False)
class ListPredictions(Predictions):
    """Its `best` is each row's likeliest label, which need not be chosen."""

    chosen: Bools = field(kw_only=True)
    """Rows by labels."""


class LabelList(str):
    """The labels of one example as one text. A format that has lists writes its `members`."""

    members: Sequence[str]

    @staticmethod
    def of(members: Sequence[str], separator: str) -> "LabelList":
        joined = LabelList(separator.join(members))
        joined.members = members
        return joined


def for_writing(found: Predictions, separator: str) -> Predictions:
    """With one label for each row: where there are lists, a `LabelList`."""
    if not isinstance(found, ListPredictions):
        return found
    lists = distinct_lists(found.chosen, found.labels)
    return Predictions([LabelList.of(members, separator) for members in lists.values], lists.codes)


def label_as_json(label: str) -> str | Sequence[str] | None:
    """The empty label is none: the model abstains."""
    return label.members if isinstance(label, LabelList) else label or None


def distinct_lists(chosen: Bools, labels: Sequence[str]) -> Column:
    """The labels that each row of a grid marks, as a tuple."""
    rows = Column.of(map(bytes, np.ascontiguousarray(chosen)))
    return Column(rows.codes, [tuple(compress(labels, row)) for row in rows.values])
