"""Where each weight lies while it is used.

Kernels read weights from a *table*. A unit (an attribute, or an attribute in one context) that is
frequent and has many cells gets a whole padded row of the table, which is added as vectors. Any other
gets one slot for each cell, and each of its occurrences is spelt out as single additions. Both kinds
then run without a branch that depends on the data.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    LimitError,
    Offsets,
    Singles,
    cached_property,
    kernel,
    parallel_map,
    shares,
)
from featurelang.sparse.vectors import aligned_zeros

_MOST_SLOTS = 1 << 32


class Units(NamedTuple):
    """Unit u adds `weights[c]` to column `columns[c]`, for the `sizes[u]` cells c from `firsts[u]`."""

    firsts: Offsets
    sizes: Offsets
    columns: Codes
    weights: Codes


class UnitSlots(NamedTuple):
    """Where each unit lies in the table."""

    width: int
    slots: Array
    """Each unit's first slot."""
    singles: Codes
    """How many slots of single cells it has, or -1 for a whole row."""
    columns: Codes
    """The column of each slot from `first_single` on."""
    first_single: int


@dataclass(frozen=True, eq=False)
class WeightTable:
    """Which weight each slot of a table holds."""

    size: int
    """The length of a table, in whole cache lines."""
    slots: Array
    weights: Array

    @cached_property
    def _shares_weights(self) -> bool:
        used = np.zeros(int(self.weights.max(initial=0)) + 1, np.bool_)
        used[self.weights] = True
        return int(np.count_nonzero(used)) < len(self.weights)

    def table(self, weights: Singles) -> Singles:
        table = aligned_zeros(self.size)
        self.fill(table, weights)
        return table

    def fill(self, table: Singles, weights: Singles) -> None:
        def copy(share: tuple[int, int]) -> None:
            fill_slots(table, self.slots[slice(*share)], weights, self.weights[slice(*share)])

        parallel_map(copy, shares(len(self.slots)))

    def drain(self, tables: Singles, gradient: Singles) -> None:
        """Moves what has been scattered into the rows of `tables` to the gradient of the weights."""

        def move(share: tuple[int, int]) -> None:
            drain_slots(tables, self.slots[slice(*share)], gradient, self.weights[slice(*share)])

        parallel_map(move, [(0, len(self.slots))] if self._shares_weights else shares(len(self.slots)))


def lay_out(
    units: Units, uses: Array | int, width: int, padding_cost: int = 1
) -> tuple[UnitSlots, WeightTable]:
    """`uses` says how often each unit occurs. A higher `padding_cost` gives fewer sparse ones a whole row."""
    spelt_out, cost = units.sizes * uses, padding_cost * width
    whole = (spelt_out >= 4 * cost) | ((2 * spelt_out >= width) & (16 * units.sizes >= cost))
    first_single = int(np.count_nonzero(whole)) * width
    cell_count = int(units.sizes.sum())
    if first_single + cell_count >= _MOST_SLOTS:
        raise LimitError("the model has too many weights", hint="Use templates with fewer values.")
    unit_slots, singles, columns, slots, weights = _place(units, whole, width, first_single, cell_count)
    size = -(-(first_single + len(columns)) // 16) * 16
    return UnitSlots(width, unit_slots, singles, columns, first_single), WeightTable(size, slots, weights)


@kernel
def _place(
    units: Units, whole: Array, width: int, first_single: int, cell_count: int
) -> tuple[Array, Codes, Codes, Array, Array]:
    firsts, sizes, unit_columns, unit_weights = units
    unit_slots, singles = np.empty(len(whole), np.uint32), np.empty(len(whole), np.int32)
    slots, weights = np.empty(cell_count, np.uint32), np.empty(cell_count, np.uint32)
    columns = np.empty(cell_count, np.int32)
    row = single = done = 0
    for unit in range(len(whole)):
        unit_slots[unit] = row if whole[unit] else first_single + single
        singles[unit] = -1 if whole[unit] else sizes[unit]
        for cell in range(firsts[unit], firsts[unit] + sizes[unit]):
            if whole[unit]:
                slots[done] = row + unit_columns[cell]
            else:
                slots[done] = first_single + single
                columns[single] = unit_columns[cell]
                single += 1
            weights[done] = unit_weights[cell]
            done += 1
        row += width * whole[unit]
    return unit_slots, singles, columns[:single], slots, weights


@kernel
def fill_slots(table: Singles, slots: Array, weights: Singles, sources: Array) -> None:
    for cell in range(len(slots)):
        table[slots[cell]] = weights[sources[cell]]


@kernel
def drain_slots(tables: Singles, slots: Array, gradient: Singles, targets: Array) -> None:
    for first in range(0, len(slots), 1024):
        for shard in range(len(tables)):
            for cell in range(np.uint64(first), np.uint64(min(first + 1024, len(slots)))):
                gradient[targets[cell]] += tables[shard, slots[cell]]
                tables[shard, slots[cell]] = 0
