"""A chunk of text as rows of cells, for every reader of columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from featurelang.runtime import Array, Bools, Offsets, kernel, parallel_map
from featurelang.table import (
    Column,
    Spans,
    after_blank_line,
    after_line,
    bytes_of,
    code_spans,
    find_lines,
    find_runs,
    normalised,
    spans_between,
)

NOT_BLANK = ~np.isin(np.arange(129), list(b" \t\r\n"))
_ROWS_FOR_THREADS = 20_000
_LINE_FEED, _TAB, _SPACE, _QUOTE = b'\n\t "'


@dataclass(frozen=True)
class Rows:
    data: bytes
    cells: Spans
    """Without the spaces around them, but with their quotes."""
    offsets: Offsets
    """Row i has the cells `offsets[i]:offsets[i + 1]`."""
    filled: Array
    """Each row's number of cells, less the empty ones at its end. A blank row has 0."""
    extents: Spans
    lines: Array
    """The line that each row starts on, from 0."""
    open_quote: int = -1
    """Where the quote is that stopped the reading, because nothing closes it."""
    stray_text: int = -1
    """Where the quote is that stopped the reading, because text follows the one that closes it."""

    @property
    def counts(self) -> Array:
        return np.diff(self.offsets)

    def column(self, rows: Array, index: int) -> Spans:
        return self.cells.take(self.offsets[rows] + index, axis=0)

    def texts(self, row: int) -> list[str]:
        cells = self.cells[self.offsets[row] : self.offsets[row + 1]]
        return [self.data[start:end].decode() for start, end in cells.tolist()]

    def gaps(self, rows: Array, index: int, after: bool) -> Spans:
        """The empty spans just before or just after a column's cells."""
        places = self.column(rows, index)[:, int(after)]
        return spans_between(places, places)

    def coded(self, rows: Array, places: Mapping[str, int]) -> dict[str, Column]:
        """The text of the named columns, just as it stands."""

        def code(index: int) -> Column:
            return code_spans(self.data, self.column(rows, index))

        threaded = len(rows) > _ROWS_FOR_THREADS and len(places) > 1
        return dict(zip(places, (parallel_map if threaded else map)(code, places.values()), strict=True))

    def columns(
        self, rows: Array, places: Mapping[str, int], missing: Mapping[str, Collection[str]]
    ) -> dict[str, Column]:
        """The named columns, where an empty cell is missing and so is a column's own `missing` mark."""
        coded = self.coded(rows, places)
        return {name: normalised(column, ("", *missing.get(name, ()))) for name, column in coded.items()}

    def first_ragged(self, rows: Array, least: int, most: int) -> int | None:
        ragged = rows[(self.counts[rows] < least) | (self.filled[rows] > most)]
        return int(ragged[0]) if len(ragged) else None

    def starting_with(self, prefix: bytes) -> Bools:
        """Whether each row's first cell starts with `prefix`."""
        text = bytes_of(self.data)
        rows = np.flatnonzero(self.filled)
        starts = self.column(rows, 0)[:, 0]
        for index, byte in enumerate(prefix):
            same = text.take(starts + index, mode="clip") == byte
            rows, starts = rows[same], starts[same]
            if not len(rows):
                break
        found = np.zeros(len(self.filled), np.bool_)
        found[rows] = True
        return found


def split_on_spaces(data: bytes) -> Rows:
    extents = find_lines(data)
    cells, offsets = find_runs(data, extents, NOT_BLANK)
    return Rows(data, cells, offsets, np.diff(offsets), extents, np.arange(len(extents), dtype=np.int32))


def split_on(data: bytes, delimiter: str, quotes: bool = False) -> Rows:
    """`data` ends in a line feed. With `quotes`, a cell in double quotes may hold anything."""
    text = bytes_of(data)
    lines = np.count_nonzero(text == _LINE_FEED)
    cells = np.empty((lines + np.count_nonzero(text == ord(delimiter)), 2), np.int32)
    rows = np.zeros((lines + 1, 5), np.int32)
    size, open_quote, stray_text = _split(text, ord(delimiter), quotes, cells, rows)
    offsets, rows = rows[: size + 1, 0].astype(np.int64), rows[:size]
    return Rows(data, cells, offsets, rows[:, 1], rows[:, 2:4], rows[:, 4], open_quote, stray_text)


def after_sequence(whole_sequences: bool, data: bytes) -> int:
    """Where to end a chunk of sequences that blank lines part."""
    return after_blank_line(data) or (0 if whole_sequences else after_line(data))


def starts_after(breaks: Bools, rows: Array) -> Offsets:
    """The sequences of `rows`, where a new one starts at or after each break."""
    sequence = np.cumsum(breaks, dtype=np.int32)[rows]
    return np.append(np.flatnonzero(np.diff(sequence, prepend=-1)), len(rows))


@kernel
def _split(text: Array, delimiter: int, quotes: bool, cells: Spans, rows: Array) -> tuple[int, int, int]:
    """A row of `rows` is its first cell, its number of filled cells, its start, its end and its line."""
    size = cell = position = line = 0
    while position < len(text):
        rows[size, 2], rows[size, 4] = position, line
        first = cell
        filled = 0
        while True:
            while text[position] != delimiter and text[position] in (_SPACE, _TAB):
                position += 1
            start = end = position
            if quotes and text[position] == _QUOTE:
                position += 1
                while text[position] != _QUOTE or text[position + 1] == _QUOTE:
                    line += text[position] == _LINE_FEED
                    position += 2 if text[position] == _QUOTE else 1
                    if position == len(text):
                        return size, start, -1
                end = position = position + 1
                while text[position] != delimiter and text[position] in (_SPACE, _TAB):
                    position += 1
                if text[position] != delimiter and text[position] != _LINE_FEED:
                    return size, -1, start
            else:
                while text[np.uint64(position)] != delimiter and text[np.uint64(position)] != _LINE_FEED:
                    position += 1
                end = position
                while end > start and text[end - 1] in (_SPACE, _TAB):
                    end -= 1
            cells[cell, 0], cells[cell, 1] = start, end
            cell += 1
            is_last = text[position] == _LINE_FEED
            position += 1
            # A lone "" is how a table of one column spells an example with an empty cell.
            is_bare_quotes = end - start == 2 and text[start] == _QUOTE and text[start + 1] == _QUOTE
            if end > start and (not is_bare_quotes or (is_last and cell == first + 1)):
                filled = cell - first
            if is_last:
                break
        rows[size, 1], rows[size, 3] = filled, position - 1
        line += 1
        size += 1
        rows[size, 0] = cell
    return size, -1, -1
