"""Tuples of codes: numbering the distinct ones and joining on them.

Where the codes' ranges allow few tuples, each has a slot of its own. Otherwise tuples are hashed and
compared whole, never packed into one integer, so no conjunction can overflow.
"""

from math import prod

import numpy as np

from featurelang.runtime import (
    MISSING,
    Array,
    Codes,
    LimitError,
    Offsets,
    inline_kernel,
    kernel,
    offsets_of,
    owners_of,
    take_runs,
)
from featurelang.sparse.vectors import borrowed

EMPTY = -1
_MIX = np.uint64(0x9E3779B97F4A7C15)
BATCH = 256


@inline_kernel
def first_slots(codes: Codes, first: int, ranges: Offsets, size: int, spots: Array) -> None:
    """Where the search starts for each of the columns of `codes` from `first` on.

    `ranges` has the lowest code and the number of codes of each part, or is empty for a hashed table.
    Working on a batch, one part at a time, lets these loops vectorise.
    """
    for at in range(len(spots)):
        spots[at] = 0
    for part in range(len(codes)):
        own = codes[part, first : first + len(spots)]
        if len(ranges):
            low, count = ranges[part, 0], np.uint64(ranges[part, 1])
            for at in range(len(spots)):
                digit = np.uint64(own[at] - low)
                spots[at] = min(
                    spots[at] * count + (digit if digit < count else np.uint64(size)), np.uint64(size - 1)
                )
        else:
            for at in range(len(spots)):
                mixed = (spots[at] + np.uint64(np.uint32(own[at]))) * _MIX
                spots[at] = mixed ^ (mixed >> np.uint64(29))
    for at in range(0 if len(ranges) else len(spots)):
        spots[at] = ((spots[at] * _MIX) >> np.uint64(32)) & np.uint64(size - 1)


@inline_kernel
def differs(codes: Codes, row: int, keys: Codes, number: int) -> bool:
    differing = 0
    for part in range(len(codes)):
        differing |= keys[np.uint64(np.int64(number) * len(codes) + part)] ^ codes[part, np.uint64(row)]
    return differing != 0


@inline_kernel
def probe(codes: Codes, row: int, keys: Codes, slots: Codes, slot: np.int64) -> np.int64:
    """The slot of a hashed table that holds a column of `codes`, or the empty one where it belongs."""
    while slots[slot] != EMPTY and differs(codes, row, keys, slots[slot]):
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _number_rows(
    codes: Codes, row: int, ranges: Offsets, keys: Codes, count: int, slots: Codes, ids: Codes
) -> tuple[int, int]:
    """Goes on from `row` until hashed slots are half full. Returns the next row and the count of keys."""
    room = np.empty(BATCH, np.uint64)
    codes, ranges, keys, slots, ids = borrowed((codes, ranges, keys, slots, ids))
    parts, rows = codes.shape
    while row < rows:
        spots = room[: min(BATCH, rows - row)]
        first_slots(codes, row, ranges, len(slots), spots)
        for at in range(len(spots)):  # With no branch on what they read, these cache misses overlap.
            ids[row + at] = slots[spots[at]]
        for spot in spots:
            if ids[row] == EMPTY or (not len(ranges) and differs(codes, row, keys, ids[row])):
                missing = False
                for part in range(parts):
                    keys[count * parts + part] = codes[part, row]
                    missing |= codes[part, row] == MISSING
                slot = np.int64(spot) if len(ranges) else probe(codes, row, keys, slots, np.int64(spot))
                if slots[slot] == EMPTY and not missing:
                    if not len(ranges) and 2 * count >= len(slots):
                        return row, count
                    slots[slot] = count
                    count += 1
                ids[row] = slots[slot]
            row += 1
    return row, count


def filled_slots(keys: Codes, ranges: Offsets, size: int) -> Codes:
    """The slots of a table that has these distinct keys (numbers by parts)."""
    slots, ids = np.full(size, EMPTY, np.int32), np.empty(len(keys), np.int32)
    if len(keys):
        _number_rows(keys.T.copy(), 0, ranges, np.empty(keys.size + keys.shape[1], np.int32), 0, slots, ids)
    return slots


def table_shape(codes: Codes, most_direct: int, keys: int) -> tuple[Offsets, int]:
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
    ranges, size = table_shape(codes, 2 * rows, min(rows, 30_000))
    row = count = 0
    while row < rows:
        slots = filled_slots(keys[: count * parts].reshape(count, parts), ranges, size)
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
    return owners_of(offsets), order[positions]
