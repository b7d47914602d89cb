"""The base class of readers whose data names its own fields."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import compress, count, pairwise
from typing import Any, NamedTuple

import numpy as np

from featurelang.plugin.bases.reader import BaseReader
from featurelang.plugin.contracts.label_lists import label_as_json
from featurelang.plugin.contracts.readers import Predictions, Request, Schema
from featurelang.runtime import Array, DataError, Offsets, nearest
from featurelang.table import Column, Source, Table, fold_name, starts_by

Tabulate = Callable[[list[Any], Callable[[int], str]], Table]
"""Makes a table of some examples, given a function that says where each came from."""

_LONG_SEQUENCE = 10_000


class Batch(NamedTuple):
    """Some rows of a file, in any form that its reader likes."""

    rows: list[Any]
    lines: Array
    """The line of each, from 1. A row that is no example, such as a blank line, has 0."""

    @property
    def examples(self) -> list[Any]:
        return self.rows if self.lines.all() else list(compress(self.rows, self.lines.tolist()))


class RecordReader(BaseReader):
    """For data that names its own fields, one of which may mark sequences."""

    def __init__(self, by: str | None, limit: int | None, encoding: str = "utf-8") -> None:
        super().__init__(limit, encoding)
        self.by = by
        self.schema = Schema(sequences=by is not None)

    def wanted(self, request: Request) -> tuple[str, ...] | None:
        if request.fields is None or self.by is None or self.by in request.fields:
            return request.fields
        return (*request.fields, self.by)

    def batch_tables(
        self, batches: Iterable[Batch], table_of: Tabulate, source: Source, request: Request, layout: object
    ) -> Iterator[Table]:
        """Tables of whole sequences. The `original` of each is `layout` and its batch, for `write`."""
        for table, batch in self._whole_sequences(batches, table_of, source.name):
            if table.size or (batch.rows and not request.labelled):
                yield replace(table, original=(layout, batch))

    def _whole_sequences(
        self, batches: Iterable[Batch], table_of: Tabulate, name: str
    ) -> Iterator[tuple[Table, Batch]]:
        def table(batch: Batch) -> Table:
            lines = batch.lines[batch.lines > 0]
            found = table_of(batch.examples, lambda row: f"{name}:{lines[row]}")
            return replace(found, starts=self.sequence_starts(found))

        held, looked_at = Batch([], np.empty(0, np.int64)), 0
        for batch in batches:
            if self.by is None:
                yield table(batch), batch
                continue
            rows, lines = held = Batch(held.rows + batch.rows, np.append(held.lines, batch.lines))
            if looked_at > _LONG_SEQUENCE and len(rows) < 2 * looked_at:  # This keeps the time linear.
                continue
            found = table(held)
            if found.starts is not None and len(found.starts) > 2:  # The last sequence may go on.
                size = found.starts[-2]
                end = np.flatnonzero(lines)[size]
                held = Batch(rows[end:], lines[end:])
                yield found.take_rows(np.arange(size), found.starts[:-1]), Batch(rows[:end], lines[:end])
            looked_at = len(held.rows)
        if held.rows:
            yield table(held), held

    @staticmethod
    def results_of(predictions: Predictions, starts: Offsets | None = None) -> list[Any]:
        """The labels as JSON values: one for each row, or a list for each sequence that `starts` marks."""
        values = list(map(label_as_json, predictions.labels))
        found = list(map(values.__getitem__, predictions.best.tolist()))
        return found if starts is None else [found[first:end] for first, end in pairwise(starts.tolist())]

    def sequence_starts(self, table: Table) -> Offsets | None:
        if self.by is None:
            return table.starts
        if not table.size:
            return np.zeros(1, np.int64)
        named: dict[str, Column] = {fold_name(name): column for name, column in table.columns.items()}
        column = table.columns.get(self.by, named.get(fold_name(self.by)))
        if column is None:
            message = f"there is no field {self.by} to mark the sequences"
            raise DataError(message, table.locate(0), nearest(self.by, table.fields))
        return starts_by(column, self.by, table.locate)


def result_name(label: str | None, fields: Iterable[str]) -> str:
    """The field that a prediction goes in: the label's own, unless the input has that."""
    taken = set(map(fold_name, fields))
    names = (f"predicted_{n}" if n > 1 else "predicted" if n else label for n in count())
    return next(name for name in names if name and fold_name(name) not in taken)
