"""Records in JSON: one object a line, or an array of objects."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, TextIO, cast

import numpy as np

from featurelang.plugin import Batch, Predictions, Request, result_name
from featurelang.runtime import DataError, collector_paused, nearest, warn
from featurelang.table import (
    Chunk,
    Chunks,
    Source,
    Table,
    fold_name,
    missing_column,
    record_columns,
    without_blanks,
)
from featurelang_readers.records.lists import ListReader, token_table

_CHUNK_SIZE = 1 << 20
_parse = json.JSONDecoder(strict=False).raw_decode
_LINE_BREAK = re.compile(r"\n\s*")
_PAIR = re.compile(r'\[\s*("|\Z)')
_HINT = 'Write one whole object on each line, such as {"text": "Hello", "label": "greeting"}.'


class Jsonl(ListReader):
    """JSON objects, one a line or in an array. `by` names a field that marks sequences.

    With `lists`, each object is a sequence whose fields are lists, and `names` names its integer tags.
    """

    extensions = (".jsonl", ".ndjson", ".json")

    def __init__(
        self,
        *,
        by: str | None = None,
        lists: bool = False,
        names: list[str] | None = None,
        limit: int | None = None,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__(by, lists, names, limit, encoding)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        expected = [name for name in request.fields or () if request.labelled or name != request.label]
        seen: dict[str, None] = {}
        found: set[str] = set()

        def table_of(rows: list[Any], locate: Callable[[int], str]) -> Table:
            records, size, starts = [record for record, _ in rows], len(rows), None
            if self.lists:
                tokens = token_table(records, request, locate, self.names)
                columns, fields = dict(tokens.columns), tuple(tokens.field_names)
                size, starts, locate = tokens.size, tokens.starts, tokens.locate
            else:
                columns, fields = record_columns(records, self.wanted(request), locate)
            seen.update(dict.fromkeys(fields))
            found.update(columns)
            columns |= {name: missing_column(size) for name in expected if name not in columns}
            if request.label in columns:
                columns[request.label] = without_blanks(columns[request.label])
            return Table(columns, size, starts, locate, tuple(seen))

        @cache
        def result_key() -> str:
            """One for the whole output. A file can be looked through first, where a pipe cannot."""
            keys = {*seen, *(request.follows or ())}
            if source.path is not None and source.path.is_file():
                for batch in self._batches(source):
                    keys.update(*(record for record, _ in batch.examples))
            return result_name(request.label, keys)

        yield from self.batch_tables(self._batches(source), table_of, source, request, result_key)
        for name in expected:
            if seen and name not in found:
                warn(f"no line has the key {name}", source.name, nearest(name, seen))

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        """Each record keeps its own text, so that no number is rounded."""
        result_key, batch = cast(tuple[Callable[[], str], Batch], table.original)
        key = result_key() if batch.examples else ""
        if table.size and fold_name(key) in map(fold_name, table.fields):
            having = (fold_name(key) in map(fold_name, record) for record, _ in batch.examples)
            row = next((row for row, has in enumerate(having) if has), len(batch.examples) - 1)
            where = table.locate(row if table.starts is None or not self.lists else int(table.starts[row]))
            message = f"this record has the key {key}, which holds the predictions for those before it"
            raise DataError(message, where, f"Give the file by name, or give the first record a {key} too.")
        encode, name = json.JSONEncoder(ensure_ascii=False).encode, json.dumps(key, ensure_ascii=False)
        results = self.results_of(predictions, table.starts if self.lists else None)
        found, lines = (f"{name}: {encode(result)}}}" for result in results), []
        for record, text in batch.rows:
            if record is not None:
                opening = _LINE_BREAK.sub(" ", text) if "\n" in text else text
                text = f"{opening[:-1].rstrip()}{', ' if record else ''}{next(found)}"
            lines.append(text)
        sink.write("\n".join([*lines, ""]))

    def _batches(self, source: Source) -> Iterator[Batch]:
        chunks = Chunks(source, self.encoding, _CHUNK_SIZE)
        return json_batches(chunks, chunks.put_back)


def raise_error(error: DataError) -> None:
    raise error from None


def json_batches(
    chunks: Iterable[Chunk],
    put_back: Callable[[bytes], None],
    pairs: bool = False,
    refuse: Callable[[DataError], None] = raise_error,
) -> Iterator[Batch]:
    """Each row is a record and its text. A blank line has no record.

    With `pairs`, an array that starts with a string is a record too. If `refuse` returns, a line is skipped.
    """
    array_line, name = 0, ""  # Where the array that is being read opens.
    for chunk in chunks:
        text, name, line, at = chunk.data.decode(), chunk.name, chunk.first_line, 0
        rows: list[tuple[Any, str]] = []
        lines: list[int] = []
        with collector_paused():
            while at < len(text):
                start, end = at, at + 1
                if text[at] == "{" or (pairs and _PAIR.match(text, at)):
                    try:
                        record, end = _parse(text, at)
                    except (ValueError, RecursionError) as error:
                        if chunk.last or not _is_cut_short(error):
                            refuse(_refusal(error, f"{name}:{line}", line, text, at))
                            line, at = line + 1, text.index("\n", at) + 1
                            continue
                        put_back(text[at:].encode())
                        break
                    rows.append((record, text[at:end]))
                    lines.append(line)
                    end += text[end] == "\n"
                elif text[at] == ("]" if array_line else "["):
                    array_line = 0 if array_line else line
                    end += text[end] == "\n"
                elif (
                    text[at] == "\n" and not array_line and not text[text.rfind("\n", 0, at) + 1 : at].strip()
                ):
                    rows.append((None, ""))
                    lines.append(0)
                elif text[at] not in " \t\n,":
                    cause = "a code fence, not JSON" if text[at] == "`" else "not a JSON object"
                    refuse(DataError(f"this line is {cause}", f"{name}:{line}", _HINT))
                    array_line, end = array_line * (array_line != line), text.index("\n", at) + 1
                line, at = line + text.count("\n", start, end), end
        yield Batch(rows, np.array(lines, np.int64))
    if array_line:
        refuse(DataError("this array is never closed, so the file is cut short", f"{name}:{array_line}"))


def _is_cut_short(error: Exception) -> bool:
    """Whether the lines that follow may complete the record."""
    return isinstance(error, json.JSONDecodeError) and error.pos == len(error.doc)


def _refusal(error: Exception, where: str, line: int, text: str, start: int) -> DataError:
    cause = str(error)
    if isinstance(error, json.JSONDecodeError):
        later = text.count("\n", start, error.pos)
        cause = f"{error.msg} ({f'line {line + later}, ' * bool(later)}column {error.colno})"
    return DataError(f"this line is not JSON: {cause}", where, _HINT)
