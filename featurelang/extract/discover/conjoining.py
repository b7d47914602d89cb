"""New features that are conjunctions of known ones, made without going back to templates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from featurelang.extract.discover.discovery import Candidates
from featurelang.extract.evaluate.bag_frames import MOST_BAG_PAIRS, Frame
from featurelang.extract.families import Family, group_templates
from featurelang.extract.match.blocks import Block, run_starts
from featurelang.extract.match.factors import LARGEST_VALUE, codes_by_value, recoded, with_labels
from featurelang.extract.match.features import FeatureSet
from featurelang.extract.match.label_side import Axis, LabelSide, with_bags_as_inputs
from featurelang.language import conjunction_of, operands_of
from featurelang.language.expressions import Expr, Label
from featurelang.runtime import Array, Codes, Floats, LimitError, Offsets
from featurelang.sparse import FeatureMatrix, index_rows, join_rows
from featurelang.table import Column, Value

Shape = tuple[int, ...]
"""The atoms' blocks that a conjunction draws on, in rising order."""


@dataclass(frozen=True, eq=False)
class _Joined:
    family: Family
    form: Expr
    side: LabelSide


class Conjoiner:
    """Makes features of conjunctions: rows of the atoms' weight numbers, rising and padded with -1."""

    def __init__(self, atoms: Candidates) -> None:
        self._atoms, self._blocks = atoms, atoms.features.blocks
        sizes = np.diff(atoms.features.first_weights)
        self.block_of: Codes = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        """For each atom."""
        self._bags = list(map(self._bags_of, self._blocks))
        self._largest = _largest_values(atoms)
        self._sides = {block.family.side_key: block.side for block in self._blocks}
        self._joined: dict[Shape, _Joined | None] = {}

    def shapes(self, conjunctions: Codes) -> tuple[Codes, list[Shape]]:
        """The number of each conjunction's shape, and the shapes."""
        numbers, keys = index_rows(np.where(conjunctions < 0, -2, self.block_of[conjunctions]).T)
        return numbers, [tuple(block for block in key if block >= 0) for key in keys.tolist()]

    def can_extend(self, shape: Shape, block: int) -> bool:
        """Whether the language can say it, within its limits. The same bag twice is the same element."""
        if block in shape or any(self._bags[block] & self._bags[own] for own in shape):
            return False
        if shape and prod(self._largest[own] for own in (*shape, block)) >= LARGEST_VALUE:
            return False
        if self._bags[block] and any(self._bags[own] for own in shape):
            sizes = [np.diff(bag.offsets) for own in (*shape, block) for bag in self._bags[own]]
            if np.prod(sizes, axis=0, dtype=np.float64).sum() > MOST_BAG_PAIRS:
                return False
        if all(self._blocks[own].side.is_direct for own in (*shape, block)):
            return True
        return self._join(tuple(sorted((*shape, block)))) is not None

    def candidates(self, conjunctions: Codes) -> tuple[Candidates, Offsets]:
        """These features, and the weight of each conjunction. Two that mean the same share one."""
        numbers, shapes = self.shapes(conjunctions)
        members = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
        families: dict[Family, list[tuple[_Joined, Array]]] = {}
        for number in sorted(range(len(shapes)), key=lambda number: (len(shapes[number]), shapes[number])):
            joined = self._join(shapes[number])
            assert joined is not None
            families.setdefault(joined.family, []).append((joined, members[number]))
        blocks, places, first = [], np.empty(len(conjunctions), np.int64), 0
        for parts in families.values():
            block, own = _block(parts[0][0], [self._columns(conjunctions[rows]) for _, rows in parts])
            places[np.concatenate([rows for _, rows in parts])] = first + own
            blocks.append(block)
            first += len(block)
        features = FeatureSet(self._atoms.features.labels, blocks)
        matrix, sizes = features.matrix(self._atoms.examples), np.diff(features.first_weights)
        found = replace(
            self._atoms,
            templates=[block.form for block in blocks],
            features=features,
            matrix=matrix,
            scales=_own_scales(features, matrix),
            template_of=np.repeat(np.arange(len(blocks), dtype=np.int32), sizes),
            template_sizes=sizes,
        )
        return found, places

    def _bags_of(self, block: Block) -> frozenset[Frame]:
        examples = self._atoms.examples
        parts = (with_labels(part, block.side.variants[0]) for part in block.family.inputs)
        frames = (examples.evaluate(part).frame for part in parts)
        return frozenset().union(*(frame.bags for frame in frames if frame is not None))

    def _join(self, shape: Shape) -> _Joined | None:
        """None if it would tie too many labels together."""
        if shape not in self._joined:
            operands: list[Expr] = []
            for form in (self._blocks[number].form for number in shape):
                for operand in operands_of(form):
                    if operand.valued or operand not in operands:
                        operands.append(operand)
            operands.sort(key=lambda operand: operand == Label(0, operand))
            learnt, labels = self._atoms.examples.learnt, self._atoms.features.labels
            (group,) = group_templates([conjunction_of(operands)], learnt.spec.label)
            family = with_bags_as_inputs(group.family, labels, learnt)
            key = family.side_key
            try:
                if key not in self._sides:
                    self._sides[key] = LabelSide(family, labels, learnt)
                self._joined[shape] = _Joined(family, group.form, self._sides[key])
            except LimitError:
                self._joined[shape] = None
        return self._joined[shape]

    def _columns(self, conjunctions: Codes) -> dict[Expr, Column]:
        """The value of each factor, for conjunctions of one shape."""
        columns: dict[Expr, Column] = {}
        for atoms in conjunctions.T[conjunctions[0] >= 0]:
            number = self.block_of[atoms[0]]
            columns |= self._blocks[number].columns(atoms - self._atoms.features.first_weights[number])
        return columns


