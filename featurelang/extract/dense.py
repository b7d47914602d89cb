"""Templates such as `real(x)`, `standard(x)` and `log(x)`, matched together as one block of numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from featurelang.extract.blocks import Block
from featurelang.extract.factors import LARGEST_VALUE
from featurelang.extract.learning import Learnt
from featurelang.language.expressions import Call, Convert, Field
from featurelang.runtime import Codes, Floats, Offsets, Singles, kernel
from featurelang.sparse import FeatureMatrix, borrowed


class Curve(NamedTuple):
    """A function of an array of numbers, with the options of one call."""

    function: Callable[..., Floats]
    options: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...]

    def __call__(self, numbers: Floats) -> Floats:
        return self.function(numbers, *self.options, **dict(self.keywords))


@dataclass(frozen=True, eq=False)
class Rescaled:
    """A block whose one attribute has the value (number - centre) / unit, after any curve."""

    number: Convert
    field: str
    centre: float
    unit: float
    curve: Curve | None = None

    @staticmethod
    def of(block: Block, learnt: Learnt) -> "Rescaled | None":
        inputs = block.inputs
        match inputs.parts:
            case (Call(arguments=(Convert(operand=Field() as field) as number, *_)) as call,) if call.valued:
                bound = learnt.bound(call, None)
                fires = inputs.keys.tolist() == [[1]] and list(inputs.vocabularies[0]) == [False, True]
                fires |= inputs.keys.tolist() == [[0]] and list(inputs.vocabularies[0]) == [True]
                if not fires or any(field.input_offsets) or len(bound.inputs) > 1:
                    return None
                if (rescaling := getattr(bound.target, "rescaling", None)) and len(call.arguments) == 1:
                    centre, unit = map(float, rescaling)
                    return Rescaled(number, field.name, centre, unit) if isfinite(1 / unit) else None
                if function := getattr(bound.target, "curve", None):
                    curve = Curve(function, tuple(bound.positional[1:]), tuple(bound.keywords.items()))
                    return Rescaled(number, field.name, 0.0, 1.0, curve)
        return None


class DenseBlock:
    def __init__(self, members: Sequence[Rescaled], attributes: Sequence[int]) -> None:
        self._centres = np.array([member.centre for member in members])
        self._factors = np.array([1 / member.unit for member in members])
        self._attributes = np.array(attributes, np.int32)
        self._curves: list[tuple[Curve, slice]] = []
        end = 0
        for curve, run in groupby(member.curve for member in members):
            first, end = end, end + len(list(run))
            self._curves += [(curve, slice(first, end))] if curve else []

    def matrix(self, grid: Floats, places: Offsets) -> FeatureMatrix | None:
        """From rows of numbers, with each member's at its place. None if some value is too large."""
        if self._curves:
            grid, places = grid.take(places, axis=1), np.arange(len(places))
            if np.isinf(grid).any():
                return None
            for curve, members in self._curves:
                grid[:, members] = curve(grid[:, members])
        size = len(grid) * len(places)
        offsets, attributes = np.empty(len(grid) + 1, np.int64), np.empty(size, np.int32)
        values, numbers = np.empty(size, np.float32), np.empty(len(places))
        plan = places, self._centres, self._factors, self._attributes
        if not _rescale(grid, *plan, numbers, offsets, attributes, values):
            return None
        return FeatureMatrix(offsets, attributes[: offsets[-1]], values[: offsets[-1]])


@kernel
def _rescale(
    grid: Floats, places: Offsets, centres: Floats, factors: Floats, ids: Codes, numbers: Floats,
    offsets: Offsets, attributes: Codes, values: Singles,
) -> bool:  # fmt: skip
    grid, places, attributes, values = borrowed((grid, places, attributes, values))
    count, largest = np.uint64(len(places)), np.float32(LARGEST_VALUE)
    kept = np.uint64(0)
    offsets[0], too_large = 0, False
    for row in range(len(grid)):
        for member in range(count):
            numbers[member] = grid[row, np.uint64(places[member])]
        firing = np.uint64(0)
        for member in range(count):  # Most rows have no zero and no gap, and this loop vectorises.
            amount = (numbers[member] - centres[member]) * factors[member]
            attributes[kept + member], values[kept + member] = ids[member], amount
            firing += np.uint64(abs(amount) > 0)
            too_large |= bool(abs(np.float32(amount)) >= largest)
        if firing < count:
            at = kept
            for member in range(count):
                attributes[at], values[at] = ids[member], values[kept + member]
                at += np.uint64(abs((numbers[member] - centres[member]) * factors[member]) > 0)
        kept += firing
        offsets[row + 1] = kept
    return not too_large
