"""Raw text as tokens and signs, and as sentences once the boundaries are known."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Array, Bools, kernel, parallel_map
from featurelang.table import Chunk
from featurelang.table.text import Spans, bytes_of, find_runs, spans_between, splice
from featurelang_readers.text.signs import find_signs, kinds_for, tokens_around

_LAST_SPACE = 0x3000
_NOT_SPACE = ~np.strings.isspace(np.arange(_LAST_SPACE + 2, dtype=np.uint32).view("U1"))
_BYTES_FOR_THREADS = 1 << 18
_PARAGRAPH = 2


class Sentence(NamedTuple):
    text: str
    """On one line."""
    start: int
    end: int
    """Character offsets in the input."""
    document: int
    """Its text's place in a list of texts, or 0."""


@dataclass(frozen=True)
class Passage:
    """A chunk's tokens, and the signs in them."""

    chunk: Chunk
    tokens: Spans
    signs: Array
    """Where each sign starts."""
    owners: Array
    """The token of each sign."""
    is_last_sign: Bools
    line_feeds: Array
    breaks: Array
    """What follows each token: 1 for a line break, 2 for the end of a paragraph, and otherwise 0."""

    @property
    def line_ends(self) -> Array:
        return np.flatnonzero(self.breaks > 0)

    @property
    def signless_line_ends(self) -> Array:
        """The tokens that end a line inside a paragraph, and have no sign."""
        return np.setdiff1d(np.flatnonzero(self.breaks == 1), self.owners)

    @property
    def may_cut(self) -> Bools:
        """For each sign, whether it decides if a sentence ends. A paragraph's last token always ends one."""
        return np.asarray(self.is_last_sign & (self.breaks[self.owners] < _PARAGRAPH))


def scan(chunk: Chunk, chosen_signs: str | None, at_whitespace: bool) -> Passage:
    text, kinds = bytes_of(chunk.data), kinds_for(chunk.data, chosen_signs)

    def find_tokens() -> tuple[Array, Array]:
        return find_runs(chunk.data, np.array([[0, len(text)]], np.int32), _NOT_SPACE)

    def find_marks() -> tuple[Array, Array]:
        return find_signs(text, kinds), np.flatnonzero(text == ord("\n"))

    mapper = parallel_map if len(text) > _BYTES_FOR_THREADS else map
    (tokens, _), (signs, line_feeds) = mapper(lambda find: find(), (find_tokens, find_marks))
    if not at_whitespace:
        tokens = tokens_around(text, kinds, tokens, signs)
    owners = np.empty(len(signs), np.int64)
    breaks = np.zeros(len(tokens), np.int8)
    _place_marks(tokens, signs, line_feeds, owners, breaks)
    if chunk.last:
        breaks[-1:] = _PARAGRAPH
    is_last_sign = np.ones(len(signs), np.bool_)
    is_last_sign[:-1] = owners[:-1] != owners[1:]
    return Passage(chunk, tokens, signs, owners, is_last_sign, line_feeds, breaks)


@kernel
def _place_marks(tokens: Spans, signs: Array, line_feeds: Array, owners: Array, breaks: Array) -> None:
    token = 0
    for index in range(len(signs)):
        while tokens[token, 1] <= signs[index]:
            token += 1
        owners[index] = token
    token = 0
    for position in line_feeds:
        while token < len(tokens) and tokens[token, 0] < position:
            token += 1
        if token:
            breaks[token - 1] = min(breaks[token - 1] + 1, _PARAGRAPH)


@dataclass(frozen=True)
class RawText:
    """A passage that is to be split, and what it needs to know of those before it."""

    passage: Passage
    first_character: int = 0
    opening: str = ""
    """What parts it from the text before: a blank line after a paragraph."""
    unfinished: list[Sentence] = field(default_factory=list)
    """The pieces of a sentence that runs over several chunks. All chunks of a source share the list."""
    documents: Sequence[int] = (0,)
    """The character at which each of a list of texts starts."""

    @staticmethod
    def after(previous: "RawText | None", passage: Passage, follows_a_source: bool) -> "RawText":
        if previous is None:
            return RawText(passage, opening="\n" * follows_a_source)
        data, breaks = previous.passage.chunk.data, previous.passage.breaks
        characters = len(data) if data.isascii() else int(np.count_nonzero(_starts_character(data)))
        opening = "\n" * int(breaks[-1] == _PARAGRAPH) if len(breaks) else previous.opening
        return RawText(passage, previous.first_character + characters, opening, previous.unfinished)

    def one_sentence_a_line(self, is_boundary: Bools) -> str:
        """Only whitespace changes, and only where it holds a line break or follows a sentence."""
        data, tokens, breaks = self.passage.chunk.data, self.passage.tokens, self.passage.breaks
        if not len(tokens):
            return ""
        spellings = [self.opening, " ", "\n", "\n\n"]
        gaps = np.where(breaks == _PARAGRAPH, np.int8(3), breaks)
        ends = self._boundary_tokens(is_boundary)
        gaps[ends] = np.maximum(gaps[ends], 2)
        gaps[-1] = 2 if breaks[-1] == _PARAGRAPH else 1
        changed = np.flatnonzero(gaps > 0)
        starts = np.append(0, tokens[changed, 1])
        stops = np.concatenate([tokens[:1, 0], tokens[changed[:-1] + 1, 0], [len(data)]])
        return splice(data, spans_between(starts, stops), np.append(0, gaps[changed]), spellings)

    def sentences(self, is_boundary: Bools) -> list[Sentence]:
        data, tokens, breaks = self.passage.chunk.data, self.passage.tokens, self.passage.breaks
        if not len(tokens):
            return []
        is_end = breaks == _PARAGRAPH
        is_end[self._boundary_tokens(is_boundary)] = is_end[-1] = True
        lasts = np.flatnonzero(is_end)
        places = spans_between(tokens[np.append(0, lasts[:-1] + 1), 0], tokens[lasts, 1])
        if not data.isascii():
            places = places - np.searchsorted(np.flatnonzero(~_starts_character(data)), places)
        lines = filter(None, self.one_sentence_a_line(is_boundary).split("\n"))
        places = places + np.int64(self.first_character)
        documents = np.searchsorted(self.documents, places[:, 0], side="right") - 1
        starts, ends = (places.T - np.take(self.documents, documents)).tolist()
        found = list(map(Sentence._make, zip(lines, starts, ends, documents.tolist(), strict=True)))
        rest = [found.pop()] if breaks[-1] != _PARAGRAPH else []
        if found and self.unfinished:
            text = "".join(piece.text for piece in [*self.unfinished, found[0]])
            found[0] = found[0]._replace(text=text, start=self.unfinished[0].start)
            self.unfinished.clear()
        self.unfinished.extend(rest)
        return found

    def _boundary_tokens(self, is_boundary: Bools) -> Array:
        """A sentence ends only after a token whose last sign is a boundary."""
        return np.asarray(self.passage.owners[is_boundary & self.passage.is_last_sign])


def _starts_character(data: bytes) -> Bools:
    return np.asarray(bytes_of(data) & 0xC0 != 0x80)
