"""A model's features: what they are called, where they fire and which weight each cell uses."""

from collections.abc import Mapping, Sequence

import numpy as np

from featurelang.extract.evaluate.examples import Examples
from featurelang.extract.match.blocks import Block, without_idle_values
from featurelang.extract.match.factors import codes_by_value, recoded
from featurelang.extract.match.matching import Matcher
from featurelang.extract.match.naming import feature_names
from featurelang.extract.match.observations import Observations
from featurelang.language import Field, fields_of
from featurelang.runtime import Array, Bools, Codes, Offsets, cached_property, offsets_of
from featurelang.sparse import FeatureMatrix, Hits, Layout, index_rows


class FeatureSet:
    """Never changed once made, so threads may share it."""

    def __init__(self, labels: Sequence[str], blocks: Sequence[Block]) -> None:
        self.labels = labels
        self.blocks = blocks
        self._matcher: Matcher | None = None
        self.first_weights: Offsets = offsets_of(np.array([len(block) for block in blocks], np.int64))
        self.first_attributes: Offsets = offsets_of(np.array([b.attribute_count for b in blocks], np.int64))

    def __reduce__(self) -> tuple[object, ...]:
        return FeatureSet, (self.labels, self.blocks)

    def __len__(self) -> int:
        """The number of weights."""
        return int(self.first_weights[-1])

    @cached_property
    def layout(self) -> Layout:
        depth = max((block.side.depth for block in self.blocks), default=0)
        cells = [block.cells() for block in self.blocks]
        nothing = np.zeros((depth, len(self.labels) + depth), np.int64)
        tables = [nothing, *(block.side.context_codes(depth) for block in self.blocks)]
        distinct = {table.tobytes(): table for table in tables}
        schemes = np.array([list(distinct).index(table.tobytes()) for table in tables[1:]], np.int32)
        contexts = None
        if depth:
            contexts = _joined(
                [np.zeros(len(c.labels), np.int64) if c.contexts is None else c.contexts for c in cells],
                np.int64,
            )
        return Layout(
            label_count=len(self.labels),
            weight_count=len(self),
            starts=offsets_of(_joined([c.counts for c in cells], np.int64)),
            labels=_joined([c.labels for c in cells], np.int32),
            weights=_joined(
                [c.weights + int(first) for c, first in zip(cells, self.first_weights, strict=False)],
                np.int32,
            ),
            contexts=contexts,
            schemes=np.repeat(schemes, np.diff(self.first_attributes)),
            context_codes=np.array(list(distinct.values())),
            plain_transitions=not any(block.side.depth and block.inputs.parts for block in self.blocks),
        )

    def _matcher_for(self, examples: Examples) -> Matcher:
        if self._matcher is None:
            self._matcher = Matcher(self.blocks, examples.learnt, *self._numbering())
        return self._matcher

    def _numbering(self) -> tuple[Sequence[int], Mapping[int, tuple[int, int]], Sequence[int]]:
        """The last arguments of a `Matcher`."""
        return self.first_attributes.tolist(), {}, ()

    def values_that_matter(self, field: str) -> Sequence[str] | None:
        """The one vocabulary of a field that the features only ever read as it stands, or else None."""
        readings = [
            (part, values)
            for block in self.blocks
            for part, values in zip(block.inputs.parts, block.inputs.vocabularies, strict=True)
            if field in fields_of(part)
        ]
        is_plain = all(part == Field(field) and values is readings[0][1] for part, values in readings)
        return readings[0][1] if readings and is_plain else None

    def matrix(self, examples: Examples) -> FeatureMatrix:
        return self._matcher_for(examples).match(examples)[0]

    def hits(self, block: int, examples: Examples) -> list[Hits]:
        """The keys of one block in each example, for each of its variants."""
        return self._matcher_for(examples).hits(block, examples)

    def names(self, weights: Array, with_label: bool = True) -> list[str]:
        names = np.empty(len(weights), object)
        owners = np.searchsorted(self.first_weights, weights, side="right") - 1
        for number in np.unique(owners).tolist():
            own = np.flatnonzero(owners == number)
            names[own] = feature_names(
                self.blocks[number], weights[own] - self.first_weights[number], with_label
            )
        return names.tolist()

    def keep(self, kept: Bools) -> "FeatureSet":
        """Only these weights, in their order, and nothing that they do not need."""
        parts = np.split(kept, self.first_weights[1:-1])
        blocks = [block.keep(part) for block, part in zip(self.blocks, parts, strict=False) if part.any()]
        return FeatureSet(self.labels, without_idle_values(blocks))

    def positions_in(self, other: "FeatureSet") -> Offsets:
        """For each weight, the number of the same feature in `other`, or -1. The labels may differ."""
        found = np.full(len(self), -1)
        theirs = {
            block.family: (block, first)
            for block, first in zip(other.blocks, other.first_weights, strict=False)
        }
        for block, first in zip(self.blocks, self.first_weights, strict=False):
            if block.family in theirs:
                twin, their_first = theirs[block.family]
                if block.outcomes is twin.outcomes:  # One extraction, kept from an earlier fit.
                    found[first : first + len(block)] = np.arange(their_first, their_first + len(block))
                    continue
                mine, others = block.columns(np.arange(len(block))), twin.columns(np.arange(len(twin)))
                wanted = [
                    recoded(column, codes_by_value(others[part].values)) for part, column in mine.items()
                ]
                positions = _positions(wanted, [others[part].codes for part in mine], len(twin))
                found[first : first + len(block)] = np.where(positions < 0, -1, positions + their_first)
        return found

    def occurrences(
        self, examples: Examples, labels: Codes, lists: Offsets | None = None
    ) -> tuple[Offsets, Offsets]:
        """For each weight, in how many examples its feature fires: with its own label, and with any.

        `lists` has the offsets of each example's labels, if it may have several.
        """
        by_pair, by_value = [], []
        for number, block in enumerate(self.blocks):
            seen = Observations.of(
                self.hits(number, examples), block.side, block.side.truth(labels, examples.starts, lists)
            )
            own = [block.row_keys, *block.side.places_in(block.row_contexts)]
            rows = _positions([seen.keys, *block.side.places_in(seen.contexts)], own, len(block.row_keys))
            by_value.append(np.repeat(_totals(rows, seen.counts, len(block.row_keys)), block.row_sizes))
            pairs: list[Array] = [np.repeat(np.arange(len(block.row_keys)), block.row_sizes), block.outcomes]
            by_pair.append(
                _totals(_positions([rows, seen.outcomes], pairs, len(block)), seen.counts, len(block))
            )
        if lists is not None:  # An example counts once, however many labels it has.
            by_value = [self.occurrences(examples, np.zeros(len(lists) - 1, np.int32))[1]]
        return _joined(by_pair, np.int64), _joined(by_value, np.int64)


def _joined(parts: Sequence[Array], dtype: type[np.generic]) -> Array:
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype, casting="unsafe")


def _positions(wanted: Sequence[Array], distinct: Sequence[Array], count: int) -> Array:
    """Where each tuple of `wanted` stands among the `count` distinct tuples, or -1."""
    ids = index_rows(np.concatenate([np.array(distinct, np.int32), np.array(wanted, np.int32)], axis=1))[0][
        count:
    ]
    return np.where(ids < count, ids, -1)


def _totals(positions: Array, counts: Array, size: int) -> Array:
    return np.bincount(positions + 1, counts, size + 1)[1:]
