"""Finding the keys and values on lines of JSON, so that only the distinct ones need parsing."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from featurelang.runtime import Array, Codes, Offsets, inline_kernel, kernel, parallel_map, thread_count
from featurelang.table import Column
from featurelang.table.text import (
    BLOCK,
    Spans,
    bytes_of,
    code_spans,
    count_bytes,
    find_byte,
    lowest_bit,
    mask_of,
    shares_of_lines,
    word_at,
)
from featurelang_readers.json_strings import unescape_strings

parse_json = json.JSONDecoder(strict=False).decode

_LINE_FEED, _TAB, _SPACE, _QUOTE, _BACKSLASH, _COMMA, _COLON = b'\n\t "\\,:'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY = b"{}[]"
_BYTES_FOR_A_THREAD = 1 << 20


@dataclass(frozen=True)
class Members:
    """The keys and values of the objects in some text, each line of which ends in a line feed."""

    data: bytes
    lines: Codes
    """The line of each object."""
    starts: Codes
    """Where that line starts."""
    owners: Codes
    """The object of each member."""
    keys: Spans
    values: Spans
    has_other_lines: bool
    """Whether some line is neither blank nor an object."""

    @staticmethod
    def of(data: bytes) -> "Members":
        text = bytes_of(data)
        shares = parallel_map(lambda extent: _scan(text, *extent), shares_of_lines(data))
        if len(shares) == 1:
            return Members(data, *shares[0][:-1])
        *arrays, have_other_lines, line_counts = zip(*shares, strict=True)
        line = size = 0
        for (lines, _, owners, *_), line_count in zip(shares, line_counts, strict=True):
            lines += line
            owners += size
            line, size = line + line_count, size + len(lines)
        lines, starts, owners, keys, values = parallel_map(np.concatenate, arrays)
        return Members(data, lines, starts, owners, keys, values, any(have_other_lines))

    def coded_keys(self) -> Column:
        keys = Column(*self.parsed(self.keys, None))
        is_distinct = len(set(keys.values)) == len(keys.values)  # Escapes can spell one key in several ways.
        return keys if is_distinct else keys.with_values(keys.values)

    def parsed(self, spans: Spans, picks: Offsets | None) -> tuple[Codes, list[Any]]:
        """A code for each span, and the value of each code. Raises ValueError for what is not JSON."""
        spellings = code_spans(self.data, spans, picks)
        return spellings.codes, parse_json(f"[{','.join(spellings.values)}]")

    def strings(self, picks: Offsets) -> tuple[memoryview, Spans] | None:
        """What the values that rising `picks` number say, and where, if each is a JSON string."""
        count = max(min(thread_count(), len(picks), len(self.data) // _BYTES_FOR_A_THREAD), 1)
        text, places = bytes_of(self.data), np.empty((len(picks), 2), np.int32)
        target = np.empty(len(text) + count * BLOCK, np.uint8)

        def unescape(share: int) -> bool:
            rows = slice(len(picks) * share // count, len(picks) * (share + 1) // count)
            # No string grows, so each share can start about where it did.
            start = int(self.values[picks[rows.start], 0]) + share * BLOCK if share else 0
            return unescape_strings(text, self.values, picks[rows], target, start, places[rows])

        return (target.data.toreadonly(), places) if all(parallel_map(unescape, range(count))) else None


@inline_kernel
def _past_blanks(text: Array, at: int) -> int:
    while text[np.uint64(at)] == _SPACE or text[np.uint64(at)] == _TAB:
        at += 1
    return at


@kernel
def _past_string(text: Array, stops: Array, at: int) -> int:
    """Or the end of the line, if that comes first. `stops` has a bit for each quote and line feed."""
    while True:
        at += 1
        ahead = word_at(stops, at >> 3) >> np.uint64(at & 7)
        while not ahead:
            at = (at & ~7) + 64
            ahead = word_at(stops, at >> 3)
        at = before = int(at + lowest_bit(ahead))
        if text[np.uint64(at)] == _LINE_FEED:
            return at
        while text[np.uint64(before - 1)] == _BACKSLASH:
            before -= 1
        if (at - before) & 1 == 0:
            return at + 1


@kernel
def _past_value(text: Array, stops: Array, at: int) -> int:
    """Up to a comma or closing bracket that is outside all strings and brackets, or the end of the line."""
    depth = 0
    while text[np.uint64(at)] != _LINE_FEED:
        byte = text[np.uint64(at)]
        if byte == _QUOTE:
            at = _past_string(text, stops, at)
            continue
        closes = (byte == _CLOSE_OBJECT) | (byte == _CLOSE_ARRAY)
        if depth == 0 and (closes or byte == _COMMA):
            break
        depth += int((byte == _OPEN_OBJECT) | (byte == _OPEN_ARRAY)) - int(closes)
        at += 1
    return at


@kernel
def _scan(text: Array, at: int, end: int) -> tuple[Codes, Codes, Codes, Spans, Spans, bool, int]:
    """The fields of `Members` for some lines, and how many those are."""
    masks = np.empty(len(text) // BLOCK + 1, np.int64)
    for block in range(at // BLOCK, (end - 1) // BLOCK + 1):
        masks[block] = mask_of(text, block * BLOCK, (_QUOTE, _LINE_FEED))
    stops = masks.view(np.uint8)
    most = count_bytes(text, at, end, (_LINE_FEED,))
    lines, starts = np.empty(most, np.int32), np.empty(most, np.int32)
    most = count_bytes(text, at, end, (_COLON,))
    owners, keys, values = (
        np.empty(most, np.int32),
        np.empty((most, 2), np.int32),
        np.empty((most, 2), np.int32),
    )
    line = size = count = 0
    has_other_lines = False
    while at < end:
        lines[size], starts[size], earlier = line, at, count
        at = _past_blanks(text, at)
        is_blank, closed = text[at] == _LINE_FEED, False
        if text[at] == _OPEN_OBJECT:
            at = _past_blanks(text, at + 1)
            closed = text[at] == _CLOSE_OBJECT
            while text[np.uint64(at)] == _QUOTE:
                key, key_end = at, _past_string(text, stops, at)
                at = _past_blanks(text, key_end)
                closed = False
                if text[np.uint64(at)] != _COLON:
                    break
                start = at = _past_blanks(text, at + 1)
                if text[np.uint64(at)] == _QUOTE:
                    at = _past_string(text, stops, at)
                if text[np.uint64(at)] != _COMMA and text[np.uint64(at)] != _CLOSE_OBJECT:
                    at = _past_value(text, stops, at)
                if at == start:
                    break
                member = np.uint64(count)
                keys[member, 0], keys[member, 1] = key, key_end
                values[member, 0], values[member, 1], owners[member] = start, at, size
                count += 1
                closed = text[np.uint64(at)] == _CLOSE_OBJECT
                if text[np.uint64(at)] != _COMMA:
                    break
                at = _past_blanks(text, at + 1)
        if closed:
            at = _past_blanks(text, at + 1)
        if closed and text[at] == _LINE_FEED:
            size += 1
        elif not is_blank:
            has_other_lines, count, at = True, earlier, find_byte(text, at, (_LINE_FEED,))
        at, line = at + 1, line + 1
    return lines[:size], starts[:size], owners[:count], keys[:count], values[:count], has_other_lines, line
