"""Gathering what each template found into one feature matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.runtime import Array, Codes, Offsets, Singles, kernel, owners_of
from featurelang.sparse.matrix import NO_VALUES, FeatureMatrix

_NO_OFFSETS = np.empty(0, np.int64)


@dataclass(slots=True, eq=False)
class Hits:
    """The keys that one template finds: one for each example, or a run for each when it has offsets."""

    ids: Codes
    """-1 is none."""
    offsets: Offsets | None = None
    amounts: Singles | None = None

    @property
    def rows(self) -> Array:
        """The example of each id."""
        if self.offsets is None:
            return np.arange(len(self.ids))
        return owners_of(self.offsets)

    def once_each(self, key_count: int) -> "Hits":
        """Without misses and repeats inside an example. A repeated key keeps its largest amount."""
        if self.offsets is None:
            return self
        ids, offsets = self.ids.copy(), self.offsets.copy()
        amounts = NO_VALUES if self.amounts is None else self.amounts.copy()
        _drop_repeats(ids, offsets, amounts, np.zeros(key_count, np.int64))
        kept = offsets[-1]
        return Hits(ids[:kept], offsets, None if self.amounts is None else amounts[:kept])


@kernel
def _drop_repeats(ids: Codes, offsets: Offsets, amounts: Singles, kept_before: Offsets) -> None:
    kept = position = 0
    for row in range(len(offsets) - 1):
        first = kept
        while position < offsets[row + 1]:
            key = ids[position]
            if key >= 0 and kept_before[key] <= first:
                ids[kept] = key
                if len(amounts):
                    amounts[kept] = amounts[position]
                kept += 1
                kept_before[key] = kept
            elif key >= 0 and len(amounts):
                amounts[kept_before[key] - 1] = max(amounts[kept_before[key] - 1], amounts[position])
            position += 1
        offsets[row + 1] = kept


@kernel
def _count(ids: Codes, runs: Offsets, sizes: Offsets) -> None:
    for row in range(len(sizes)):
        first, end = (runs[row], runs[row + 1]) if len(runs) else (row, row + 1)
        for position in range(first, end):
            sizes[row] += ids[position] >= 0


@kernel
def _place(
    ids: Codes, runs: Offsets, amounts: Singles, base: int, free: Offsets, attributes: Codes, values: Singles
) -> None:
    for row in range(len(free)):
        first, end = (runs[row], runs[row + 1]) if len(runs) else (row, row + 1)
        for position in range(first, end):
            if ids[position] >= 0:
                attributes[free[row]] = ids[position] + base
                if len(amounts):
                    values[free[row]] = amounts[position]
                free[row] += 1


@kernel
def interleave(grid: Codes, offsets: Offsets, attributes: Codes, free: Offsets) -> None:
    """On entry `offsets[row + 1]` is the room to leave after the row's ids from `grid`."""
    position = 0
    for row in range(grid.shape[1]):
        for table in range(grid.shape[0]):
            attributes[np.uint64(position)] = grid[table, row]
            position += grid[table, row] >= 0
        free[row] = position
        position += offsets[row + 1]
        offsets[row + 1] = position


def assemble(grid: Codes, others: Sequence[tuple[Hits, int]]) -> FeatureMatrix:
    """The matrix of a grid of attributes (templates by examples) and of hits with their first attribute."""
    offsets = np.zeros(grid.shape[1] + 1, np.int64)
    room = grid.size + 1
    for hits, _ in others:
        _count(hits.ids, _NO_OFFSETS if hits.offsets is None else hits.offsets, offsets[1:])
        room += len(hits.ids)
    attributes, free = np.empty(room, np.int32), np.empty(grid.shape[1], np.int64)
    interleave(grid, offsets, attributes, free)
    attributes = attributes[: offsets[-1]]
    valued = any(hits.amounts is not None for hits, _ in others)
    values = np.ones(len(attributes), np.float32) if valued else NO_VALUES
    for hits, base in others:
        runs = _NO_OFFSETS if hits.offsets is None else hits.offsets
        amounts = NO_VALUES if hits.amounts is None else hits.amounts
        _place(hits.ids, runs, amounts, base, free, attributes, values)
    return FeatureMatrix(offsets, attributes, values if valued else None)
