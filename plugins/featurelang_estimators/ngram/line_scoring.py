"""Scoring lines of text straight from their bytes. A table of them would cost more than the scoring."""

import math
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

import numpy as np

from featurelang.runtime import Deferred, Floats, inline_kernel, intrinsic, kernel, parallel_map
from featurelang.sparse import END_WORD, BackoffModel, borrowed, score_stream
from featurelang.table import compose
from featurelang.table.text import BLOCK, MOST_BYTES, Spans, encode_texts
from featurelang_estimators.ngram.lexicon import Lexicon, code_words

_SLACK = bytes(BLOCK)
_LINES = 512
# In NFC a character can become three, of four bytes each.
_LONGEST = MOST_BYTES // 12 // _LINES


class LineScorer:
    """A line's tokens are what ASCII blanks part, in NFC.

    `lexicon` has their words, and `unknown` is that of any other. A line with the word -1 has no score.
    """

    def __init__(self, model: BackoffModel, lexicon: Lexicon, unknown: int) -> None:
        # Handing a kernel six arrays costs as much as scoring three words, so it gets their addresses.
        arrays = model.trie.words, model.trie.starts, model.log_probs, model.backoffs, *lexicon
        kinds = np.int32, np.int32, np.float32, np.float32, np.uint64, np.uint8
        self._arrays = list(map(np.ascontiguousarray, arrays, kinds))
        places = [number for array in self._arrays for number in (array.ctypes.data, array.size)]
        self._packed = np.array([*places, model.trie.bins, model.trie.order, unknown], np.int64).tobytes()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a LineScorer holds addresses, so it cannot be copied")

    def one(self, line: str) -> float:
        """Its log-probability, or NaN if it has no score."""
        data = line.encode() if line.isascii() else compose(line).encode("utf-8", "surrogatepass")
        return _score_line(self._packed, data + _SLACK)

    def each(self, lines: Sequence[str]) -> list[float] | None:
        """None if any has no score."""
        if max(map(len, lines)) > _LONGEST:
            return None
        totals = np.empty(len(lines))

        def score(first: int) -> bool:
            own = lines[first : first + _LINES]
            if not all(map(str.isascii, own)):
                own = [line if line.isascii() else compose(line) for line in own]
            return _score_lines(self._packed, *encode_texts(own), totals[first:])

        return totals.tolist() if all(parallel_map(score, range(0, len(lines), _LINES))) else None


@intrinsic("voidptr")
def _pointer(code: Any, address: Any) -> Any:
    return code.builder.inttoptr(address, code.byte.as_pointer())


_carray = Deferred(lambda: import_module("numba").carray)


@inline_kernel
def _unpacked(packed: bytes) -> Any:
    """The model's parts, the lexicon's, and the unknown word."""
    own = borrowed(np.frombuffer(packed, np.int64))
    trie = _carray(_pointer(own[0]), own[1], np.int32), _carray(_pointer(own[2]), own[3], np.int32)
    logs = _carray(_pointer(own[4]), own[5], np.float32), _carray(_pointer(own[6]), own[7], np.float32)
    slots = _carray(_pointer(own[8]), (own[9] // 4, 4), np.uint64)
    return (*trie, own[12], own[13], *logs), slots, _carray(_pointer(own[10]), own[11], np.uint8), own[14]


@kernel
def _score_line(packed: bytes, data: bytes) -> float:
    (words, starts, bins, order, log_probs, backoffs), slots, spelling, unknown = _unpacked(packed)
    stream, text = np.empty(len(data) // 2 + 3, np.int32), borrowed(np.frombuffer(data, np.uint8))
    end = code_words(slots, spelling, text, len(data) - BLOCK, unknown, borrowed(stream), 1)
    stream[0], stream[end] = bins, END_WORD
    scores = np.empty(end)
    score_stream(words, starts, bins, order, log_probs, backoffs, stream, np.int64(1), scores)  # type: ignore[arg-type]
    total, least = 0.0, 0
    for at in range(end):
        total, least = total + scores[at], min(least, stream[at])
    return total if least == 0 else math.nan


@kernel
def _score_lines(packed: bytes, data: bytes, lines: Spans, totals: Floats) -> bool:
    """As one stream, so that more searches advance together."""
    (words, starts, bins, order, log_probs, backoffs), slots, spelling, unknown = _unpacked(packed)
    stream, text = (
        np.empty(len(data) // 2 + 3 * len(lines), np.int32),
        borrowed(np.frombuffer(data, np.uint8)),
    )
    size = 0
    for line in range(len(lines)):
        own, length = text[lines[line, 0] :], np.int64(lines[line, 1] - lines[line, 0])
        end = code_words(slots, spelling, own, int(length), unknown, borrowed(stream), size + 1)
        stream[size], stream[end], size = bins, END_WORD, end + 1
    if stream[:size].min() < 0:
        return False
    scores, line = np.empty(size), -1
    score_stream(words, starts, bins, order, log_probs, backoffs, stream, np.int64(0), scores)  # type: ignore[arg-type]
    for at in range(size):
        line += stream[at] == bins
        totals[line] = 0.0 if stream[at] == bins else totals[line] + scores[at]
    return True
