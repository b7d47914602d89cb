"""A fixed list of words, in which a kernel finds those of a text without a Python object for each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from featurelang.runtime import MISSING, Array, Codes, inline_kernel, kernel
from featurelang.table.text.byte_blocks import BLOCK, lowest_bit, mask_of, word_at
from featurelang.table.text.byte_spans import Spans, bytes_of, encode_texts, encode_words

_BLANKS = tuple(b" \t\r\n")
_HEAD = 16
_AT_ONCE = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Lexicon(NamedTuple):
    slots: Array
    """Open addressing. A slot has a word's first 16 bytes, its length plus 1, and its start with its code."""
    spelling: Array

    @staticmethod
    def of(words: Sequence[str], codes: Codes) -> "Lexicon":
        data, spans = encode_texts(words)
        lexicon = Lexicon(np.zeros((2 << len(words).bit_length(), 4), np.uint64), bytes_of(data))
        _fill(*lexicon, spans, codes)
        return lexicon

    def codes(self, words: Sequence[str]) -> Codes:
        """MISSING for a word that it lacks."""
        data, spans = encode_words(words)
        codes = np.empty(len(spans), np.int32)
        _find(*self, bytes_of(data), spans, codes)
        return codes


@inline_kernel
def _part(text: Array, start: int, end: int) -> Any:
    """Up to eight bytes from `start`, with zeros from `end` on."""
    half = np.uint64(4 * min(max(end - start, 0), 8))
    return word_at(text, start) & ((np.uint64(1) << half << half) - np.uint64(1))


@inline_kernel
def _home(slots: Array, text: Array, start: int, end: int) -> Any:
    mixed = (_part(text, start, end) + _part(text, start + 8, end) * _MIXER) * _MIXER
    for at in range(start + _HEAD, end, 8):
        mixed = (mixed ^ mixed >> np.uint64(32) ^ _part(text, at, end)) * _MIXER
    return (mixed ^ mixed >> np.uint64(32)) * _MIXER >> np.uint64(32) & np.uint64(len(slots) - 1)


@inline_kernel
def find_slot(slots: Array, spelling: Array, text: Array, start: int, end: int) -> Any:
    """The slot that has this word, or else the empty one where it belongs."""
    return _probe(slots, spelling, text, start, end, _home(slots, text, start, end))


@inline_kernel
def _probe(slots: Array, spelling: Array, text: Array, start: int, end: int, slot: Any) -> Any:
    low, high, length = _part(text, start, end), _part(text, start + 8, end), np.uint64(end - start + 1)
    last = np.uint64(len(slots) - 1)
    while slots[slot, 2]:
        unlike = slots[slot, 0] ^ low | slots[slot, 1] ^ high | slots[slot, 2] ^ length
        shift = np.int64(slots[slot, 3] >> np.uint64(32)) - start
        for at in range(start + _HEAD, end, 8):
            unlike |= _part(text, at, end) ^ _part(spelling, at + shift, end + shift)  # type: ignore[arg-type]
        if not unlike:
            break
        slot = slot + np.uint64(1) & last
    return slot


@kernel
def _fill(slots: Array, spelling: Array, spans: Spans, codes: Codes) -> None:
    for number in range(len(spans)):
        start, end = int(np.int64(spans[number, 0])), int(np.int64(spans[number, 1]))
        slot = find_slot(slots, spelling, spelling, start, end)
        slots[slot, 0], slots[slot, 1] = _part(spelling, start, end), _part(spelling, start + 8, end)
        slots[slot, 2], slots[slot, 3] = end - start + 1, start << 32 | np.uint32(codes[number])


@kernel
def _find(slots: Array, spelling: Array, text: Array, spans: Spans, codes: Codes) -> None:
    homes = np.empty(_AT_ONCE, np.uint64)
    for first in range(0, len(spans), _AT_ONCE):
        own = spans[first : first + _AT_ONCE]
        for at in range(len(own)):
            homes[at] = _home(slots, text, int(np.int64(own[at, 0])), int(np.int64(own[at, 1])))
        for at in range(len(own)):  # With no branch on what they read, these cache misses overlap.
            codes[first + at] = slots[homes[at], 2]
        for at in range(len(own)):
            slot = _probe(
                slots, spelling, text, int(np.int64(own[at, 0])), int(np.int64(own[at, 1])), homes[at]
            )
            codes[first + at] = np.int32(slots[slot, 3]) if slots[slot, 2] else MISSING


@inline_kernel
def code_words(
    slots: Array, spelling: Array, text: Array, size: int, otherwise: int, codes: Codes, at: int
) -> int:
    """For kernels: from `codes[at]` on, the code of each word between ASCII blanks. Gives where they end.

    Only the first `size` bytes count. It is quicker if a block more follows them.
    """
    start, after_blank = 0, 1
    for block in range(0, size + 1, BLOCK):
        blanks = mask_of(text, block, _BLANKS) | (-1 << size - block if size - block < BLOCK else 0)
        changes = blanks ^ (blanks << 1 | after_blank)
        while changes:
            if after_blank:
                start, changes = block + lowest_bit(changes), changes & changes - 1
                if not changes:
                    break
            slot = find_slot(slots, spelling, text, start, block + lowest_bit(changes))
            codes[np.uint64(at)] = np.int32(slots[slot, 3]) if slots[slot, 2] else otherwise
            changes, after_blank, at = changes & changes - 1, 1, at + 1
        after_blank = blanks >> BLOCK - 1 & 1
    return at
