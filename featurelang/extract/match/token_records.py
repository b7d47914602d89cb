"""What each distinct token gives in a model's vocabularies, remembered from one call to the next."""

from collections.abc import Iterable, Sequence
from itertools import islice, pairwise, repeat
from struct import Struct
from typing import Any

import numpy as np

from featurelang.extract.evaluate.evaluator import Evaluator
from featurelang.extract.evaluate.learning import Learnt
from featurelang.extract.evaluate.memo import Memo
from featurelang.extract.match.factors import Vocabulary, recoded
from featurelang.extract.match.token_functions import TokenFunctions
from featurelang.language.expressions import Expr, Marker
from featurelang.sparse.lookup import UNKNOWN, Source
from featurelang.table import Column, Table, Value, code_of_marker, concatenate_columns, missing_column

_WORD = Struct("i").pack
_UNKNOWN = repeat(UNKNOWN)

Recoding = tuple[Expr, Vocabulary]
"""An expression of the unshifted root, and the vocabulary of a factor."""


def without_values(root: Expr, size: int, learnt: Learnt) -> Evaluator:
    """One sequence in which the root is missing throughout."""
    evaluator = Evaluator(Table({}, size, np.array([0, size])), learnt)
    evaluator.assume(root, missing_column(size))
    return evaluator


class TokenRecords:
    """A record is its own size, then a slot for each recoding, then the bags that those slots point to."""

    def __init__(self, root: Expr, recodings: Sequence[Recoding], reach: int, learnt: Learnt) -> None:
        """`reach` is how far past the ends of a sequence any template looks."""
        expressions = [expression for expression, _ in recodings]
        self._functions = TokenFunctions(root, expressions, learnt)
        self._vocabularies = [vocabulary for _, vocabulary in recodings]
        self._finders = [vocabulary.get for vocabulary in self._vocabularies]
        self._pack = Struct(f"{len(recodings) + 1}i").pack
        self._remembered = Memo(self._new_records)

        blank = without_values(root, reach, learnt)
        self._bags = [at for at, x in enumerate(expressions) if blank.evaluate(x).frame is not None]
        self._lowest = code_of_marker(Marker(reach))
        # The rows that read END(reach), START(reach) and so on to a missing value, as their codes run.
        rows = np.append(np.column_stack([2 * reach - 1 - np.arange(reach), np.arange(reach)]), 2 * reach)
        absent = [
            concatenate_columns([blank.column(x.shifted(by)) for by in (-reach, reach, 0)]).take(rows)
            for x in expressions
        ]
        slots = [
            recoded(column, own, UNKNOWN).tolist()
            for column, own in zip(absent, self._vocabularies, strict=True)
        ]
        self._absent = b"".join(self._records(slots, absent))

    def source(self, column: Column) -> Source:
        joined = b"".join([self._absent, *self._remembered(column.values)])
        return Source(column.codes, joined, len(column.values), self._lowest, 0)

    def _new_records(self, tokens: list[Value]) -> list[bytes]:
        results = self._functions(tokens)
        singles = [() if isinstance(x, Column) else x for x in results] if self._bags else results
        return self._records(list(map(map, self._finders, singles, repeat(_UNKNOWN))), results)

    def _records(self, slots: list[Iterable[int]], results: Sequence[Any]) -> list[bytes]:
        """`slots` has the codes of the single values. Bags are taken from their columns in `results`."""
        sizes: Iterable[int] = repeat(len(slots) + 1)
        tails: list[Iterable[bytes]] = []
        for at in self._bags:
            codes, offsets = (
                recoded(results[at], self._vocabularies[at]).tobytes(),
                results[at].offsets.tolist(),
            )
            bags = [_WORD(end - first) + codes[4 * first : 4 * end] for first, end in pairwise(offsets)]
            slots[at] = sizes = list(islice(sizes, len(bags)))
            sizes = [size + len(bag) // 4 for size, bag in zip(sizes, bags, strict=True)]
            tails.append(bags)
        heads = map(self._pack, sizes, *slots)
        return list(map(b"".join, zip(heads, *tails, strict=True)) if tails else heads)
