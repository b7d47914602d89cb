"""Rows of cells under a header, whether they come from delimited text or from a workbook."""

import csv
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import TextIO, cast

import numpy as np

from featurelang.plugin import Batch, Predictions, RecordReader, Request, result_name
from featurelang.runtime import Array, DataError, nearest, notice, warn
from featurelang.table import (
    SKIPPED,
    Column,
    NumberColumn,
    Table,
    column_of_values,
    compose,
    delimited_text,
    fold_name,
    is_formula,
    match_fields,
    without_blanks,
)
from featurelang_readers.records.decimals import Decimals

Row = list[str]

HEADER_WITHIN = 100
"""The number of rows in which a header is looked for."""


def filled(row: Row) -> int:
    """The number of cells, less the empty ones at the end."""
    return next((size for size in range(len(row), 0, -1) if row[size - 1].strip()), 0)


def find_header(rows: Sequence[Row], request: Request) -> tuple[int, int] | None:
    """How many of the spec's fields the header names, and its index. None if all the rows are blank.

    It is the first row that names the most. One that names none stands for the first row with any cell.
    """
    fields = set(map(fold_name, request.fields or (*request.texts, *request.numbers)))
    inputs = fields if request.labelled else fields - {fold_name(request.label)}
    best = None
    for index, row in enumerate(rows):
        named = fields.intersection(map(fold_name, row))
        # One word may as well be a cell of a table with no header.
        is_in_doubt = best is not None and len(named) == 1 and filled(rows[best[1]]) >= filled(row)
        if filled(row) and not is_in_doubt and not _is_directive(row):
            if best is None or len(named) > best[0]:
                best = len(named), index
            if named >= inputs:
                break
    return best


def _is_directive(row: Row) -> bool:
    """Excel's way to state the delimiter."""
    return row[0].lower().startswith("sep=") and len("".join(row).strip()) <= len("sep=;")


class SheetReader(RecordReader):
    """The base class of readers of sheets. `names` are the columns of one that has no header."""

    def __init__(
        self, names: Sequence[str], by: str | None, limit: int | None, encoding: str = "utf-8"
    ) -> None:
        super().__init__(by, limit, encoding)
        self.names = list(map(compose, names))
        fields = [name for name in self.names if name != SKIPPED]
        if len(set(fields)) < len(fields):
            raise ValueError("two columns have the same name")
        self.schema = replace(self.schema, fields=tuple(self.names) or None)

    def sheet(self, top: list[Row], name: str, request: Request) -> "Sheet":
        """The columns that a file's first rows show."""
        wanted = self.wanted(request)
        named, index = find_header(top, request) or (0, 0)
        needed = [x for x in request.fields or () if request.labelled or x != request.label]
        if self.names:
            index = next((at for at, row in enumerate(top) if filled(row)), 0)
            cells = set(map(fold_name, top[index])) - {""}
            if not (len(cells) >= len(self.names) - 1 and cells <= set(map(fold_name, self.names))):
                lacks_label = not request.labelled and len(top[index]) < len(self.names)
                names = [x for x in self.names if not (lacks_label and x == request.label)]
                return Sheet(name, names, None, wanted or [x for x in names if x != SKIPPED], request)
        elif needed and not named:
            message = f"this line should be the header, but it names none of the fields {', '.join(needed)}"
            form = f"data: {type(self).__name__.lower()}(label, title, text)"
            hint = f"If there is no header, name the columns in order, as in {form}."
            known = nearest(needed[0], (cell[:40] for cell in top[index]))
            raise DataError(message, f"{name}:{index + 1}", f"{hint} {known}")
        return Sheet(name, top[index], top[:index], wanted, request)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        sheet, batch = cast(tuple[Sheet, Batch], table.original)
        labels = ["'" * is_formula(label) + label for label in predictions.labels]
        rows = [row.copy() for row in batch.rows]
        for row, code in zip(Batch(rows, batch.lines).examples, predictions.best.tolist(), strict=True):
            row.insert(sheet.width, labels[code])
        text = None
        if sheet.has_bare_quotes:
            with suppress(csv.Error):  # A label may need quotes all the same.
                text = delimited_text(rows, sheet.delimiter, quoting=csv.QUOTE_NONE, quotechar=None)
        sink.write(text or delimited_text(rows, sheet.delimiter))


