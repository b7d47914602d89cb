"""Finding a model's known tuples of codes in new examples, all templates in one kernel call.

The examples arrive as sources. A source has a code for each row, or for each element of a bag, and for each
of those codes a record: what that value is in the model's vocabularies. A part of a key reads one slot of a
record. All of a call's arrays lie end to end in `data`, as 32-bit words.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featurelang.runtime import (
    MISSING,
    Array,
    Codes,
    Offsets,
    Singles,
    kernel,
    offsets_of,
    parallel_map,
    thread_count,
)
from featurelang.sparse.keys import BATCH, EMPTY, differs, filled_slots, first_slots, probe, table_shape
from featurelang.sparse.matrix import FeatureMatrix
from featurelang.sparse.shifts import code_at
from featurelang.sparse.vectors import borrowed

UNKNOWN = 2**31 - 1
"""In a record, a value that the vocabulary lacks."""
_TAKEN = -2
_FEW_SLOTS = 1 << 17
_LOOK_UPS_WORTH_A_THREAD = 50_000

OF_ROW, OF_ELEMENT, IN_RECORD = range(3)
"""What a part reads: the record of a row, that of each element of a source, or a bag inside a row's record.

An element's record is one code, and its own negative codes pass through. For a bag, the slot says how far
into the record the bag lies. There stand its size and then its codes.
"""

# The columns of the kernel's `sources`, `reads` and `plan`. A view is a source at a shift.
_CODES, _RECORDS, _OFFSETS, _AMOUNTS, _COUNT, _LOWEST, _WIDTH = range(7)
_SOURCE, _SLOT, _VIEW, _HOW = range(4)
_READS, _RANGES, _KEYS, _SLOTS, _FIRST_ID, _LEADER, _OTHER, _NOTHING = range(8)


class Source(NamedTuple):
    codes: Codes
    records: bytes | Codes
    """One for each code from `lowest` up to `values`."""
    values: int
    lowest: int = 0
    width: int = 1
    """Of a record, or 0 if each begins with its own."""
    offsets: Offsets | None = None
    amounts: Singles | None = None


class Read(NamedTuple):
    source: int
    slot: int = 0
    shift: int = 0
    how: int = OF_ELEMENT


class Fallback(NamedTuple):
    """The numbers that stand for a key that a table lacks, where all its parts are OF_ROW."""

    other: int = EMPTY
    nothing: int = EMPTY
    """For a key with a part that is MISSING."""


NO_FALLBACK = Fallback()


@dataclass(frozen=True, eq=False)
class KeyTable:
    keys: Codes
    """Numbers by parts. No part is MISSING."""
    reads: Sequence[Read]
    """One for each part. Either one is IN_RECORD, or all that are OF_ELEMENT have the same offsets."""
    first_id: int = 0
    fallback: Fallback = NO_FALLBACK


class KeyIndex:
    def __init__(self, tables: Sequence[KeyTable]) -> None:
        shapes = [table_shape(t.keys.T.copy(), max(_FEW_SLOTS, 8 * len(t.keys)), len(t.keys)) for t in tables]
        sizes = [(len(t.reads), len(r), t.keys.size, n) for t, (r, n) in zip(tables, shapes, strict=True)]
        plan = np.zeros((len(tables) + 1, _NOTHING + 1), np.int64)
        plan[1:, :_FIRST_ID] = np.cumsum(np.reshape(sizes, (-1, _FIRST_ID)), axis=0)
        for own, table in zip(plan, tables, strict=False):
            leaders = [at for at, read in enumerate(table.reads, own[_READS]) if read.how != OF_ROW]
            own[_FIRST_ID:] = table.first_id, max(leaders, default=-1), *table.fallback
        listed = [read for table in tables for read in table.reads]
        views = [*dict.fromkeys((read.source, read.shift) for read in listed if read.how != OF_ELEMENT)]
        numbers = {view: number for number, view in enumerate(views)}
        reads = [(source, slot, numbers.get((source, by), -1), how) for source, slot, by, how in listed]
        ranges = np.concatenate([np.empty((0, 2), np.int64), *(own for own, _ in shapes)])
        keys = np.concatenate([np.empty(0, np.int32), *(table.keys.ravel() for table in tables)])
        filled = (filled_slots(table.keys, *shape) for table, shape in zip(tables, shapes, strict=True))
        self._count = len(tables)
        self._valued = False if any(read.how == IN_RECORD for read in listed) else None
        self._arrays = (
            plan, np.array(reads, np.int64).reshape(-1, 4), np.array(views, np.int64).reshape(-1, 2),
            ranges, keys, np.concatenate([np.empty(0, np.int32), *filled]),
        )  # fmt: skip

    def matrix(self, sources: Sequence[Source], starts: Offsets) -> FeatureMatrix:
        """The ids of each row as its attributes. One that repeats in a row keeps its largest amount."""
        pieces: list[bytes | Array] = []
        places: list[int] = []
        size, valued = 0, self._valued
        for codes, records, values, lowest, width, offsets, amounts in sources:
            pieces += np.ascontiguousarray(codes, np.int32), records
            places += size, size + len(codes), -1, -1, values - lowest, lowest, width
            size += len(codes) + (len(records) // 4 if isinstance(records, bytes) else len(records))
            if offsets is not None:
                pieces.append(offsets.astype(np.int32))
                places[_OFFSETS - 7], size, valued = size, size + len(offsets), bool(valued)
            if amounts is not None:
                pieces.append(amounts)
                places[_AMOUNTS - 7], size, valued = size, size + len(amounts), True
        data = np.frombuffer(b"".join(pieces), np.int32)  # type: ignore[arg-type]
        arrays = data, np.array(places, np.int64), valued, *self._arrays
        rows = starts.item(-1)
        if rows * self._count < _LOOK_UPS_WORTH_A_THREAD or thread_count() == 1:
            offsets, attributes, amounts = _match(starts, *arrays)
        else:
            cuts = pairwise(np.searchsorted(starts, np.linspace(0, rows, thread_count() + 1)).tolist())
            shares = parallel_map(lambda cut: _match(starts[cut[0] : cut[1] + 1], *arrays), cuts)
            offsets = offsets_of(np.concatenate([np.diff(share[0]) for share in shares]))
            attributes = np.concatenate([share[1] for share in shares])
            amounts = np.concatenate([share[2] for share in shares])
        return FeatureMatrix(offsets, attributes, amounts if valued else None)


@kernel
def _find_runs(
    data: Codes, sources: Offsets, reads: Offsets, leader: Offsets, seen_from: Codes, first: int,
    runs: Offsets,
) -> int:  # fmt: skip
    """Where the elements that `leader` reads start and end, for the rows from `first` on. Returns how many.

    A row gets none if another of the table's `reads` is missing there, as under a guard that is false.
    """
    offsets, total = sources[leader[_SOURCE], _OFFSETS], 0
    for row in range(len(runs)):
        if leader[_HOW] == IN_RECORD:
            record = seen_from[row, leader[_VIEW]]
            start = record + data[record + leader[_SLOT]] + 1
            end = start + data[start - 1]
        elif offsets >= 0:
            start, end = data[offsets + first + row], data[offsets + first + row + 1]
        else:
            start, end = first + row, first + row + 1
        for part in range(len(reads)):
            if reads[part, _HOW] == OF_ROW:
                code = data[seen_from[row, reads[part, _VIEW]] + reads[part, _SLOT]]
                end = start if (code == MISSING) | (code == UNKNOWN) else end
        runs[row, 0], runs[row, 1] = start, end
        total += end - start
    return total


@kernel
def _match(
    starts: Offsets, data: Codes, places: Offsets, valued: bool | None,
    plan: Offsets, reads: Offsets, views: Offsets, ranges: Offsets, keys: Codes, slots: Codes,
) -> tuple[Offsets, Codes, Singles]:  # fmt: skip
    """If `valued` is None there are neither bags nor amounts, and the code for them is not compiled."""
    sources, tables, rows = places.reshape(-1, 7), len(plan) - 1, starts[-1] - starts[0]
    size, most_parts, longest = len(sources), 0, 0
    for source in range(len(sources)):
        size += sources[source, _COUNT]
    # Code c of source s has its record at `records[records[s] + c]`.
    records, size = np.empty(size, np.int64), len(sources)
    for source in range(len(sources)):
        records[source], place = size - sources[source, _LOWEST], sources[source, _RECORDS]
        for _ in range(sources[source, _COUNT]):
            records[size] = place
            place += sources[source, _WIDTH] if sources[source, _WIDTH] else data[place]
            size += 1
    seen_from = np.empty((rows, len(views)), np.int32)  # The record that each row sees in each view.
    for sequence in range(len(starts) - 1):
        begin, end = starts[sequence], starts[sequence + 1]
        for view in range(len(views)):
            source, by = views[view, 0], views[view, 1]
            codes, lowest, base = sources[source, _CODES], sources[source, _LOWEST], records[source]
            for row in range(begin, end):
                code = code_at(data, codes, row + by, begin, end)
                record = records[np.uint64(base + (MISSING if code < lowest else code))]
                seen_from[np.uint64(row - starts[0]), view] = record

    # Each row gets room for all that it may find, and one more. `free` is where its next attribute goes.
    offsets, free, runs = (
        np.empty(rows + 1, np.int64),
        np.empty(rows, np.int64),
        np.empty((rows, 2), np.int64),
    )
    for row in range(rows):
        free[row] = tables + 1
    for table in range(tables):
        own = reads[plan[table, _READS] : plan[table + 1, _READS]]
        most_parts = max(most_parts, len(own))
        if valued is not None and plan[table, _LEADER] >= 0:
            _find_runs(data, sources, own, reads[plan[table, _LEADER]], seen_from, starts[0], runs)
            for row in range(rows):
                free[row] += runs[row, 1] - runs[row, 0] - 1
                longest = max(longest, runs[row, 1] - runs[row, 0])
    offsets[0] = 0
    for row in range(rows):
        offsets[row + 1], free[row] = offsets[row] + free[row], offsets[row]
    attributes, values = (
        np.empty(offsets[rows], np.int32),
        np.empty(offsets[rows] if valued is not None and valued else 0, np.float32),
    )
    size = 2
    while size < 2 * longest:
        size *= 2
    placed = np.empty((size, 2), np.int64)
    for at in range(size):
        placed[at, 0] = -1
    scratch, room = np.empty((most_parts + 3, BATCH), np.int32), np.empty(BATCH, np.uint64)

    size = 0
    for first in range(0, rows, BATCH):
        last = min(first + BATCH, rows)
        _match_rows(
            starts[0] + first, valued, data, sources, records, plan, reads, ranges, keys, slots,
            seen_from[first:last], runs[first:last], scratch, room, placed, free[first:last],
            attributes, values,
        )  # fmt: skip
        for row in range(first, last):
            start, offsets[row] = offsets[row], size
            for entry in range(free[row] - start):
                attributes[np.uint64(size + entry)] = attributes[np.uint64(start + entry)]
            if valued is not None and valued:
                for entry in range(free[row] - start):
                    values[np.uint64(size + entry)] = values[np.uint64(start + entry)]
            size += free[row] - start
    offsets[rows] = size
    return offsets, attributes[:size], values[:size]


@kernel
def _match_rows(
    first: int, valued: bool | None, data: Codes, sources: Offsets, records: Offsets, plan: Offsets,
    reads: Offsets, ranges: Offsets, keys: Codes, slots: Codes, seen_from: Codes, runs: Offsets,
    scratch: Codes, room: Array, placed: Offsets, free: Offsets, attributes: Codes, values: Singles,
) -> None:  # fmt: skip
    """Takes one table at a time, and of that a batch of entries: each a row with one of its elements."""
    data, sources, records, reads, ranges, keys = borrowed((data, sources, records, reads, ranges, keys))
    slots, seen_from, runs, scratch, room = borrowed((slots, seen_from, runs, scratch, room))
    owners, elements, found = scratch[-1], scratch[-2], scratch[-3]
    for table in range(len(plan) - 1):
        leader, first_id = plan[table, _LEADER], plan[table, _FIRST_ID]
        own_reads = reads[plan[table, _READS] : plan[table + 1, _READS]]
        own_ranges = ranges[plan[table, _RANGES] : plan[table + 1, _RANGES]]
        own_keys = keys[plan[table, _KEYS] : plan[table + 1, _KEYS]]
        own_slots = slots[plan[table, _SLOTS] : plan[table + 1, _SLOTS]]
        batch, left, amounts, row = scratch[: len(own_reads)], len(runs), -1, 0
        if valued is not None and leader >= 0:
            left = _find_runs(data, sources, own_reads, reads[leader], seen_from, first, runs)
            amounts = sources[reads[leader, _SOURCE], _AMOUNTS]
        while left:
            count = min(left, BATCH)
            left -= count
            for at in range(count):
                owners[at], elements[at] = at, first + at
            if valued is not None and leader >= 0:
                for at in range(count):
                    while runs[row, 0] == runs[row, 1]:
                        row += 1
                    owners[at], elements[at] = row, runs[row, 0]
                    runs[row, 0] += 1
            for part in range(len(batch)):
                source, slot = own_reads[part, _SOURCE], own_reads[part, _SLOT]
                view, how = np.uint64(own_reads[part, _VIEW]), own_reads[part, _HOW]
                if how == OF_ROW:
                    for at in range(count):
                        batch[part, at] = data[np.uint64(seen_from[np.uint32(owners[at]), view] + slot)]
                    continue
                codes, base = sources[source, _CODES] * (how == OF_ELEMENT), records[source]
                for at in range(count):
                    code = data[np.uint64(codes + elements[at])]
                    if how == OF_ELEMENT and code >= 0:
                        code = data[np.uint64(records[np.uint64(base + code)])]
                    batch[part, at] = code
            spots = room[:count]
            first_slots(batch, 0, own_ranges, len(own_slots), spots)
            for at in range(count):  # With no branch on what they read, these cache misses overlap.
                found[at] = own_slots[spots[at]]
            if not len(own_ranges) and len(own_keys):
                for at in range(count):
                    taken = (found[at] != EMPTY) & differs(batch, at, own_keys, max(found[at], 0))
                    found[at] = _TAKEN if taken else found[at]
                for at in range(count):
                    if found[at] == _TAKEN:
                        found[at] = own_slots[probe(batch, at, own_keys, own_slots, np.int64(spots[at]))]
            if max(plan[table, _OTHER], plan[table, _NOTHING]) != EMPTY:
                for at in range(count):
                    fallback = _OTHER
                    for part in range(len(batch)):
                        fallback = _NOTHING if batch[part, at] == MISSING else fallback
                    found[at] = plan[table, fallback] if found[at] == EMPTY else found[at]
            if valued is None or leader < 0:
                if valued is not None and valued:
                    for at in range(count):
                        values[np.uint64(free[at])] = 1
                for at in range(count):
                    attributes[np.uint64(free[at])] = found[at] + first_id
                    free[at] += found[at] != EMPTY
                continue
            for at in range(count):
                if found[at] == EMPTY:
                    continue
                # `placed` hashes this row's attributes of this table to their places. Any others are stale.
                attribute, stamp = found[at] + first_id, (first + owners[at]) * len(plan) + table
                spot = attribute * 0x9E3779B1 >> 12 & len(placed) - 1
                while placed[spot, 0] == stamp and attributes[placed[spot, 1]] != attribute:
                    spot = spot + 1 & len(placed) - 1
                is_new = placed[spot, 0] != stamp
                if is_new:
                    placed[spot, 0], placed[spot, 1] = stamp, free[owners[at]]
                    attributes[placed[spot, 1]] = attribute
                    free[owners[at]] += 1
                if len(values):
                    amount = np.float32(1)
                    if amounts >= 0:
                        amount = np.int32(data[amounts + elements[at]]).view(np.float32)
                    values[placed[spot, 1]] = amount if is_new else max(amount, values[placed[spot, 1]])
