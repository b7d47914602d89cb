"""Evaluating expressions on a table: what each kind of node gives, from the nodes under it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from featurelang.extract.evaluate import operations
from featurelang.extract.evaluate.bag_frames import Evaluated, align
from featurelang.extract.evaluate.functions import Tally
from featurelang.extract.evaluate.learning import FOLDS, Learnt, MemberFolds, reads_label
from featurelang.extract.evaluate.operations import amounts_as_numbers, as_test
from featurelang.extract.evaluate.patterns import match_test
from featurelang.extract.evaluate.shifts import shift_column, unshifted
from featurelang.extract.families import Plain, counts_values, rescales, without_literals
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
    SetExpr,
)
from featurelang.language.signatures import Kind
from featurelang.runtime import MISSING, Array, DataError, LimitError, Offsets, nearest
from featurelang.table import Column, Table, Value, code_of_marker, concatenate_columns


class Learner(Protocol):
    """What sets and functions ask of the training data, when they have not yet learnt."""

    @property
    def folds(self) -> Array:
        """The fold of each row."""

    def tally(self, expression: Expr, distinct: bool = True, adjacent: bool = False) -> Tally:
        """Unless its values must be `distinct`, they may be an array with each example's number.

        With `adjacent` it has the neighbours too: those in the bag, or else those in the sequence.
        """

    def is_bag(self, expression: Expr) -> bool: ...

    def member_folds(self, members: LearntSet) -> MemberFolds: ...


class Evaluator:
    """Gives the values of expressions on a table. Each distinct subexpression is evaluated once."""

    def __init__(self, table: Table, learnt: Learnt) -> None:
        self.table = table
        self.learnt = learnt
        self._evaluated: dict[Expr, Evaluated] = {}
        self._assumed: dict[Expr, Evaluated] = {}

    @property
    def learner(self) -> Learner | None:
        """None outside training, where only what is already learnt can be used."""
        return None

    @property
    def starts(self) -> Offsets:
        """The sequences. Independent rows are each a sequence."""
        return np.arange(self.table.size + 1) if self.table.starts is None else self.table.starts

    @property
    def fields(self) -> Mapping[Any, Column]:
        """The columns that are the values of their fields, so that they need no evaluating."""
        return {} if self._assumed else self.table.columns

    def column(self, expression: Expr) -> Column:
        return self.evaluate(expression).column

    def evaluate(self, expression: Expr) -> Evaluated:
        if (found := self._evaluated.get(expression)) is None:
            try:
                found = self._evaluated[expression] = _compute(expression, self)
            except LimitError as error:
                error.where = error.where or expression.span
                raise
        return found

    def assume(self, expression: Expr, column: Column) -> None:
        """Gives `expression` these values."""
        self._evaluated[expression] = self._assumed[expression] = Evaluated.fresh(column)

    def assume_values(self, expression: Expr, values: Sequence[Value]) -> None:
        """Gives `expression` one of these in each row. None is missing."""
        column = Column.of(values)
        self.assume(expression, as_test(column) if expression.kind is Kind.TEST else column)


def _compute(node: Expr, evaluator: Evaluator) -> Evaluated:
    if any(node.input_offsets) and (moved := _moved(node, evaluator)) is not None:
        return moved
    match node:
        case Field():
            return Evaluated.fresh(_field(node, evaluator.table))
        case Label():
            return evaluator.evaluate(node.source.shifted(node.offset))
        case Constant():
            return Evaluated(_constant(node, evaluator.table.size))
        case Convert() if node.operand.valued:
            return _amounts(node.operand, evaluator)
        case Convert():
            return _converted(node, evaluator)
        case Plain():
            whole = evaluator.evaluate(node.operand)
            return Evaluated(replace(whole.column, amounts=None), whole.frame)
        case Call() if node.valued and _counts_a_literal(node):
            # `tfidf(W="a")` has the amounts of `tfidf(W)`.
            general = without_literals(node)
            (chosen, whole_bag), frame = align(list(map(evaluator.evaluate, (node.arguments[0], general))))
            return Evaluated(replace(chosen, amounts=whole_bag.amounts), frame)
        case Call() | Member() if evaluator.learner and any(map(reads_label, node.children)):
            return _by_fold(node, evaluator)
        case Call() | Member():
            return _applied(node, evaluator)
    columns, frame = align([evaluator.evaluate(child) for child in node.children])
    return Evaluated(_operated(node, columns), frame)


@lru_cache(maxsize=4096)
def _counts_a_literal(call: Call) -> bool:
    return counts_values(call) and without_literals(call) != call


def _moved(node: Expr, evaluator: Evaluator) -> Evaluated | None:
    """The node's values by shifting those at offset 0, where that gives the same."""
    base, by = unshifted(node)
    if not by:
        return None
    whole = evaluator.evaluate(base)
    is_source = isinstance(base, Field) or (isinstance(base, Call) and base.function.sequential)
    if whole.frame is not None and not is_source:
        return None  # A function of a shifted bag must share that bag's elements.
    moved = shift_column(whole.column, evaluator.starts, by)
    return Evaluated.fresh(as_test(moved) if base.kind is Kind.TEST and not base.valued else moved)


def _field(field: Field, table: Table) -> Column:
    if (column := table.columns.get(field.name)) is None:
        where = table.locate(0) if table.size else field.span
        raise DataError(f"the data has no field {field.name}", where, nearest(field.name, table.field_names))
    return column


def _constant(constant: Constant, size: int) -> Column:
    if isinstance(constant.value, Marker):
        return Column(np.full(size, code_of_marker(constant.value), np.int32), [])
    column = Column(np.zeros(size, np.int32), [constant.value])
    return as_test(column) if constant.kind is Kind.TEST else column


