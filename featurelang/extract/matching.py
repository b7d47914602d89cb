"""Finding known features in new examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from featurelang.extract.blocks import Block
from featurelang.extract.examples import Examples
from featurelang.extract.factors import codes_by_value, line_up, recoded, with_labels
from featurelang.extract.shifts import unshifted
from featurelang.language.expressions import Expr
from featurelang.runtime import Offsets, parallel_map, thread_count
from featurelang.sparse import FeatureMatrix, Hits, KeyIndex, KeyTable, assemble
from featurelang.table import Value

_LOOK_UPS_WORTH_A_THREAD = 50_000


@dataclass(frozen=True, eq=False)
class _Route:
    """How to match a table. The blocks with no bags or amounts go through one index together."""

    sources: list[tuple[Expr, dict[Value, int]]]
    index: KeyIndex
    others: list[int]


class Matcher:
    def __init__(self, blocks: Sequence[Block], first_attributes: Offsets) -> None:
        self._blocks = blocks
        self._firsts: list[int] = first_attributes.tolist()
        vocabularies = {id(values): values for block in blocks for values in block.inputs.vocabularies}
        self._codes = {key: codes_by_value(values) for key, values in vocabularies.items()}
        simple = [block for block in blocks if _is_simple(block)]
        self._bases = list(
            dict.fromkeys(unshifted(part)[0] for block in simple for part in block.inputs.parts)
        )
        self._routes: dict[tuple[Expr, ...], _Route] = {}
        self._own_indexes: dict[int, KeyIndex] = {}

    def matrix(self, examples: Examples) -> FeatureMatrix:
        bags = tuple([base for base in self._bases if examples.evaluate(base).frame is not None])
        if (route := self._routes.get(bags)) is None:
            route = self._routes[bags] = self._route(bags)
        size = examples.table.size
        codes = np.empty((len(route.sources), size), np.int32)
        for row, (base, vocabulary) in enumerate(route.sources):
            codes[row] = recoded(examples.column(base), vocabulary)
        grid = np.empty((len(route.index), size), np.int32)
        starts = examples.starts
        if grid.size < _LOOK_UPS_WORTH_A_THREAD:
            route.index.look_up(codes, starts, grid)
        else:
            cuts = np.searchsorted(starts, np.linspace(0, size, thread_count() + 1)).tolist()
            parallel_map(
                lambda cut: route.index.look_up(codes, starts[cut[0] : cut[1] + 1], grid), pairwise(cuts)
            )
        others = [
            (hits, self._firsts[number] + variant * len(self._blocks[number].inputs))
            for number in route.others
            for variant, hits in enumerate(self.hits(number, examples))
        ]
        return assemble(grid, others)

    def hits(self, number: int, examples: Examples) -> list[Hits]:
        """The keys of one block in each example, for each of its variants."""
        block = self._blocks[number]
        if (index := self._own_indexes.get(number)) is None:
            reads = [(part, 0) for part in range(len(block.inputs.parts))]
            index = self._own_indexes[number] = KeyIndex([KeyTable(block.inputs.keys, reads)])
        found = []
        for labels in block.side.variants:
            parts = [with_labels(part, labels) for part in block.inputs.parts]
            factors = line_up(parts, examples)
            codes = np.empty((len(parts), factors.size), np.int32)
            for row, (column, values) in enumerate(
                zip(factors.columns, block.inputs.vocabularies, strict=True)
            ):
                codes[row] = recoded(column, self._codes[id(values)])
            ids = np.empty((1, factors.size), np.int32)
            index.look_up(codes, np.array([0, factors.size]), ids)
            found.append(Hits(ids[0], factors.offsets, factors.amounts).once_each(len(block.inputs)))
        return found

    def _route(self, bags: tuple[Expr, ...]) -> _Route:
        rows: dict[tuple[Expr, int], int] = {}
        tables, others = [], []
        for number, block in enumerate(self._blocks):
            shifts = list(map(unshifted, block.inputs.parts))
            if not _is_simple(block) or any(base in bags for base, _ in shifts):
                others.append(number)
                continue
            listed = zip(shifts, block.inputs.vocabularies, strict=True)
            reads = [(rows.setdefault((base, id(values)), len(rows)), by) for (base, by), values in listed]
            tables.append(KeyTable(block.inputs.keys, reads, self._firsts[number]))
        return _Route([(base, self._codes[key]) for base, key in rows], KeyIndex(tables), others)


def _is_simple(block: Block) -> bool:
    return not any(part.valued or part.label_offsets for part in block.inputs.parts)
