"""Finding known tuples of codes in new examples, at any shift."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from featurelang.runtime import (
    MISSING,
    Array,
    Codes,
    Offsets,
    inline_kernel,
    kernel,
    parallel_map,
    thread_count,
)
from featurelang.sparse.assembly import assemble, interleave
from featurelang.sparse.keys import BATCH, EMPTY, differs, filled_slots, first_slots, probe, table_shape
from featurelang.sparse.matrix import FeatureMatrix
from featurelang.sparse.vectors import borrowed

_TAKEN = -2
_FEW_SLOTS = 1 << 17
_LOOK_UPS_WORTH_A_THREAD = 50_000


@inline_kernel
def _mark_ends(starts: Offsets, by: int, first: int, shifted: Codes) -> None:
    """Puts a marker wherever a shift leaves its sequence. `shifted` holds the rows from `first` on."""
    last = first + len(shifted)
    for sequence in range(len(starts) - 1):
        begin, end = starts[sequence], starts[sequence + 1]
        if begin >= last:
            break
        for row in range(max(begin, first), min(begin - by, end, last)):
            shifted[row - first] = 2 * (row + by - begin)
        for row in range(max(end - by, begin, first), min(end, last)):
            shifted[row - first] = -2 * (row + by - end) - 3


@kernel
def _shift(codes: Codes, starts: Offsets, by: int, shifted: Codes) -> None:
    for row in range(max(-by, 0), len(codes) - max(by, 0)):
        shifted[np.uint64(row)] = codes[np.uint64(row + by)]
    _mark_ends(starts, by, 0, shifted)


def shift_codes(codes: Codes, starts: Offsets, by: int) -> Codes:
    """Each row's neighbour `by` places on, with markers past the ends of its sequence."""
    shifted = np.empty_like(codes)
    _shift(np.ascontiguousarray(codes), starts, by, shifted)
    return shifted


