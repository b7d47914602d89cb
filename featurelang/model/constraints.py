"""A user's constraints on decoding, from label names to codes."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from featurelang.extract import Examples, codes_by_value, recoded
from featurelang.labels import Scheme, forbidden_transitions
from featurelang.language import fields_of
from featurelang.model.corpus import labels_of
from featurelang.plugin import Decoding
from featurelang.runtime import Codes, DataError, nearest
from featurelang.table import Table


class Decodings:
    """The decoding of each chunk in turn, as fixed labels run across the chunks."""

    def __init__(self, decoding: Decoding, fixed: Codes | None, kept: Sequence[str] | None = None) -> None:
        """`kept` is the model's labels, when those that the data has are to stay."""
        self._current = decoding
        self._fixed, self._kept = fixed, kept

    def of(self, examples: Examples) -> Decoding:
        if self._kept is None or not examples.table.size:
            return self._current
        return replace(self._current, fixed=_given_labels(examples, self._kept))

    def each(self, tables: Iterable[Table]) -> Iterable[Table]:
        return tables if self._fixed is None else self._with_fixed(tables, self._fixed)

    def _with_fixed(self, tables: Iterable[Table], fixed: Codes) -> Iterator[Table]:
        rows = 0
        for table in tables:
            rows += table.size
            if rows <= len(fixed):
                self._current = replace(self._current, fixed=fixed[rows - table.size : rows])
                yield table
        if rows != len(fixed):
            raise DataError(
                f"fixed has {len(fixed):,} labels for {rows:,} examples", hint="Give None for a free one."
            )


def _given_labels(examples: Examples, labels: Sequence[str]) -> Codes:
    table = examples.table
    for name in fields_of(examples.learnt.spec.label):
        if name not in table.columns:
            raise DataError(f"the data has no {name} field, so no labels to keep", table.locate(0))
    given = labels_of(examples)
    codes = recoded(given, codes_by_value(labels))
    for row in np.flatnonzero((codes < 0) & (given.codes >= 0))[:1].tolist():
        hint = 'Leave a free label empty or, in a column file, name its mark: columns(…, missing="_").'
        raise DataError(f"the model has no label {given.values[given.codes[row]]!r}", table.locate(row), hint)
    return np.maximum(codes, -1)


class Constrainer:
    def __init__(self, labels: Sequence[str], scheme: Scheme | None) -> None:
        self._labels = labels
        forbidden = None if scheme is None else forbidden_transitions(scheme, labels)
        self.default = Decoding(forbidden=forbidden, scheme=scheme)
        self._with_probabilities = replace(self.default, probabilities=True)

    def decodings(self, probabilities: bool, fixed: Any, forbidden: Iterable[tuple[str, str]]) -> Decodings:
        decoding = self._with_probabilities if probabilities else self.default
        if forbidden and (pairs := list(forbidden)):
            if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
                raise DataError(
                    "forbidden is a list of pairs of labels", hint='Write forbidden=[("A", "B")].'
                )
            size = len(self._labels) + 1
            matrix = np.zeros((size, size), bool) if decoding.forbidden is None else decoding.forbidden.copy()
            matrix[self._codes([a for a, _ in pairs]), self._codes([b for _, b in pairs])] = True
            decoding = replace(decoding, forbidden=matrix)
        if fixed is True:
            return Decodings(decoding, None, self._labels)
        return Decodings(
            decoding, None if fixed is None or fixed is False else self._codes(_flattened(fixed))
        )

    def _codes(self, names: Sequence[str | None]) -> Codes:
        """None is -1: a free label, or in a pair the start or the end."""
        codes = {None: -1, **codes_by_value(self._labels)}
        for name in set(names) - codes.keys():
            raise DataError(f"the model has no label {name!r}", hint=nearest(str(name), self._labels))
        return np.array([codes[name] for name in names], np.int32)


def _flattened(labels: Any) -> list[str | None]:
    if isinstance(labels, list | tuple | np.ndarray):
        return [label for part in labels for label in _flattened(part)]
    if not isinstance(labels, Hashable):
        raise DataError(
            "fixed is a list of labels in the shape of the data", hint="Give None for a free one."
        )
    return [labels]  # type: ignore[list-item]
