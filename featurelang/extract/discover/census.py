"""All that choosing a family's weights needs to know of the data, in a form that shards can merge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from featurelang.extract.match.blocks import run_starts
from featurelang.extract.match.label_side import Axis, LabelSide, Truth
from featurelang.extract.match.observations import Observations
from featurelang.runtime import Codes, Floats, Singles, kernel
from featurelang.sparse import Hits, index_rows
from featurelang.table import Column, Value, merge_values

_Vocabularies = dict[tuple[int, ...], tuple[Sequence[Value], list[Codes]]]


@dataclass(frozen=True, eq=False)
class Census:
    inputs: Axis
    observe: Callable[[bool], Observations]
    """Under the true variants or, given True, under any. Many choices need neither."""
    squares: Floats | None
    """If it has amounts, two rows: the sum of each key's squared amounts, and their number."""

    @staticmethod
    def of(inputs: Axis, hits: Sequence[Hits], side: LabelSide, truth: Truth) -> "Census":
        squares: Floats | None = None
        if hits[0].amounts is not None:
            squares = np.zeros((2, len(inputs)))
            for own in hits:
                _add_squares(own.ids, cast(Singles, own.amounts), squares)
        return Census(inputs, partial(Observations.of, hits, side, truth), squares)

    def detached(self, has_variants: bool) -> "Census":
        """With the observations made, so that it no longer holds anything for each example."""
        true = self.observe(False)
        return replace(self, observe=(true, self.observe(True) if has_variants else true).__getitem__)


@kernel
def _add_squares(ids: Codes, amounts: Singles, squares: Floats) -> None:
    if squares.shape[1] == 1:  # As for `real(x)`. Sums that stay in registers vectorise.
        total, count = 0.0, 0
        for at in range(len(ids)):
            total += np.float64(amounts[at] if ids[at] >= 0 else np.float32(0)) ** 2
            count += ids[at] >= 0
        squares[0, 0] += total
        squares[1, 0] += count
        return
    for at in range(len(ids)):
        if ids[at] >= 0:
            squares[0, ids[at]] += np.float64(amounts[at]) ** 2
            squares[1, ids[at]] += 1


def merge_censuses(shards: list[list[Census]]) -> list[Census]:
    """Each family's census over all the shards. Families that shared a vocabulary still do."""
    vocabularies: _Vocabularies = {}
    return [_merged(same, vocabularies) for same in zip(*shards, strict=True)]


def _merged(parts: Sequence[Census], vocabularies: _Vocabularies) -> Census:
    inputs, numbers = _merged_axis([part.inputs for part in parts], vocabularies)
    true = every = _merged_observations([part.observe(False) for part in parts], numbers)
    if parts[0].observe(True) is not parts[0].observe(False):
        every = _merged_observations([part.observe(True) for part in parts], numbers)
    squares = None
    for part, own in zip(parts, numbers, strict=True):
        if part.squares is not None:
            squares = np.zeros((2, len(inputs))) if squares is None else squares
            squares[:, own] += part.squares
    return Census(inputs, (true, every).__getitem__, squares)


def _merged_axis(axes: Sequence[Axis], vocabularies: _Vocabularies) -> tuple[Axis, list[Codes]]:
    """Also returns the new number of each key of each axis."""
    ends = np.cumsum([len(axis) for axis in axes])
    codes, merged = np.empty((len(axes[0].parts), ends[-1]), np.int32), []
    for part, row in enumerate(codes):
        own = [axis.vocabularies[part] for axis in axes]
        if (identity := tuple(map(id, own))) not in vocabularies:
            vocabularies[identity] = merge_values(own)
        values, new_codes = vocabularies[identity]
        listed = zip(axes, new_codes, strict=True)
        row[:] = np.concatenate([Column(axis.keys[:, part], ()).translate(new) for axis, new in listed])
        merged.append(values)
    numbers, keys = index_rows(codes)
    return Axis(axes[0].parts, tuple(merged), keys), np.split(numbers, ends[:-1])


def _merged_observations(parts: Sequence[Observations], numbers: Sequence[Codes]) -> Observations:
    listed = zip(parts, numbers, strict=True)
    rows = [np.array([x.counts, x.outcomes, x.contexts, new[x.keys]], np.int64) for x, new in listed]
    table = np.concatenate(rows, axis=1)
    table = table[:, np.lexsort(table[1:])]
    firsts = run_starts(*table[1:])
    outcomes, contexts, keys = table[1:, firsts]
    return Observations(keys, contexts, outcomes, np.add.reduceat(table[0], firsts))
