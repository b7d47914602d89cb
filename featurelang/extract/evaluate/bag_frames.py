"""Lining up bags: the same bag twice is the same element, and different bags give their product."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.runtime import Array, Offsets, cached_property, memory_limit, offsets_of, owners_of
from featurelang.sparse import join_rows
from featurelang.table import Column

MOST_BAG_PAIRS = 100_000_000
_BYTES_PER_PAIR = 100


class Frame:
    """The elements of a bag, or of a product of bags, over all the examples."""

    def __init__(self, offsets: Offsets, sources: dict["Frame", Array], is_bag: bool = True) -> None:
        self.offsets = offsets
        self._sources = sources
        self.bags = frozenset([*sources, self] if is_bag else sources)

    @cached_property
    def rows(self) -> Array:
        """The example of each element."""
        return owners_of(self.offsets)

    def elements_of(self, bag: "Frame") -> Array:
        """For each of its elements, the element of `bag` that it came from."""
        return np.arange(self.offsets[-1]) if bag is self else self._sources[bag]

    def nested(self, offsets: Offsets) -> "Frame":
        """The frame of a bag that has a run, given by `offsets`, for each element of this one."""
        sizes = np.diff(offsets)
        sources = {bag: np.repeat(self.elements_of(bag), sizes) for bag in self.bags}
        return Frame(offsets[self.offsets], sources)

    def pairs(self, other: "Frame") -> tuple[Array, Array]:
        """The pairs of elements, one from each, that agree on the example and on every shared bag."""
        shared = list(self.bags & other.bags)
        left, right = (
            np.array([frame.rows, *map(frame.elements_of, shared)], np.int32) for frame in (self, other)
        )
        limit = min(MOST_BAG_PAIRS, memory_limit() // _BYTES_PER_PAIR)
        return join_rows(left, right, limit, "the pairs in this product of bags")

    def times(self, other: "Frame") -> "Frame":
        if other.bags <= self.bags:
            return self
        if self.bags <= other.bags:
            return other
        mine, theirs = self.pairs(other)
        sources = {bag: self.elements_of(bag)[mine] for bag in self.bags}
        sources |= {bag: other.elements_of(bag)[theirs] for bag in other.bags}
        offsets = offsets_of(np.bincount(self.rows[mine], minlength=len(self.offsets) - 1))
        return Frame(offsets, sources, is_bag=False)


@dataclass(slots=True, eq=False)
class Evaluated:
    column: Column
    frame: Frame | None = None
    """None: one value for each example."""

    @staticmethod
    def fresh(column: Column) -> "Evaluated":
        """A column whose bag, if it has one, is related to no other."""
        return Evaluated(column, None if column.offsets is None else Frame(column.offsets, {}))


def align(operands: Sequence[Evaluated]) -> tuple[list[Column], Frame | None]:
    """The operands with one code each for every element of their common frame."""
    if len(operands) == 1:
        return [operands[0].column], operands[0].frame
    common: Frame | None = None
    for operand in operands:
        if operand.frame is not None:
            common = operand.frame if common is None else common.times(operand.frame)
    if common is None:
        return [operand.column for operand in operands], None
    return [_spread(operand, common) for operand in operands], common


def _spread(operand: Evaluated, common: Frame) -> Column:
    column, frame = operand.column, operand.frame
    if frame is common:
        return column
    if frame is None:
        elements = common.rows
    else:
        elements = common.elements_of(frame) if frame in frame.bags else common.pairs(frame)[1]
    amounts = None if column.amounts is None else column.amounts[elements]
    return Column(column.codes[elements], column.values, common.offsets, amounts)
