"""Finding known features in new examples, by a plan that is worked out once."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from featurelang.extract.evaluate.examples import Examples
from featurelang.extract.evaluate.learning import Learnt, reads_label
from featurelang.extract.match.blocks import Block
from featurelang.extract.match.factors import Vocabulary, codes_in, line_up, with_labels
from featurelang.extract.match.token_functions import is_root, root_of
from featurelang.extract.match.token_records import TokenRecords, without_values
from featurelang.language.expressions import Call, Expr, Field
from featurelang.sparse import FeatureMatrix, Hits
from featurelang.sparse.lookup import (
    IN_RECORD,
    NO_FALLBACK,
    OF_ROW,
    Fallback,
    KeyIndex,
    KeyTable,
    Read,
    Source,
)

_FURTHEST = 100
"""A token's record is kept for each marker up to this far past an end."""


class Matcher:
    def __init__(
        self,
        blocks: Sequence[Block],
        learnt: Learnt,
        first_attributes: Sequence[int],
        fallbacks: Mapping[int, tuple[int, int]],
        constants: Sequence[int],
    ) -> None:
        """`fallbacks` has a `Fallback` for some blocks, by number. Every row has the `constants`."""
        self._blocks, self._firsts, self._learnt = blocks, first_attributes, learnt
        self._fallbacks, self._constants = fallbacks, constants
        vocabularies = {id(values): values for block in blocks for values in block.inputs.vocabularies}
        self._vocabularies = {key: Vocabulary(values) for key, values in vocabularies.items()}
        parts = dict.fromkeys(part for block in blocks for part in block.inputs.parts)
        self._tokens = {part: token for part in parts if (token := _token_of(part, learnt))}
        roots = dict.fromkeys(root for root, _ in self._tokens.values())
        self._roots = [(root, root.name if isinstance(root, Field) else None) for root in roots]
        self._plans: dict[tuple[bool, tuple[bool, ...]], _Plan] = {}
        self._indexes: dict[int, KeyIndex] = {}

    def match(self, examples: Examples) -> tuple[FeatureMatrix, Sequence[int]]:
        """Also returns the blocks that it left out: those with a fallback that tokens do not settle."""
        fields = examples.fields
        columns, are_tokens = [], []
        for root, name in self._roots:
            columns.append(column := fields[name] if name in fields else examples.column(root))
            are_tokens.append(column.offsets is None and column.amounts is None)
        form = examples.learner is None, tuple(are_tokens)
        plan = self._plans.get(form) or self._plans.setdefault(form, self._plan(*form))
        sources = [records.source(columns[place]) for place, records in plan.records]
        for parts, vocabularies in plan.evaluated:
            sources += _evaluated(parts, vocabularies, examples)
        return plan.keys.matrix(sources, examples.starts), plan.left_out

    def hits(self, number: int, examples: Examples) -> list[Hits]:
        """The keys of one block in each example, for each of its variants."""
        inputs = self._blocks[number].inputs
        if number not in self._indexes:
            self._indexes[number] = KeyIndex([KeyTable(inputs.keys, [*map(Read, range(len(inputs.parts)))])])
        vocabularies = [self._vocabularies[id(values)] for values in inputs.vocabularies]
        found = []
        for labels in self._blocks[number].side.variants:
            sources = _evaluated([with_labels(part, labels) for part in inputs.parts], vocabularies, examples)
            matrix = self._indexes[number].matrix(sources, examples.starts)
            if sources and sources[0].offsets is not None:
                found.append(Hits(matrix.attributes, matrix.offsets, matrix.values))
            else:
                ids = np.full(len(matrix), -1, np.int32)
                ids[matrix.offsets[1:] > matrix.offsets[:-1]] = matrix.attributes
                found.append(Hits(ids, None, sources[0].amounts if sources else None))
        return found

    def _plan(self, is_new_data: bool, are_tokens: Sequence[bool]) -> "_Plan":
        """For tables in which these roots have one plain value in each row."""
        places = {root: place for place, (root, _) in enumerate(self._roots) if are_tokens[place]}
        blanks = {root: without_values(root, 1, self._learnt) for root in places}
        ways: dict[Expr, int] = {}
        for part, (root, by) in self._tokens.items():
            # In training, a set that reads the label differs from fold to fold.
            if root in places and (is_new_data or not any(map(reads_label, part.walk()))):
                ways[part] = OF_ROW if blanks[root].evaluate(part.shifted(-by)).frame is None else IN_RECORD
        recodings: dict[Expr, dict[tuple[Expr, int], int]] = {root: {} for root in places}
        reaches = dict.fromkeys(places, 1)
        left_out = [
            number
            for number in self._fallbacks
            if any(ways.get(part) != OF_ROW for part in self._blocks[number].inputs.parts)
        ]
        chosen = [
            [] if at in left_out else self._remembered_parts(x, ways) for at, x in enumerate(self._blocks)
        ]
        used = list(dict.fromkeys(self._tokens[part][0] for parts in chosen for part in parts))
        firsts: dict[tuple[tuple[Expr, int], ...], int] = {}
        tables = [KeyTable(np.empty((1, 0), np.int32), [], attribute) for attribute in self._constants]
        count = len(used)
        for number, (block, remembered) in enumerate(zip(self._blocks, chosen, strict=True)):
            if number in left_out:
                continue
            inputs, first = block.inputs, self._firsts[number]
            fallback = Fallback(*self._fallbacks.get(number, NO_FALLBACK))
            listed = list(enumerate(zip(inputs.parts, map(id, inputs.vocabularies), strict=True)))
            reads = {}
            for at, (part, vocabulary) in listed:
                if part in remembered:
                    root, by = self._tokens[part]
                    slot = recodings[root].setdefault((part.shifted(-by), vocabulary), len(recodings[root]))
                    reads[at] = Read(used.index(root), slot + 1, by, ways[part])
                    reaches[root] = max(reaches[root], _reach(part))
            rest = {at: x for at, x in listed if at not in reads and not _is_constant(x[0], self._learnt)}
            for variant, labels in enumerate(block.side.variants):
                bundle = tuple((with_labels(part, labels), vocabulary) for part, vocabulary in rest.values())
                if bundle and bundle not in firsts:
                    firsts[bundle], count = count, count + len(bundle)
                own = reads | {at: Read(firsts[bundle] + nth) for nth, at in enumerate(rest)}
                tables.append(
                    KeyTable(
                        inputs.keys[:, list(own)], [*own.values()], first + variant * len(inputs), fallback
                    )
                )

        def named(pairs: Collection[tuple[Expr, int]]) -> list[tuple[Expr, Vocabulary]]:
            return [(expression, self._vocabularies[vocabulary]) for expression, vocabulary in pairs]

        records = [(places[x], TokenRecords(x, named(recodings[x]), reaches[x], self._learnt)) for x in used]
        evaluated = [([x for x, _ in bundle], [x for _, x in named(bundle)]) for bundle in firsts]
        return _Plan(records, evaluated, KeyIndex(tables), left_out)

    def _remembered_parts(self, block: Block, ways: Mapping[Expr, int]) -> list[Expr]:
        """A token's bag is one of them only if nothing else in the block may have elements to pair with."""
        single = [part for part in block.inputs.parts if ways.get(part) == OF_ROW]
        rest = [part for part in block.inputs.parts if part not in single]
        # A whole text seldom comes again.
        is_lone_bag = len(rest) == 1 and rest[0] in ways and self._learnt.spec.sequential
        return single + rest if is_lone_bag else single


