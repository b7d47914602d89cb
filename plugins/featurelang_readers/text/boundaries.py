"""Sentence boundaries: an example for each sign that may end a sentence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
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
from featurelang_readers.text.signs import sign_pattern

_FIELDS = ("token", "sign", "pref", "suff", "prev", "next", "b")
_CHUNK = 4 << 20
_LONGEST_AFFIX = 64
"""In bytes. Without a bound, a token made of signs would take quadratic time."""
_SIGNS_FOR_THREADS = 5_000
_MAY_CUT, _MISSED = "may cut", "ends missed"
"""Notes for scoring. The second counts the true ends near a row that have no sign."""


@dataclass(frozen=True)
class _Lines:
    """The line of each sign, found only when it is asked for."""

    line_feeds: Array
    signs: Array

    def __getitem__(self, row: int) -> int:
        return int(np.searchsorted(self.line_feeds, self.signs[row]))


class Boundaries(BaseReader):
    """An example for each sign such as . or 。, with token, sign, pref, suff, prev, next and b (yes or no).

    It learns from one sentence a line, with a blank line between paragraphs, and predicts on raw text.
    """

    schema = Schema(_FIELDS, label="b")

    def __init__(
        self,
        *,
        signs: str | None = None,
        at_whitespace: bool = False,
        limit: int | None = None,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__(limit, encoding)
        if signs is not None and signs.split() != [signs]:
            raise ValueError('signs must list one character or more and no whitespace, as in signs=".!?;"')
        self._scan = partial(scan, chosen_signs=signs, at_whitespace=at_whitespace)
        self._safe_end = partial(_safe_end, sign_pattern(signs))

    def read(self, source: Source, request: Request) -> Iterator[Table]:
        return self.tables(source, request)

    def tables(self, source: Source, request: Request, size: int | None = None) -> Iterator[Table]:
        passages = self._passages(source, request, size or _CHUNK)
        if request.labelled:
            is_scored = not request.training or request.fields is None
            yield from _scorable(passages, request) if is_scored else (_table(x, request) for x in passages)
            return
        previous: RawText | None = None
        for passage in passages:
            previous = RawText.after(previous, passage, bool(request.follows))
            yield replace(_table(passage, request), original=previous)

    def _passages(self, source: Source, request: Request, size: int) -> Iterator[Passage]:
        """Here the limit counts sentences, so it is applied to the text."""
        left = self.limit_for(request)
        for chunk in Chunks(source, self.encoding, size, self._safe_end, keep_positions=True):
            passage = self._scan(chunk)
            if left is not None and len(passage.line_ends) >= left:
                end = passage.tokens[passage.line_ends[left - 1], 1]
                yield self._scan(replace(chunk, data=chunk.data[:end] + b"\n", last=True))
                return
            if left is not None:
                left -= len(passage.line_ends)
            yield passage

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

    def count_ends(self, table: Table, true: Column, predicted: Column) -> Array | None:
        if _MISSED not in table.notes:
            return None
        may_cut, missed = (
            np.array(x.values, np.int64)[x.codes] for x in map(table.notes.__getitem__, (_MAY_CUT, _MISSED))
        )
        real, found = (may_cut * _is_boundary(Predictions(x.values, x.codes)) for x in (true, predicted))
        return np.stack([real * found, found, real + missed], axis=1)


def _raw_text(table: Table) -> RawText:
    if table.original is None:
        raise DataError("only text can be split into sentences", hint="Give a string or a list of strings.")
    return cast(RawText, table.original)


def _is_boundary(predictions: Predictions) -> Array:
    return np.array([label == "yes" for label in predictions.labels], np.bool_)[predictions.best]


def _safe_end(sign: str, data: bytes) -> int:
    """After a paragraph or, in a very long one, between two tokens that no example belongs to."""
    if (end := after_blank_line(data)) or len(data) < _CHUNK:
        return end
    import regex

    tail, signless = data[-(1 << 16) :].decode(errors="surrogateescape"), rf"(?=\w)(?:(?!{sign})\S)++"
    found = regex.match(rf"(?s).*\s{signless}\s++(?={signless}\s)", tail)
    return len(data) - len(tail[found.end() :].encode(errors="surrogateescape")) if found else 0


def _scorable(passages: Iterator[Passage], request: Request) -> Iterator[Table]:
    """The tables with their notes for scoring. An end with no sign is counted in a row near it."""
    held: list[tuple[Table, Array, Array]] = []
    waiting = 0
    for passage in passages:
        table, ends = _table(passage, request), passage.signless_line_ends
        missed = np.bincount(passage.owners.searchsorted(ends), minlength=table.size + 1)
        waiting += missed[0]
        held.append((table, passage.may_cut, missed[1:]))
        if table.size:
            missed[1], waiting = missed[1] + waiting, 0
    for table, _, missed in reversed(held):
        if table.size:
            missed[-1], waiting = missed[-1] + waiting, 0
    for table, may_cut, missed in held:
        yield replace(table, notes={_MAY_CUT: _counted(may_cut), _MISSED: _counted(missed)})


def _counted(counts: Array) -> Column:
    return Column(counts.astype(np.int32), list(map(str, range(int(counts.max(initial=0)) + 1))))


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
        return code_spans(chunk.data, spans_between(signs, _whole_characters(chunk, signs + 1, 1)))
    if name == "pref":
        starts = _whole_characters(chunk, np.maximum(tokens[owners, 0], signs - _LONGEST_AFFIX), 1)
        return code_texts(chunk.data, spans_between(starts, signs))
    if name == "suff":
        starts = _whole_characters(chunk, signs + 1, 1)
        ends = _whole_characters(chunk, np.minimum(tokens[owners, 1], starts + _LONGEST_AFFIX), -1)
        return code_texts(chunk.data, spans_between(starts, ends))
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
