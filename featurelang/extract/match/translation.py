"""From the values in new examples to their codes in a model's vocabularies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse, repeat
from struct import Struct

import numpy as np

from featurelang.extract.evaluate.calls import BoundCall
from featurelang.runtime import MISSING, Codes
from featurelang.sparse import translate_rows
from featurelang.table import Column, Value

_FEW_VALUES = 200
_MOST_REMEMBERED = 50_000
_LONGEST_REMEMBERED = 50
_UNKNOWN = repeat(MISSING)


@dataclass(frozen=True, eq=False)
class Recoding:
    """How the values of a source column become the codes of a factor."""

    source: int
    call: BoundCall | None
    """The factor's last step, where it maps single values. Its results then need no codes of their own."""
    vocabulary: dict[Value, int]


class _Source:
    """The recodings of one column. It remembers short values, as one sentence after another repeats them."""

    def __init__(self, recodings: Sequence[Recoding]) -> None:
        self._steps = [(x.vocabulary.get, x.call.map_values if x.call else iter) for x in recodings]
        self._pack = Struct(f"{len(recodings)}i").pack
        self._remembered: dict[Value, bytes] = {}
        self._pays = any(recoding.call for recoding in recodings)

    def _codes(self, values: Sequence[Value]) -> list[Iterator[int]]:
        return [map(find, results(values), _UNKNOWN) for find, results in self._steps]

    def table(self, values: Sequence[Value]) -> bytes:
        """For each value, its code under each recoding."""
        if len(values) > _FEW_VALUES or not len(values):
            tables = [np.fromiter(codes, np.int32, len(values)) for codes in self._codes(values)]
            return np.array(tables).T.tobytes()
        if not self._pays:
            return b"".join(map(self._pack, *self._codes(values)))
        known = self._remembered  # Another thread may replace it, but none removes from it.
        if new := list(filterfalse(known.__contains__, values)):
            if len(known) > _MOST_REMEMBERED:
                self._remembered = {}
            if type(new[0]) is str and max(map(len, new)) > _LONGEST_REMEMBERED:
                known, new = {}, list(values)
            known.update(zip(new, map(self._pack, *self._codes(new)), strict=True))
        return b"".join(map(known.__getitem__, values))


class Translator:
    def __init__(self, recodings: Sequence[Recoding]) -> None:
        own: dict[int, list[Recoding]] = {}
        for recoding in recodings:
            own.setdefault(recoding.source, []).append(recoding)
        self._sources = [(number, _Source(listed).table) for number, listed in own.items()]
        places = {number: place for place, number in enumerate(own)}
        plan = [(places[x.source], own[x.source].index(x), len(own[x.source])) for x in recodings]
        self._plan = np.array(plan, np.int64).reshape(-1, 3)

    def __call__(self, columns: Sequence[Column], size: int) -> Codes:
        """A row of codes for each recoding, from source columns of `size` codes each."""
        codes, tables, firsts = np.empty((len(self._sources), size), np.int32), bytearray(), []
        for place, (number, table) in enumerate(self._sources):
            column = columns[number]
            codes[place] = column.codes
            firsts.append(len(tables) // 4)
            tables += table(column.values)
        return translate_rows(codes, np.array(firsts, np.int64), self._plan, np.frombuffer(tables, np.int32))
