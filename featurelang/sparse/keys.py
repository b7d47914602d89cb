"""Tuples of codes: numbering the distinct ones, joining on them and looking them up.

Where the codes' ranges allow few tuples, each has a slot of its own. Otherwise tuples are hashed and
compared whole, never packed into one integer, so no conjunction can overflow.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from featurelang.runtime import Array, Codes, LimitError, Offsets, inline_kernel, kernel
from featurelang.sparse.vectors import borrowed
from featurelang.table import MISSING, offsets_of, take_runs

_EMPTY = -1
_MIX = np.uint64(0x9E3779B97F4A7C15)
_FEW_SLOTS = 1 << 17


@inline_kernel
def _slot_of(key: Codes, ranges: Offsets, keys: Codes, slots: Codes) -> int:
    """The slot that holds `key`, or the empty one where it belongs.

    `ranges` has the lowest code and the number of codes of each part, or is empty for a hashed table.
    """
    parts = len(key)
    if len(ranges):
        slot, outside = 0, False
        for part in range(parts):
            digit = key[part] - ranges[part, 0]
            outside |= np.uint64(digit) >= np.uint64(ranges[part, 1])  # type: ignore[assignment]
            slot = slot * ranges[part, 1] + digit
        return len(slots) - 1 if outside else slot
    mixed = np.uint64(0)
    for part in range(parts):
        mixed = (mixed + np.uint64(np.uint32(key[part]))) * _MIX
        mixed ^= mixed >> np.uint64(29)
    mask = len(slots) - 1
    slot = np.int64((mixed * _MIX) >> np.uint64(32)) & mask  # type: ignore[assignment]
    while slots[slot] != _EMPTY:
        first = np.int64(slots[slot]) * parts
        differing = 0
        for part in range(parts):
            differing |= keys[first + part] ^ key[part]
        if differing == 0:
            break
        slot = (slot + 1) & mask
    return slot


@kernel
def _fill_slots(parts: int, ranges: Offsets, keys: Codes, count: int, slots: Codes) -> None:
    ranges, keys, slots = borrowed((ranges, keys, slots))
    for slot in range(len(slots)):
        slots[slot] = _EMPTY
    for number in range(count):
        slots[_slot_of(keys[number * parts : (number + 1) * parts], ranges, keys, slots)] = number


@kernel
def _number_rows(
    codes: Codes, row: int, ranges: Offsets, keys: Codes, count: int, slots: Codes, ids: Codes
) -> tuple[int, int]:
    """Goes on from `row` until hashed slots are half full. Returns the next row and the count of keys."""
    codes, ranges, keys, slots, ids = borrowed((codes, ranges, keys, slots, ids))
    parts, rows = codes.shape
    room = rows + 1 if len(ranges) else len(slots) // 2
    while row < rows and count < room:
        key = keys[count * parts : (count + 1) * parts]
        missing = False
        for part in range(parts):
            key[part] = codes[part, row]
            missing |= key[part] == MISSING
        if missing:
            ids[row] = -1
        else:
            slot = _slot_of(key, ranges, keys, slots)
            if slots[slot] == _EMPTY:
                slots[slot] = count
                count += 1
            ids[row] = slots[slot]
        row += 1
    return row, count


def _shape(codes: Codes, most_direct: int, keys: int) -> tuple[Offsets, int]:
    """The ranges and the number of slots of a table for these codes (parts by rows) and so many keys."""
    lows, highs = codes.min(axis=1, initial=0).tolist(), codes.max(axis=1, initial=0).tolist()
    sizes = [high - low + 1 for low, high in zip(lows, highs, strict=True)]
    if sizes and prod(sizes) <= most_direct:
        return np.array([lows, sizes], np.int64).T.copy(), prod(sizes) + 1
    return np.empty((0, 2), np.int64), _hashed_slots(keys)


def _hashed_slots(keys: int) -> int:
    return 1 << (2 * keys + 1).bit_length()


def index_rows(codes: Codes) -> tuple[Codes, Codes]:
    """Numbers the distinct columns of `codes` (parts by rows) in order of first appearance.

    Returns each row's number, -1 where a part is MISSING, and the keys (numbers by parts).
    """
    codes = np.ascontiguousarray(codes, np.int32)
    parts, rows = codes.shape
    ids = np.empty(rows, np.int32)
    keys = np.empty((rows + 1) * parts, np.int32)  # Pages past the last key are never touched.
    ranges, size = _shape(codes, 2 * rows, min(rows, 30_000))
    row = count = 0
    while row < rows:
        slots = np.empty(size, np.int32)
        _fill_slots(parts, ranges, keys, count, slots)
        row, count = _number_rows(codes, row, ranges, keys, count, slots, ids)
        size = _hashed_slots(min(rows, 3 * count))
    return ids, keys[: count * parts].reshape(count, parts).copy()


def join_rows(left: Codes, right: Codes, limit: int, what: str) -> tuple[Offsets, Offsets]:
    """Every pair of a left and a right column with equal codes, in order. MISSING equals nothing."""
    ids, keys = index_rows(np.concatenate([left, right], axis=1))
    left_ids, right_ids = ids[: left.shape[1]] + 1, ids[left.shape[1] :] + 1
    present = np.flatnonzero(right_ids)
    sizes = np.bincount(right_ids[present], minlength=len(keys) + 1)
    total = int(sizes[left_ids].sum())
    if total > limit:
        raise LimitError(f"{what} would number {total:,}, and the limit is {limit:,}")
    order = present[np.argsort(right_ids[present], kind="stable")]
    positions, offsets = take_runs(offsets_of(sizes), left_ids)
    return np.repeat(np.arange(len(left_ids)), np.diff(offsets)), order[positions]


@inline_kernel
def _shifted_code(codes: Codes, target: int, first: int, end: int) -> int:
    """The code at `target`, or the marker for that place outside the sequence `first:end`."""
    if target < first:
        return 2 * (target - first)
    if target >= end:
        return -2 * (target - end) - 3
    return codes[target]  # type: ignore[no-any-return]


@kernel
def _shift(codes: Codes, starts: Offsets, by: int, shifted: Codes) -> None:
    codes, shifted = borrowed((codes, shifted))
    for sequence in range(len(starts) - 1):
        first, end = starts[sequence], starts[sequence + 1]
        for row in range(first, end):
            shifted[row] = _shifted_code(codes, row + by, first, end)


def shift_codes(codes: Codes, starts: Offsets, by: int) -> Codes:
    """Each row's neighbour `by` places on, with markers past the ends of its sequence."""
    shifted = np.empty_like(codes)
    _shift(np.ascontiguousarray(codes), starts, by, shifted)
    return shifted


