"""Scoring lines of text straight from their bytes. A table of them would cost more than the scoring."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from featurelang.runtime import Array, Floats, inline_kernel, kernel, parallel_map
from featurelang.sparse import END_WORD, BackoffModel, borrowed, score_stream
from featurelang.table import compose
from featurelang.table.text import BLOCK, MOST_BYTES, Lexicon, code_words, encode_texts
from featurelang_estimators.ngram.packing import Packed, carray, pointer, unpacked

SLACK = bytes(BLOCK)
_LINES = 512
# In NFC a character can become three, of four bytes each.
_LONGEST = MOST_BYTES // 12 // _LINES


class LineScorer:
    """A line's tokens are what ASCII blanks part, in NFC.

    `lexicon` has their words, and `unknown` is that of any other. A line with the word -1 has no score.
    """

    def __init__(self, model: BackoffModel, lexicon: Lexicon, unknown: int) -> None:
        self._packed = Packed(model, lexicon, unknown)

    def one(self, line: str) -> float:
        """Its log-probability, or NaN if it has no score."""
        return _score_line(self._packed.address, spelt(line))

    def each(self, lines: Sequence[str]) -> list[float] | None:
        """None if any has no score."""
        if max(map(len, lines)) > _LONGEST:
            return None

        def score(first: int) -> Floats:
            own = lines[first : first + _LINES]
            if not all(map(str.isascii, own)):
                own = [line if line.isascii() else compose(line) for line in own]
            return _score_lines(self._packed.address, *encode_texts(own)).copy()

        totals = np.concatenate(parallel_map(score, range(0, len(lines), _LINES)))
        return None if np.isnan(totals).any() else totals.tolist()


def spelt(line: str) -> bytes:
    """As `code_words` takes it."""
    return (line.encode() if line.isascii() else compose(line).encode("utf-8", "surrogatepass")) + SLACK


@inline_kernel
def lexicon_at(packed: Array) -> Any:
    """A packed lexicon's arrays, and the unknown word that follows them."""
    slots = carray(pointer(packed[0]), (packed[1] // 4, 4), np.uint64)
    return slots, carray(pointer(packed[2]), packed[3], np.uint8), packed[4]


@kernel
def _score_line(packed: int, data: bytes) -> float:
    return _score_lines(packed, data, ((0, len(data) - BLOCK),))[0]  # type: ignore[no-any-return]


@kernel
def _score_lines(packed: int, data: bytes, spans: Any) -> Floats:
    """Each line's log-probability, or NaN. They make one stream, so that more searches advance together."""
    (words, starts, bins, order, log_probs, backoffs), rest = unpacked(packed, 5)
    slots, spelling, unknown = lexicon_at(rest)
    stream, size = np.empty(len(data) // 2 + 3 * len(spans), np.int32), 0
    text = borrowed(np.frombuffer(data, np.uint8))
    for line in range(len(spans)):
        own, length = text[spans[line][0] :], np.int64(spans[line][1] - spans[line][0])
        end = code_words(slots, spelling, own, int(length), unknown, borrowed(stream), size + 1)
        stream[size], stream[end], size = bins, END_WORD, end + 1
    scores = np.empty(size - 1)
    score_stream(words, starts, bins, order, log_probs, backoffs, stream, np.int64(1), scores)  # type: ignore[arg-type]
    at = 0
    for line in range(len(spans)):
        total, least = 0.0, 0
        while at < len(scores) and stream[at + 1] != bins:
            total, least, at = total + scores[at], min(least, stream[at + 1]), at + 1
        scores[line], at = total if least == 0 else math.nan, at + 1  # That score has been read.
    return scores[: len(spans)]