class _Plan(NamedTuple):
    """The sources of a call, and the tables that read them."""

    records: list[tuple[int, TokenRecords]]
    """By the number of their root."""
    evaluated: list[tuple[list[Expr], list[Vocabulary]]]
    """The factors that no token settles. Those of one block are lined up together."""
    keys: KeyIndex
    left_out: list[int]


def _token_of(part: Expr, learnt: Learnt) -> tuple[Expr, int] | None:
    """The unshifted root that settles a factor, and its shift."""
    if (root := root_of(part, learnt)) is None or _reach(part) > _FURTHEST:
        return None
    (by,) = root.input_offsets
    return root.shifted(-by), by


def _reach(part: Expr) -> int:
    """No marker in it, or in the arguments of its root, lies further past an end."""
    own = max(map(abs, part.input_offsets), default=0)
    return own * is_root(part) + max(map(_reach, part.children), default=0)


def _is_constant(part: Expr, learnt: Learnt) -> bool:
    """A function of nothing, such as `bias`, has in every example the value that its keys have."""
    return isinstance(part, Call) and (call := learnt.bound(part, None)).maps_values and not call.inputs


def _evaluated(parts: Sequence[Expr], vocabularies: Sequence[Vocabulary], examples: Examples) -> list[Source]:
    factors, sources = line_up(parts, examples), []
    for column, vocabulary in zip(factors.columns, vocabularies, strict=True):
        if column.values is vocabulary.listed:  # Read in the model's own codes, so each is its own record.
            codes, known = np.arange(len(column.codes), dtype=np.int32), column.codes
        else:
            codes, known = column.codes, codes_in(vocabulary, column.values)
        sources.append(Source(codes, known, len(known), 0, 1, factors.offsets, factors.amounts))
    return sources
