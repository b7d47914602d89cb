"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TextIO, cast

import numpy as np

from featurelang.plugin import Predictions, Request
from featurelang.runtime import DataError, nearest, warn
from featurelang.table import Chunk, Chunks, Source, Table, missing_column, record_columns, without_blanks
from featurelang_readers.base import RecordReader, chunk_size, result_name

_parse = json.JSONDecoder(strict=False).decode


@dataclass(frozen=True)
class _Original:
    lines: list[str]
    examples: list[int]
    result_name: str


class Jsonl(RecordReader):
    """One JSON object a line. `by` names a field that marks sequences."""

    extensions = (".jsonl", ".ndjson")

    def __init__(self, *, by: str | None = None, limit: int | None = None, encoding: str = "utf-8") -> None:
        super().__init__(by, limit, encoding)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        chunks = Chunks(source, self.encoding, 4 * chunk_size(request))
        wanted = self.wanted(request)
        expected = [name for name in request.fields or () if request.labelled or name != request.label]
        seen: dict[str, None] = {}
        found: set[str] = set()
        for chunk in chunks:
            lines = chunk.data.decode().split("\n")[:-1]
            examples = [index for index, line in enumerate(lines) if line and not line.isspace()]
            locate = chunk.locator(np.array(examples, np.int32))
            columns, fields = record_columns(_records(chunk, lines, examples), wanted, locate)
            seen |= dict.fromkeys(fields)
            found |= columns.keys()
            columns |= {name: missing_column(len(examples)) for name in expected if name not in columns}
            if request.label in columns:
                columns[request.label] = without_blanks(columns[request.label])
            table = Table(columns, len(examples), None, locate, tuple(seen))
            starts = self.sequence_starts(table)
            if starts is not None and len(starts) > 1 and not chunk.last:  # The last sequence may go on.
                starts = starts[:-1]
                end, examples = examples[starts[-1]], examples[: starts[-1]]
                chunks.put_back("\n".join([*lines[end:], ""]).encode())
                lines, table = lines[:end], table.take_rows(np.arange(len(examples)))
            if request.labelled and examples:
                yield replace(table, starts=starts)
            elif not request.labelled and lines:
                original = _Original(lines, examples, result_name(request.label, seen))
                yield replace(table, starts=starts, original=original)
        for name in expected:
            if seen and name not in found:
                warn(f"no line has the key {name}", source.name, nearest(name, seen))

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        original = cast(_Original, table.original)
        endings = [
            json.dumps({original.result_name: label}, ensure_ascii=False)[1:] for label in predictions.labels
        ]
        lines = [*original.lines, ""]
        for index, code in zip(original.examples, predictions.best.tolist(), strict=True):
            opening = lines[index].rstrip()[:-1].rstrip()
            lines[index] = f"{opening}{'' if opening.endswith('{') else ', '}{endings[code]}"
        sink.write("\n".join(lines))


def _records(chunk: Chunk, lines: list[str], examples: list[int]) -> list[dict[str, Any]]:
    records = []
    for index in examples:
        try:
            record = _parse(lines[index])
        except (ValueError, RecursionError) as error:
            cause = (
                f"{error.msg} (column {error.colno})" if isinstance(error, json.JSONDecodeError) else error
            )
            raise _refusal(chunk, lines, index, f"this line is not JSON: {cause}") from None
        if not isinstance(record, dict):
            raise _refusal(chunk, lines, index, "this line is not a JSON object")
        records.append(record)
    return records


def _refusal(chunk: Chunk, lines: list[str], index: int, message: str) -> DataError:
    line = lines[index].strip()
    hint = 'Write one whole object on each line, such as {"text": "Hello", "label": "greeting"}.'
    if line.startswith("["):
        message = "this is a JSON array, not JSON Lines"
        hint = "Write one object on each line, with no brackets around them and no commas between them."
    elif line.startswith("```"):
        message, hint = "this line is a code fence, not JSON", "Remove the lines of backticks."
    return DataError(message, f"{chunk.name}:{chunk.first_line + index}", hint)
