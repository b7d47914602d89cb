"""Where each weight lies while it is used.

Kernels read weights from a *table*. A unit (an attribute, or an attribute in one context) that is
frequent and has many cells gets a whole padded row of the table, which is added as vectors. Any other
gets one slot for each cell, and each of its occurrences is spelt out as single additions. Both kinds
then run without a branch that depends on the data. A unit's cells in one column share a slot.
"""

from dataclasses import dataclass
from itertools import pairwise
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
    offsets_of,
    parallel_map,
)
from featurelang.sparse.vectors import aligned_zeros

_MOST_SLOTS = 1 << 32
_CELLS_OF_A_PIECE = 1 << 17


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
    """The slot and the weight of each cell. A slot holds the sum of its cells' weights."""

    size: int
    """The length of a table, in whole cache lines."""
    slots: Array
    weights: Array
    cuts: list[int]
    """Bounds of pieces of the cells, which have no slot in common."""

    @cached_property
    def _pieces(self) -> list[tuple[Array, Array]]:
        return [(self.slots[low:high], self.weights[low:high]) for low, high in pairwise(self.cuts)]

    @cached_property
    def _pieces_share_weights(self) -> bool:
        return any(one.max() >= later.min() for (_, one), (_, later) in pairwise(self._pieces))

    def table(self, weights: Singles) -> Singles:
        table = aligned_zeros(self.size)
        self._add_to(table, weights)
        return table

    def fill(self, table: Singles, weights: Singles) -> None:
        table[: self.size] = 0
        self._add_to(table, weights)

    def _add_to(self, table: Singles, weights: Singles) -> None:
        parallel_map(lambda piece: _add_cells(table, piece[0], weights[None], piece[1]), self._pieces)

    def add_up(self, tables: Singles, gradient: Singles) -> None:
        """`fill` transposed: adds what has been scattered into the rows of `tables` to the gradient."""
        pieces = [(self.slots, self.weights)] if self._pieces_share_weights else self._pieces
        parallel_map(lambda piece: _add_cells(gradient, piece[1], tables, piece[0]), pieces)


def lay_out(
    units: Units, uses: Array | int, width: int, padding_cost: int = 1
) -> tuple[UnitSlots, WeightTable]:
    """`uses` says how often each unit occurs. A higher `padding_cost` gives fewer sparse ones a whole row."""
    spelt_out, cost = units.sizes * uses, padding_cost * width
    whole = (spelt_out >= 4 * cost) | ((2 * spelt_out >= width) & (16 * units.sizes >= cost))
    first_single = int(np.count_nonzero(whole)) * width
    ends = offsets_of(units.sizes)
    cell_count = int(ends[-1])
    if first_single + cell_count >= _MOST_SLOTS:
        raise LimitError("the model has too many weights", hint="Use templates with fewer values.")
    unit_slots, singles, columns, slots, weights = _place(
        units, whole, np.full(width, -1), first_single, cell_count
    )
    size = -(-(first_single + len(columns)) // 16) * 16
    cuts = sorted({*ends[ends.searchsorted(range(0, cell_count, _CELLS_OF_A_PIECE))].tolist(), cell_count})
    places = UnitSlots(width, unit_slots, singles, columns, first_single)
    return places, WeightTable(size, slots, weights, cuts)


@kernel
def _place(
    units: Units, whole: Array, latest: Offsets, first_single: int, cell_count: int
) -> tuple[Array, Codes, Codes, Array, Array]:
    """`latest` is for the last single slot of each column."""
    firsts, sizes, unit_columns, unit_weights = units
    unit_slots, singles = np.empty(len(whole), np.uint32), np.empty(len(whole), np.int32)
    slots, weights = np.empty(cell_count, np.uint32), np.empty(cell_count, np.uint32)
    columns = np.empty(cell_count, np.int32)
    row = single = done = 0
    for unit in range(len(whole)):
        opening = single
        for cell in range(firsts[unit], firsts[unit] + sizes[unit]):
            column = unit_columns[cell]
            if not whole[unit] and latest[column] < opening:
                latest[column], columns[single] = single, column
                single += 1
            slots[done] = row + column if whole[unit] else first_single + latest[column]
            weights[done] = unit_weights[cell]
            done += 1
        unit_slots[unit] = row if whole[unit] else first_single + opening
        singles[unit] = -1 if whole[unit] else single - opening
        row += len(latest) * whole[unit]
    return unit_slots, singles, columns[:single], slots, weights


@kernel
def _add_cells(sums: Singles, targets: Array, rows: Singles, sources: Array) -> None:
    for row in range(len(rows)):
        for cell in range(len(targets)):
            sums[targets[cell]] += rows[row, sources[cell]]
