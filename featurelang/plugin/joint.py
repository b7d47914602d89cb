"""The contracts of a model of one distribution over every combination of some fields' values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Protocol, runtime_checkable

import numpy as np

from featurelang.extract import Examples, Learnt
from featurelang.language import Expr, Kind, render_field, render_literal
from featurelang.runtime import Array, Floats
from featurelang.table import Column, Table


@dataclass(frozen=True, eq=False)
class Domain:
    """Its cells are all the combinations of its fields' values, the last field varying fastest."""

    values: Mapping[str, Sequence[str]]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.values.values()))

    @property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def table(self) -> Table:
        """A row for each cell."""
        codes = np.indices(self.shape, np.int32).reshape(len(self.shape), -1)
        columns = map(Column, codes, self.values.values())
        return Table(dict(zip(self.values, columns, strict=True)), self.size, locate=self.describe)

    def describe(self, cell: int) -> str:
        places = zip(self.values.items(), map(int, np.unravel_index(cell, self.shape)), strict=True)
        return " & ".join(f"{render_field(name)}={render_literal(own[at])}" for (name, own), at in places)

    def measure(self, expression: Expr, learnt: Learnt, training: bool = False) -> Floats:
        """A test or a number in each cell. It is 0 where nothing fires, and a bag's numbers add up."""
        column = Examples(self.table, learnt, training).column(expression)
        is_test = expression.kind is Kind.TEST
        found = (column.codes == 1 if is_test else column.codes >= 0).astype(np.float64)
        if column.amounts is not None:
            found = np.where(found > 0, column.amounts, 0.0)
        elif not is_test:
            found = np.array([*column.values, 0.0])[np.maximum(column.codes, -1)]
        if column.offsets is not None:
            found = np.bincount(np.repeat(np.arange(self.size), np.diff(column.offsets)), found, self.size)
        return np.minimum(found, 1) if is_test and column.amounts is None else found


@runtime_checkable
class JointModel(Protocol):
    """A predictor that is a whole distribution. Without a label, its `labels` are empty."""

    @property
    def domain(self) -> Domain: ...

    @property
    def probabilities(self) -> Floats:
        """One for each cell."""

    def cells_of(self, examples: Examples) -> Array:
        """Each example's cell, or -1 if it lies outside the domain."""
