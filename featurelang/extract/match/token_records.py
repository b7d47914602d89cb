"""What each distinct token gives in a model's vocabularies, remembered from one call to the next."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import filterfalse, repeat
from struct import Struct, pack

import numpy as np

from featurelang.extract.evaluate.evaluator import Evaluator
from featurelang.extract.evaluate.learning import Learnt
from featurelang.extract.match.token_functions import TokenFunctions, rows_of
from featurelang.language.expressions import Expr, Marker
from featurelang.runtime import MISSING
from featurelang.sparse.lookup import Source
from featurelang.table import Column, Table, Value, code_of_marker, missing_column

MOST_BYTES = 16 << 20
"""What one root remembers. Beyond that it starts afresh."""
_BYTES_PER_ENTRY = 150
_UNKNOWN = repeat(MISSING)

Finder = Callable[[Value, int], int]
Recoding = tuple[Expr, Mapping[Value, int]]
"""An expression of the unshifted root, and the vocabulary of a factor."""


def without_values(root: Expr, size: int, learnt: Learnt) -> Evaluator:
    """One sequence in which the root is missing throughout."""
    evaluator = Evaluator(Table({}, size, np.array([0, size])), learnt)
    evaluator.assume(root, missing_column(size))
    return evaluator


class TokenRecords:
    """A record is its own size, then a slot for each recoding, then the bags that those slots point to.

    Threads may share it: the dict of records only grows, until another takes its place.
    """

    def __init__(self, root: Expr, recodings: Sequence[Recoding], reach: int, learnt: Learnt) -> None:
        """`reach` is how far past the ends of a sequence any template looks."""
        expressions = [expression for expression, _ in recodings]
        self._functions = TokenFunctions(root, expressions, learnt)
        self._finders = [vocabulary.get for _, vocabulary in recodings]
        self._pack = Struct(f"{len(recodings) + 1}i").pack
        self._remembered: dict[Value, bytes] = {}
        self._bytes = 0

        blank = without_values(root, reach, learnt)
        self._bags = [at for at, x in enumerate(expressions) if blank.evaluate(x).frame is not None]
        self._lowest = code_of_marker(Marker(reach))
        markers = {x: code_of_marker(x) for n in range(1, reach + 1) for x in (Marker(-n), Marker(n))}
        absent = []
        for expression in expressions:
            before, at, after = (rows_of(blank.column(expression.shifted(by))) for by in (-reach, 0, reach))
            # In the order of their codes: END(2), START(2), END(1), START(1), missing.
            absent.append([*(x for pair in zip(after[::-1], before, strict=True) for x in pair), at[0]])
        finders = [lambda x, default, find=find: find(x, markers.get(x, default)) for find in self._finders]
        self._absent = b"".join(self._records(absent, finders))

    def source(self, column: Column) -> Source:
        tokens, known = column.values, self._remembered
        if new := list(filterfalse(known.__contains__, tokens)):
            records = self._records(self._functions(new), self._finders)
            known.update(zip(new, records, strict=True))
            texts = sum(map(len, new)) if isinstance(new[0], str) else 0
            self._bytes += _BYTES_PER_ENTRY * len(new) + texts + sum(map(len, records))
            if self._bytes > MOST_BYTES:
                self._remembered, self._bytes = {}, 0
        joined = b"".join([self._absent, *map(known.__getitem__, tokens)])
        return Source(column.codes, joined, len(tokens), self._lowest, 0)

    def _records(self, results: list[Sequence[Value]], finders: Sequence[Finder]) -> list[bytes]:
        size = len(results) + 1
        if not self._bags:
            return list(map(self._pack, repeat(size), *map(map, finders, results, repeat(_UNKNOWN))))
        slots: list[Iterable[int]] = list(map(map, finders, results, repeat(_UNKNOWN)))
        tails: list[list[int]] = [[] for _ in results[0]]
        for at in self._bags:
            slots[at] = [size + len(tail) for tail in tails]
            for tail, bag in zip(tails, results[at], strict=True):
                codes = set(map(finders[at], bag, _UNKNOWN))
                codes.discard(MISSING)
                tail += len(codes), *sorted(codes)
        heads = map(self._pack, [size + len(tail) for tail in tails], *slots)
        return [head + pack(f"{len(tail)}i", *tail) for head, tail in zip(heads, tails, strict=True)]
