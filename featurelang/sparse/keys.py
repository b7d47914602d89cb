"""Tuples of codes: numbering the distinct ones, joining on them and looking them up.

Tuples are compared whole, never packed into one integer, so no conjunction can overflow.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.runtime import Array, Codes, LimitError, Offsets, inline_kernel, kernel
from featurelang.table import MISSING, offsets_of, take_runs

_EMPTY = -1
_MIX = np.uint64(0x9E3779B97F4A7C15)


@inline_kernel
def _slot_of(key: Codes, parts: int, keys: Codes, slots: Codes) -> int:
    """The slot that holds `key[:parts]`, or the empty one where it belongs."""
    mixed = np.uint64(0)
    for part in range(parts):
        mixed = (mixed + np.uint64(np.uint32(key[part]))) * _MIX
        mixed ^= mixed >> np.uint64(29)
    mask = len(slots) - 1
    slot = np.int64((mixed * _MIX) >> np.uint64(32)) & mask
    while slots[slot] != _EMPTY:
        first = np.int64(slots[slot]) * parts
        differing = 0
        for part in range(parts):
            differing |= keys[first + part] ^ key[part]
        if differing == 0:
            break
        slot = (slot + 1) & mask
    return slot  # type: ignore[return-value]


@kernel
def _fill_slots(keys: Codes, parts: int, count: int, slots: Codes) -> None:
    for slot in range(len(slots)):
        slots[slot] = _EMPTY
    for number in range(count):
        slots[_slot_of(keys[number * parts :], parts, keys, slots)] = number


@kernel
def _number_rows(
    codes: Codes, row: int, count: int, keys: Codes, slots: Codes, ids: Codes
) -> tuple[int, int]:
    """Goes on from `row` until the slots are half full. Returns the next row and the count of keys."""
    parts, rows = codes.shape
    while row < rows and 2 * count < len(slots):
        key = keys[count * parts :]
        missing = False
        for part in range(parts):
            key[part] = codes[part, row]
            missing |= key[part] == MISSING
        if missing:
            ids[row] = -1
        else:
            slot = _slot_of(key, parts, keys, slots)
            if slots[slot] == _EMPTY:
                slots[slot] = count
                count += 1
            ids[row] = slots[slot]
        row += 1
    return row, count


def _slot_count(keys: int) -> int:
    return 1 << (2 * keys + 1).bit_length()


def index_rows(codes: Codes) -> tuple[Codes, Codes]:
    """Numbers the distinct columns of `codes` (parts by rows) in order of first appearance.

    Returns each row's number, -1 where a part is MISSING, and the keys (numbers by parts).
    """
    codes = np.ascontiguousarray(codes, np.int32)
    parts, rows = codes.shape
    ids = np.empty(rows, np.int32)
    keys = np.empty((rows + 1) * parts, np.int32)  # Pages past the last key are never touched.
    row = count = 0
    while row < rows:
        slots = np.empty(_slot_count(min(rows, max(3 * count, 8000))), np.int32)
        _fill_slots(keys, parts, count, slots)
        row, count = _number_rows(codes, row, count, keys, slots, ids)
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
    codes: Codes, starts: Offsets, plan: Offsets, reads: Offsets, keys: Codes, slots: Codes, ids: Codes
) -> None:
    key = np.empty(len(reads), np.int32)
    for table in range(len(plan) - 1):
        here, following = plan[table], plan[table + 1]
        parts = following[0] - here[0]
        own_keys, own_slots = keys[here[1] : following[1]], slots[here[2] : following[2]]
        for sequence in range(len(starts) - 1):
            first, end = starts[sequence], starts[sequence + 1]
            for row in range(first, end):
                missing = False
                for part in range(parts):
                    column, by = reads[here[0] + part, 0], reads[here[0] + part, 1]
                    key[part] = _shifted_code(codes[column], row + by, first, end)
                    missing |= key[part] == MISSING
                found = _EMPTY if missing else own_slots[_slot_of(key, parts, own_keys, own_slots)]
                ids[table, row] = -1 if found == _EMPTY else found + here[3]


@dataclass(frozen=True, eq=False)
class KeyTable:
    keys: Codes
    """Numbers by parts."""
    reads: Sequence[tuple[int, int]]
    """For each part, the row of the code matrix that holds it and its shift."""
    first_id: int = 0


class KeyIndex:
    """Finds keys in many tables with one kernel call, which is what makes one short input fast."""

    def __init__(self, tables: Sequence[KeyTable]) -> None:
        sizes = [(len(t.reads), t.keys.size, _slot_count(len(t.keys))) for t in tables]
        self._plan = np.zeros((len(tables) + 1, 4), np.int64)
        self._plan[1:, :3] = np.cumsum(np.reshape(sizes, (-1, 3)), axis=0)
        self._plan[:-1, 3] = [table.first_id for table in tables]
        self._reads = np.array([read for t in tables for read in t.reads], np.int64).reshape(-1, 2)
        self._keys = np.concatenate([np.empty(0, np.int32), *(table.keys.ravel() for table in tables)])
        self._slots = np.empty(self._plan[-1, 2], np.int32)
        for table, here, following in zip(tables, self._plan, self._plan[1:], strict=False):
            slots = self._slots[here[2] : following[2]]
            _fill_slots(self._keys[here[1] :], len(table.reads), len(table.keys), slots)

    def __len__(self) -> int:
        return len(self._plan) - 1

    def look_up(self, codes: Codes, starts: Offsets, ids: Array) -> None:
        """Writes each table's id, or -1, for the rows from `starts[0]` to `starts[-1]`."""
        _look_up(codes, starts, self._plan, self._reads, self._keys, self._slots, ids)
