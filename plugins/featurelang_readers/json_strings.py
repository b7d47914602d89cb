"""The text of JSON strings, without a Python object for each."""

from typing import Any

import numpy as np

from featurelang.runtime import Array, Offsets, inline_kernel, kernel
from featurelang.table.text import BLOCK, Spans, copy_block, lowest_bit, mask_of

_TAB, _SPACE, _QUOTE, _BACKSLASH, _U = b'\t "\\u'
_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.full(256, -1, np.int64)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


@inline_kernel
def _unit(text: Array, at: Any, end: Any) -> Any:
    """The number in an escape such as \\u00e9, or a negative one if there is none."""
    if at + 6 > end or text[at] != _BACKSLASH or text[at + 1] != _U:
        return -1
    return _HEX[text[at + 2]] << 12 | _HEX[text[at + 3]] << 8 | _HEX[text[at + 4]] << 4 | _HEX[text[at + 5]]


@kernel
def unescape_strings(
    text: Array, spans: Spans, picks: Offsets, target: Array, size: int, places: Spans
) -> bool:
    """Whether the picked spans all hold a string. Half a surrogate pair becomes U+FFFD.

    Their text goes to `target` from the position `size` on, and its spans to `places`.
    """
    for row in range(len(picks)):
        at, end = spans[np.uint64(picks[row]), 0] + 1, np.int64(spans[np.uint64(picks[row]), 1])
        if text[np.uint64(at - 1)] != _QUOTE:
            return False
        places[row, 0] = size
        while True:
            copy_block(text, at, target, size)
            plain = lowest_bit(mask_of(text, at, (_QUOTE, _BACKSLASH)))
            at, size = at + plain, size + plain
            if at >= end:
                return False
            if plain == BLOCK:
                continue
            if text[np.uint64(at)] == _QUOTE:
                break
            byte = _ESCAPED[text[np.uint64(at + 1)]]
            if byte:
                target[np.uint64(size)] = byte
                at, size = at + 2, size + 1
                continue
            point = _unit(text, at, end)
            if point < 0:
                return False
            at += 6
            if point >> 11 == 0xD800 >> 11:
                low = _unit(text, at, end)
                is_pair = point < 0xDC00 <= low < 0xE000
                point = 0x10000 + (point - 0xD800 << 10 | low - 0xDC00) if is_pair else 0xFFFD
                at += 6 * is_pair
            following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
            target[size] = point >> 6 * following | (0xFF80 >> following if following else 0)
            for index in range(following):
                target[size + following - index] = 0x80 | point >> 6 * index & 0x3F
            size += following + 1
        for after in range(at + 1, end):
            if text[after] != _SPACE and text[after] != _TAB:
                return False
        places[row, 1] = size
    return True
