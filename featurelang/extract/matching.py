"""Finding known features in new examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from featurelang.extract.blocks import Block
from featurelang.extract.calls import BoundCall
from featurelang.extract.examples import Examples
from featurelang.extract.factors import codes_by_value, line_up, with_labels
from featurelang.extract.learning import Learnt
from featurelang.extract.shifts import unshifted
from featurelang.extract.translation import Meaning, Translator
from featurelang.language.expressions import Call, Constant, Expr
from featurelang.runtime import Offsets, parallel_map, thread_count
from featurelang.sparse import FeatureMatrix, Hits, KeyIndex, KeyTable, assemble

_LOOK_UPS_WORTH_A_THREAD = 50_000


@dataclass(frozen=True, eq=False)
class _Route:
    """How to match a table. The blocks with no bags or amounts go through one index together."""

    translator: Translator
    index: KeyIndex
    others: list[int]


class Matcher:
    def __init__(self, blocks: Sequence[Block], first_attributes: Offsets, learnt: Learnt) -> None:
        self._blocks = blocks
        self._firsts: list[int] = first_attributes.tolist()
        vocabularies = {id(values): values for block in blocks for values in block.inputs.vocabularies}
        self._codes = {key: codes_by_value(values) for key, values in vocabularies.items()}
        simple = [block for block in blocks if _is_simple(block)]
        bases = dict.fromkeys(unshifted(part)[0] for block in simple for part in block.inputs.parts)
        parts = [part for block in blocks for part in block.inputs.parts]
        reused = {unshifted(child)[0] for part in parts for node in part.walk() for child in node.children}
        self._steps = {base: (base, None) if base in reused else _last_step(base, learnt) for base in bases}
        self._sources = list(dict.fromkeys(source for source, _ in self._steps.values()))
        self._routes: dict[tuple[bool, ...], _Route] = {}
        self._own: dict[int, tuple[KeyIndex, Translator]] = {}

    def matrix(self, examples: Examples) -> FeatureMatrix:
        columns = list(map(examples.column, self._sources))
        are_bags = tuple([column.offsets is not None for column in columns])
        if (route := self._routes.get(are_bags)) is None:
            route = self._routes[are_bags] = self._route(are_bags)
        size, starts = examples.table.size, examples.starts
        codes = route.translator(columns, size)
        grid = np.empty((len(route.index), size), np.int32)
        if grid.size < _LOOK_UPS_WORTH_A_THREAD:
            route.index.look_up(codes, starts, grid)
        else:
            cuts = pairwise(np.searchsorted(starts, np.linspace(0, size, thread_count() + 1)).tolist())
            parallel_map(lambda cut: route.index.look_up(codes, starts[cut[0] : cut[1] + 1], grid), cuts)
        others = [
            (hits, self._firsts[number] + variant * len(self._blocks[number].inputs))
            for number in route.others
            for variant, hits in enumerate(self.hits(number, examples))
        ]
        return assemble(grid, others)

    def hits(self, number: int, examples: Examples) -> list[Hits]:
        """The keys of one block in each example, for each of its variants."""
        block = self._blocks[number]
        if number not in self._own:
            listed = list(enumerate(block.inputs.vocabularies))
            self._own[number] = (
                KeyIndex([KeyTable(block.inputs.keys, [(part, 0) for part, _ in listed])]),
                Translator([Meaning(part, None, self._codes[id(values)]) for part, values in listed]),
            )
        index, translator = self._own[number]
        found = []
        for labels in block.side.variants:
            factors = line_up([with_labels(part, labels) for part in block.inputs.parts], examples)
            ids = np.empty((1, factors.size), np.int32)
            index.look_up(translator(factors.columns, factors.size), np.array([0, factors.size]), ids)
            found.append(Hits(ids[0], factors.offsets, factors.amounts).once_each(len(block.inputs)))
        return found

    def _route(self, are_bags: tuple[bool, ...]) -> _Route:
        numbers: dict[tuple[Expr, int], int] = {}
        meanings: list[Meaning] = []
        tables, others = [], []
        sources = {source: number for number, source in enumerate(self._sources)}
        for number, block in enumerate(self._blocks):
            shifts = list(map(unshifted, block.inputs.parts))
            if not _is_simple(block) or any(are_bags[sources[self._steps[base][0]]] for base, _ in shifts):
                others.append(number)
                continue
            reads = []
            for (base, by), values in zip(shifts, block.inputs.vocabularies, strict=True):
                source, call = self._steps[base]
                if (base, id(values)) not in numbers:
                    numbers[base, id(values)] = len(meanings)
                    meanings.append(Meaning(sources[source], call, self._codes[id(values)]))
                reads.append((numbers[base, id(values)], by))
            tables.append(KeyTable(block.inputs.keys, reads, self._firsts[number]))
        return _Route(Translator(meanings), KeyIndex(tables), others)


def _is_simple(block: Block) -> bool:
    return not any(part.valued or part.label_offsets for part in block.inputs.parts)


def _last_step(factor: Expr, learnt: Learnt) -> tuple[Expr, BoundCall | None]:
    """The factor as a function of the single values of another expression, or else as itself."""
    if isinstance(factor, Call) and (call := learnt.bound(factor, None)).maps_values:
        return (call.inputs[0] if call.inputs else Constant("")), call
    return factor, None
