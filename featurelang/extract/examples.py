"""Evaluating checked expressions over a table. Each distinct subexpression runs once."""

import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from featurelang.extract import operations
from featurelang.extract.calls import blaming
from featurelang.extract.families import Plain
from featurelang.extract.frames import Evaluated, align
from featurelang.extract.functions import Tally
from featurelang.extract.learning import FOLDS, Learnt, Sightings, reads_label
from featurelang.extract.operations import as_test, combined
from featurelang.extract.shifts import shift_column, unshifted
from featurelang.language import render, render_literal
from featurelang.language.expressions import (
    And,
    Call,
    Compare,
    Constant,
    Convert,
    Expr,
    Field,
    Label,
    LearntSet,
    Marker,
    Match,
    Member,
    Not,
    Or,
)
from featurelang.language.signatures import Kind
from featurelang.runtime import Array, DataError, LimitError, Offsets, nearest
from featurelang.sparse import Hits
from featurelang.table import MISSING, Column, Table, code_of_marker, concatenate_columns

Result = TypeVar("Result")

PATTERN_SECONDS = 2.0
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Examples:
    """A table as a spec sees it. Training examples also teach `learnt` whatever it lacks."""

    def __init__(
        self, table: Table, learnt: Learnt, training: bool = False, first_unit: int = 0, retain: bool = False
    ) -> None:
        """`first_unit` places a shard in its corpus. `retain` keeps extracted templates for the next fit."""
        self.table = table
        self.learnt = learnt
        self.training = training
        self._first_unit = first_unit
        self._evaluated: dict[Expr, Evaluated] = {}
        self._remembered: dict[Any, Any] | None = {} if retain else None

    def under(self, learnt: Learnt) -> "Examples":
        """The same examples for a variant of the spec with the same label, sharing all work done."""
        variant = Examples(self.table, learnt, self.training, self._first_unit)
        variant._evaluated, variant._remembered = self._evaluated, self._remembered
        return variant

    def column(self, expression: Expr) -> Column:
        return self.evaluate(expression).column

    def evaluate(self, expression: Expr) -> Evaluated:
        if (found := self._evaluated.get(expression)) is None:
            try:
                found = self._evaluated[expression] = self._compute(expression)
            except LimitError as error:
                error.where = error.where or expression.span
                raise
        return found

    def assume(self, expression: Expr, column: Column) -> None:
        """Gives `expression` these values."""
        self._evaluated[expression] = Evaluated.fresh(column)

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

    def tally(self, expression: Expr) -> Tally:
        column = self.column(expression)
        size = len(column.values)
        counts = np.bincount(column.codes[column.codes >= 0], minlength=size)
        example_counts = counts
        if column.offsets is not None:
            example_counts = np.bincount(
                Hits(column.codes, column.offsets).once_each(size).ids, minlength=size
            )
        occurring = np.flatnonzero(counts)
        values = list(map(column.values.__getitem__, occurring.tolist()))
        return Tally(values, counts[occurring], example_counts[occurring], self.table.size)

    def sight(self, members: LearntSet) -> Sightings:
        (element, condition), frame = align(
            [self.evaluate(members.element), self.evaluate(members.condition)]
        )
        chosen = np.flatnonzero((condition.codes == 1) & (element.codes >= 0))
        folds = np.zeros(len(element.values), np.uint8)
        rows = chosen if frame is None else frame.rows[chosen]
        np.bitwise_or.at(folds, element.codes[chosen], 1 << self._folds[rows])
        found = {element.values[code]: int(folds[code]) for code in np.flatnonzero(folds).tolist()}
        found.pop("", None)
        return found

    @cached_property
    def _folds(self) -> Array:
        numbers = (self._first_unit + np.arange(len(self.units) - 1)) % FOLDS
        return np.repeat(numbers.astype(np.uint8), np.diff(self.units))

    def _compute(self, expression: Expr) -> Evaluated:
        base, by = unshifted(expression)
        if by:
            whole = self.evaluate(base)
            # A function of a shifted bag must share that bag's elements, so only the bag itself moves.
            if (
                whole.frame is None
                or isinstance(base, Field)
                or (isinstance(base, Call) and base.function.sequential)
            ):
                moved = shift_column(whole.column, self.starts, by)
                return Evaluated.fresh(as_test(moved) if base.kind is Kind.TEST else moved)
        match expression:
            case Field():
                return Evaluated.fresh(self._field(expression))
            case Label():
                return self.evaluate(expression.source.shifted(expression.offset))
            case Constant():
                return Evaluated(self._constant(expression))
            case Convert():
                return self._converted(expression)
            case Plain():
                whole = self.evaluate(expression.operand)
                return Evaluated(
                    Column(whole.column.codes, whole.column.values, whole.column.offsets), whole.frame
                )
            case Call() | Member():
                return self._with_sets(expression)
        columns, frame = align([self.evaluate(child) for child in expression.children])
        return Evaluated(_operated(expression, columns), frame)

    def _field(self, field: Field) -> Column:
        if (column := self.table.columns.get(field.name)) is None:
            where = self.table.locate(0) if self.table.size else field.span
            raise DataError(
                f"the data has no field {field.name}", where, nearest(field.name, self.table.field_names)
            )
        return column

    def _constant(self, constant: Constant) -> Column:
        if isinstance(constant.value, Marker):
            return Column(np.full(self.table.size, code_of_marker(constant.value), np.int32), [])
        column = Column(np.zeros(self.table.size, np.int32), [constant.value])
        return as_test(column) if constant.kind is Kind.TEST else column

    def _converted(self, conversion: Convert) -> Evaluated:
        operand = self.evaluate(conversion.operand)
        column = operand.column
        if column.amounts is not None:
            return self._amounts(conversion, operand)
        if conversion.to is Kind.TEXT:
            return Evaluated(column.with_values(map(render_literal, column.values)), operand.frame)
        numbers = column.with_values(map(operations.number_in, column.values))
        blank = as_test(column, [not text.strip() for text in column.values]).codes == 1
        for position in np.flatnonzero((numbers.codes == MISSING) & (column.codes >= 0) & ~blank)[:1]:
            row = position if operand.frame is None else operand.frame.rows[position]
            text = render_literal(column.values[column.codes[position]][:60])
            message = f"{render(conversion.operand)} is {text}, which is not a finite number"
            raise DataError(message, self.table.locate(int(row)), "Correct it, or leave the cell empty.")
        return Evaluated(numbers, operand.frame)

    def _amounts(self, conversion: Convert, operand: Evaluated) -> Evaluated:
        column, source = operand.column, conversion.operand
        assert column.amounts is not None
        if not (isinstance(source, Call) and source.function.result is None and source.kind is Kind.TEST):
            numbers = operations.amounts_as_numbers(column.amounts, column.codes, column)
            return Evaluated(
                numbers
                if conversion.to is Kind.NUMBER
                else numbers.with_values(map(render_literal, numbers.values)),
                operand.frame,
            )
        # `count(W = "a")` is one number for the example, and 0 where no element passes.
        truths = as_test(column).codes
        rows = np.arange(self.table.size) if operand.frame is None else operand.frame.rows
        amounts = np.zeros(self.table.size)
        amounts[rows[truths == 1]] = column.amounts[truths == 1]
        known = np.zeros(self.table.size, np.int32)
        known[rows[truths == MISSING]] = MISSING
        known[rows[truths >= 0]] = 0
        numbers = operations.amounts_as_numbers(amounts, known, Column(known, ()))
        return Evaluated(
            numbers
            if conversion.to is Kind.NUMBER
            else numbers.with_values(map(render_literal, numbers.values))
        )

    def _with_sets(self, expression: Call | Member) -> Evaluated:
        """A node that may take a set, which in training must not show an example its own label."""
        if not (self.training and any(map(reads_label, expression.children))):
            return self._applied(expression, None)
        by_fold = [self._applied(expression, fold) for fold in range(FOLDS)]
        size = self.table.size
        pooled = concatenate_columns([found.column for found in by_fold])
        if expression.valued:
            pooled.amounts = np.concatenate([found.column.amounts for found in by_fold])
        column = pooled.take(self._folds.astype(np.int64) * size + np.arange(size))
        column = as_test(column) if expression.kind is Kind.TEST else column
        frame = by_fold[0].frame
        if frame is not None and frame.bags == getattr(by_fold[1].frame, "bags", None):
            return Evaluated(Column(column.codes, column.values, frame.offsets, column.amounts), frame)
        return Evaluated.fresh(column)

    def _applied(self, expression: Call | Member, without_fold: int | None) -> Evaluated:
        def members(of: Any) -> frozenset[Any]:
            fold = without_fold if without_fold is not None and reads_label(of) else None
            return self.learnt.members(of, self.sight if self.training else None, fold)

        if isinstance(expression, Member):
            operand = self.evaluate(expression.operand)
            truths = list(map(members(expression.members).__contains__, operand.column.values))
            return Evaluated(as_test(operand.column, truths), operand.frame)
        bound = self.learnt.bound(expression, self.tally if self.training else None)
        return bound.apply([self.evaluate(argument) for argument in bound.inputs], self.table, members)