def _converted(conversion: Convert, evaluator: Evaluator) -> Evaluated:
    operand = evaluator.evaluate(conversion.operand)
    column = operand.column
    if conversion.to is Kind.TEXT:
        return Evaluated(column.with_values(map(render_literal, column.values)), operand.frame)
    if (plain := operations.plain_numbers(column)) is not None:
        return Evaluated(plain)
    numbers = operations.numbers_in(column)
    if not (lost := (numbers.codes < 0) & (column.codes >= 0)).any():
        return Evaluated(numbers, operand.frame)
    filled = as_test(column, [bool(text.strip()) for text in column.values]).codes == 1
    for position in np.flatnonzero(lost & filled)[:1]:
        row = position if operand.frame is None else operand.frame.rows[position]
        text = render_literal(column.values[column.codes[position]][:60])
        message = f"{render(conversion.operand)} is {text}, which is not a finite number"
        raise DataError(message, evaluator.table.locate(int(row)), "Correct it, or leave the cell empty.")
    return Evaluated(numbers, operand.frame)


def _amounts(source: Expr, evaluator: Evaluator) -> Evaluated:
    """The amounts of a real-valued expression as plain numbers."""
    if isinstance(source, Call) and rescales(source):
        number = Convert(source.arguments[0], Kind.NUMBER)
        source = replace(source, arguments=(number, *source.arguments[1:]))
    found = evaluator.evaluate(source)
    column = found.column
    if source.kind is not Kind.TEST:
        return Evaluated(amounts_as_numbers(column), found.frame)
    truths = as_test(column).codes
    if not counts_values(source):
        codes = np.where((truths == 0) & (column.codes >= 0), np.int32(MISSING), column.codes)
        return Evaluated(amounts_as_numbers(replace(column, codes=codes)), found.frame)
    # `count(W="a")` is one number for the example: 0 where no element passes, unless all are missing.
    assert column.amounts is not None
    size = evaluator.table.size
    rows = np.arange(size) if found.frame is None else found.frame.rows
    codes, amounts = np.zeros(size, np.int32), np.zeros(size)
    codes[rows] = MISSING
    codes[rows[truths != MISSING]] = 0
    amounts[rows[truths == 1]] = column.amounts[truths == 1]
    return Evaluated(amounts_as_numbers(Column(codes, (), None, amounts)))


def _by_fold(node: Call | Member, evaluator: Evaluator) -> Evaluated:
    """A node with a set that reads the label, so that no training example may see its own fold's part."""
    versions = [_applied(node, evaluator, fold) for fold in range(FOLDS)]
    size = evaluator.table.size
    pooled = concatenate_columns([version.column for version in versions])
    if node.valued:
        pooled.amounts = np.concatenate([version.column.amounts for version in versions])
    assert evaluator.learner is not None
    column = pooled.take(evaluator.learner.folds.astype(np.int64) * size + np.arange(size))
    column = as_test(column) if node.kind is Kind.TEST and not node.valued else column
    frame, other = versions[0].frame, versions[1].frame
    if frame is not None and other is not None and frame.bags == other.bags:
        return Evaluated(replace(column, offsets=frame.offsets), frame)
    return Evaluated.fresh(column)


def _applied(node: Call | Member, evaluator: Evaluator, without_fold: int | None = None) -> Evaluated:
    learnt, learner = evaluator.learnt, evaluator.learner

    def members(of: SetExpr) -> frozenset[Any]:
        fold = without_fold if without_fold is not None and reads_label(of) else None
        return learnt.members(of, learner.member_folds if learner else None, fold)

    if isinstance(node, Member):
        assert isinstance(node.members, SetExpr)
        operand = evaluator.evaluate(node.operand)
        truths = list(map(members(node.members).__contains__, operand.column.values))
        return Evaluated(as_test(operand.column, truths), operand.frame)
    bound = learnt.bound(node, learner.tally if learner else None)
    operands = list(map(evaluator.evaluate, bound.inputs))
    if bound.function.tells_bags:
        operands[0] = _as_in_training(node, operands[0], evaluator)
    return bound.apply(operands, evaluator.table, members, remembers=learner is None)


def _as_in_training(call: Call, operand: Evaluated, evaluator: Evaluator) -> Evaluated:
    """The first argument as a bag if it was one in training, whatever this batch happens to hold."""
    argument, column = call.arguments[0], operand.column
    was_bag = evaluator.learnt.was_bag(argument, evaluator.learner.is_bag if evaluator.learner else None)
    if was_bag and column.offsets is None:
        return Evaluated.fresh(replace(column, offsets=np.arange(len(column) + 1)))
    if was_bag is False and column.offsets is not None:
        row = int(np.argmax(np.diff(column.offsets) != 1))
        message = f"{render(argument)} is a list here, but {call.function.name} was trained on plain text"
        raise DataError(message, evaluator.table.locate(row), "Give it in the form that training had.")
    return operand


def _operated(node: Expr, columns: list[Column]) -> Column:
    match node:
        case Compare(operator="="):
            return operations.equal(*columns)
        case Compare():
            return operations.ordered(node.operator, *columns)
        case Match():
            return as_test(columns[0], match_test(node)(columns[0].values))
        case Not():
            return operations.negated(columns[0])
        case Or():
            return operations.connected(columns, deciding=True)
    assert isinstance(node, And)
    parts = list(zip(node.operands, columns, strict=True))
    guards = [as_test(column) if part.valued else column for part, column in parts if part.kind is Kind.TEST]
    conjoined = operations.conjoined([column for part, column in parts if part.kind is not Kind.TEST], guards)
    return Column(
        conjoined.codes, conjoined.values, conjoined.offsets, operations.product_of_amounts(columns)
    )
