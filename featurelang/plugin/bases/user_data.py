"""Anything that a user may pass as data, to checked tables."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any, BinaryIO, cast

from featurelang.plugin.bases.table_checks import check_shape, check_table
from featurelang.plugin.contracts.readers import PythonReader, Reader, Request, Schema
from featurelang.runtime import DataError, notice
from featurelang.table import Source, Table, table_from_python
from featurelang.table.numbers import holds_numbers

NO_NUMBER = frozenset({"NA", "NaN", "nan", "#N/A"})
"""How R, pandas, NumPy and Excel write a missing number."""


def read_all(reader: Reader, data: Any, request: Request) -> Iterator[Table]:
    """The examples in anything that a user may pass as data.

    That is text in the reader's format, a Path, a Source, an open file, a list of Paths or Sources,
    a Table, or Python data. Labelled data with no example is an error.
    """
    tables = _tables(reader, data, request)
    return _without_missing_marks(tables, request) if request.numbers else tables


def _without_missing_marks(tables: Iterable[Table], request: Request) -> Iterator[Table]:
    gaps: Counter[str] = Counter()
    for table in tables:
        yield _with_missing_numbers(table, request, gaps)
    if counts := [f"{count:,} in {name}" for name, count in sorted(gaps.items()) if count]:
        notice(f"NA, NaN and #N/A are read as missing numbers: {', '.join(counts)}.")


def _with_missing_numbers(table: Table, request: Request, gaps: Counter[str]) -> Table:
    """It adds the number of cells that it empties in each field to `gaps`."""
    for name in request.numbers & table.columns.keys():
        column = table.columns[name]
        if not holds_numbers(column) and not NO_NUMBER.isdisjoint(column.values):
            known = column.with_values([None if value in NO_NUMBER else value for value in column.values])
            gaps[name] += int(((known.codes < 0) & (column.codes >= 0)).sum())
            table = replace(table, columns={**table.columns, name: known})
    return table


def _tables(reader: Reader, data: Any, request: Request) -> Iterator[Table]:
    sources = None if isinstance(data, Table) else sources_of(data)
    if sources is None:
        table = data if isinstance(data, Table) else _table_of(reader, data, request)
        if request.labelled and not table.size:
            raise DataError("the data is empty: it has no examples")
        yield table
    fields = None
    for source in sources or ():
        examples = 0
        for table in reader.read(source, replace(request, follows=fields)):
            check_table(table, reader)
            examples += table.size
            fields = table.fields
            yield table
        if request.labelled and not examples:
            hint = None if source.text is None else "A str is the data itself. To read a file, give a Path."
            raise DataError("the data is empty: it has no examples", source.name, hint)


def sources_of(data: Any) -> list[Source] | None:
    if isinstance(data, (list, tuple)):
        if (
            not data
            or isinstance(data[0], (str, tuple, list, dict))
            or not isinstance(data[0], Source | os.PathLike)
        ):
            return None
        if not all(isinstance(item, Source | os.PathLike) for item in data):
            raise DataError("the list mixes files with other data", hint="Give every file as a Path.")
        return [item if isinstance(item, Source) else Source.of_path(item) for item in data]
    if isinstance(data, str):
        return [Source.of_text(data)]
    if isinstance(data, io.TextIOBase):
        return [Source.of_text(data.read(), str(getattr(data, "name", "<text>")))]
    if isinstance(data, io.IOBase):
        return [Source.of_stream(cast(BinaryIO, data), "<stream>")]
    return sources_of([data]) if isinstance(data, Source | os.PathLike) else None


@cache  # Testing against a protocol costs more than reading a sentence.
def _reads_python(kind: type) -> bool:
    return issubclass(kind, PythonReader)


def _table_of(reader: Reader, data: Any, request: Request) -> Table:
    if _reads_python(type(reader)):
        table = cast(PythonReader, reader).table_of(data, request)
        check_shape(table, reader)
        return table
    return python_table(reader.schema, data, request)


def python_table(schema: Schema, data: Any, request: Request, by: str | None = None) -> Table:
    """The usual reading of Python data, for a `table_of` to fall back on."""
    sequences = schema.sequences and request.whole_sequences
    return table_from_python(
        data,
        schema.fields,
        request.fields,
        request.label,
        sequences,
        request.labelled,
        by,
        schema.sequences,
        request.single_valued,
        request.label_lists,
    )