def history_symbols(labels: Codes, starts: Offsets, label_count: int, offset: int) -> Codes:
    """The symbol at `offset` from each row, or -1 where that label is not known.

    The symbols are the labels, then START(1), START(2), …
    """
    shifted = shift_codes(labels, starts, offset) if offset else labels
    return np.where(shifted < MISSING, label_count - 1 - shifted // 2, shifted)


@kernel
def translate_rows(codes: Codes, firsts: Offsets, plan: Offsets, tables: Codes) -> Codes:
    """For each (source, place, width) of the plan, that row of `codes` with those from 0 up replaced.

    The source's table starts at `firsts[source]`, and has `width` entries for each code.
    """
    translated = np.empty((len(plan), codes.shape[1]), np.int32)
    for number in range(len(plan)):
        source, width = plan[number, 0], plan[number, 2]
        first = firsts[source] + plan[number, 1]
        for row in range(codes.shape[1]):
            code = codes[source, row]
            translated[number, row] = code if code < 0 else tables[np.uint64(first + code * width)]
    return translated


@kernel
def _look_up(
    codes: Codes, starts: Offsets, plan: Offsets, reads: Offsets, ranges: Offsets, keys: Codes, slots: Codes,
    scratch: Codes, room: Array, ids: Codes,
) -> None:  # fmt: skip
    codes, starts, ranges, keys, slots = borrowed((codes, starts, ranges, keys, slots))
    scratch, room, ids = borrowed((scratch, room, ids))
    for table in range(len(plan) - 1):
        read, first_id, sequence = plan[table, 0], np.int32(plan[table, 4]), 0
        batch = scratch[: plan[table + 1, 0] - read]
        own_ranges = ranges[plan[table, 1] : plan[table + 1, 1]]
        own_keys = keys[plan[table, 2] : plan[table + 1, 2]]
        own_slots = slots[plan[table, 3] : plan[table + 1, 3]]
        for first in range(starts[0], starts[-1], BATCH):
            spots = room[: min(BATCH, starts[-1] - first)]
            found = ids[table, first : first + len(spots)]
            while starts[sequence + 1] <= first:
                sequence += 1
            for part in range(len(batch)):
                source, by = reads[read + part, 0], reads[read + part, 1]
                for at in range(max(-by - first, 0), min(len(spots), codes.shape[1] - by - first)):
                    batch[part, np.uint64(at)] = codes[source, np.uint64(first + at + by)]
                if by:
                    _mark_ends(starts[sequence:], by, first, batch[part, : len(spots)])
            first_slots(batch, 0, own_ranges, len(own_slots), spots)
            for at in range(len(spots)):  # With no branch on what they read, these cache misses overlap.
                found[at] = own_slots[spots[at]]
            if not len(own_ranges) and len(own_keys):
                for at in range(len(spots)):
                    taken = (found[at] != EMPTY) & differs(batch, at, own_keys, max(found[at], 0))
                    found[at] = _TAKEN if taken else found[at]
                for at in range(len(spots)):
                    if found[at] == _TAKEN:
                        found[at] = own_slots[probe(batch, at, own_keys, own_slots, np.int64(spots[at]))]
            for at in range(len(spots)):
                found[at] = EMPTY if found[at] == EMPTY else found[at] + first_id


@kernel
def _find(
    codes: Codes, starts: Offsets, plan: Offsets, reads: Offsets, ranges: Offsets, keys: Codes, slots: Codes,
    ids: Codes,
) -> None:  # fmt: skip
    most_parts = 0
    for table in range(len(plan) - 1):
        most_parts = max(most_parts, plan[table + 1, 0] - plan[table, 0])
    scratch, room = np.empty((most_parts, BATCH), np.int32), np.empty(BATCH, np.uint64)
    _look_up(codes, starts, plan, reads, ranges, keys, slots, scratch, room, ids)


@kernel
def _find_rows(
    codes: Codes, starts: Offsets, plan: Offsets, reads: Offsets, ranges: Offsets, keys: Codes, slots: Codes,
    offsets: Offsets, attributes: Codes,
) -> int:  # fmt: skip
    grid = np.empty((len(plan) - 1, len(offsets) - 1), np.int32)
    _find(codes, starts, plan, reads, ranges, keys, slots, grid)
    interleave(grid, offsets, attributes, np.empty(grid.shape[1], np.int64))
    return int(offsets[-1])


@dataclass(frozen=True, eq=False)
class KeyTable:
    keys: Codes
    """Numbers by parts. No part is MISSING."""
    reads: Sequence[tuple[int, int]]
    """For each part, the row of the code matrix that holds it and its shift."""
    first_id: int = 0


class KeyIndex:
    """Finds keys in many tables with one kernel call, which is what makes one short input fast."""

    def __init__(self, tables: Sequence[KeyTable]) -> None:
        shapes = [table_shape(t.keys.T.copy(), max(_FEW_SLOTS, 8 * len(t.keys)), len(t.keys)) for t in tables]
        sizes = [(len(t.reads), len(r), t.keys.size, n) for t, (r, n) in zip(tables, shapes, strict=True)]
        plan = np.zeros((len(tables) + 1, 5), np.int64)
        plan[1:, :4] = np.cumsum(np.reshape(sizes, (-1, 4)), axis=0)
        plan[:-1, 4] = [table.first_id for table in tables]
        reads = np.array([read for table in tables for read in table.reads], np.int64).reshape(-1, 2)
        ranges = np.concatenate([np.empty((0, 2), np.int64), *(own for own, _ in shapes)])
        keys = np.concatenate([np.empty(0, np.int32), *(table.keys.ravel() for table in tables)])
        filled = (filled_slots(table.keys, *shape) for table, shape in zip(tables, shapes, strict=True))
        slots = np.concatenate([np.empty(0, np.int32), *filled])
        self._count = len(tables)
        self._arrays = plan, reads, ranges, keys, slots

    def look_up(self, codes: Codes, starts: Offsets) -> Codes:
        """Each table's id, or -1, for each row."""
        rows = starts.item(-1)
        ids = np.empty((self._count, rows), np.int32)
        if ids.size < _LOOK_UPS_WORTH_A_THREAD or len(starts) == 2:
            _find(codes, starts, *self._arrays, ids)
        else:
            cuts = pairwise(np.searchsorted(starts, np.linspace(0, rows, thread_count() + 1)).tolist())
            parallel_map(lambda cut: _find(codes, starts[cut[0] : cut[1] + 1], *self._arrays, ids), cuts)
        return ids

    def matrix(self, codes: Codes, starts: Offsets) -> FeatureMatrix:
        """The ids of each row as its attributes."""
        rows = starts.item(-1)
        if rows * self._count >= _LOOK_UPS_WORTH_A_THREAD and thread_count() > 1:
            return assemble(self.look_up(codes, starts), ())
        offsets, attributes = np.zeros(rows + 1, np.int64), np.empty(rows * self._count + 1, np.int32)
        count = _find_rows(codes, starts, *self._arrays, offsets, attributes)
        return FeatureMatrix(offsets, attributes[:count], None)
