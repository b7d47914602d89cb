"""Text with one sequence a line, of tokens or of characters."""

import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TextIO, cast

import numpy as np

from featurelang.plugin import DOCUMENT, BaseReader, Predictions, Request, Schema, chunk_size, python_table
from featurelang.runtime import DataError, Offsets, warn
from featurelang.table import (
    Chunk,
    Chunks,
    Column,
    Source,
    Table,
    after_blank_line,
    after_line,
    compose,
    is_frame,
    listed,
    normalised,
    run_locator,
)
from featurelang.table.text import split_characters, split_lines, split_runs
from featurelang_readers.records.json_text import raise_error
from featurelang_readers.text.text_fields import EXTENSIONS, RecordLines, record_lines

_RECORD_BYTES = 1 << 20
_OPENING, _CLOSING = "<s>", "</s>"
_NOT_BLANK = np.array([byte not in b" \t\r\n" for byte in range(129)])


@dataclass
class _Documents:
    """Numbers the parts of one source that blank lines divide, from chunk to chunk."""

    source: str
    latest: int = 1

    def of(self, line_lengths: Offsets) -> Column:
        blanks, first = np.cumsum(line_lengths == 0, dtype=np.int32), self.latest
        self.latest += int(blanks.max(initial=0))
        names = [f"{self.source}, part {number}" for number in range(first, self.latest + 1)]
        return Column(blanks.repeat(line_lengths), names)


