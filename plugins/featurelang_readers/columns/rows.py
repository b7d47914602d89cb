"""A chunk of text as a row of cells for each line, for the readers of columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from featurelang.plugin import Predictions
from featurelang.runtime import Array, Bools, Offsets, cached_property, kernel, parallel_map
from featurelang.table import Column
from featurelang.table.text import (
    BLOCK,
    Spans,
    bytes_of,
    code_texts,
    count_bytes,
    find_words,
    lowest_bit,
    mask_of,
    spans_between,
    splice,
)

_CELLS_FOR_THREADS = 40_000
_LINE_FEED, _TAB, _SPACE = b"\n\t "


@dataclass(frozen=True)
class Rows:
    data: bytes
    cells: Spans
    """Without the spaces around them."""
    offsets: Offsets
    """Row i has the cells `offsets[i]:offsets[i + 1]`."""
    filled: Array
    """Each row's number of cells, less the empty ones at its end. A blank row has 0."""
    extents: Spans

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
        self, rows: Array, places: Mapping[str, int], missing: Mapping[str, Collection[str]]
    ) -> dict[str, Column]:
        """The named columns, where an empty cell is missing and so is a column's own `missing` mark."""
        firsts = self.offsets.take(rows)

        def code(name: str) -> Column:
            return code_texts(self.data, self.cells[places[name] :], firsts, ("", *missing.get(name, ())))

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

    def fill(self, predictions: Predictions) -> str:
        texts = [self.before + (label or "_") + self.after for label in predictions.labels]
        return splice(self.data, self.spans, predictions.best, texts)


def split_on_spaces(data: bytes) -> Rows:
    cells, offsets, extents = find_words(data)
    counts = offsets[1:] - offsets[:-1]
    return Rows(data, cells, offsets, counts, extents)


def split_on(data: bytes, delimiter: str) -> Rows:
    """`data` ends in a line feed."""
    return Rows(data, *_split(bytes_of(data), ord(delimiter)))


def starts_after(breaks: Bools, rows: Array) -> Offsets:
    """The sequences of `rows`, where a new one starts at or after each break."""
    starts = np.concatenate([[0], rows.searchsorted(np.flatnonzero(breaks)), [len(rows)]])
    return np.asarray(starts[np.append(True, starts[1:] > starts[:-1])])


@kernel
def _split(text: Array, delimiter: int) -> tuple[Spans, Offsets, Array, Spans]:
    """The fields of `Rows`."""
    stops = (delimiter, _LINE_FEED)
    size = count_bytes(text, 0, len(text), (_LINE_FEED,))
    cells = np.empty((count_bytes(text, 0, len(text), stops), 2), np.int32)
    offsets, filled, extents = (
        np.zeros(size + 1, np.int64),
        np.zeros(size, np.int32),
        np.empty((size, 2), np.int32),
    )
    row = position = row_start = 0
    block, ahead = -BLOCK, 0  # The stops of a block that have not been passed.
    for cell in range(len(cells)):
        while not ahead:
            block += BLOCK
            ahead = mask_of(text, block, stops)
        start, end = position, block + lowest_bit(ahead)
        ahead &= ahead - 1
        position = end + 1
        while start < end and text[np.uint64(start)] in (_SPACE, _TAB):
            start += 1
        while end > start and text[np.uint64(end - 1)] in (_SPACE, _TAB):
            end -= 1
        cells[cell, 0], cells[cell, 1] = start, end
        if start < end:
            filled[row] = cell + 1 - offsets[row]
        if text[np.uint64(position - 1)] == _LINE_FEED:
            extents[row, 0], extents[row, 1] = row_start, position - 1
            row, row_start = row + 1, position
            offsets[row] = cell + 1
    return cells, offsets, filled, extents
