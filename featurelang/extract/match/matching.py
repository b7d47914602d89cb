"""Finding known features in new examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.extract.evaluate.calls import BoundCall
from featurelang.extract.evaluate.examples import Examples
from featurelang.extract.evaluate.learning import Learnt
from featurelang.extract.evaluate.shifts import unshifted
from featurelang.extract.match.blocks import Block
from featurelang.extract.match.factors import codes_by_value, line_up, with_labels
from featurelang.extract.match.translation import Recoding, Translator
from featurelang.language.expressions import Call, Expr, Field
from featurelang.runtime import Offsets
from featurelang.sparse import FeatureMatrix, Hits, KeyIndex, KeyTable, assemble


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
        sources = dict.fromkeys(source for source, _ in self._steps.values() if source is not None)
        self._sources = [(x, x.name if isinstance(x, Field) and not x.offset else None) for x in sources]
        self._routes: dict[tuple[bool, ...], _Route] = {}
        self._own: dict[int, tuple[KeyIndex, Translator]] = {}

    def matrix(self, examples: Examples) -> FeatureMatrix:
        fields = examples.fields
        columns = [fields[name] if name in fields else examples.column(x) for x, name in self._sources]
        are_bags = tuple([column.offsets is not None for column in columns])
        if (route := self._routes.get(are_bags)) is None:
            route = self._routes[are_bags] = self._route(are_bags)
        codes = route.translator(columns, examples.table.size)
        if not route.others:
            return route.index.matrix(codes, examples.starts)
        others = [
            (hits, self._firsts[number] + variant * len(self._blocks[number].inputs))
            for number in route.others
            for variant, hits in enumerate(self.hits(number, examples))
        ]
        return assemble(route.index.look_up(codes, examples.starts), others)

    def hits(self, number: int, examples: Examples) -> list[Hits]:
        """The keys of one block in each example, for each of its variants."""
        block = self._blocks[number]
        if number not in self._own:
            listed = list(enumerate(block.inputs.vocabularies))
            self._own[number] = (
                KeyIndex([KeyTable(block.inputs.keys, [(part, 0) for part, _ in listed])]),
                Translator([Recoding(part, None, self._codes[id(values)]) for part, values in listed]),
            )
        index, translator = self._own[number]
        found = []
        for labels in block.side.variants:
            factors = line_up([with_labels(part, labels) for part in block.inputs.parts], examples)
            ids = index.look_up(translator(factors.columns, factors.size), np.array([0, factors.size]))
            found.append(Hits(ids[0], factors.offsets, factors.amounts).once_each(len(block.inputs)))
        return found

    def _route(self, are_bags: tuple[bool, ...]) -> _Route:
        numbers: dict[tuple[Expr, int], int] = {}
        recodings: list[Recoding] = []
        tables, others = [], []
        places: dict[Expr | None, int] = {source: place for place, (source, _) in enumerate(self._sources)}
        bags = {source for source, place in places.items() if are_bags[place]}
        for number, block in enumerate(self._blocks):
            shifts = list(map(unshifted, block.inputs.parts))
            if not _is_simple(block) or any(self._steps[base][0] in bags for base, _ in shifts):
                others.append(number)
                continue
            reads, varying = [], []
            for part, ((base, by), values) in enumerate(zip(shifts, block.inputs.vocabularies, strict=True)):
                source, call = self._steps[base]
                if source is None:
                    continue
                if (base, id(values)) not in numbers:
                    numbers[base, id(values)] = len(recodings)
                    recodings.append(Recoding(places[source], call, self._codes[id(values)]))
                reads.append((numbers[base, id(values)], by))
                varying.append(part)
            keys = block.inputs.keys if len(varying) == len(shifts) else block.inputs.keys[:, varying]
            tables.append(KeyTable(keys, reads, self._firsts[number]))
        return _Route(Translator(recodings), KeyIndex(tables), others)


def _is_simple(block: Block) -> bool:
    return not any(part.valued or part.label_offsets for part in block.inputs.parts)


def _last_step(factor: Expr, learnt: Learnt) -> tuple[Expr | None, BoundCall | None]:
    """The factor as a function of the single values of another expression, or else as itself.

    One of no expression, such as `bias`, has in every example the value that its keys have.
    """
    if isinstance(factor, Call) and (call := learnt.bound(factor, None)).maps_values:
        return (call.inputs[0] if call.inputs else None), call
    return factor, None
