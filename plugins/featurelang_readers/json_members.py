"""Finding the keys and values on lines of JSON, so that only the distinct ones need parsing."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from featurelang.runtime import Array, Codes, Offsets, kernel
from featurelang.table import Spans, bytes_of, intern_spans

parse_json = json.JSONDecoder(strict=False).decode

BLANK, OBJECT, OTHER = 0, 1, 2
_LINE_FEED, _TAB, _SPACE, _QUOTE, _BACKSLASH, _COMMA, _COLON = b'\n\t "\\,:'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY = b"{}[]"


@dataclass(frozen=True)
class Members:
    """The keys and values of the objects in some text, each line of which ends in a line feed."""

    data: bytes
    kinds: Array
    """For each line: BLANK, OBJECT or OTHER."""
    lines: Codes
    """The line of each member."""
    keys: Spans
    values: Spans

    @staticmethod
    def of(data: bytes) -> "Members":
        kinds, most = np.empty(len(data), np.int8), len(data) // 4 + 1
        lines, spans = np.empty(most, np.int32), np.empty((2, most, 2), np.int32)
        counts = np.zeros(2, np.int64)
        _scan(bytes_of(data), kinds, lines, spans, counts)
        size, count = counts.tolist()
        return Members(data, kinds[:size], lines[:count], spans[0, :count], spans[1, :count])

    def parsed(self, spans: Spans) -> tuple[Codes, list[Any]]:
        """A code for each span, and the value of each code. Raises ValueError for what is not JSON."""
        codes, distinct, places = intern_spans(bytes_of(self.data), spans)
        distinct[places[:, 1]] = _COMMA
        return codes, parse_json(f"[{str(distinct[:-1].data, 'utf-8')}]")


@kernel
def _past_blanks(text: Array, at: int) -> int:
    while text[at] == _SPACE or text[at] == _TAB:
        at += 1
    return at


@kernel
def _past_string(text: Array, start: int) -> int:
    """Or the end of the line, if that comes first."""
    at, one = np.uint64(start + 1), np.uint64(1)
    while text[at] != _QUOTE and text[at] != _LINE_FEED:
        if text[at] == _BACKSLASH and text[at + one] != _LINE_FEED:
            at += one
        at += one
    return int(np.int64(at) + (text[at] == _QUOTE))


@kernel
def _past_value(text: Array, at: int) -> int:
    """Up to a comma or closing bracket that is outside all strings and brackets, or the end of the line."""
    depth = 0
    while text[at] != _LINE_FEED:
        byte = text[at]
        if byte == _QUOTE:
            at = _past_string(text, at)
            continue
        closes = (byte == _CLOSE_OBJECT) | (byte == _CLOSE_ARRAY)
        if depth == 0 and (closes or byte == _COMMA):
            break
        depth += int((byte == _OPEN_OBJECT) | (byte == _OPEN_ARRAY)) - int(closes)
        at += 1
    return at


@kernel
def _scan(text: Array, kinds: Array, lines: Codes, spans: Codes, counts: Offsets) -> None:
    at = line = count = 0
    while at < len(text):
        at = _past_blanks(text, at)
        kinds[line] = BLANK if text[at] == _LINE_FEED else OTHER
        if text[at] == _OPEN_OBJECT:
            at = _past_blanks(text, at + 1)
            closed = text[at] == _CLOSE_OBJECT
            while text[at] == _QUOTE:
                spans[0, count, 0], at = at, _past_string(text, at)
                spans[0, count, 1], at = at, _past_blanks(text, at)
                if text[at] != _COLON:
                    break
                start = _past_blanks(text, at + 1)
                at = _past_value(text, start)
                if at == start:
                    break
                spans[1, count, 0], spans[1, count, 1], lines[count] = start, at, line
                count += 1
                closed = text[at] == _CLOSE_OBJECT
                if text[at] != _COMMA:
                    break
                at = _past_blanks(text, at + 1)
            if closed and text[_past_blanks(text, at + 1)] == _LINE_FEED:
                kinds[line] = OBJECT
        while text[at] != _LINE_FEED:
            at += 1
        at, line = at + 1, line + 1
    counts[0], counts[1] = line, count
