"""Giving answers the shape of the data that was asked about."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from featurelang.labels import Entity, Scheme, find_spans
from featurelang.plugin import Predictions
from featurelang.table import Column, Table


class Answers:
    def __init__(self, nests: bool) -> None:
        """`nests` is false where rows are independent, so that blank lines in a file mean nothing."""
        self._nests = nests
        self._answers: list[Any] = []
        self._single = False

    def add(self, table: Table, answers: list[Any]) -> None:
        self._answers += answers
        self._single = table.single

    def add_rows(self, table: Table, rows: list[Any]) -> None:
        if table.starts is not None and (self._nests or table.original is None):
            rows = (
                [rows]
                if table.single
                else [rows[first:end] for first, end in pairwise(table.starts.tolist())]
            )
        self.add(table, rows)

    @property
    def result(self) -> Any:
        return self._answers[0] if self._single and self._answers else self._answers


class EntitiesByText(list[list[Entity]]):
    """A list that a notebook shows as texts with their entities."""


class RankedPath(NamedTuple):
    labels: list[str]
    probability: float


class LabelSpan(NamedTuple):
    """The tokens `start:end` of a sequence."""

    start: int
    end: int
    type: str


def spans_by_sequence(scheme: Scheme, table: Table, found: Predictions) -> list[list[LabelSpan]]:
    starts = np.array([0, table.size]) if table.starts is None else table.starts
    spans = find_spans(scheme, Column(found.best, found.labels), starts)
    firsts = starts[np.searchsorted(starts, spans.begins, side="right") - 1]
    types = map(spans.type_names.__getitem__, spans.types.tolist())
    listed = list(map(LabelSpan, (spans.begins - firsts).tolist(), (spans.ends - firsts).tolist(), types))
    return [listed[a:b] for a, b in pairwise(np.searchsorted(spans.begins, starts).tolist())]
