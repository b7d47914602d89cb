"""A chunk of text as rows of cells, for every reader of columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from featurelang.plugin import Predictions
from featurelang.runtime import Array, Bools, Offsets, kernel, parallel_map
from featurelang.table import Column, after_blank_line, after_line, code_texts, number_column
from featurelang.table.text import (
    BLOCK,
    Spans,
    bytes_of,
    copy_block,
    copy_span,
    count_bytes,
    find_byte,
    find_words,
    lowest_bit,
    mask_of,
    spans_between,
    splice,
)

_CELLS_FOR_THREADS = 40_000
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

    @cached_property
    def counts(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def column(self, rows: Array, index: int) -> Spans:
        return self.cells.take(self.offsets[rows] + index, axis=0)

    def texts(self, row: int) -> list[str]:
        cells = self.cells[self.offsets[row] : self.offsets[row + 1]]
        return [self.data[start:end].decode() for start, end in cells.tolist()]

    def gaps(self, rows: Array, index: int, after: bool) -> Spans:
        """The empty spans just before or just after a column's cells."""
        places = self.column(rows, index)[:, int(after)]
        return spans_between(places, places)

    def columns(
        self,
        rows: Array,
        places: Mapping[str, int],
        missing: Mapping[str, Collection[str]],
        numbers: Collection[str] = (),
        quotes: bool = False,
    ) -> dict[str, Column]:
        """The named columns, where an empty cell is missing and so is a column's own `missing` mark.

        Those among `numbers` are parsed as such, and coded as text only on demand.
        """
        firsts = self.offsets.take(rows)

        def code(name: str) -> Column:
            found = self.data, self.cells[places[name] :], firsts
            data, spans, picks = unquoted(*found) if quotes else found
            if name not in numbers or missing.get(name):
                return code_texts(data, spans, picks, ("", *missing.get(name, ())))
            data, spans = bytes(data), spans if picks is None else spans.take(picks, axis=0)
            return number_column(data, spans, partial(code_texts, data, spans, None, ("",)))

        threaded = len(rows) * len(places) > _CELLS_FOR_THREADS
        return dict(zip(places, (parallel_map if threaded else map)(code, places), strict=True))

    def first_ragged(self, rows: Array, least: int, most: int) -> int | None:
        is_ragged = ((self.counts < least) | (self.filled > most)).take(rows)
        return int(rows[is_ragged.argmax()]) if is_ragged.any() else None

    def starting_with(self, prefix: bytes, rows: Array) -> Array:
        """Those of the rows, none of them blank, whose first cell starts with `prefix`."""
        text, starts = bytes_of(self.data), self.cells[:, 0][self.offsets.take(rows)]
        alike = np.flatnonzero(text.take(starts) == prefix[0])
        beginnings = text.take(starts[alike, None] + np.arange(len(prefix)), mode="clip")
        return np.asarray(rows[alike[(beginnings == bytes_of(prefix)).all(axis=1)]])


@dataclass(frozen=True)
class Slots:
    """The text of a chunk, and the span that each row's prediction takes the place of."""

    data: bytes
    spans: Spans
    before: str = ""
    after: str = ""

    def fill(self, predictions: Predictions, spellings: Sequence[str] | None = None) -> str:
        texts = [self.before + label + self.after for label in spellings or predictions.labels]
        return splice(self.data, self.spans, predictions.best, texts)


def split_on_spaces(data: bytes) -> Rows:
    cells, offsets, extents = find_words(data)
    counts = offsets[1:] - offsets[:-1]
    return Rows(data, cells, offsets, counts, extents, np.arange(len(extents), dtype=np.int32))


def split_on(data: bytes, delimiter: str, quotes: bool = False) -> Rows:
    """`data` ends in a line feed. With `quotes`, a cell in double quotes may hold anything."""
    return Rows(data, *_split(bytes_of(data), ord(delimiter), quotes))


def unquoted(data: bytes, cells: Spans, picks: Offsets) -> tuple[bytes | memoryview, Spans, Offsets | None]:
    """Some cells, for `code_spans`. A properly quoted one loses its quotes and the spaces just inside."""
    text, spans = _unquote(bytes_of(data), cells, picks)
    return (text.data.toreadonly(), spans, None) if len(spans) else (data, cells, picks)


def after_sequence(whole_sequences: bool, data: bytes) -> int:
    """Where to end a chunk of sequences that blank lines part."""
    return after_blank_line(data) or (0 if whole_sequences else after_line(data))


def starts_after(breaks: Bools, rows: Array) -> Offsets:
    """The sequences of `rows`, where a new one starts at or after each break."""
    starts = np.concatenate([[0], rows.searchsorted(np.flatnonzero(breaks)), [len(rows)]])
    return np.asarray(starts[np.append(True, starts[1:] > starts[:-1])])


