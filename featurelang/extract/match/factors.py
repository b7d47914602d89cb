"""A family's factors as rows of codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import cast

import numpy as np

from featurelang.extract.evaluate.bag_frames import Evaluated, align
from featurelang.extract.evaluate.examples import Examples
from featurelang.extract.evaluate.operations import TRUTHS, product_of_amounts
from featurelang.extract.families import has_values
from featurelang.language.expressions import Constant, Expr, Label, Scalar
from featurelang.runtime import MISSING, Codes, DataError, Floats, LimitError, Offsets, Singles, kernel
from featurelang.table import Column, Value

LARGEST_VALUE = 1e18


@dataclass(slots=True, eq=False)
class Factors:
    """The factors' values for each example, or for each element where there are bags."""

    columns: list[Column]
    size: int
    offsets: Offsets | None
    amounts: Singles | None

    @property
    def codes(self) -> Codes:
        return np.array([column.codes for column in self.columns], np.int32).reshape(
            len(self.columns), self.size
        )


@dataclass(frozen=True, eq=False)
class _KnownLabel(Constant):
    offset: int
    """It keeps the bags of two labels apart when the labels are equal."""


def with_labels(expression: Expr, labels: Mapping[int, Scalar]) -> Expr:
    """`expression` as it reads when the labels at these offsets are known."""
    if isinstance(expression, Label):
        return _KnownLabel(labels[expression.offset], expression.offset)
    return (
        expression.map_children(lambda x: with_labels(x, labels)) if expression.label_offsets else expression
    )


@kernel
def _true_where_not_zero(codes: Codes, amounts: Floats) -> Codes:
    firing = np.empty(len(codes), np.int32)
    for at in range(len(codes)):
        firing[at] = 1 if (codes[at] >= 0) & (amounts[at] != 0) else MISSING
    return firing


@kernel
def _narrow(amounts: Floats, singles: Singles) -> bool:
    """False if some amount is too large."""
    fitting = 0
    for at in range(len(singles)):
        singles[at] = amounts[at]
        fitting += abs(singles[at]) < np.float32(LARGEST_VALUE)
    return fitting == len(singles)


def _firing(factor: Expr, examples: Examples) -> Evaluated:
    """MISSING wherever the factor keeps its template from firing."""
    found = examples.evaluate(factor)
    column = found.column
    codes, values, amounts = column.codes, column.values, column.amounts
    if amounts is None:
        if has_values(factor):
            return found
        codes, values = np.where(codes == 1, codes, np.int32(MISSING)), TRUTHS
    elif not has_values(factor):
        # A test inside a real-valued factor, as in `count(W in STOP)`, is a factor too.
        codes, values = _true_where_not_zero(codes, amounts), TRUTHS
    elif np.count_nonzero(amounts) < len(amounts):
        codes = np.where(amounts == 0, np.int32(MISSING), codes)
    return Evaluated(Column(codes, values, column.offsets, amounts), found.frame)


def line_up(factors: Sequence[Expr], examples: Examples) -> Factors:
    evaluated = [_firing(factor, examples) for factor in factors]
    try:
        columns, frame = align(evaluated)
    except LimitError as error:
        error.where, error.hint = factors[0].span, "Filter the bags, or use ngrams for neighbouring pairs."
        raise
    size = examples.table.size if frame is None else int(frame.offsets[-1])
    amounts = None
    if any(column.amounts is not None for column in columns):
        amounts = np.empty(size, np.float32)
        # Squares of the values are summed in training, so they too must stay finite.
        if not _narrow(cast(Floats, product_of_amounts(columns)), amounts):
            first = int((np.abs(amounts) < LARGEST_VALUE).argmin())
            row = first if frame is None else int(frame.rows[first])
            raise DataError(
                "a feature's value is too large", examples.table.locate(row), "Keep values below 1e18."
            )
    return Factors(columns, size, None if frame is None else frame.offsets, amounts)


class Vocabulary(dict[Value, int]):
    """The codes of a factor's values. What keeps the factor from firing is MISSING."""

    def __init__(self, values: Sequence[Value]) -> None:
        super().__init__(zip(values, range(len(values)), strict=True))
        self.listed = values
        self[None] = MISSING
        if len(values) and isinstance(values[0], bool):
            self[False] = MISSING


def recoded(column: Column, codes: Mapping[Value, int], unknown: int = MISSING) -> Codes:
    """The column's codes in another vocabulary, `unknown` for a value that is not in it."""
    return column.translate(codes_in(codes, column.values, unknown))


def codes_in(vocabulary: Mapping[Value, int], values: Sequence[Value], unknown: int = MISSING) -> Codes:
    return np.fromiter(map(vocabulary.get, values, repeat(unknown)), np.int32, len(values))


def codes_by_value(values: Sequence[Value]) -> dict[Value, int]:
    return dict(zip(values, range(len(values)), strict=True))
