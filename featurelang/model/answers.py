"""Giving answers the shape of the data that was asked about."""

from itertools import pairwise
from typing import Any

from featurelang.table import Table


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
