"""Parquet files, through Arrow."""

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any, TextIO, cast

import numpy as np

from featurelang.plugin import Predictions, Request
from featurelang.plugin.bases.records import RecordReader, result_name, write_records
from featurelang.runtime import DataError, thread_count
from featurelang.table import Source, Table, frame_columns, match_fields, without_blanks

_TRAINING_ROWS = 1 << 19
_PREDICTION_ROWS = 1 << 14
_MANY_ROWS = 5_000
_BYTES_FOR_THREADS = 1 << 18


class Parquet(RecordReader):
    """A Parquet file. `by` names a field that marks sequences."""

    extensions = (".parquet",)

    def __init__(self, *, by: str | None = None, limit: int | None = None) -> None:
        super().__init__(by, limit)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with source.open() as stream:
            try:
                # The index of a Parquet file is at its end, so a pipe has to be read whole.
                whole = stream if stream.seekable() and not source.compressed else BytesIO(stream.read())
                file = pq.ParquetFile(whole, pre_buffer=False)
                # The file's own codes spare us hashing every row's text.
                if request.labelled and file.metadata.num_rows > _MANY_ROWS:
                    texts = [
                        field.name
                        for field in file.schema_arrow
                        if field.type in (pa.string(), pa.large_string())
                    ]
                    file = pq.ParquetFile(whole, metadata=file.metadata, read_dictionary=texts)
                yield from self._tables(file, source.name, request)
            except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
                raise DataError(f"cannot read this as Parquet: {error}", source.name) from None

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        records = cast(Any, table.original).to_pylist()
        write_records(records, result_name(request.label, table.fields), predictions, sink)

    def _tables(self, file: Any, name: str, request: Request) -> Iterator[Table]:
        import pyarrow as pa

        fields = tuple(file.schema_arrow.names)
        needed = [fields[index] for index in match_fields(fields, self.wanted(request), name).values()]
        rows = _TRAINING_ROWS if request.labelled else _PREDICTION_ROWS
        held: list[Any] = []
        done = 0
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        threads = thread_count() > 1 and sum(group.total_byte_size for group in groups) > _BYTES_FOR_THREADS
        columns = needed if request.labelled and needed else None
        for batch in file.iter_batches(rows, columns=columns, use_threads=threads):
            frame = pa.Table.from_batches([*held, batch])
            table = self._table(frame, name, done, fields, request)
            starts = self.sequence_starts(table)
            held = []
            if starts is not None and done + table.size < file.metadata.num_rows:
                starts = starts[:-1]  # The last sequence may go on.
                frame, held = frame.slice(0, starts[-1]), frame.slice(starts[-1]).to_batches()
                table = table.take_rows(np.arange(starts[-1]))
            done += table.size
            if table.size:
                yield replace(table, starts=starts, original=None if request.labelled else frame)

    def _table(self, frame: Any, name: str, first: int, fields: tuple[str, ...], request: Request) -> Table:
        def locate(row: int) -> str:
            return f"{name}, row {first + row + 1}"

        columns, _ = frame_columns(frame, self.wanted(request), locate)
        if request.label in columns:
            columns[request.label] = without_blanks(columns[request.label])
        return Table(columns, len(frame), None, locate, fields)