@kernel
def _split(text: Array, delimiter: int, quotes: bool) -> tuple[Spans, Offsets, Array, Spans, Array, int, int]:
    """The fields of `Rows`."""
    stops = (delimiter, _LINE_FEED)
    most = count_bytes(text, 0, len(text), (_LINE_FEED,))
    cells = np.empty((count_bytes(text, 0, len(text), stops), 2), np.int32)
    offsets, extents = np.empty(most + 1, np.int64), np.empty((most, 2), np.int32)
    filled, lines = np.empty(most, np.int32), np.empty(most, np.int32)
    size = cell = position = line = first = first_line = row_start = last_filled = offsets[0] = 0
    open_quote = stray_text = -1
    block, ahead = -BLOCK, 0  # The stops of a block that have not been passed.
    while position < len(text):
        while not ahead:
            block += BLOCK
            ahead = mask_of(text, block, stops)
        start, position = position, block + lowest_bit(ahead)
        ahead &= ahead - 1
        end = position
        is_empty = start == end
        if text[np.uint64(start)] <= _QUOTE or text[np.uint64(end - 1 + is_empty)] <= _SPACE:
            while start < end and text[start] in (_SPACE, _TAB):
                start += 1
            if quotes and text[start] == _QUOTE:
                end = find_byte(text, start + 1, (_QUOTE,)) + 1
                while end < len(text) and text[end] == _QUOTE:
                    end = find_byte(text, end + 1, (_QUOTE,)) + 1
                if end > len(text):
                    open_quote = start
                    break
                line += count_bytes(text, start, end, (_LINE_FEED,))
                position = end
                while text[position] != delimiter and text[position] in (_SPACE, _TAB):
                    position += 1
                if text[position] != delimiter and text[position] != _LINE_FEED:
                    stray_text = start
                    break
                block, ahead = position + 1 - BLOCK, 0
            while end > start and text[end - 1] in (_SPACE, _TAB):
                end -= 1
            is_empty = start == end
            if end - start == 2 and text[start] == _QUOTE and text[start + 1] == _QUOTE:
                # A lone "" is how a table of one column spells an example with an empty cell.
                is_empty = cell > first or text[position] != _LINE_FEED
        cells[np.uint64(cell), 0], cells[np.uint64(cell), 1] = start, end
        cell += 1
        if not is_empty:
            last_filled = cell
        if text[np.uint64(position)] == _LINE_FEED:
            row = np.uint64(size)
            filled[row], lines[row] = last_filled - first, first_line
            extents[row, 0], extents[row, 1] = row_start, position
            size, line, row_start = size + 1, line + 1, position + 1
            offsets[np.uint64(size)] = first = last_filled = cell
            first_line = line
        position += 1
    return cells, offsets[: size + 1], filled[:size], extents[:size], lines[:size], open_quote, stray_text


@kernel
def _unquote(text: Array, cells: Spans, picks: Offsets) -> tuple[Array, Spans]:
    """The new text and its spans, of which there are none if no cell starts with a quote."""
    room = quoted = 0
    for pick in picks:
        cell = np.uint64(pick)
        room += cells[cell, 1] - cells[cell, 0]
        quoted += text[np.uint64(cells[cell, 0])] == _QUOTE
    target = np.empty(room + BLOCK if quoted else 0, np.uint8)
    spans = np.empty((len(picks) if quoted else 0, 2), np.int32)
    size = 0
    for row in range(len(spans)):
        cell = np.uint64(picks[row])
        start, end = int(np.int64(cells[cell, 0])), int(np.int64(cells[cell, 1]))
        spans[row, 0] = first = size
        is_proper = text[np.uint64(start)] == _QUOTE and end - start > 1 and text[end - 1] == _QUOTE
        if is_proper:
            at, last = start + 1, end - 1
            while at < last and text[at] in (_SPACE, _TAB):
                at += 1
            if at == last:
                at = start + 1
            else:
                while text[last - 1] in (_SPACE, _TAB):
                    last -= 1
            while at < last and is_proper:
                copy_block(text, at, target, size)
                plain = lowest_bit(mask_of(text, at, (_QUOTE,)))
                if plain < min(BLOCK, last - at):
                    is_proper = at + plain + 1 < last and text[at + plain + 1] == _QUOTE
                    at, size = at + plain + 2, size + plain + 1
                else:
                    at, size = at + BLOCK, size + min(BLOCK, last - at)
        if not is_proper:
            size = copy_span(text, start, end, target, first)
        spans[row, 1] = size
    return target, spans
