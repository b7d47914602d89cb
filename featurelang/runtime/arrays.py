"""The arrays that cross layers: their types, and runs of elements that offsets mark."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Codes = NDArray[np.int32]
Offsets = NDArray[np.int64]
Singles = NDArray[np.float32]
Floats = NDArray[np.float64]

MISSING = -1
"""The code of no value."""

# In float32 lanes.
NARROWEST_VECTOR = 8
WIDEST_VECTOR = 32


def offsets_of(lengths: Array) -> Offsets:
    """Where each run starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def owners_of(offsets: Array) -> Array:
    """For each position, the number of the run that it is in."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])


def take_runs(offsets: Offsets, runs: Array) -> tuple[Offsets, Offsets]:
    """The positions inside the chosen runs, and the offsets of those runs laid end to end."""
    starts = offsets[runs]
    return runs_from(starts, offsets[runs + 1] - starts)


def runs_from(starts: Array, lengths: Array) -> tuple[Offsets, Offsets]:
    """The positions in these runs, and the offsets of the runs laid end to end."""
    taken = offsets_of(lengths)
    return np.arange(taken[-1]) + (starts - taken[:-1]).repeat(lengths), taken
