"""Column files, as CoNLL shared tasks, CRF++ and Wapiti have them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import TextIO, cast

import numpy as np

from featurelang.plugin import BaseReader, Predictions, Request, Schema, chunk_size
from featurelang.runtime import Array, Bools, DataError, notice, warn
from featurelang.table import SKIPPED, Chunk, Chunks, Column, Source, Table, after_sequence, compose
from featurelang_readers.columns.rows import Rows, Slots, split_on, split_on_spaces, starts_after

_NO_ROWS = np.empty(0, np.int64)
_TAB_BETWEEN_CELLS = re.compile(rb"(?m)^(?! *#[^\t\n]* )[ \t]*+[^\t\n]++\t[ \t]*+[^\n]")


@dataclass(frozen=True)
class _Lines:
    """A chunk's lines, parted in one of the two ways."""

    rows: Rows
    tabs: bool
    breaks: Bools
    plain: Array
    """The rows that must be examples."""
    hashed: Array
    """The rows that start with #, which are examples if they fit the columns, and otherwise comments."""

    def fitting(self, rows: Array, width: int) -> Array:
        return np.asarray(rows[(self.rows.counts[rows] >= width) & (self.rows.filled[rows] <= width)])

    def hashed_examples(self, width: int) -> Array:
        """A spreadsheet pads a comment with empty cells, which must not make it fit."""
        rows = self.fitting(self.hashed, width)
        return np.asarray(rows[[not _is_padded_text(self.rows, row, width) for row in rows.tolist()]])

    def have(self, width: int) -> bool:
        if len(self.plain):
            return self.rows.first_ragged(self.plain, width, width) is None
        return bool(len(self.fitting(self.hashed, width)))


