"""Cutting text into lines, runs and characters."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from featurelang.runtime import (
    Array,
    Bools,
    Offsets,
    kernel,
    offsets_of,
    parallel_map,
    thread_count,
)
from featurelang.table.column import Column
from featurelang.table.text.byte_blocks import BLOCK, count_bits, count_bytes, lowest_bit, mask_of
from featurelang.table.text.byte_spans import (
    Coded,
    Spans,
    bytes_of,
    decoded,
    encode_texts,
    intern_spans,
    merge_coded,
)

_SMALLEST_BATCH = 1 << 18
_LARGEST_BATCH = 1 << 23
_ASCII = 128
_LINE_FEED = (ord("\n"),)
_BLANKS = tuple(b" \t\n")

Batch = TypeVar("Batch")
Finder = Callable[[bytes, Spans], tuple[Spans, Offsets]]


def split_runs(texts: Sequence[str], inside: Bools) -> Column:
    """A bag for each text, of its longest runs of code points for which `inside` is true.

    The table covers at least ASCII. Its last entry stands for every code point past its end.
    """
    return _split(texts, lambda data, regions: find_runs(data, regions, inside))


def split_characters(texts: Sequence[str], size: int = 1) -> Column:
    """A bag for each text, of each run of `size` code points."""
    return _split(texts, partial(_find_characters, size))


def split_lines(data: bytes) -> Column:
    """A bag for each line of UTF-8 text, of what `find_words` finds in it."""

    def code(extent: tuple[int, int]) -> tuple[Coded, Offsets]:
        share = text[extent[0] : extent[1]]
        edges, offsets, _ = _find_words(share)
        return intern_spans(share, edges.reshape(-1, 2)), offsets

    text = bytes_of(data)
    return _bags(code, shares_of_lines(data))


def shares_of_lines(data: bytes) -> list[tuple[int, int]]:
    """The start and end of whole lines for each thread that the text is worth."""
    if len(data) < 2 * _SMALLEST_BATCH:
        return [(0, len(data))]
    threads = min(thread_count(), len(data) // _SMALLEST_BATCH)
    cuts = [data.rfind(b"\n", 0, len(data) * part // threads) + 1 for part in range(1, threads)]
    return list(pairwise([0, *cuts, len(data)]))


def find_words(data: bytes) -> tuple[Spans, Offsets, Spans]:
    """What spaces and tabs part, the first word of each line, and the lines. Each ends in a line feed."""
    edges, offsets, lines = _find_words(bytes_of(data))
    return edges.reshape(-1, 2), offsets, lines


def find_runs(data: bytes, regions: Spans, inside: Bools) -> tuple[Spans, Offsets]:
    """The runs (see `split_runs`) in regions that do not overlap, and the first run of each region."""
    if len(inside) < _ASCII:
        raise ValueError("the table of code points must cover ASCII")
    edges = np.empty(len(data) + len(regions) + 1, np.int32)
    offsets = np.empty(len(regions) + 1, np.int64)
    return edges[: _find_runs(bytes_of(data), regions, inside, edges, offsets)].reshape(-1, 2), offsets


def _find_characters(size: int, data: bytes, regions: Spans) -> tuple[Spans, Offsets]:
    spans, offsets = np.empty((len(data), 2), np.int32), np.empty(len(regions) + 1, np.int64)
    return spans[: _mark_characters(bytes_of(data), regions, size, spans, offsets)], offsets


def _split(texts: Sequence[str], find: Finder) -> Column:
    is_short = sum(map(len, texts)) < 2 * _SMALLEST_BATCH
    batches = [texts] if is_short else _batches(texts)
    return _bags(lambda batch: _code(*encode_texts(batch), find), batches)


def _code(data: bytes, regions: Spans, find: Finder) -> tuple[Coded, Offsets]:
    spans, offsets = find(data, regions)
    return intern_spans(bytes_of(data), spans), offsets


def _bags(code: Callable[[Batch], tuple[Coded, Offsets]], batches: Sequence[Batch]) -> Column:
    if len(batches) == 1:
        coded, offsets = code(batches[0])
        column = decoded(coded)
    else:
        parts = parallel_map(code, batches)
        column = decoded(merge_coded([coded for coded, _ in parts]))
        offsets = offsets_of(np.concatenate([np.diff(offsets) for _, offsets in parts]))
    return Column(column.codes, column.values, offsets)


def _batches(texts: Sequence[str]) -> list[Sequence[str]]:
    """Batches of about equal length, as many for each thread."""
    bounds = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))
    total = int(bounds[-1])
    threads = min(thread_count(), total // _SMALLEST_BATCH)
    count = threads * -(-total // (threads * _LARGEST_BATCH))
    cuts = np.searchsorted(bounds, np.arange(1, count) * total // count).tolist()
    return [texts[start:end] for start, end in pairwise([0, *cuts, len(texts)]) if start < end]


@kernel
def _find_words(text: Array) -> tuple[Array, Offsets, Spans]:
    size = count_bytes(text, 0, len(text), _LINE_FEED)
    edges = np.empty(2 * count_bytes(text, 0, len(text), _BLANKS) + BLOCK, np.int32)
    offsets, lines = np.empty(size + 1, np.int64), np.empty((size, 2), np.int32)
    count = line = start = offsets[0] = 0
    after_blank = 1
    for block in range(0, len(text), BLOCK):
        blanks, line_feeds = mask_of(text, block, _BLANKS), mask_of(text, block, _LINE_FEED)
        changes = blanks ^ (blanks << 1 | after_blank)
        after_blank = blanks >> BLOCK - 1 & 1
        while line_feeds:
            end = block + lowest_bit(line_feeds)
            offsets[line + 1] = count + count_bits(changes & (line_feeds ^ line_feeds - 1)) >> 1
            lines[line, 0], lines[line, 1] = start, end
            line, start = line + 1, end + 1
            line_feeds &= line_feeds - 1
        # Eight at a time, needed or not: a loop whose length changes with each block is mispredicted.
        written, count = count, count + count_bits(changes)
        while changes:
            for index in range(8):
                edges[np.uint64(written + index)] = block + lowest_bit(changes)
                changes &= changes - 1
            written += 8
    return edges[: 2 * offsets[size]], offsets, lines


@kernel
def _find_runs(text: Array, regions: Spans, inside: Bools, edges: Array, offsets: Offsets) -> int:
    count = np.uint64(0)
    offsets[0] = 0
    for region in range(len(regions)):
        was_inside = False
        for position in range(np.uint64(regions[region, 0]), np.uint64(regions[region, 1])):
            byte = text[position]
            if byte < 0x80:
                is_inside = inside[byte]
            elif byte < 0xC0:
                continue
            else:
                following = 1 + (byte >= 0xE0) + (byte >= 0xF0)
                point = byte & 0x3F >> following
                for index in range(following):
                    point = point << 6 | text[np.int64(position) + index + 1] & 0x3F
                is_inside = inside[min(point, len(inside) - 1)]
            # Always written and sometimes kept: a branch here would be mispredicted at every word.
            edges[count] = position
            count += np.uint64(is_inside != was_inside)
            was_inside = is_inside
        edges[count] = regions[region, 1]
        count += np.uint64(was_inside)
        offsets[region + 1] = count >> np.uint64(1)
    return int(np.int64(count))


@kernel
def _mark_characters(text: Array, regions: Spans, size: int, spans: Spans, offsets: Offsets) -> int:
    count = offsets[0] = 0
    for region in range(len(regions)):
        first = count
        for position in range(regions[region, 0], regions[region, 1]):
            if text[position] & 0xC0 != 0x80:
                spans[count, 0] = position
                count += 1
            if count - size >= first:
                spans[count - size, 1] = position + 1
        offsets[region + 1] = count = max(count - size + 1, first)
    return count
