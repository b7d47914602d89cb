"""Functions that learn from the training data."""

import math
import sys
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from featurelang.language import Marker
from featurelang.plugin import Amounts, Numbers, Option, Real, Tally, Values, vectorised
from featurelang.runtime import (
    Array,
    Codes,
    Floats,
    Offsets,
    State,
    cached_property,
    checked_array,
    kernel,
    require,
)
from featurelang.table import Column, Value
from featurelang_functions.amounts import as_real, occurrences

_SCALARS = {str, float, int, bool}
_FINITE = (-sys.float_info.max, np.inf)


def _to_json(value: Value) -> Any:
    if isinstance(value, Marker):
        return {"marker": value.distance}
    return [_to_json(part) for part in value] if isinstance(value, tuple) else value


def _from_json(stored: Any) -> Value:
    if isinstance(stored, list):
        return tuple(map(_from_json, stored))
    if isinstance(stored, dict):
        require(isinstance(stored.get("marker"), int), "learnt value")
        return Marker(stored["marker"])
    return stored


class Vocabulary:
    """Distinct values of any kind, numbered, as a learnt state holds them."""

    def __init__(self, state: State) -> None:
        self._stored = state["values"]
        require(isinstance(self._stored, list), "learnt values")

    @staticmethod
    def store(values: Sequence[Value]) -> list[Any]:
        return list(values if set(map(type, values)) <= _SCALARS else map(_to_json, values))

    def __len__(self) -> int:
        return len(self._stored)

    @cached_property
    def _numbers(self) -> dict[Value, int]:
        plain = set(map(type, self._stored)) <= _SCALARS
        values = self._stored if plain else map(_from_json, self._stored)
        return dict(zip(values, range(len(self)), strict=True))

    def find(self, values: Sequence[Value]) -> Array:
        """The number of each value, or -1."""
        return np.fromiter(map(self._numbers.get, values, repeat(-1)), np.int64, len(values))


class Frequency:
    """How often the value occurs in the training data."""

    @staticmethod
    def learn(tally: Tally) -> State:
        return {"values": Vocabulary.store(tally.values), "counts": tally.counts.astype(np.int64)}

    def __init__(self, state: State) -> None:
        self._known = Vocabulary(state)
        counts = checked_array(state, "counts", np.int64, (len(self._known),))
        self._counts = np.append(counts, 0.0)  # An unseen value finds the last.

    def __call__(self, x: Values) -> Numbers:
        counts = Column.of(self._counts[self._known.find(x.values)].tolist())
        return Column(x.translate(counts.codes), counts.values, x.offsets)


@kernel
def _weigh_terms(counts: Floats, codes: Codes, offsets: Offsets, idf: Floats, sublinear: bool) -> Floats:
    amounts = np.zeros(len(codes))
    for example in range(len(offsets) - 1):
        squares = 0.0
        for i in range(offsets[example], offsets[example + 1]):
            if codes[i] >= 0:
                term = 1 + np.log(counts[i]) if sublinear and counts[i] > 1 else counts[i]
                amounts[i] = term * idf[codes[i]]
                squares += amounts[i] ** 2 / counts[i]  # Each value counts once in the norm.
        if squares > 0:
            scale = 1 / np.sqrt(squares)
            for i in range(offsets[example], offsets[example + 1]):
                amounts[i] *= scale
    return amounts


class Tfidf:
    """Each value's count times its inverse document frequency, scaled to length 1 in each example."""

    @staticmethod
    def learn(tally: Tally) -> State:
        idf = np.log((1 + tally.examples) / (1 + tally.example_counts)) + 1
        return {"values": Vocabulary.store(tally.values), "idf": idf}

    def __init__(self, state: State) -> None:
        self._known = Vocabulary(state)
        idf = checked_array(state, "idf", np.float64, (len(self._known),), within=(0, 100))
        self._idf = np.append(idf, 0.0)  # An unseen value finds the last.

    def __call__(self, x: Values, sublinear: Option[bool] = False) -> Amounts:
        idf = self._idf[self._known.find(x.values)]
        offsets = np.arange(len(x) + 1) if x.offsets is None else x.offsets
        amounts = _weigh_terms(occurrences(x), x.codes, offsets, idf, sublinear)
        return Column(x.codes, x.values, x.offsets, amounts)


@kernel
def _mean_term(
    numbers: Floats, counts: Offsets, middle: float, scale: float, mean: float, squared: bool
) -> float:
    """The mean of (number - middle) * scale - mean, or of its square. Those must lie within ±4.

    The terms are summed as whole numbers, in three parts that cannot overflow. So the result is the same
    in any order and however repeats are grouped, and a cluster learns just what one process does.
    """
    high = centre = low = total = 0
    for at in range(len(numbers)):
        term = (numbers[at] - middle) * scale - mean
        whole = int((term * term if squared else term) * 2.0**60)
        high += (whole >> 40) * counts[at]
        centre += (whole >> 20 & 0xFFFFF) * counts[at]
        low += (whole & 0xFFFFF) * counts[at]
        total += counts[at]
    return (high * 2.0**-20 + centre * 2.0**-40 + low * 2.0**-60) / total


class Standard:
    """A number as a real value, less its training mean and over its standard deviation."""

    takes_repeats = True

    @staticmethod
    def learn(tally: Tally) -> State:
        numbers = np.ascontiguousarray(tally.values, np.float64)
        low, high = (numbers.min(), numbers.max()) if len(numbers) else (0.0, 0.0)
        if low == high:
            return {"moments": np.array([low + 0.0, 1.0])}
        # Squares of the numbers themselves may overflow. Scaling by a power of two loses nothing.
        middle, exponent = low / 2 + high / 2, max(math.frexp(high / 2 - low / 2)[1], -1022)
        scale = math.ldexp(1, -exponent)
        mean = _mean_term(numbers, tally.counts, middle, scale, 0.0, False)
        deviation = math.sqrt(_mean_term(numbers, tally.counts, middle, scale, mean, True))
        return {"moments": np.array([middle + mean / scale, deviation / scale or 1.0])}

    def __init__(self, state: State) -> None:
        self._moments = tuple(checked_array(state, "moments", np.float64, (2,), within=_FINITE).tolist())
        require(self._moments[1] > 0, "standard deviation")

    def __call__(self, x: Numbers) -> Real:
        mean, deviation = self._moments
        return as_real(x, (x.numbers() - mean) / deviation)


class Bins:
    """Which of n bins, equally full in the training data, a number falls in, counting from 1."""

    @staticmethod
    def learn(tally: Tally, n: int = 10) -> State:
        if n < 2:
            raise ValueError(f"n must be 2 or more, not {n}")
        numbers = np.array(tally.values, np.float64)
        order = np.argsort(numbers)
        counts = tally.counts[order]
        # Equal numbers share the bin of their middle rank, so a common one cannot swallow the rest.
        bins = np.floor((np.cumsum(counts) - counts / 2) * float(n) / max(counts.sum(), 1))
        return {"edges": numbers[order][1:][np.diff(bins) > 0]}

    def __init__(self, state: State) -> None:
        self._edges = checked_array(state, "edges", np.float64, within=_FINITE)

    @vectorised
    def __call__(self, x: list[float]) -> list[float]:
        bins: list[float] = (self._edges.searchsorted(x, side="right") + 1.0).tolist()
        return bins
