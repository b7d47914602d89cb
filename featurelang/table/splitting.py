"""Cutting text into lines, runs and characters."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from featurelang.runtime import Array, Bools, Offsets, kernel, parallel_map, thread_count
from featurelang.table.byte_spans import (
    Coded,
    Spans,
    bytes_of,
    encode_texts,
    intern_spans,
    merge_coded,
    spans_between,
)
from featurelang.table.column import Column, offsets_of

_SMALLEST_BATCH = 1 << 18
_LARGEST_BATCH = 1 << 23
_ASCII = 128

Batch = TypeVar("Batch")
Finder = Callable[[bytes, Spans], tuple[Spans, Offsets]]


def split_runs(texts: Sequence[str], inside: Bools) -> Column:
    """A bag for each text, of its longest runs of code points for which `inside` is true.

    The table covers at least ASCII. Its last entry stands for every code point past its end.
    """
    return _split(texts, lambda data, regions: find_runs(data, regions, inside))


def split_characters(texts: Sequence[str]) -> Column:
    """A bag for each text, of its code points."""
    return _split(texts, _find_characters)


def split_lines(data: bytes, inside: Bools) -> Column:
    """`split_runs` for the lines of UTF-8 text."""
    threads = min(thread_count(), len(data) // _SMALLEST_BATCH)
    cuts = [data.rfind(b"\n", 0, len(data) * part // threads) + 1 for part in range(1, threads)]

    def code(extent: tuple[int, int]) -> tuple[Coded, Offsets]:
        share = data[extent[0] : extent[1]]
        return _code(share, find_lines(share), lambda data, regions: find_runs(data, regions, inside))

    return _bags(code, list(pairwise([0, *cuts, len(data)])))


def find_lines(data: bytes) -> Spans:
    """The lines of `data`, less their line feeds."""
    ends = np.flatnonzero(bytes_of(data) == ord("\n"))
    if data and not data.endswith(b"\n"):
        ends = np.append(ends, len(data))
    return spans_between(np.append(0, ends + 1)[:-1], ends)


def find_runs(data: bytes, regions: Spans, inside: Bools) -> tuple[Spans, Offsets]:
    """The runs (see `split_runs`) in regions that do not overlap, and the first run of each region."""
    if len(inside) < _ASCII:
        raise ValueError("the table of code points must cover ASCII")
    edges = np.empty(len(data) + len(regions) + 1, np.int32)
    offsets = np.empty(len(regions) + 1, np.int64)
    return edges[: _find_runs(bytes_of(data), regions, inside, edges, offsets)].reshape(-1, 2), offsets


def _find_characters(data: bytes, regions: Spans) -> tuple[Spans, Offsets]:
    spans = np.empty((len(data), 2), np.int32)
    offsets = np.empty(len(regions) + 1, np.int64)
    return spans[: _mark_characters(bytes_of(data), regions, spans, offsets)], offsets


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
        column = merge_coded([coded])
    else:
        parts = parallel_map(code, batches)
        column = merge_coded([coded for coded, _ in parts])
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
def _mark_characters(text: Array, regions: Spans, spans: Spans, offsets: Offsets) -> int:
    count = offsets[0] = 0
    for region in range(len(regions)):
        for position in range(regions[region, 0], regions[region, 1]):
            if text[position] & 0xC0 != 0x80:
                spans[count, 0] = position
                count += 1
            spans[count - 1, 1] = position + 1
        offsets[region + 1] = count
    return count
