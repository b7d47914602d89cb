"""The contracts of a model of one distribution over every combination of some fields' values."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Protocol, runtime_checkable

import numpy as np

from featurelang.extract import Examples, Learnt, TrainingExamples
from featurelang.language import Expr, Kind, render_field, render_literal
from featurelang.runtime import Array, Floats, cached_property, owners_of
from featurelang.table import Column, Table


@dataclass(frozen=True, eq=False)
class Domain:
    """A joint model's cells: all the combinations of some fields' values, the last field varying fastest."""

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
        return self.margins([range(len(self.shape))])

    def margins(self, field_numbers: Iterable[Collection[int]]) -> Table:
        """For each set of fields in turn, a row for each combination. Other fields have their first value."""
        parts = [np.zeros((len(self.shape), 0), np.int32)]
        for own in field_numbers:
            shape = [size if field in own else 1 for field, size in enumerate(self.shape)]
            parts.append(np.indices(shape, np.int32).reshape(len(shape), -1))
        codes = np.concatenate(parts, axis=1)

        def describe(row: int) -> str:
            places = zip(self.values.items(), codes[:, row].tolist(), strict=True)
            return " & ".join(f"{render_field(name)}={render_literal(own[at])}" for (name, own), at in places)

        columns = map(Column, codes, self.values.values())
        return Table(dict(zip(self.values, columns, strict=True)), codes.shape[1], locate=describe)

    def measure(self, expression: Expr, learnt: Learnt, training: bool = False) -> Floats:
        """A test or a number in each cell. It is 0 where nothing fires, and a bag's numbers add up."""
        column = (TrainingExamples if training else Examples)(self.table, learnt).column(expression)
        is_test = expression.kind is Kind.TEST
        found = (column.codes == 1 if is_test else column.codes >= 0).astype(np.float64)
        if column.amounts is not None:
            found = np.where(found > 0, column.amounts, 0.0)
        elif not is_test:
            found = np.array([*column.values, 0.0])[np.maximum(column.codes, -1)]
        if column.offsets is not None:
            found = np.bincount(owners_of(column.offsets), found, self.size)
        return np.minimum(found, 1) if is_test and column.amounts is None else found


@runtime_checkable
class JointPredictor(Protocol):
    """A predictor that is a whole distribution. Without a label, its `labels` are empty."""

    @property
    def domain(self) -> Domain: ...

    @property
    def probabilities(self) -> Floats:
        """One for each cell."""

    def cells_of(self, examples: Examples) -> Array:
        """Each example's cell, or -1 if it lies outside the domain."""