@dataclass
class Sheet:
    """The columns of one file."""

    name: str
    header: Row
    above: list[Row] | None
    """The rows above the header. None where the file has none, and the spec names the columns."""
    wanted: Sequence[str] | None
    request: Request
    decimals: Decimals | None = None
    delimiter: str = ","
    has_bare_quotes: bool = False
    """Quote marks are plain text in it."""

    def __post_init__(self) -> None:
        names = [name.strip() for name in self.header[: filled(self.header)]]
        self.width, self.line = len(names), 0 if self.above is None else len(self.above) + 1
        self.places = match_fields(names, self.wanted, f"{self.name}:{self.line or 1}")
        self._fields, self._folded = tuple(filter(None, names)), list(map(fold_name, names))
        self._result = result_name(self.request.label, names)
        self._opening: list[Row] = []
        if self.above is not None and self._fields != self.request.follows:
            self._opening = [
                *self.above,
                [*self.header[: self.width], self._result, *self.header[self.width :]],
            ]
        if any(filled(row) and not _is_directive(row) for row in self.above or ()):
            notice(f"The header is at {self.name}:{self.line}. What stands above it is not read as data.")

    def is_ragged(self, row: Row) -> bool:
        size = filled(row) if len(row) != self.width else 0
        return size > 0 and (len(row) < self.width or size > len(self.header))

    def batch(self, rows: list[Row], lines: Array) -> Batch:
        """Sets blank rows and repeats of the header aside, and refuses a row of another width."""
        width, suspect = self.width, {"", *self._folded}
        odd = [at for at, row in enumerate(rows) if len(row) != width or row[0].strip().casefold() in suspect]
        for index in odd:
            row, size, where = rows[index], filled(rows[index]), f"{self.name}:{lines[index]}"
            if not size:
                lines[index] *= width == len(row) == 1  # In one column, "" is an example.
                rows[index] = row if lines[index] or len(row) > 1 else []
            elif self.is_ragged(row):
                told = "the header has" if self.line else "the spec names"
                message = f"{len(row)} cell{'s' * (len(row) != 1)}, where {told} {width}"
                hint = "Give every row a cell for each column, and quote text that holds the delimiter."
                raise DataError(message, where, hint)
            elif self.line and width > 1 and fold_name(row[width - 1]) in suspect:
                names = list(map(fold_name, row[:width]))
                if names == self._folded:
                    hint = "Files that are joined end to end have such rows. If it is data, rename a column."
                    warn("this row repeats the header, and is not read as an example", where, hint)
                    lines[index] = 0
                    row.insert(width, self._result)
                elif all(names) and sorted(names) == sorted(self._folded):
                    message = "this row is the header with its columns in another order"
                    raise DataError(message, where, "Give the files one by one, and not joined.")
        opening, self._opening = self._opening, []
        return Batch(opening + rows, np.append(np.zeros(len(opening), np.int64), lines))

    def table(self, rows: list[Row], locate: Callable[[int], str]) -> Table:
        columns = {
            name: self._column(name, list(map(itemgetter(place), rows)), locate)
            for name, place in self.places.items()
        }
        if self.request.label in columns:
            columns[self.request.label] = without_blanks(columns[self.request.label])
        marks = dict(self.decimals.unusual) if self.decimals else {}
        return Table(columns, len(rows), None, locate, self._fields, decimal_marks=marks)

    def _column(self, name: str, cells: Row, locate: Callable[[int], str]) -> Column:
        def texts(cells: Row) -> Column:
            column = column_of_values(cells, name, locate)
            bare = [value.strip(" \t") or None for value in column.values]
            return column if bare == column.values else column.with_values(bare)

        is_plain = name in self.request.numbers and (not self.decimals or self.decimals.expects_point(name))
        if cells and is_plain:
            spelling, gaps = ",".join(cells), cells.count("")  # One string takes far less memory than many.
            with suppress(ValueError):
                numbers = np.array([cell or "nan" for cell in cells] if gaps else cells, np.float64)
                if "_" not in spelling and np.isfinite(numbers).sum() + gaps == len(cells):
                    if self.decimals and "." in spelling:
                        self.decimals.marks[name] = "."
                    return NumberColumn(numbers, lambda _: texts(spelling.split(",")))
        return self.decimals.with_points(name, texts(cells), locate) if self.decimals else texts(cells)