def _operated(expression: Expr, columns: list[Column]) -> Column:
    match expression:
        case Compare(operator="="):
            truths = operations.equal(*columns)
            return Column(truths.codes, truths.values, truths.offsets, columns[0].amounts)
        case Compare():
            distinct, shares = combined(
                columns if len(columns[1].values) != 1 or columns[1].codes.any() else columns[:1]
            )
            right = shares[1] if len(shares) > 1 else [columns[1].values[0]] * len(shares[0])
            return as_test(distinct, list(map(_ORDERS[expression.operator], shares[0], right)))
        case Match():
            import regex

            with blaming("~", expression):
                search = regex.compile(expression.pattern).search
                found = [search(text, timeout=PATTERN_SECONDS) is not None for text in columns[0].values]
            return as_test(columns[0], found)
        case Not():
            return operations.negated(columns[0])
        case Or():
            return operations.connected(columns, deciding=True)
    assert isinstance(expression, And)
    kinds = list(zip(expression.operands, columns, strict=True))
    guards = [as_test(column) if part.valued else column for part, column in kinds if part.kind is Kind.TEST]
    values = [column for part, column in kinds if part.kind is not Kind.TEST]
    result = operations.paired(values) if values else operations.connected(guards, deciding=False)
    codes = result.codes
    if values and guards:
        codes = np.where(operations.connected(guards, deciding=False).codes == 1, codes, np.int32(MISSING))
    return Column(codes, result.values, result.offsets, operations.product_of_amounts(columns))
