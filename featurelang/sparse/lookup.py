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

_TAKEN = -2
_FEW_SLOTS = 1 << 17
_LOOK_UPS_WORTH_A_THREAD = 50_000

OF_ROW, OF_ELEMENT, IN_RECORD = range(3)
"""What a part reads: the record of a row, that of each element of a source, or a bag inside a row's record.

For the last, the slot says how far into the record the bag lies. There stand its size and then its codes.
"""

# The columns of the kernel's `sources`, `reads` and `plan`.
_CODES, _RECORDS, _OFFSETS, _AMOUNTS, _COUNT, _LOWEST, _WIDTH = range(7)
_SOURCE, _SLOT, _SHIFT, _HOW = range(4)
_READS, _RANGES, _KEYS, _SLOTS, _FIRST_ID, _LEADER = range(6)


class Source(NamedTuple):
    codes: Codes
    records: bytes | Codes
    """One for each code from `lowest` up to `values`. A lower code stands for itself."""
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


@dataclass(frozen=True, eq=False)
class KeyTable:
    keys: Codes
    """Numbers by parts. No part is MISSING."""
    reads: Sequence[Read]
    """One for each part. Either one is IN_RECORD, or all that are OF_ELEMENT have the same offsets."""
    first_id: int = 0


class KeyIndex:
    def __init__(self, tables: Sequence[KeyTable]) -> None:
        shapes = [table_shape(t.keys.T.copy(), max(_FEW_SLOTS, 8 * len(t.keys)), len(t.keys)) for t in tables]
        sizes = [(len(t.reads), len(r), t.keys.size, n) for t, (r, n) in zip(tables, shapes, strict=True)]
        plan = np.zeros((len(tables) + 1, _LEADER + 1), np.int64)
        plan[1:, :_FIRST_ID] = np.cumsum(np.reshape(sizes, (-1, _FIRST_ID)), axis=0)
        for own, table in zip(plan, tables, strict=False):
            leaders = [at for at, read in enumerate(table.reads, own[_READS]) if read.how != OF_ROW]
            own[_FIRST_ID:] = table.first_id, max(leaders, default=-1)
        reads = np.array([read for table in tables for read in table.reads], np.int64).reshape(-1, 4)
        ranges = np.concatenate([np.empty((0, 2), np.int64), *(own for own, _ in shapes)])
        keys = np.concatenate([np.empty(0, np.int32), *(table.keys.ravel() for table in tables)])
        filled = (filled_slots(table.keys, *shape) for table, shape in zip(tables, shapes, strict=True))
        self._count = len(tables)
        self._arrays = plan, reads, ranges, keys, np.concatenate([np.empty(0, np.int32), *filled])

    def matrix(self, sources: Sequence[Source], starts: Offsets) -> FeatureMatrix:
        """The ids of each row as its attributes. One that repeats in a row keeps its largest amount."""
        pieces: list[bytes | Array] = []
        places: list[int] = []
        size, valued = 0, False
        for codes, records, values, lowest, width, offsets, amounts in sources:
            pieces += np.ascontiguousarray(codes, np.int32), records
            places += size, size + len(codes), -1, -1, values - lowest, lowest, width
            size += len(codes) + (len(records) // 4 if isinstance(records, bytes) else len(records))
            if offsets is not None:
                pieces.append(offsets.astype(np.int32))
                places[_OFFSETS - 7], size = size, size + len(offsets)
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
            attributes, amounts = (np.concatenate([share[part] for share in shares]) for part in (1, 2))
        return FeatureMatrix(offsets, attributes, amounts if valued else None)


@kernel
def _find_runs(
    data: Codes, sources: Offsets, records: Offsets, read: Offsets, first: int, bounds: Offsets, runs: Offsets
) -> int:
    """Where the elements that `read` gives start and end, for the rows from `first` on. Returns how many."""
    source, total = read[_SOURCE], 0
    offsets, lowest = sources[source, _OFFSETS], sources[source, _LOWEST]
    for at in range(len(bounds)):
        row = first + at
        if read[_HOW] == IN_RECORD:
            code = code_at(data, sources[source, _CODES], row + read[_SHIFT], bounds[at, 0], bounds[at, 1])
            record = records[records[source] + (MISSING if code < lowest else code)]
            bag = record + data[record + read[_SLOT]]
            runs[at, 0], runs[at, 1] = bag + 1, bag + 1 + data[bag]
        elif offsets >= 0:
            runs[at, 0], runs[at, 1] = data[offsets + row], data[offsets + row + 1]
        else:
            runs[at, 0], runs[at, 1] = row, row + 1
        total += runs[at, 1] - runs[at, 0]
    return total


@kernel
def _match(
    starts: Offsets, data: Codes, places: Offsets, valued: bool,
    plan: Offsets, reads: Offsets, ranges: Offsets, keys: Codes, slots: Codes,
) -> tuple[Offsets, Codes, Singles]:  # fmt: skip
    sources, tables, rows = places.reshape(-1, 7), len(plan) - 1, starts[-1] - starts[0]
    size, most_parts = len(sources), 0
    for source in range(len(sources)):
        size += sources[source, _COUNT]
    for table in range(tables):
        most_parts = max(most_parts, plan[table + 1, _READS] - plan[table, _READS])
    # Code c of source s has its record at `records[records[s] + c]`.
    records, size = np.empty(size, np.int64), len(sources)
    for source in range(len(sources)):
        records[source], place = size - sources[source, _LOWEST], sources[source, _RECORDS]
        for _ in range(sources[source, _COUNT]):
            records[size] = place
            place += sources[source, _WIDTH] if sources[source, _WIDTH] else data[place]
            size += 1

    # Each row's sequence, and room for all that it may find. `free` is where its next attribute goes.
    work = np.empty((2 * rows + BATCH, 2), np.int64)
    bounds, runs, entries = work[:rows], work[rows : 2 * rows], work[2 * rows :]
    for sequence in range(len(starts) - 1):
        for row in range(starts[sequence] - starts[0], starts[sequence + 1] - starts[0]):
            bounds[row, 0], bounds[row, 1] = starts[sequence], starts[sequence + 1]
    offsets, free = np.empty(rows + 1, np.int64), np.empty(rows, np.int64)
    for row in range(rows):
        free[row] = tables + 1
    longest = 0
    for table in range(tables):
        if plan[table, _LEADER] >= 0:
            _find_runs(data, sources, records, reads[plan[table, _LEADER]], starts[0], bounds, runs)
            for row in range(rows):
                free[row] += runs[row, 1] - runs[row, 0] - 1
                longest = max(longest, runs[row, 1] - runs[row, 0])
    offsets[0] = 0
    for row in range(rows):
        offsets[row + 1], free[row] = offsets[row] + free[row], offsets[row]
    attributes, values = np.empty(offsets[rows], np.int32), np.empty(offsets[rows] * valued, np.float32)
    size = 2
    while size < 2 * longest:
        size *= 2
    seen = np.empty((size, 2), np.int64)
    for at in range(size):
        seen[at, 0] = -1
    scratch, room = np.empty((most_parts + 1, BATCH), np.int32), np.empty(BATCH, np.uint64)

    for first in range(0, rows, BATCH):
        last = min(first + BATCH, rows)
        _match_rows(
            starts[0] + first, data, sources, records, plan, reads, ranges, keys, slots, bounds[first:last],
            runs[first:last], entries, scratch, room, seen, free[first:last], attributes, values,
        )  # fmt: skip
    size = 0
    for row in range(rows):
        first, offsets[row] = offsets[row], size
        for entry in range(np.uint64(first), np.uint64(free[row])):
            attributes[np.uint64(size)] = attributes[entry]
            if valued:
                values[np.uint64(size)] = values[entry]
            size += 1
    offsets[rows] = size
    return offsets, attributes[:size], values[:size]


@kernel
def _match_rows(
    first: int, data: Codes, sources: Offsets, records: Offsets, plan: Offsets, reads: Offsets,
    ranges: Offsets, keys: Codes, slots: Codes, bounds: Offsets, runs: Offsets, entries: Offsets,
    scratch: Codes, room: Array, seen: Offsets, free: Offsets, attributes: Codes, values: Singles,
) -> None:  # fmt: skip
    """Takes one table at a time, and of that a batch of entries: each a row with one of its elements."""
    data, sources, records, reads, ranges, keys, slots = borrowed(
        (data, sources, records, reads, ranges, keys, slots)
    )
    bounds, runs, entries, scratch, room, seen = borrowed((bounds, runs, entries, scratch, room, seen))
    for table in range(len(plan) - 1):
        leader, first_id = plan[table, _LEADER], plan[table, _FIRST_ID]
        batch = scratch[: plan[table + 1, _READS] - plan[table, _READS]]
        own_ranges = ranges[plan[table, _RANGES] : plan[table + 1, _RANGES]]
        own_keys = keys[plan[table, _KEYS] : plan[table + 1, _KEYS]]
        own_slots = slots[plan[table, _SLOTS] : plan[table + 1, _SLOTS]]
        left, amounts, row = len(bounds), -1, 0
        if leader >= 0:
            left = _find_runs(data, sources, records, reads[leader], first, bounds, runs)
            amounts = sources[reads[leader, _SOURCE], _AMOUNTS]
        while left:
            count = min(left, BATCH)
            left -= count
            for at in range(count):
                if leader < 0:
                    entries[at, 0] = at
                    continue
                while runs[row, 0] == runs[row, 1]:
                    row += 1
                entries[at, 0], entries[at, 1] = row, runs[row, 0]
                runs[row, 0] += 1
            for part in range(len(batch)):
                read = reads[plan[table, _READS] + part]
                source, slot, origin, how = read[_SOURCE], read[_SLOT], first + read[_SHIFT], read[_HOW]
                codes, lowest, base = sources[source, _CODES], sources[source, _LOWEST], records[source]
                for at in range(count):
                    if how == OF_ROW:
                        own = np.uint64(entries[at, 0])
                        code = code_at(data, codes, origin + entries[at, 0], bounds[own, 0], bounds[own, 1])
                    else:
                        code = np.int64(data[np.uint64(entries[at, 1] + codes * (how == OF_ELEMENT))])
                    if how != IN_RECORD and code >= lowest:
                        code = np.int64(data[np.uint64(records[np.uint64(base + code)] + slot)])
                    batch[part, at] = code
            spots, found = room[:count], scratch[len(scratch) - 1]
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
            for at in range(count):
                own, attribute = np.uint64(entries[at, 0]), found[at] + first_id
                place = free[own]
                is_new = found[at] != EMPTY
                if leader >= 0 and is_new:
                    # A hash table of attributes and their places. Those of another row or table are stale.
                    owner, spot = (first + entries[at, 0]) * len(plan) + table, attribute * 0x9E3779B1 >> 12
                    spot &= len(seen) - 1
                    while seen[spot, 0] == owner and attributes[seen[spot, 1]] != attribute:
                        spot = spot + 1 & len(seen) - 1
                    is_new = seen[spot, 0] != owner
                    if is_new:
                        seen[spot, 0], seen[spot, 1] = owner, place
                    place = seen[spot, 1]
                attributes[np.uint64(place)] = attribute
                if len(values):
                    amount = np.float32(1)
                    if amounts >= 0:
                        amount = np.int32(data[amounts + entries[at, 1]]).view(np.float32)
                    values[place] = amount if is_new else max(amount, values[place])
                free[own] += is_new
