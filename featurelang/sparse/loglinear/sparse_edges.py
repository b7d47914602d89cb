"""Laying out the transition features that touch few pairs of labels, as corrections to a shared table."""

from typing import NamedTuple

import numpy as np

from featurelang.runtime import Array, Bools, Codes, Floats, Offsets, offsets_of, owners_of
from featurelang.sparse.chain.corrections import Corrections
from featurelang.sparse.loglinear.row_scores import SlotIndex, index_slots
from featurelang.sparse.loglinear.weight_table import UnitSlots
from featurelang.sparse.matrix import FeatureMatrix, arrays_of

# Up to this many labels whole tables are quicker. Beyond, a correction costs as much as this many cells.
_FEW_LABELS = 32
_CELLS_OF_A_CORRECTION = 16


class SparseEdges(NamedTuple):
    slot_index: SlotIndex
    """Single cells only, whose targets number the corrections."""
    corrections: Corrections
    observed: Floats
    """For each correction, its sequence's weight if it is on the true path, and else 0."""


def are_sparse(sizes: Offsets, uses: Array, row_count: int, label_count: int) -> Bools:
    """Which units become corrections. One that every row has belongs in the table that they all share."""
    is_small = (sizes > 0) & (sizes * _CELLS_OF_A_CORRECTION < label_count**2)
    return is_small & (uses < row_count) & (label_count > _FEW_LABELS)


def sparse_edges(
    places: UnitSlots, matrix: FeatureMatrix, rows: Offsets, label_count: int, true: Codes, first: Bools,
    weights: Floats,
) -> SparseEdges:  # fmt: skip
    """For each of `rows`, `true` is the column of its true edge, and `first` whether it opens a sequence."""
    index, width = index_slots(places, *arrays_of(matrix), rows), places.width // (label_count + 1)
    owners = owners_of(index.cell_offsets.astype(np.int64))
    columns = places.columns[index.cell_slots[: len(owners)] - places.first_single]
    cells = np.flatnonzero((columns >= label_count * width) == first[owners])
    edges, targets = np.unique(owners[cells] * places.width + columns[cells], return_inverse=True)
    index = index._replace(
        cell_offsets=offsets_of(np.bincount(owners[cells], minlength=len(rows))).astype(np.uint64),
        cell_slots=np.append(index.cell_slots[cells], index.cell_slots[len(owners) :]),
        cell_targets=targets.astype(np.uint32),
        cell_values=index.cell_values[cells],
    )
    owners, columns = np.divmod(edges, places.width)
    previous, labels = np.divmod(columns.astype(np.int32), width)
    offsets = offsets_of(np.bincount(owners, minlength=len(rows)))
    scores, room = np.zeros((2, len(edges)), np.float32)
    corrections = Corrections(offsets, previous, labels, scores, np.zeros(len(edges)), room)
    return SparseEdges(index, corrections, (columns == true[owners]) * weights[owners])
