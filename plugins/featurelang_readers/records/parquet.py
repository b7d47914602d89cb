"""Parquet files and folders of them, through Arrow."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from typing import Any, TextIO, cast
from urllib.parse import unquote
from uuid import UUID

import numpy as np

from featurelang.plugin import Predictions, Request, result_name, write_records
from featurelang.runtime import DataError, thread_count
from featurelang.table import Source, Table, fold_name, frame_columns, match_fields, without_blanks
from featurelang_readers.records.lists import ListReader, token_table

_TRAINING_ROWS = 1 << 19
_PREDICTION_ROWS = 1 << 14
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Parquet(ListReader):
    """A Parquet file, or a folder of parts. `by` names a field that marks sequences.

    With `lists`, each row is a sequence whose fields are lists, and `names` names its integer tags.
    """

    extensions = (".parquet",)

    def __init__(
        self,
        *,
        by: str | None = None,
        lists: bool = False,
        names: list[str] | None = None,
        limit: int | None = None,
    ) -> None:
        super().__init__(by, lists, names, limit)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        import pyarrow as pa

        fields: dict[str, None] = {}
        held, done = None, 0

        def table_of(frame: Any, first: int) -> Table:
            def locate(row: int) -> str:
                return f"{source.name}, row {first + row + 1}"

            if self.lists:
                stored = None if self.names else _stored_names(frame.schema.metadata, request.label)
                table = token_table(frame.to_pylist(), request, locate, self.names or stored)
                tag_names = {request.label: stored} if request.label and stored else {}
                return replace(table, fields=tuple(fields), original=frame, tag_names=tag_names)
            columns, _ = frame_columns(frame, self.wanted(request), locate)
            if request.label in columns:
                columns[request.label] = without_blanks(columns[request.label])
            table = Table(columns, len(frame), None, locate, tuple(fields), frame)
            return replace(table, starts=self.sequence_starts(table))

        for part, partition in _parts(source):
            try:
                for frame in self._frames(part, partition, fields, request):
                    if held is not None:
                        frame = pa.concat_tables([held, frame], promote_options="permissive")
                    table = table_of(frame, done)
                    if self.lists:
                        done += len(frame)
                        yield table
                        continue
                    if table.starts is not None and table.size:  # The last sequence may go on.
                        size = table.starts[-2]
                        held, table = frame.slice(size), table.take_rows(np.arange(size), table.starts[:-1])
                    done += table.size
                    if table.size:
                        yield replace(table, original=frame.slice(0, table.size))
            except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
                raise DataError(f"cannot read this as Parquet: {error}", part.name) from None
        if held is not None:
            yield table_of(held, done)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        records = cast(Any, table.original).to_pylist()
        write_records(
            records,
            result_name(request.label, table.fields),
            predictions,
            sink,
            table.starts if self.lists else None,
        )

    def _frames(
        self, part: Source, partition: dict[str, str], fields: dict[str, None], request: Request
    ) -> Iterator[Any]:
        """The rows of one file as Arrow tables. It adds the file's columns to `fields`."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        with part.open() as stream:
            # The index of a Parquet file is at its end, so a pipe has to be read whole.
            is_plain_file = part.path is not None and part.path.is_file() and not part.compressed
            whole = stream if is_plain_file else BytesIO(stream.read())
            file = pq.ParquetFile(whole, pre_buffer=False)
            names = file.schema_arrow.names
            fields.update(dict.fromkeys([*names, *partition]))
            uuids = [column.path for column in file.schema if column.logical_type.type == "UUID"]
            rows, needed = _PREDICTION_ROWS, None
            if request.labelled:
                rows = _PREDICTION_ROWS if self.lists else _TRAINING_ROWS
                needed = [names[at] for at in match_fields(names, self.wanted(request), part.name).values()]
                # The file's own codes spare us hashing every row's text.
                texts = [x.name for x in file.schema_arrow if x.type in (pa.string(), pa.large_string())]
                file = pq.ParquetFile(whole, metadata=file.metadata, read_dictionary=texts)
            for batch in file.iter_batches(rows, columns=needed or None, use_threads=thread_count() > 1):
                arrays = [_as_text(batch[at], name in uuids) for at, name in enumerate(batch.column_names)]
                frame = pa.table(arrays, batch.column_names, metadata=file.schema_arrow.metadata)
                for name in (name for name in partition if name not in names):
                    value = None if partition[name] == _NO_PARTITION else partition[name]
                    frame = frame.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(frame)))
                yield frame


def _stored_names(metadata: dict[bytes, bytes] | None, label: str | None) -> list[str] | None:
    """The names of the label's numbers, where Hugging Face's library has stored them."""
    with suppress(LookupError, TypeError, AttributeError, ValueError):
        features = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        feature = {fold_name(name): own for name, own in features.items()}[fold_name(label or "")]
        item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return list(map(str, item["names"]))
    return None


def _parts(source: Source) -> Iterator[tuple[Source, dict[str, str]]]:
    """Each file, with the fields that folders such as `label=spam` give its rows."""
    if source.path is None or not source.path.is_dir():
        yield source, {}
        return
    for path in sorted(source.path.rglob("*"), key=lambda path: _in_number_order(path.as_posix())):
        names = path.relative_to(source.path).parts
        if path.is_file() and not any(name.startswith((".", "_")) for name in names):
            pairs = (name.split("=", 1) for name in names[:-1] if "=" in name)
            yield Source.of_path(path), {unquote(key): unquote(value) for key, value in pairs}


def _in_number_order(name: str) -> str:
    """So that part-10 follows part-9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _as_text(array: Any, is_uuid: bool) -> Any:
    """UUIDs, and text that was stored as bytes, become strings. Any other column stays as it is."""
    import pyarrow as pa

    if is_uuid:
        raw = array.cast(pa.binary(16)).to_pylist()
        return pa.array([value and str(UUID(bytes=value)) for value in raw], pa.string())
    if array.type in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(
        array.type
    ):
        with suppress(pa.ArrowInvalid):
            return array.cast(pa.large_binary()).cast(pa.large_string())
    return array
