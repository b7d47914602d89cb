"""What the readers share: their common options, Python data, and writing predictions back."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar, TextIO

import numpy as np

from featurelang.plugin import Predictions, Request, Schema, python_table
from featurelang.runtime import DataError, Offsets, nearest
from featurelang.table import Column, Source, Spans, Table, fold_name, splice, starts_by

MEGABYTE = 1 << 20


class BaseReader(ABC):
    extensions: ClassVar[tuple[str, ...]] = ()
    schema: Schema
    by: str | None = None

    def __init__(self, limit: int | None, encoding: str = "utf-8") -> None:
        if limit is not None and limit < 1:
            raise ValueError("limit must be at least 1")
        try:
            "\n".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError(f'{encoding} is not a text encoding such as "latin-1" or "utf-16"') from None
        self.limit = limit
        self.encoding = encoding

    @abstractmethod
    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        """All the examples, whatever the limit."""

    def read(self, source: Source, request: Request) -> Iterator[Table]:
        return self.limited(self.tables(source, request), request)

    def table_of(self, data: Any, request: Request) -> Table:
        table = python_table(self.schema, data, request, self.by)
        return table if self.limit is None else next(self.limited([table], request))

    def limit_for(self, request: Request) -> int | None:
        return self.limit if request.labelled and request.training else None

    def limited(self, tables: Iterable[Table], request: Request) -> Iterator[Table]:
        """The first sequences, or the first examples where they are independent."""
        left = self.limit_for(request)
        if left is None:
            yield from tables
            return
        for table in tables:
            starts = table.starts if request.whole_sequences else None
            units = table.size if starts is None else len(starts) - 1
            if units > left:
                rows = left if starts is None else int(starts[left])
                kept = None if table.starts is None else np.append(table.starts[table.starts < rows], rows)
                table = table.take_rows(np.arange(rows), kept)
            yield table
            left -= units
            if left <= 0:
                return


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

    def sequence_starts(self, table: Table) -> Offsets | None:
        if self.by is None:
            return None
        if not table.size:
            return np.zeros(1, np.int64)
        named: dict[str, Column] = {fold_name(name): column for name, column in table.columns.items()}
        column = table.columns.get(self.by, named.get(fold_name(self.by)))
        if column is None:
            message = f"there is no field {self.by} to mark the sequences"
            raise DataError(message, table.locate(0), nearest(self.by, table.fields))
        return starts_by(column, self.by, table.locate)


def chunk_size(request: Request) -> int:
    """Prediction keeps a score for every row and label of a chunk, so its chunks are smaller."""
    return 8 * MEGABYTE if request.labelled else MEGABYTE


@dataclass(frozen=True)
class Slots:
    """The text of a chunk, and the span that each row's prediction takes the place of."""

    data: bytes
    spans: Spans
    before: str = ""
    after: str = ""

    def fill(self, predictions: Predictions, spellings: Sequence[str] | None = None) -> str:
        texts = [self.before + label + self.after for label in spellings or predictions.labels]
        return splice(self.data, self.spans, predictions.best, texts)


def result_name(label: str | None, fields: Iterable[str]) -> str:
    """The field that a prediction goes in: the label's own, unless the input has that."""
    taken = set(map(fold_name, fields))
    names = (f"predicted_{n}" if n > 1 else "predicted" if n else label for n in count())
    return next(name for name in names if name and fold_name(name) not in taken)


def write_records(
    records: Iterable[dict[str, Any]], name: str, predictions: Predictions, sink: TextIO
) -> None:
    """JSON Lines, with the predictions in the field `name`."""
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for record, code in zip(records, predictions.best.tolist(), strict=True):
        sink.write(encode(_finite(record) | {name: predictions.labels[code]}) + "\n")


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return list(map(_finite, value)) if isinstance(value, list | tuple) else value
