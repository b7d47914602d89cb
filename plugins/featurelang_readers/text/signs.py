"""The signs that may end a sentence, and the tokens that hold them."""

from functools import cache
from typing import Any

import numpy as np

from featurelang.runtime import Array, kernel

_OTHER, _SIGN, _CLOSER, _QUOTE, _UNSPACED = range(5)
_CHARACTERS = {
    _UNSPACED: r"[\p{Han}\p{Hiragana}\p{Katakana}]",
    _QUOTE: r"[\p{Pi}\"']",  # These open in some languages and close in others.
    _CLOSER: r"[\p{Pe}\p{Pf}]",
}
_TERMINATORS = r"[\p{Sentence_Terminal}…]"
_POINTS = 0x20000
"""No punctuation lies above the first two planes."""
_ASCII = 0x80
_FIRST_LEAD_BYTE = 0xC2
_STRAIGHT_QUOTE, _LINE_FEED = b'"\n'


def sign_pattern(signs: str | None) -> str:
    """Matches one of the signs, or with None any of Unicode's."""
    return _TERMINATORS if signs is None else "[" + "".join(f"\\U{ord(x):08x}" for x in signs) + "]"


@cache
def _kinds(signs: str | None, points: int) -> Array:
    """The kind of each code point below `points`, and last that of all others."""
    import regex

    characters = np.arange(points, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    kinds = np.full(points + 1, _OTHER, np.uint8)
    for kind, pattern in (*_CHARACTERS.items(), (_SIGN, sign_pattern(signs))):
        for run in regex.finditer(pattern + "+", characters):
            kinds[run.start() : run.end()] = kind
    return kinds


def kinds_for(data: bytes, signs: str | None) -> Array:
    return _kinds(signs, _ASCII if data.isascii() else _POINTS)


def find_signs(text: Array, kinds: Array) -> Array:
    """Where each sign starts."""
    may_be = text >= _FIRST_LEAD_BYTE
    for byte in np.flatnonzero(kinds[:_ASCII] == _SIGN).tolist():
        may_be |= text == byte
    places = np.flatnonzero(may_be)
    return places[: _keep_signs(text, kinds, places)] if len(kinds) > _ASCII + 1 else places


def tokens_around(text: Array, kinds: Array, words: Array, signs: Array) -> Array:
    """The whitespace-delimited `words`, recut so that a sentence can end only where a token does.

    A line break in training data thus gives the same tokens as no space at all in raw Chinese.
    """
    if len(kinds) <= _ASCII + 1:  # In ASCII a sentence ends only at whitespace.
        return words
    tokens = np.empty((len(words) + len(signs), 2), words.dtype)
    return tokens[: _recut(text, kinds, words, signs, tokens)]


@kernel
def _character(text: Array, kinds: Array, at: int) -> tuple[int, int]:
    """Its kind, and where it ends."""
    point: Any = np.int64(text[at])
    end = at + 1
    if point >= _ASCII:
        end += 1 + (point >= 0xE0) + (point >= 0xF0)
        point &= 0x7F >> (end - at)
        for place in range(at + 1, end):
            point = point << 6 | text[place] & 0x3F
    return kinds[point if point < len(kinds) else -1], end


@kernel
def _keep_signs(text: Array, kinds: Array, places: Array) -> int:
    count = 0
    for at in places:
        places[count] = at
        count += _character(text, kinds, at)[0] == _SIGN
    return count


@kernel
def _only_closes(text: Array, kinds: Array, at: int, end: int, or_quotes: bool) -> bool:
    while at < end:
        kind, at = _character(text, kinds, at)
        if kind != _CLOSER and not (or_quotes and kind == _QUOTE):
            return False
    return True


@kernel
def _recut(text: Array, kinds: Array, words: Array, signs: Array, tokens: Array) -> int:
    count, sign, has_sign = 0, 0, False
    for word in range(len(words)):
        start: Any = np.int64(words[word, 0])
        end: Any = np.int64(words[word, 1])
        # As in French: « Oui. »
        if has_sign and text[start] >= _ASCII and _only_closes(text, kinds, start, end, False):
            gap = np.int64(tokens[count - 1, 1])
            while gap < start and text[gap] != _LINE_FEED:
                gap += 1
            if gap == start:
                tokens[count - 1, 1] = end
                continue
        has_sign, in_quotes, seen = False, False, start
        while sign < len(signs) and signs[sign] < end:
            has_sign, needs_space, at, kind = True, True, signs[sign], _SIGN
            for place in range(seen, at):
                in_quotes ^= text[place] == _STRAIGHT_QUOTE
            while at < end:  # Over the run of signs, and what closes after them.
                kind, after = _character(text, kinds, at)
                if kind == _SIGN:
                    needs_space &= text[at] < _ASCII
                    sign += 1
                elif in_quotes and text[at] == _STRAIGHT_QUOTE:
                    in_quotes = False
                elif kind != _CLOSER:
                    break
                at = after
            seen = at
            if kind == _QUOTE and at < end:  # What it opens tells the script.
                kind = _character(text, kinds, _character(text, kinds, at)[1])[0]
            if (kind == _UNSPACED or not needs_space) and not _only_closes(text, kinds, at, end, True):
                tokens[count, 0], tokens[count, 1] = start, at
                count, start, has_sign = count + 1, at, False
        tokens[count, 0], tokens[count, 1] = start, end
        count += 1
    return count
