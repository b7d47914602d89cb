"""A user's constraints on decoding, from label names to codes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from featurelang.plugin import Decoding
from featurelang.runtime import Codes, DataError, nearest
from featurelang.table import Scheme, Table, forbidden_transitions


class Decodings:
    """The decoding of each chunk in turn, as fixed labels run across the chunks."""

    def __init__(self, decoding: Decoding, fixed: Codes | None) -> None:
        self.current = decoding
        self._fixed = fixed

    def each(self, tables: Iterable[Table]) -> Iterable[Table]:
        return tables if self._fixed is None else self._with_fixed(tables, self._fixed)

    def _with_fixed(self, tables: Iterable[Table], fixed: Codes) -> Iterator[Table]:
        rows = 0
        for table in tables:
            rows += table.size
            if rows <= len(fixed):
                self.current = replace(self.current, fixed=fixed[rows - table.size : rows])
                yield table
        if rows != len(fixed):
            raise DataError(
                f"fixed has {len(fixed):,} labels for {rows:,} examples", hint="Give None for a free one."
            )


class Constrainer:
    def __init__(self, labels: Sequence[str], scheme: Scheme | None) -> None:
        self._labels = labels
        self.default = Decoding(forbidden=None if scheme is None else forbidden_transitions(scheme, labels))

    def decodings(self, probabilities: bool, fixed: Any, forbidden: Iterable[tuple[str, str]]) -> Decodings:
        decoding = replace(self.default, probabilities=True) if probabilities else self.default
        if pairs := list(forbidden):
            size = len(self._labels) + 1
            matrix = np.zeros((size, size), bool) if decoding.forbidden is None else decoding.forbidden.copy()
            matrix[self._codes([a for a, _ in pairs]), self._codes([b for _, b in pairs])] = True
            decoding = replace(decoding, forbidden=matrix)
        return Decodings(decoding, None if fixed is None else self._codes(_flattened(fixed)))

    def _codes(self, names: Sequence[str | None]) -> Codes:
        """None is -1: a free label, or in a pair the start or the end."""
        codes: dict[str | None, int] = {None: -1, **{label: code for code, label in enumerate(self._labels)}}
        for name in set(names) - codes.keys():
            raise DataError(f"the model has no label {name!r}", hint=nearest(str(name), self._labels))
        return np.array([codes[name] for name in names], np.int32)


def _flattened(labels: Any) -> list[str | None]:
    if isinstance(labels, list | tuple | np.ndarray):
        return [label for part in labels for label in _flattened(part)]
    return [labels]
