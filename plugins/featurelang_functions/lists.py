"""Lists in the data: a cell as a list, and a list of numbers as a dense vector."""

import numpy as np

from featurelang.plugin import Numbers, Option, RealNumbers, Tally
from featurelang.runtime import DataError, State, offsets_of, require
from featurelang.table import Column, Table


def split(text: str, separator: Option[str] = ",") -> list[str]:
    """The bag of the parts between separators, without white space at their ends. Blank ones are left out."""
    if not separator:
        raise ValueError("the separator cannot be empty")
    return list(filter(None, map(str.strip, text.split(separator))))


class Dense:
    """A list of numbers, such as an embedding, as a real-valued feature for each place in the list."""

    @staticmethod
    def learn(tally: Tally) -> State:
        if not len(tally.values):
            raise DataError("no example has a vector")
        return {"size": max(filter(None, tally.sizes), key=tally.sizes.__getitem__)}

    def __init__(self, state: State) -> None:
        self._size = state["size"]
        require(isinstance(self._size, int) and self._size > 0, "size of a vector")

    def __call__(self, numbers: Numbers, *, table: Table) -> RealNumbers:
        offsets = np.arange(len(numbers) + 1) if numbers.offsets is None else numbers.offsets
        sizes, gaps = np.diff(offsets), np.diff(offsets_of(numbers.codes < 0)[offsets])
        present = (sizes != 1) | (gaps == 0)
        for row in np.flatnonzero(present & ((sizes != self._size) | (gaps > 0)))[:1].tolist():
            fault = f"has the length {sizes[row]:,}, where those of training have {self._size:,}"
            if sizes[row] == self._size:
                place = int(numbers.codes[offsets[row] :].argmin()) + 1
                fault = f"has NaN or no value at place {place:,}"
            hint = "For an example with no vector, give null or None."
            raise DataError(f"this vector {fault}", table.locate(row), hint)
        size = self._size if present.any() else 0
        places = np.tile(np.arange(size, dtype=np.int32), np.count_nonzero(present))
        amounts = numbers.numbers()[numbers.codes >= 0]
        return Column(places, np.arange(1.0, size + 1).tolist(), offsets_of(present * size), amounts)