class Columns(BaseReader):
    """One example a line in named columns, parted by tabs or spaces. A blank line ends a sequence."""

    def __init__(
        self,
        *names: str,
        missing: str | None = None,
        comment: str | None = None,
        limit: int | None = None,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__(limit, encoding)
        self.names = tuple(map(compose, names))
        self.fields = tuple(name for name in self.names if name != SKIPPED)
        self.missing = () if missing is None else (missing,)
        self.comment = comment
        if comment is not None and comment.split() != [comment]:
            raise ValueError('comment must be the text that starts one, without spaces, such as "#"')
        if not self.fields:
            raise ValueError("columns needs the names of the columns, as in columns(word, pos, chunk)")
        if repeated := [name for name in self.fields if self.fields.count(name) > 1]:
            raise ValueError(f"two columns are named {repeated[0]}")
        self.schema = Schema(self.names, sequences=True)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        names: tuple[str, ...] = ()
        tabs = seen_label = warned = False
        cut = partial(after_sequence, request.whole_sequences)
        for chunk in Chunks(source, self.encoding, chunk_size(request), cut):
            if not names:
                tabs = b"\t" in chunk.data and bool(_TAB_BETWEEN_CELLS.search(chunk.data))
            lines, found = self._parted(chunk, tabs, [names] if names else self._layouts(request))
            if found and not names and len(lines.plain):
                _warn_of_quotes(lines.rows.texts(lines.plain[0]), chunk.locator(lines.plain)(0))
            rows, examples = lines.rows, lines.plain
            if not names and _opens_with_title(rows, examples, len(found)):
                notice(
                    f"The line at {chunk.locator(examples)(0)} is taken for a title, and not read as data."
                )
                examples = examples[1:]
            names = names or found
            present = names or self.names
            if len(hashed := lines.hashed_examples(len(present))):
                examples = np.insert(examples, examples.searchsorted(hashed), hashed)
            starts, locate = starts_after(lines.breaks, examples), chunk.locator(examples)
            wanted = self.fields if request.fields is None else request.fields
            places = {name: present.index(name) for name in self.fields if name in wanted and name in present}
            columns = rows.columns(examples, places, {request.label or SKIPPED: self.missing})
            if len(hashed) and request.labelled and request.label in columns and not warned:
                doubtful = _likely_comments(columns[request.label], examples.searchsorted(hashed), starts)
                if warned := bool(len(doubtful)):
                    hint = 'If such lines are comments, skip them with columns(…, comment="#").'
                    warn("this line starts with # and is read as an example", locate(doubtful[0]), hint)
            slots = None
            if not request.labelled:
                seen_label = seen_label or _has_text(rows, examples, present, request.label)
                slots = self._slots(rows, examples, present, request.label, seen_label, lines.tabs)
            fields = tuple(name for name in present if name != SKIPPED)
            yield Table(columns, len(examples), starts, locate, fields, slots)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        sink.write(cast(Slots, table.original).fill(predictions))

    def _layouts(self, request: Request) -> list[tuple[str, ...]]:
        """The columns that a file may have."""
        unlabelled = tuple(name for name in self.names if name != request.label)
        return [self.names] if request.labelled or not unlabelled else [self.names, unlabelled]

    def _parted(
        self, chunk: Chunk, tabs: bool, layouts: list[tuple[str, ...]]
    ) -> tuple[_Lines, tuple[str, ...]]:
        """The lines and their columns. Single tabs part them if that fits, and otherwise runs of blanks."""
        split = cache(partial(self._split, chunk.data))
        for names in layouts:
            for way in (True, False) if tabs else (False,):
                if split(way).have(len(names)):
                    return split(way), names
        lines = split(tabs)
        if not len(lines.plain):
            return lines, ()
        names = next((x for x in layouts if len(lines.fitting(lines.plain[:1], len(x)))), layouts[0])
        ragged = lines.rows.first_ragged(lines.plain, len(names), len(names))
        raise self._ragged(chunk, lines.rows, cast(int, ragged), names, tabs)

    def _split(self, data: bytes, tabs: bool) -> _Lines:
        rows = split_on(data, "\t") if tabs else split_on_spaces(data)
        breaks = rows.filled == 0
        is_plain = ~breaks

        def take_out(prefix: bytes) -> Array:
            found = rows.starting_with(prefix, np.flatnonzero(is_plain)) if prefix in data else _NO_ROWS
            is_plain[found] = False
            return found

        breaks[take_out(b"-DOCSTART-")] = True
        if self.comment:
            take_out(self.comment.encode())
        hashed = take_out(b"#")
        return _Lines(rows, tabs, breaks, np.flatnonzero(is_plain), hashed)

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
            hint = "This file has tabs. Put one between each two columns, and name a spare column _."
        elif found > len(names):
            hint = "Name a spare column _. If a token holds a space, part the columns with tabs."
        else:
            hint = "Every line needs every column, and a line between sequences must be blank."
        return DataError(message, chunk.place(rows.extents[row, 0]), hint)


def _is_padded_text(rows: Rows, row: int, width: int) -> bool:
    return width > 1 and rows.filled[row] == 1 and " " in rows.texts(row)[0]


def _opens_with_title(rows: Rows, examples: Array, width: int) -> bool:
    """Whether the first has only one cell, of several words, where all the others fill every cell."""
    return (
        len(examples) > 1
        and _is_padded_text(rows, examples[0], width)
        and bool((rows.filled[examples[1:]] == width).all())
    )


def _warn_of_quotes(cells: list[str], place: str) -> None:
    if len(cells) > 1 and all(re.fullmatch('".+"', cell) for cell in cells):
        hint = "Save the file without them, or read it with data: csv."
        warn("every cell is in quotes, which columns reads as part of the text", place, hint)


def _likely_comments(labels: Column, hashed: Array, starts: Array) -> Array:
    """Those of the examples with a # that open a sequence, and whose label no other example has."""
    ahead = hashed - starts[starts.searchsorted(hashed, side="right") - 1]
    opening = hashed[np.arange(len(hashed)) - hashed.searchsorted(hashed - ahead) == ahead]
    return np.asarray(opening[~np.isin(labels.codes[opening], np.delete(labels.codes, opening))])


def _has_text(rows: Rows, examples: Array, names: tuple[str, ...], name: str | None) -> bool:
    return name in names and bool(np.diff(rows.column(examples, names.index(name))).any())
