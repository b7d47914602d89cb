"""Records in JSON: one object a line, or an array of objects."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TextIO, cast

from featurelang.plugin import Batch, Predictions, Request, result_name
from featurelang.runtime import DataError, nearest, warn
from featurelang.table import (
    Chunks,
    Source,
    Table,
    fold_name,
    missing_column,
    record_columns,
    without_blanks,
)
from featurelang_readers.records.json_text import json_batches
from featurelang_readers.records.lists import ListReader, token_table

_CHUNK_SIZE = 1 << 20
_LINE_BREAK = re.compile(r"\n\s*")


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
