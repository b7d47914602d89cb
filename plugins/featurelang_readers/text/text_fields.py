"""Running text that is a field of records, in JSON Lines or Parquet."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from featurelang.plugin import Request
from featurelang.runtime import DataError, Offsets, nearest, offsets_of
from featurelang.table import Chunks, Locate, Source, run_locator
from featurelang_readers.records.json_text import json_batches
from featurelang_readers.records.jsonl import Jsonl
from featurelang_readers.records.parquet import Parquet

EXTENSIONS = (*Jsonl.extensions, *Parquet.extensions)

Records = list[dict[str, Any]]


class RecordLines(NamedTuple):
    """The lines of some records' texts. A blank one ends each, as a record is a document."""

    records: Records
    lines: list[str]
    starts: Offsets
    locate_record: Locate

    def place_of_line(self) -> Locate:
        """It holds no text."""
        return run_locator(self.starts, self.locate_record)


def record_lines(
    source: Source, chunks: Chunks, field: str, request: Request, refuse: Callable[[DataError], None]
) -> Iterator[RecordLines]:
    """If `refuse` returns, a record without text has no tokens. So has one whose text is null."""
    is_parquet = source.extension in Parquet.extensions
    for records, locate in _parquet(source, request) if is_parquet else _json(source, chunks, refuse):
        texts = []
        for number, record in enumerate(records):
            if not isinstance(text := record.get(field), str):
                if field not in record:
                    hint = f"{nearest(field, record) or ''} Name the text's field with field=.".lstrip()
                    refuse(DataError(f"this record has no field {field}", locate(number), hint))
                elif text is not None:
                    refuse(DataError(f"the field {field} is not text", locate(number)))
                text = ""
            texts.append([*text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), ""])
        starts = offsets_of(np.fromiter(map(len, texts), np.int64))
        yield RecordLines(records, [line for lines in texts for line in lines], starts, locate)


def _json(
    source: Source, chunks: Chunks, refuse: Callable[[DataError], None]
) -> Iterator[tuple[Records, Locate]]:
    def locator(lines: Offsets) -> Locate:
        return lambda row: f"{source.name}:{lines[row]}"

    for batch in json_batches(chunks, chunks.put_back, refuse=refuse):
        yield [record for record, _ in batch.examples], locator(batch.lines[batch.lines > 0])


def _parquet(source: Source, request: Request) -> Iterator[tuple[Records, Locate]]:
    """Read as for prediction, whose chunks are the smaller and keep every field."""
    for table in Parquet().tables(source, replace(request, fields=(), label=None, labelled=False)):
        frame: Any = table.original
        yield frame.to_pylist(), table.locate
