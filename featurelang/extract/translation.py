"""From the values in new examples to their codes in a model's vocabularies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from featurelang.extract.calls import BoundCall
from featurelang.runtime import Codes
from featurelang.sparse import translate_rows
from featurelang.table import MISSING, Column, Value

_FEW_VALUES = 100
_MOST_REMEMBERED = 50_000
_LONGEST_REMEMBERED = 50


@dataclass(frozen=True, eq=False)
class Meaning:
    """How the values of a source column become the codes of a factor."""

    source: int
    call: BoundCall | None
    """The factor's last step, where it maps single values. Its results then need no codes of their own."""
    vocabulary: dict[Value, int]

    def codes(self, values: Sequence[Value]) -> Iterable[int]:
        results = values if self.call is None else self.call.map_values(values)
        return map(self.vocabulary.get, results, repeat(MISSING))


class _Source:
    """The meanings of one column. It remembers short values, as one sentence after another repeats them."""

    def __init__(self, meanings: Sequence[Meaning]) -> None:
        self._meanings = meanings
        self._remembered: dict[Value, tuple[int, ...]] = {}
        self._pays = any(meaning.call for meaning in meanings)

    def codes(self, values: Sequence[Value]) -> Iterable[Iterable[int]]:
        """For each meaning, the code of each value."""
        if not self._pays or len(values) > _FEW_VALUES:
            return [meaning.codes(values) for meaning in self._meanings]
        known = self._remembered  # Another thread may replace it, but none removes from it.
        if new := [value for value in values if value not in known]:
            if len(known) > _MOST_REMEMBERED:
                self._remembered = {}
            if any(type(value) is str and len(value) > _LONGEST_REMEMBERED for value in new):
                known, new = {}, list(values)
            found = zip(*[meaning.codes(new) for meaning in self._meanings], strict=False)
            known.update(zip(new, found, strict=False))
        return zip(*map(known.__getitem__, values), strict=False)


class Translator:
    def __init__(self, meanings: Sequence[Meaning]) -> None:
        numbers = sorted({meaning.source for meaning in meanings})
        self._sources = [
            (n, _Source([meaning for meaning in meanings if meaning.source == n])) for n in numbers
        ]
        self._rows = np.array([meaning.source for meaning in meanings], np.int64)
        self._order = np.argsort(self._rows, kind="stable")

    def __call__(self, columns: Sequence[Column], size: int) -> Codes:
        """A row of codes for each meaning, from source columns of `size` codes each."""
        codes, counts = np.empty((len(columns), size), np.int32), np.zeros(len(columns), np.int64)
        found: list[Iterable[int]] = []
        for number, source in self._sources:
            codes[number], counts[number] = columns[number].codes, len(columns[number].values)
            found += source.codes(columns[number].values)
        return translate_rows(codes, counts, self._rows, self._order, np.fromiter(chain(*found), np.int32))
