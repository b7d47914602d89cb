"""Each row's neighbours in its sequence."""

import numpy as np

from featurelang.runtime import MISSING, Codes, Offsets, inline_kernel, kernel


@inline_kernel
def code_at(codes: Codes, first: int, row: int, begin: int, end: int) -> int:
    """`codes[first + row]`, or a marker if the row lies outside the sequence `begin:end`."""
    if row < begin:
        return 2 * (row - begin)
    return -2 * (row - end) - 3 if row >= end else int(np.int64(codes[np.uint64(first + row)]))


@kernel
def _shift(codes: Codes, starts: Offsets, by: int, shifted: Codes) -> None:
    for sequence in range(len(starts) - 1):
        begin, end = starts[sequence], starts[sequence + 1]
        for row in range(begin, end):
            shifted[np.uint64(row)] = code_at(codes, 0, row + by, begin, end)


def shift_codes(codes: Codes, starts: Offsets, by: int) -> Codes:
    """Each row's neighbour `by` places on, with markers past the ends of its sequence."""
    shifted = np.empty_like(codes)
    _shift(np.ascontiguousarray(codes), starts, by, shifted)
    return shifted


def history_symbols(labels: Codes, starts: Offsets, label_count: int, offset: int) -> Codes:
    """The symbol at `offset` from each row, or -1 where that label is not known.

    The symbols are the labels, then START(1), START(2), …
    """
    shifted = shift_codes(labels, starts, offset) if offset else labels
    return np.where(shifted < MISSING, label_count - 1 - shifted // 2, shifted)