class _RunningText(BaseReader):
    def __init__(
        self,
        *,
        field: str | None = None,
        skip_bad_lines: bool = False,
        limit: int | None = None,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__(limit, encoding)
        self._field, self._skip = field, _report if skip_bad_lines else None
        self._refuse = self._skip or raise_error

    @abstractmethod
    def split(self, lines: Sequence[str]) -> Column:
        """A bag for each line, in NFC."""

    def split_chunk(self, chunk: Chunk) -> Column:
        return self.split(_lines(chunk.data))

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        cut = after_blank_line if request.documents and not request.labelled else after_line
        documents = _Documents(source.name)
        may_be_records = self._field is not None and source.text is None and source.extension != ".txt"
        if may_be_records or source.extension in EXTENSIONS:
            chunks = Chunks(source, self.encoding, _RECORD_BYTES, skip=self._skip)
            for found in record_lines(source, chunks, self._field or "text", request, self._refuse):
                yield self._table(self.split(found.lines), found.place_of_line(), found, request, documents)
            return
        for chunk in Chunks(source, self.encoding, chunk_size(request), cut, skip=self._skip):
            place = chunk.locator(range(len(chunk.data)))
            yield self._table(self.split_chunk(chunk), place, chunk.data, request, documents)

    def table_of(self, data: Any, request: Request) -> Table:
        """A list of strings is a list of lines. A list of lists is sequences that are already split."""
        items = data if is_frame(data) or isinstance(data, dict) else listed(data)
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            bags, original = self.split(items), items
        else:
            given = python_table(self.schema, items, replace(request, whole_sequences=True))
            column = given.columns.get(cast(str, self.schema.label))
            if column is None or given.starts is None:
                return given
            if column.offsets is not None or (column.codes < 0).any():
                raise DataError("every item of a sequence must be text", hint="Give lists of strings.")
            bags, original = replace(column, offsets=given.starts), None
        table = self._table(bags, lambda line: f"sequence {line + 1}", original, request, _Documents("list"))
        return table if self.limit is None else next(self.limited([table], request))

    def lines(self, table: Table) -> list[str]:
        """The user's own line for each sequence of a table that was read for prediction."""
        if isinstance(table.original, RecordLines):
            return table.original.lines
        if table.original is None:
            assert table.starts is not None
            items = table.columns[cast(str, self.schema.label)].decode()
            join = cast(str, self.schema.text_separator).join
            return [join(map(str, items[start:end])) for start, end in pairwise(table.starts.tolist())]
        return (
            _lines(table.original) if isinstance(table.original, bytes) else cast(list[str], table.original)
        )

    def records(self, table: Table) -> tuple[list[dict[str, Any]], Offsets] | None:
        found = table.original
        return (found.records, found.starts) if isinstance(found, RecordLines) else None

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        """Each line, then a tab and what was predicted at each of its positions."""
        assert table.starts is not None
        predicted = [predictions.labels[code] for code in predictions.best.tolist()]
        join = cast(str, self.schema.text_separator).join
        for line, (start, end) in zip(self.lines(table), pairwise(table.starts.tolist()), strict=True):
            sink.write(f"{line}\t{join(predicted[start:end])}\n" if start < end else f"{line}\n")

    def _table(
        self,
        bags: Column,
        place: Callable[[int], str],
        original: object,
        request: Request,
        documents: _Documents,
    ) -> Table:
        if not isinstance(original, bytes) or b"<" in original:
            bags = _without_edge_marks(bags, place, self._refuse)
        offsets = bags.offsets
        assert offsets is not None
        locate = run_locator(offsets, place)
        columns = {cast(str, self.schema.label): Column(bags.codes, bags.values)}
        if request.documents:
            columns[DOCUMENT] = documents.of(np.diff(offsets))
        if request.labelled:
            is_new = np.empty(len(offsets), np.bool_)
            is_new[0], is_new[1:] = True, offsets[1:] > offsets[:-1]
            return Table(columns, len(bags.codes), offsets[is_new], locate)
        return Table(columns, len(bags.codes), offsets, locate, original=original)


class Tokens(_RunningText):
    """Running text with one sequence a line, and spaces or tabs between its tokens: word."""

    schema = Schema(("word",), label="word", sequences=True, text_separator=" ", splits_at_blanks=True)

    def split(self, lines: Sequence[str]) -> Column:
        return normalised(split_runs(lines, _NOT_BLANK))

    def split_chunk(self, chunk: Chunk) -> Column:
        bags = split_lines(chunk.data)
        return bags if chunk.data.isascii() else normalised(bags)


class Characters(_RunningText):
    """Running text with one sequence a line, and an example for each character: char."""

    schema = Schema(("char",), label="char", sequences=True, text_separator="")

    def split(self, lines: Sequence[str]) -> Column:
        trimmed = [line.rstrip(" \t\r\n") for line in lines]
        is_composed = unicodedata.is_normalized("NFC", "\n".join(trimmed))
        return split_characters(trimmed if is_composed else list(map(compose, trimmed)))


def _lines(data: bytes) -> list[str]:
    return data.decode().split("\n")[:-1]


def _report(error: DataError) -> None:
    warn(f"skipped: {error.message}", error.where)


def _without_edge_marks(
    bags: Column, place: Callable[[int], str], refuse: Callable[[DataError], None]
) -> Column:
    """Drops a literal <s> that opens a line and a </s> that closes one. The model adds its own."""
    marks = [mark for mark in (_OPENING, _CLOSING) if mark in bags.values]
    if not marks:
        return bags
    assert bags.offsets is not None
    dropped = np.zeros(len(bags.codes), np.bool_)
    for mark in marks:
        positions = np.flatnonzero(bags.codes == bags.values.index(mark))
        lines = np.searchsorted(bags.offsets, positions, side="right") - 1
        edges = bags.offsets[lines] if mark == _OPENING else bags.offsets[lines + 1] - 1
        for stray in np.unique(lines[positions != edges]).tolist():
            message = f"{mark} may only {'open' if mark == _OPENING else 'close'} a line"
            refuse(DataError(message, place(stray), "Put each sentence on a line of its own."))
            dropped[bags.offsets[stray] : bags.offsets[stray + 1]] = True
        dropped[positions] = True
    offsets = bags.offsets - np.searchsorted(np.flatnonzero(dropped), bags.offsets)
    kept = Column(bags.codes[~dropped], bags.values, offsets)
    return kept.with_values([None if value in marks else value for value in bags.values])
