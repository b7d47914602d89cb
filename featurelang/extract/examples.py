"""A table as a spec sees it. Each distinct subexpression is evaluated once."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np

from featurelang.extract.evaluation import compute
from featurelang.extract.frames import Evaluated, align
from featurelang.extract.functions import Tally
from featurelang.extract.learning import FOLDS, Learnt, Sightings, merge_sightings
from featurelang.extract.sharding import Elsewhere, Shard, Shards
from featurelang.language.expressions import Call, Expr, FileSet, LearntSet
from featurelang.runtime import Array, LimitError, Offsets
from featurelang.sparse import Hits
from featurelang.table import Column, Table

Result = TypeVar("Result")


class Examples:
    """Training examples also teach `learnt` whatever it lacks."""

    def __init__(self, table: Table, learnt: Learnt, training: bool = False, retain: bool = False) -> None:
        """`retain` keeps extracted templates for the next fit."""
        self.table = table
        self.learnt = learnt
        self.training = training
        self.first_unit = 0
        """Where a shard stands in its corpus."""
        self.elsewhere: Elsewhere | None = None
        self._evaluated: dict[Expr, Evaluated] = {}
        self._assumed: dict[Expr, Evaluated] = {}
        self._remembered: dict[Any, Any] | None = {} if retain else None

    def under(self, learnt: Learnt) -> "Examples":
        """The same examples for a variant of the spec with the same label, sharing all work done."""
        variant = Examples(self.table, learnt, self.training)
        variant.first_unit, variant.elsewhere = self.first_unit, self.elsewhere
        variant._evaluated, variant._remembered = self._evaluated, self._remembered
        variant._assumed = self._assumed
        return variant

    @property
    def shards(self) -> Shards | None:
        """Where the rows are, if the table here has none and stands for them."""
        return None if self.elsewhere is None else self.elsewhere.knowing(self.learnt)

    @property
    def size(self) -> int:
        """The number of rows, wherever they are."""
        return self.table.size if self.elsewhere is None else self.elsewhere.size

    @property
    def fields(self) -> Mapping[Any, Column]:
        """The columns that are the values of their fields, so that they need no evaluating."""
        return {} if self._assumed else self.table.columns

    def column(self, expression: Expr) -> Column:
        return self.evaluate(expression).column

    def evaluate(self, expression: Expr) -> Evaluated:
        if (found := self._evaluated.get(expression)) is None:
            try:
                found = self._evaluated[expression] = compute(expression, self)
            except LimitError as error:
                error.where = error.where or expression.span
                raise
        return found

    def assume(self, expression: Expr, column: Column) -> None:
        """Gives `expression` these values."""
        self._evaluated[expression] = self._assumed[expression] = Evaluated.fresh(column)

    def release(self) -> None:
        """Frees the columns computed so far, unless these examples retain their work."""
        if self._remembered is None:
            self._evaluated.clear()
            self._evaluated.update(self._assumed)

    def remember(self, key: Any, work: Callable[[], Result]) -> Result:
        """The result of `work`, which is done once if these examples retain it."""
        if self._remembered is None:
            return work()
        if key not in self._remembered:
            self._remembered[key] = work()
        return self._remembered[key]  # type: ignore[no-any-return]

    @property
    def starts(self) -> Offsets:
        """The sequences. Independent rows are each a sequence."""
        return np.arange(self.table.size + 1) if self.table.starts is None else self.table.starts

    @cached_property
    def units(self) -> Offsets:
        """The runs of rows that a split must keep whole."""
        return np.unique(self.starts) if self.learnt.spec.sequential else np.arange(self.table.size + 1)

    def tally(self, expression: Expr, distinct: bool = True) -> Tally:
        """Unless its values must be `distinct`, they may be an array with each example's number."""
        column = self.column(expression)
        if shards := self.shards:
            return shards.reduce(partial(_tally, expression), Tally.merged)
        if not distinct and column.offsets is None:
            numbers = column.numbers()
            numbers = numbers[~gaps] if (gaps := np.isnan(numbers)).any() else numbers
            ones = np.ones(len(numbers), np.int64)
            return Tally(cast(Any, numbers), ones, ones, self.table.size)
        size = len(column.values)
        counts = np.bincount(column.codes[column.codes >= 0], minlength=size)
        example_counts = counts
        if column.offsets is not None:
            example_counts = np.bincount(
                Hits(column.codes, column.offsets).once_each(size).ids, minlength=size
            )
        occurring = np.flatnonzero(counts)
        values = column.values
        if len(occurring) < size:
            values = list(map(values.__getitem__, occurring.tolist()))
        return Tally(values, counts[occurring], example_counts[occurring], self.table.size)

    def read_files(self, expression: Expr) -> None:
        """Learns the parts of `expression` that need a file and no training data."""
        for node in expression.walk():
            if isinstance(node, FileSet):
                self.learnt.members(node, self.sight)
            elif isinstance(node, Call) and not node.function.learnt:
                self.learnt.bound(node, self.tally)

    def is_bag(self, expression: Expr) -> bool:
        here = self.column(expression).offsets is not None
        return shards.reduce(partial(_is_bag, expression), any) if (shards := self.shards) else here

    def sight(self, members: LearntSet) -> Sightings:
        (element, condition), frame = align(
            [self.evaluate(members.element), self.evaluate(members.condition)]
        )
        if shards := self.shards:
            return shards.reduce(partial(_sight, members), merge_sightings)
        chosen = np.flatnonzero((condition.codes == 1) & (element.codes >= 0))
        folds = np.zeros(len(element.values), np.uint8)
        rows = chosen if frame is None else frame.rows[chosen]
        np.bitwise_or.at(folds, element.codes[chosen], 1 << self.folds[rows])
        found = {element.values[code]: int(folds[code]) for code in np.flatnonzero(folds).tolist()}
        found.pop("", None)
        return found

    @cached_property
    def folds(self) -> Array:
        """The fold of each row."""
        numbers = (self.first_unit + np.arange(len(self.units) - 1)) % FOLDS
        return np.repeat(numbers.astype(np.uint8), np.diff(self.units))


def _tally(expression: Expr, shard: Shard) -> Tally:
    return shard.examples.tally(expression)


def _is_bag(expression: Expr, shard: Shard) -> bool:
    return shard.examples.is_bag(expression)


def _sight(members: LearntSet, shard: Shard) -> Sightings:
    return shard.examples.sight(members)
