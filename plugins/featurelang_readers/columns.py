"""Column files, as CoNLL shared tasks, CRF++ and Wapiti have them."""

import re
from collections.abc import Iterator
from functools import partial
from typing import TextIO, cast

import numpy as np

from featurelang.plugin import Predictions, Request, Schema
from featurelang.plugin.bases.reader import BaseReader, chunk_size
from featurelang.runtime import Array, DataError
from featurelang.table import SKIPPED, Chunk, Chunks, Source, Table, compose
from featurelang_readers.rows import Rows, Slots, after_sequence, split_on, split_on_spaces, starts_after

_TAB_BETWEEN_CELLS = re.compile(rb"[^ \t\n] *+\t[ \t]*+[^\n]")


class Columns(BaseReader):
    """One example a line in named columns, parted by tabs or spaces. A blank line ends a sequence."""

    def __init__(
        self, *names: str, missing: str | None = None, limit: int | None = None, encoding: str = "utf-8"
    ) -> None:
        super().__init__(limit, encoding)
        self.names = tuple(map(compose, names))
        self.fields = tuple(name for name in self.names if name != SKIPPED)
        self.missing = () if missing is None else (missing,)
        if not self.fields:
            raise ValueError("columns needs the names of the columns, as in columns(word, pos, chunk)")
        if repeated := [name for name in self.fields if self.fields.count(name) > 1]:
            raise ValueError(f"two columns are named {repeated[0]}")
        self.schema = Schema(self.names, sequences=True)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        names: tuple[str, ...] = ()
        tabs = seen_label = False
        cut = partial(after_sequence, request.whole_sequences)
        for chunk in Chunks(source, self.encoding, chunk_size(request), cut):
            if not names:
                tabs = b"\t" in chunk.data and bool(_TAB_BETWEEN_CELLS.search(chunk.data))
            rows = split_on(chunk.data, "\t") if tabs else split_on_spaces(chunk.data)
            breaks = rows.filled == 0
            if b"-DOCSTART-" in chunk.data:
                breaks[rows.starting_with(b"-DOCSTART-", np.flatnonzero(~breaks))] = True
            examples = np.flatnonzero(~breaks)
            if len(examples) and not names:
                names = self._names_for(int(rows.counts[examples[0]]), request)
            present = names or self.names
            if (ragged := rows.first_ragged(examples, len(present), len(present))) is not None:
                raise self._ragged(chunk, rows, ragged, present, tabs)
            wanted = self.fields if request.fields is None else request.fields
            places = {name: present.index(name) for name in self.fields if name in wanted and name in present}
            columns = rows.columns(
                examples, places, {request.label or SKIPPED: self.missing}, request.numbers
            )
            slots = None
            if not request.labelled:
                seen_label = seen_label or _has_text(rows, examples, present, request.label)
                slots = self._slots(rows, examples, present, request.label, seen_label, tabs)
            fields = tuple(name for name in present if name != SKIPPED)
            locate = chunk.locator(rows.lines.take(examples))
            yield Table(columns, len(examples), starts_after(breaks, examples), locate, fields, slots)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        sink.write(cast(Slots, table.original).fill(predictions))

    def _names_for(self, width: int, request: Request) -> tuple[str, ...]:
        if width == len(self.names) - 1 and not request.labelled:
            return tuple(name for name in self.names if name != request.label)
        return self.names

    def _slots(
        self, rows: Rows, examples: Array, names: tuple[str, ...], label: str | None, seen: bool, tabs: bool
    ) -> Slots:
        """The label's own place while the input has no label, and otherwise a new last column."""
        separator = "\t" if tabs else " "
        place = self.names.index(label) if label in self.fields and not seen else len(names)
        if place == len(names):
            return Slots(rows.data, rows.gaps(examples, place - 1, after=True), before=separator)
        return Slots(
            rows.data, rows.gaps(examples, place, after=False), after=separator * (label not in names)
        )

    def _ragged(self, chunk: Chunk, rows: Rows, row: int, names: tuple[str, ...], tabs: bool) -> DataError:
        found = int(rows.counts[row] if rows.counts[row] < len(names) else rows.filled[row])
        expected = "1 was" if len(names) == 1 else f"{len(names)} were"
        message = f"{found} column{'s' * (found != 1)}, where {expected} expected: {', '.join(names)}"
        if names != self.names:
            hint = "The first example has no label, so none may have one."
            if len(names) == 1:
                hint += " If a token holds a space, end every line with a tab and any label."
        elif tabs:
            hint = "This file has tabs, so every column must be parted by one tab. Name a spare column _."
        elif found > len(names):
            hint = "Name a spare column _. If a token holds a space, part the columns with tabs."
        else:
            hint = "Every line needs every column, and a line between sequences must be blank."
        return DataError(message, chunk.place(rows.extents[row, 0]), hint)


def _has_text(rows: Rows, examples: Array, names: tuple[str, ...], name: str | None) -> bool:
    return name in names and bool(np.diff(rows.column(examples, names.index(name))).any())