@kernel
def _look_up(
    codes: Codes,
    starts: Offsets,
    meanings: Codes,
    firsts: Offsets,
    plan: Offsets,
    reads: Offsets,
    ranges: Offsets,
    keys: Codes,
    slots: Codes,
    scratch: Codes,
    ids: Codes,
) -> None:
    codes, meanings, ranges, keys, slots, scratch = borrowed((codes, meanings, ranges, keys, slots, scratch))
    for table in range(len(plan) - 1):
        read, first_id = plan[table, 0], plan[table, 4]
        key = scratch[: plan[table + 1, 0] - read]
        own_ranges = ranges[plan[table, 1] : plan[table + 1, 1]]
        own_keys = keys[plan[table, 2] : plan[table + 1, 2]]
        own_slots = slots[plan[table, 3] : plan[table + 1, 3]]
        for sequence in range(len(starts) - 1):
            first, end = starts[sequence], starts[sequence + 1]
            for row in range(first, end):
                for part in range(len(key)):
                    code = _shifted_code(
                        codes[reads[read + part, 0]], row + reads[read + part, 1], first, end
                    )
                    key[part] = code if code < 0 else meanings[firsts[reads[read + part, 2]] + code]
                found = own_slots[_slot_of(key, own_ranges, own_keys, own_slots)]
                ids[table, row] = -1 if found == _EMPTY else found + first_id


@dataclass(frozen=True, eq=False)
class KeyTable:
    keys: Codes
    """Numbers by parts. No part is MISSING."""
    reads: Sequence[tuple[int, int, int]]
    """For each part: the row of the code matrix that holds it, its shift, and which meanings it takes."""
    first_id: int = 0


@dataclass(slots=True, eq=False)
class Query:
    """New examples in codes of their own. Under meanings m, code c is `meanings[firsts[m] + c]` in a key."""

    codes: Codes
    meanings: Codes
    firsts: Offsets


class KeyIndex:
    """Finds keys in many tables with one kernel call, which is what makes one short input fast."""

    def __init__(self, tables: Sequence[KeyTable]) -> None:
        shapes = [_shape(t.keys.T.copy(), max(_FEW_SLOTS, 8 * len(t.keys)), len(t.keys)) for t in tables]
        sizes = [(len(t.reads), len(r), t.keys.size, n) for t, (r, n) in zip(tables, shapes, strict=True)]
        plan = np.zeros((len(tables) + 1, 5), np.int64)
        plan[1:, :4] = np.cumsum(np.reshape(sizes, (-1, 4)), axis=0)
        plan[:-1, 4] = [table.first_id for table in tables]
        reads = np.array([read for table in tables for read in table.reads], np.int64).reshape(-1, 3)
        ranges = np.concatenate([np.empty((0, 2), np.int64), *(own for own, _ in shapes)])
        keys = np.concatenate([np.empty(0, np.int32), *(table.keys.ravel() for table in tables)])
        slots = np.empty(plan[-1, 3], np.int32)
        for table, (own_ranges, size), here in zip(tables, shapes, plan, strict=False):
            own_slots = slots[here[3] : here[3] + size]
            _fill_slots(len(table.reads), own_ranges, keys[here[2] :], len(table.keys), own_slots)
        self._arrays = plan, reads, ranges, keys, slots

    def __len__(self) -> int:
        return len(self._arrays[0]) - 1

    def look_up(self, query: Query, starts: Offsets, ids: Array) -> None:
        """Writes each table's id, or -1, for the rows from `starts[0]` to `starts[-1]`."""
        # With room for any key, and a cache line more, so that two threads never write to the same one.
        scratch = np.empty(len(self._arrays[1]) + 32, np.int32)
        _look_up(query.codes, starts, query.meanings, query.firsts, *self._arrays, scratch, ids)
