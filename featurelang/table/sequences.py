"""Where the sequences of a table start."""

from collections.abc import Callable
from typing import Any

import numpy as np

from featurelang.runtime import MISSING, DataError, Offsets, warn
from featurelang.table.column import Column

Locate = Callable[[int], str]
"""From a row to where it came from, for a message."""


def starts_by(column: Column, name: str, locate: Locate) -> Offsets:
    """The sequences that a field marks: each lasts until a row has another value."""
    if column.offsets is not None:
        raise DataError(f"the field {name} holds lists, so it cannot mark sequences", locate(0))
    marked = np.flatnonzero(column.codes != MISSING)
    changes = marked[np.diff(column.codes[marked], prepend=MISSING) != 0]
    codes = column.codes[changes]
    if len(repeats := np.flatnonzero(np.bincount(codes) > 1)):
        message = f"the rows with {name}={column.values[repeats[0]]} are not together"
        warn(
            message,
            locate(int(changes[codes == repeats[0]][1])),
            f"They are read as several sequences. For one, sort by {name}.",
        )
    return np.unique(np.concatenate([[0], changes, [len(column)]]))


def sequence_locator(starts: Offsets, noun: str) -> Locate:
    def locate(row: int) -> str:
        sequence = int(starts.searchsorted(row, side="right"))
        return f"sequence {sequence}, {noun} {row - starts[sequence - 1] + 1}"

    return locate


def run_locator(starts: Offsets, locate: Locate) -> Locate:
    """For rows that come in runs, such as the tokens of lines. `locate` places a run."""
    return lambda row: locate(int(starts.searchsorted(row, side="right")) - 1)


def joined_lists(lists: list[Any]) -> tuple[list[Any], Offsets]:
    """The items of all the lists, and where each list starts."""
    items: list[Any] = []
    starts = [0]
    for own in lists:
        items.extend(own)
        starts.append(len(items))
    return items, np.array(starts)
