"""The features of one family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featurelang.extract.families import Family
from featurelang.extract.match.label_side import Axis, LabelSide
from featurelang.language.expressions import Expr
from featurelang.runtime import Array, Bools, Codes, Offsets, cached_property, offsets_of, take_runs
from featurelang.table import Column


def run_starts(*sorted_columns: Array) -> Offsets:
    """Where any of the columns changes."""
    changes = np.zeros(len(sorted_columns[0]), bool)
    changes[:1] = True
    for column in sorted_columns:
        changes[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


@dataclass(frozen=True, eq=False)
class Cells:
    """A block's part of a layout."""

    counts: Array
    """How many cells each attribute has."""
    labels: Array
    weights: Array
    contexts: Array | None


@dataclass(frozen=True, eq=False)
class Block:
    """A weight for each of some (key, context, outcome) triples, in sorted order.

    A row is a key, the values of the input factors, with a context, those of the history factors.
    """

    family: Family
    form: Expr
    side: LabelSide
    inputs: Axis
    row_keys: Codes
    row_contexts: Offsets
    row_starts: Offsets
    outcomes: Codes

    def __len__(self) -> int:
        return len(self.outcomes)

    @property
    def attribute_count(self) -> int:
        return len(self.inputs) * len(self.side.variants)

    @cached_property
    def row_sizes(self) -> Array:
        return np.diff(self.row_starts)

    def rows_of(self, weights: Array) -> Array:
        return np.searchsorted(self.row_starts, weights, side="right") - 1

    def columns(self, weights: Array) -> dict[Expr, Column]:
        """The value of each factor for each of these weights."""
        rows = self.rows_of(weights)
        columns = self.inputs.columns(self.row_keys[rows])
        for earlier, places in zip(
            self.side.history, self.side.places_in(self.row_contexts[rows]), strict=True
        ):
            columns |= earlier.axis.columns(places)
        return columns | self.side.outcomes.columns(self.outcomes[weights])

    def keep(self, kept: Bools) -> "Block":
        """Only these weights, and only the keys that they use."""
        if kept.all():
            return self
        sizes = np.diff(offsets_of(kept)[self.row_starts])
        rows = np.flatnonzero(sizes)
        pruned = replace(
            self,
            row_keys=self.row_keys[rows],
            row_contexts=self.row_contexts[rows],
            row_starts=offsets_of(sizes[rows]),
            outcomes=self.outcomes[kept],
        )
        return pruned.without_idle_keys()[0]

    def without_idle_keys(self) -> tuple["Block", Codes]:
        """Also returns each old key's new number, or -1."""
        used = self.row_keys[run_starts(self.row_keys)]
        numbers = np.full(len(self.inputs), -1, np.int32)
        numbers[used] = np.arange(len(used))
        if len(used) == len(self.inputs):
            return self, numbers
        inputs = replace(self.inputs, keys=self.inputs.keys[used])
        return replace(self, inputs=inputs, row_keys=numbers[self.row_keys]), numbers

    def cells(self) -> Cells:
        side = self.side
        contexts = np.repeat(self.row_contexts, self.row_sizes) if side.depth else None
        if side.is_direct:
            counts = np.bincount(self.row_keys, self.row_sizes, self.attribute_count).astype(np.int64)
            return Cells(counts, self.outcomes, np.arange(len(self), dtype=np.int32), contexts)
        firing = np.flatnonzero(side.outcome_of >= 0)
        firing = firing[np.argsort(side.outcome_of[firing], kind="stable")]
        runs = offsets_of(np.bincount(side.outcome_of[firing], minlength=len(side.outcomes)))
        positions, offsets = take_runs(runs, self.outcomes)
        weights = np.repeat(np.arange(len(self), dtype=np.int32), np.diff(offsets))
        combinations = firing[positions]
        tied, labels = np.divmod(combinations, side.label_count)
        attributes = (
            side.variant_of[combinations] * len(self.inputs)
            + np.repeat(self.row_keys, self.row_sizes)[weights]
        )
        whole = tied if contexts is None else contexts[weights] + tied
        order = np.lexsort((labels, whole, attributes))
        counts = np.bincount(attributes, minlength=self.attribute_count)
        return Cells(counts, labels[order], weights[order], whole[order] if side.depth else None)


def without_idle_values(blocks: Sequence[Block]) -> list[Block]:
    """The blocks with only the values that their keys use. Shared vocabularies stay shared."""
    used: dict[int, Bools] = {}
    for block in blocks:
        for codes, values in zip(block.inputs.keys.T, block.inputs.vocabularies, strict=True):
            used.setdefault(id(values), np.zeros(len(values), bool))[codes[codes >= 0]] = True
    smaller: dict[int, list[object]] = {}
    result = []
    for block in blocks:
        keys = block.inputs.keys.copy()
        for part, values in enumerate(block.inputs.vocabularies):
            kept = used[id(values)]
            if id(values) not in smaller:
                smaller[id(values)] = list(map(values.__getitem__, np.flatnonzero(kept).tolist()))
            if len(smaller[id(values)]) < len(values):
                keys[:, part] = Column(keys[:, part], values).translate(np.cumsum(kept, dtype=np.int32) - 1)
        vocabularies = tuple(smaller[id(values)] for values in block.inputs.vocabularies)
        result.append(replace(block, inputs=Axis(block.inputs.parts, vocabularies, keys)))
    return result
