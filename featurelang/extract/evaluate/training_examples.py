"""Training data, from which sets and functions learn."""

from collections import Counter
from typing import Any, cast

import numpy as np

from featurelang.extract.evaluate.bag_frames import align
from featurelang.extract.evaluate.evaluator import Learner
from featurelang.extract.evaluate.examples import Examples
from featurelang.extract.evaluate.functions import Tally
from featurelang.extract.evaluate.learning import FOLDS, MemberFolds
from featurelang.language.expressions import Call, Expr, FileSet, LearntSet
from featurelang.runtime import Array, offsets_of
from featurelang.sparse import Hits, Neighbours


class TrainingExamples(Examples):
    """Examples that teach `learnt` whatever an expression needs and it lacks."""

    first_unit = 0
    """Where a shard stands in its corpus."""

    @property
    def learner(self) -> Learner:
        return self

    def tally(self, expression: Expr, distinct: bool = True, adjacent: bool = False) -> Tally:
        column = self.column(expression)
        if not distinct and column.offsets is None:
            numbers = column.numbers()
            numbers = numbers[~gaps] if (gaps := np.isnan(numbers)).any() else numbers
            ones = np.ones(len(numbers), np.int64)
            return Tally(cast(Any, numbers), ones, ones, self.table.size, sizes=self._sizes(len(ones)))
        size = len(column.values)
        counts = np.bincount(column.codes[column.codes >= 0], minlength=size)
        example_counts, sizes = counts, self._sizes(int(counts.sum()))
        if column.offsets is not None:
            sizes = Counter(np.diff(offsets_of(column.codes >= 0)[column.offsets]).tolist())
            example_counts = np.bincount(
                Hits(column.codes, column.offsets).once_each(size).ids, minlength=size
            )
        occurring = np.flatnonzero(counts)
        values = column.values
        if len(occurring) < size:
            values = list(map(values.__getitem__, occurring.tolist()))
        neighbours = None
        if adjacent:
            runs = self.starts if column.offsets is None else column.offsets
            neighbours = Neighbours.count(column.codes, runs).recoded(np.cumsum(counts > 0) - 1)
        return Tally(values, counts[occurring], example_counts[occurring], self.table.size, neighbours, sizes)

    def _sizes(self, present: int) -> Counter[int]:
        """Where so many examples have one value, and the others none."""
        return +Counter({1: present, 0: self.table.size - present})

    def read_files(self, expression: Expr) -> None:
        """Learns the parts of `expression` that need a file and no training data."""
        for node in expression.walk():
            if isinstance(node, FileSet):
                self.learnt.members(node, self.member_folds)
            elif isinstance(node, Call) and not node.function.learnt:
                self.learnt.bound(node, self.tally)

    def is_bag(self, expression: Expr) -> bool:
        return self.column(expression).offsets is not None

    def member_folds(self, members: LearntSet) -> MemberFolds:
        (element, condition), frame = align(
            [self.evaluate(members.element), self.evaluate(members.condition)]
        )
        chosen = np.flatnonzero((condition.codes == 1) & (element.codes >= 0))
        folds = np.zeros(len(element.values), np.uint8)
        rows = chosen if frame is None else frame.rows[chosen]
        np.bitwise_or.at(folds, element.codes[chosen], 1 << self.folds[rows])
        found = {element.values[code]: int(folds[code]) for code in np.flatnonzero(folds).tolist()}
        found.pop("", None)
        return found

    @property
    def folds(self) -> Array:
        sizes = np.diff(self.units)
        return np.repeat(((self.first_unit + np.arange(len(sizes))) % FOLDS).astype(np.uint8), sizes)
