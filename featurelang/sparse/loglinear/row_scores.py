"""Scoring rows of a feature matrix, and its transpose, the scatter of residuals into a gradient."""

from typing import NamedTuple

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    Offsets,
    Singles,
    kernel,
)
from featurelang.sparse.loglinear.weight_table import UnitSlots
from featurelang.sparse.matrix import NO_VALUES
from featurelang.sparse.vectors import (
    Lanes,
    accumulate,
    borrowed,
    broadcast,
    lane_count,
    load,
    maximum,
    prefetch,
    prefetch_vector,
    store,
)

# How many entries ahead their slots are fetched: enough to cover the wait for main memory.
_AHEAD = np.uint64(128)


def blank_row(label_count: int, width: int) -> Singles:
    """The scores of a row with no features. Padding can never be chosen."""
    return np.where(np.arange(width) < label_count, np.float32(0), np.float32(-np.inf))


class SlotIndex(NamedTuple):
    """Rows of a matrix as additions from the table. Unsigned, so that indexing needs no sign check.

    The slots run on for `_AHEAD` entries past the last offset.
    """

    row_offsets: Array
    row_slots: Array
    row_values: Singles
    cell_offsets: Array
    cell_slots: Array
    cell_targets: Array
    """Row times width plus column, modulo 2³²."""
    cell_values: Singles


class Tables(NamedTuple):
    """Where a pass reads its weights and scatters its residuals: to a gradient, or back to the weights."""

    table: Singles
    target: Singles
    steps: Singles = NO_VALUES
    """Multiplies what each slot of the target gets."""
    limit: float = 0.0
    """With steps, the most that a block's rate times its summed absolute residuals may be."""
    curving: bool = False
    """Whether to scatter absolute residuals times squared values, which is about the Hessian's diagonal."""


@kernel
def index_slots(
    places: UnitSlots, offsets: Offsets, units: Codes, values: Singles, rows: Offsets
) -> SlotIndex:
    """The chosen rows of a matrix of units, in that order."""
    width, unit_slots, singles, columns, first_single = places
    row_count = cell_count = 0
    for row in rows:
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            row_count += singles[np.uint32(units[entry])] < 0
            cell_count += max(singles[np.uint32(units[entry])], 0)
    valued = len(values) > 0
    row_offsets, cell_offsets = np.empty(len(rows) + 1, np.uint64), np.empty(len(rows) + 1, np.uint64)
    # Each entry is written as a whole row and as a first cell, and only the right one is kept: no branch.
    row_slots, cell_slots = (
        np.empty(row_count + np.int64(_AHEAD), np.uint32),
        np.empty(cell_count + np.int64(_AHEAD), np.uint32),
    )
    row_slots[row_count:] = cell_slots[cell_count:] = 0
    row_values, cell_targets = (
        np.empty((row_count + 1) * valued, np.float32),
        np.empty(cell_count + 1, np.uint32),
    )
    cell_values = np.empty((cell_count + 1) * valued, np.float32)
    row_offsets[0] = cell_offsets[0] = whole = single = np.uint64(0)
    for place, row in enumerate(rows):
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            first, count = unit_slots[np.uint32(units[entry])], singles[np.uint32(units[entry])]
            row_slots[whole] = cell_slots[single] = first
            if valued:
                row_values[whole] = cell_values[single] = values[entry]
            whole += np.uint64(count < 0)
            single += np.uint64(count > 0)
            for slot in range(first + 1, first + count):
                cell_slots[single] = slot
                if valued:
                    cell_values[single] = values[entry]
                single += np.uint64(1)
        for cell in range(cell_offsets[place], single):
            cell_targets[cell] = place * width + columns[np.uint64(cell_slots[cell] - first_single)]
        row_offsets[place + 1], cell_offsets[place + 1] = whole, single
    return SlotIndex(
        row_offsets, row_slots, row_values[:row_count],
        cell_offsets, cell_slots, cell_targets[:cell_count], cell_values[:cell_count],
    )  # fmt: skip


@kernel
def score(
    lanes: Lanes,
    slot_index: SlotIndex,
    first: int,
    last: int,
    table: Singles,
    blank: Singles,
    scores: Singles,
) -> None:
    """Writes the scores of the rows `first:last`, each starting from `blank`, to the flat array `scores`."""
    offsets, slots, values, cell_offsets, cell_slots, cell_targets, cell_values = borrowed(slot_index)
    width = len(blank)
    for row in range(first, last):
        for at in range(0, width, lane_count(lanes)):
            running = load(lanes, blank, at)
            for entry in range(offsets[row], offsets[row + 1]):
                prefetch_vector(lanes, table, slots[entry + _AHEAD] + at)
                term = load(lanes, table, slots[entry] + at)
                running += term * broadcast(lanes, values, entry) if len(values) else term
            store(scores, (row - first) * width + at, running)
    for cell in range(cell_offsets[first], cell_offsets[last]):
        prefetch(table, cell_slots[cell + _AHEAD])
        value = cell_values[cell] if len(cell_values) else np.float32(1)
        scores[np.uint32(cell_targets[cell] - first * width)] += table[cell_slots[cell]] * value


@kernel
def scatter(
    lanes: Lanes,
    slot_index: SlotIndex,
    first: int,
    last: int,
    residuals: Singles,
    width: int,
    tables: Tables,
    rate: float,
) -> None:
    """`score` transposed: adds to each slot of the target `rate` times the residuals of the scores it fed."""
    offsets, slots, values, cell_offsets, cell_slots, cell_targets, cell_values = borrowed(slot_index)
    _, target, steps, _, curving = borrowed(tables)
    sign = np.float32(-1 if curving else 1)
    for row in range(first, last):
        for at in range(0, width, lane_count(lanes)):
            residual = load(lanes, residuals, (row - first) * width + at) * rate
            residual = maximum(residual, residual * sign)
            for entry in range(offsets[row], offsets[row + 1]):
                prefetch_vector(lanes, target, slots[entry + _AHEAD] + at)
                change = residual
                if len(values):
                    change = residual * (values[entry] * values[entry] if curving else values[entry])
                if len(steps):
                    prefetch_vector(lanes, steps, slots[entry + _AHEAD] + at)
                    change *= load(lanes, steps, slots[entry] + at)
                accumulate(target, slots[entry] + at, change)
    for cell in range(cell_offsets[first], cell_offsets[last]):
        prefetch(target, cell_slots[cell + _AHEAD])
        amount = residuals[np.uint32(cell_targets[cell] - first * width)] * np.float32(rate)
        amount = max(amount, amount * sign)
        if len(cell_values):
            amount *= cell_values[cell] * cell_values[cell] if curving else cell_values[cell]
        if len(steps):
            prefetch(steps, cell_slots[cell + _AHEAD])
            amount *= steps[cell_slots[cell]]
        target[cell_slots[cell]] += amount
