"""JSON Lines: one object a line."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TextIO, cast

import numpy as np

from featurelang.plugin import Predictions, Request
from featurelang.plugin.bases.reader import chunk_size
from featurelang.plugin.bases.records import RecordReader, result_name
from featurelang.runtime import Array, Bools, Codes, DataError, nearest, warn
from featurelang.table import (
    MISSING,
    Chunk,
    Chunks,
    Column,
    Source,
    Table,
    code_texts,
    column_of_values,
    keyed_columns,
    missing_column,
    without_blanks,
)
from featurelang_readers.json_members import Members, parse_json


@dataclass(frozen=True)
class _Original:
    data: bytes
    examples: Array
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
            members = Members.of(chunk.data)
            if members.has_other_lines:
                _check_lines(chunk)
            examples = members.lines
            locate = chunk.locator(examples)
            try:
                columns, fields = _columns(members, wanted, locate)
            except (ValueError, RecursionError, DataError) as error:
                _check_lines(chunk)
                if isinstance(error, DataError):
                    raise
                raise DataError(f"this is not JSON: {error}", chunk.place(0)) from None
            seen |= dict.fromkeys(fields)
            found |= columns.keys()
            columns |= {name: missing_column(len(examples)) for name in expected if name not in columns}
            if request.label in columns:
                columns[request.label] = without_blanks(columns[request.label])
            table = Table(columns, len(examples), None, locate, tuple(seen))
            starts, data = self.sequence_starts(table), chunk.data
            if starts is not None and len(starts) > 1 and not chunk.last:  # The last sequence may go on.
                starts = starts[:-1]
                end, examples = members.starts[starts[-1]], examples[: starts[-1]]
                chunks.put_back(data[end:])
                data, table = data[:end], table.take_rows(np.arange(len(examples)))
            if request.labelled and len(examples):
                yield replace(table, starts=starts)
            elif not request.labelled and data:
                original = _Original(data, examples, result_name(request.label, seen))
                yield replace(table, starts=starts, original=original)
        for name in expected:
            if seen and name not in found:
                warn(f"no line has the key {name}", source.name, nearest(name, seen))

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        original = cast(_Original, table.original)
        endings = [
            json.dumps({original.result_name: label}, ensure_ascii=False)[1:] for label in predictions.labels
        ]
        lines = original.data.decode().split("\n")
        for index, code in zip(original.examples.tolist(), predictions.best.tolist(), strict=True):
            opening = lines[index].rstrip()[:-1].rstrip()
            lines[index] = f"{opening}{'' if opening.endswith('{') else ', '}{endings[code]}"
        sink.write("\n".join(lines))


def _columns(
    members: Members, wanted: Sequence[str] | None, locate: Callable[[int], str]
) -> tuple[dict[str, Column], tuple[str, ...]]:
    keys = members.coded_keys()
    codes = {key: code for code, key in enumerate(keys.values)}
    unread = np.ones(len(keys), np.bool_)

    def column(name: str, alike: list[str]) -> Column:
        chosen = np.full(len(members.lines), MISSING)
        for key in reversed(alike):
            own = np.flatnonzero(keys.codes == codes[key])
            chosen[members.owners.take(own)] = own
        is_present = chosen >= 0
        present = chosen if is_present.all() else chosen[is_present]
        unread[present] = False
        if strings := members.strings(present):
            texts = code_texts(*strings)
            return Column(_spread(texts.codes, is_present, MISSING), texts.values)
        found, values = members.parsed(members.values, present)
        places = _spread(found, is_present, len(values))
        distinct = column_of_values([*values, None], name, lambda at: locate(int(np.argmax(places == at))))
        return distinct.take(places)

    found = keyed_columns(keys.values, wanted, column)
    if len(rest := np.flatnonzero(unread)) and not members.strings(rest):  # They too must be JSON.
        members.parsed(members.values, rest)
    return found


def _spread(codes: Codes, is_present: Bools, absent: int) -> Codes:
    if len(codes) == len(is_present):
        return codes
    spread = np.full(len(is_present), absent, np.int32)
    spread[is_present] = codes
    return spread


def _check_lines(chunk: Chunk) -> None:
    """Refuses the first line that is neither blank nor an object, in the parser's own words."""
    lines = chunk.data.decode().split("\n")
    for index in (index for index, line in enumerate(lines) if line.strip()):
        try:
            record = parse_json(lines[index])
        except (ValueError, RecursionError) as error:
            cause = (
                f"{error.msg} (column {error.colno})" if isinstance(error, json.JSONDecodeError) else error
            )
            raise _refusal(chunk, lines, index, f"this line is not JSON: {cause}") from None
        if not isinstance(record, dict):
            raise _refusal(chunk, lines, index, "this line is not a JSON object")


def _refusal(chunk: Chunk, lines: list[str], index: int, message: str) -> DataError:
    line = lines[index].strip()
    hint = 'Write one whole object on each line, such as {"text": "Hello", "label": "greeting"}.'
    if line.startswith("["):
        message = "this is a JSON array, not JSON Lines"
        hint = "Write one object on each line, with no brackets around them and no commas between them."
    elif line.startswith("```"):
        message, hint = "this line is a code fence, not JSON", "Remove the lines of backticks."
    return DataError(message, f"{chunk.name}:{chunk.first_line + index}", hint)