def _block(joined: _Joined, parts: Sequence[dict[Expr, Column]]) -> tuple[Block, Array]:
    """The block of the features that have these values, and the weight of each."""
    family, side = joined.family, joined.side
    size = sum(len(next(iter(columns.values()))) for columns in parts)

    def codes(factors: Sequence[Expr], vocabularies: Sequence[Sequence[Value]]) -> Codes:
        rows = [
            np.concatenate([_codes_in(columns[factor], values) for columns in parts])
            for factor, values in zip(factors, vocabularies, strict=True)
        ]
        return np.array(rows, np.int32).reshape(len(factors), size)

    def places(axis: Axis) -> Array:
        return join_rows(codes(axis.parts, axis.vocabularies), axis.keys.T, size, "conjunctions")[1]

    vocabularies = tuple(parts[0][factor].values for factor in family.inputs)
    ids, keys = index_rows(codes(family.inputs, vocabularies))
    contexts = side.contexts_at([places(earlier.axis) for earlier in side.history], size)
    triples = np.array([places(side.outcomes), contexts, ids])
    order = np.lexsort(triples)
    distinct = run_starts(*triples[:, order])
    weights = np.empty(size, np.int64)
    weights[order] = np.searchsorted(distinct, np.arange(size), side="right") - 1
    outcomes, contexts, ids = triples[:, order[distinct]]
    firsts = run_starts(ids, contexts)
    rows = ids[firsts].astype(np.int32), contexts[firsts], np.append(firsts, len(ids))
    inputs = Axis(family.inputs, vocabularies, keys)
    return Block(family, joined.form, side, inputs, *rows, outcomes.astype(np.int32)), weights


def _codes_in(column: Column, values: Sequence[Value]) -> Codes:
    return column.codes if column.values is values else recoded(column, codes_by_value(values))


def _largest_values(atoms: Candidates) -> list[float]:
    """For each block."""
    matrix, firsts = atoms.matrix, atoms.features.first_attributes
    if matrix.values is None:
        return [1.0] * (len(firsts) - 1)
    largest = np.zeros(firsts[-1], np.float32)
    np.maximum.at(largest, matrix.attributes, np.abs(matrix.values))
    return [float(own.max(initial=1)) for own in np.split(largest, firsts[1:-1])]


def _own_scales(features: FeatureSet, matrix: FeatureMatrix) -> Floats:
    """The scale that each feature would have as a template by itself."""
    if matrix.values is None:
        return np.ones(len(features))
    squares, size = np.square(matrix.values, dtype=np.float64), int(features.first_attributes[-1])
    totals = np.array([np.bincount(matrix.attributes, weights, size) for weights in (squares, None)])
    scales = []
    for block, own in zip(features.blocks, np.split(totals, features.first_attributes[1:-1], 1), strict=True):
        sums, counts = own.reshape(2, -1, len(block.inputs)).sum(axis=1)
        means = np.where(sums > 0, sums / np.maximum(counts, 1), 1.0)
        scales.append(np.repeat(means[block.row_keys], block.row_sizes))
    return np.concatenate(scales)
