"""The base class of readers whose data names its own fields, and writing records back."""

import json
import math
from collections.abc import Iterable
from itertools import count
from typing import Any, TextIO

import numpy as np

from featurelang.plugin.bases.reader import BaseReader
from featurelang.plugin.reading import Predictions, Request, Schema
from featurelang.runtime import DataError, Offsets, nearest
from featurelang.table import Column, Table, fold_name, starts_by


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
