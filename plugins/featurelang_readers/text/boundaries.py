"""Sentence boundaries: an example for each full stop, exclamation mark and question mark."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from json.encoder import encode_basestring
from typing import Any, TextIO, cast

import numpy as np

from featurelang.plugin import BaseReader, Predictions, Request, Schema
from featurelang.runtime import Array, DataError, parallel_map
from featurelang.table import (
    Chunk,
    Chunks,
    Column,
    Source,
    Table,
    after_blank_line,
    is_frame,
    listed,
)
from featurelang.table.text import MOST_BYTES, bytes_of, code_spans, code_texts, spans_between
from featurelang_readers.text.passages import Passage, RawText, Sentence, scan

_FIELDS = ("token", "sign", "pref", "suff", "prev", "next", "b")
_CHUNK = 4 << 20
_LONGEST_AFFIX = 64
"""In bytes. Without a bound, a token made of signs would take quadratic time."""
_SIGNS_FOR_THREADS = 5_000
_BETWEEN_SIGNLESS_TOKENS = re.compile(r".*\s[^\s.!?]++\s++(?=[^\s.!?]++\s)", re.DOTALL)


@dataclass(frozen=True)
class _Lines:
    """The line of each sign, found only when it is asked for."""

    line_feeds: Array
    signs: Array

    def __getitem__(self, row: int) -> int:
        return int(np.searchsorted(self.line_feeds, self.signs[row]))


class Boundaries(BaseReader):
    """An example for each . ! or ?, with token, sign, pref, suff, prev, next and b (yes or no).

    It learns from one sentence a line, with a blank line between paragraphs, and predicts on raw text.
    """

    schema = Schema(_FIELDS, label="b")

    def __init__(self, *, limit: int | None = None, encoding: str = "utf-8") -> None:
        super().__init__(limit, encoding)

    def read(self, source: Source, request: Request) -> Iterator[Table]:
        return self.tables(source, request)

    def tables(self, source: Source, request: Request, size: int | None = None) -> Iterator[Table]:
        """Here the limit counts sentences, so it is applied to the text."""
        left = self.limit_for(request)
        previous: RawText | None = None
        for chunk in Chunks(source, self.encoding, size or _CHUNK, _safe_end, keep_positions=True):
            passage = scan(chunk)
            if left is not None and len(passage.line_ends) >= left:
                end = passage.tokens[passage.line_ends[left - 1], 1]
                yield _table(scan(replace(chunk, data=chunk.data[:end] + b"\n", last=True)), request)
                return
            if left is not None:
                left -= len(passage.line_ends)
            previous = None if request.labelled else RawText.after(previous, passage, bool(request.follows))
            yield replace(_table(passage, request), original=previous)

    def table_of(self, data: Any, request: Request) -> Table:
        """Strings are texts. To learn from, they may be sentences, or lists of a paragraph's sentences."""
        items = data if is_frame(data) or isinstance(data, dict) else listed(data)
        if request.labelled and isinstance(items, list) and all(isinstance(item, list) for item in items):
            if not all(isinstance(sentence, str) for item in items for sentence in item):
                raise DataError("every sentence of a paragraph must be text")
            items = ["".join(f"{' '.join(sentence.split())}\n" for sentence in item) for item in items]
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            return super().table_of(items, request)
        are_sentences = request.labelled and not any("\n" in item.strip() for item in items)
        text = "\n".join(map(str.strip, items)) if are_sentences else "\n\n".join(items)
        (table,) = self.tables(Source.of_text(text + "\n"), request, MOST_BYTES)
        if isinstance(table.original, RawText):
            firsts = list(accumulate((len(item) + 2 for item in items), initial=0))
            return replace(table, original=replace(table.original, documents=firsts))
        return table

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        sink.write(_raw_text(table).one_sentence_a_line(_is_boundary(predictions)))

    def write_json(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        """A line for each sentence: its character offsets in the input, and its text."""
        for text, start, end, _ in self.sentences(table, predictions):
            sink.write(f'{{"start": {start}, "end": {end}, "text": {encode_basestring(text)}}}\n')

    def sentences(self, table: Table, predictions: Predictions) -> list[Sentence]:
        """The sentences that end in this chunk. Call it once for each chunk, in order."""
        return _raw_text(table).sentences(_is_boundary(predictions))


def _raw_text(table: Table) -> RawText:
    if table.original is None:
        raise DataError("only text can be split into sentences", hint="Give a string or a list of strings.")
    return cast(RawText, table.original)


def _is_boundary(predictions: Predictions) -> Array:
    return np.array([label == "yes" for label in predictions.labels], np.bool_)[predictions.best]


def _safe_end(data: bytes) -> int:
    """After a paragraph or, in a very long one, between two tokens that no example belongs to."""
    if (end := after_blank_line(data)) or len(data) < _CHUNK:
        return end
    tail = data[-(1 << 16) :].decode(errors="surrogateescape")
    found = _BETWEEN_SIGNLESS_TOKENS.match(tail)
    return len(data) - len(tail[found.end() :].encode(errors="surrogateescape")) if found else 0


def _table(passage: Passage, request: Request) -> Table:
    names = [name for name in _FIELDS if request.labelled or name != "b"]
    wanted = [name for name in names if request.fields is None or name in request.fields]
    mapper = parallel_map if len(passage.signs) > _SIGNS_FOR_THREADS else map
    columns = dict(zip(wanted, mapper(lambda name: _column(passage, name), wanted), strict=True))
    locate = passage.chunk.locator(_Lines(passage.line_feeds, passage.signs))
    return Table(columns, len(passage.signs), None, locate, tuple(names))


def _column(passage: Passage, name: str) -> Column:
    chunk, tokens, signs, owners = passage.chunk, passage.tokens, passage.signs, passage.owners
    if name == "b":
        is_boundary = passage.is_last_sign & (passage.breaks[owners] > 0)
        return Column(is_boundary.astype(np.int32), ["no", "yes"])
    if name == "sign":
        return code_spans(chunk.data, spans_between(signs, signs + 1))
    if name == "pref":
        starts = _whole_characters(chunk, np.maximum(tokens[owners, 0], signs - _LONGEST_AFFIX), 1)
        return code_texts(chunk.data, spans_between(starts, signs))
    if name == "suff":
        ends = _whole_characters(chunk, np.minimum(tokens[owners, 1], signs + 1 + _LONGEST_AFFIX), -1)
        return code_texts(chunk.data, spans_between(signs + 1, ends))
    # Whole tokens are coded once each, however many signs they hold.
    signed = owners[passage.is_last_sign]
    spans = tokens.take(signed + {"prev": -1, "token": 0, "next": 1}[name], axis=0, mode="clip")
    if name != "token":
        spans[passage.breaks[signed - (name == "prev")] > 1] = 0
        spans[signed == (0 if name == "prev" else len(tokens) - 1)] = 0
    column = code_texts(chunk.data, spans)
    return column.take(np.cumsum(passage.is_last_sign) - passage.is_last_sign)


def _whole_characters(chunk: Chunk, positions: Array, step: int) -> Array:
    """Moves each position that is inside a character by steps until it is not."""
    text = bytes_of(chunk.data)
    while (inside := text[positions] & 0xC0 == 0x80).any():
        positions = positions + step * inside
    return positions
