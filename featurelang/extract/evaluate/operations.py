"""The language's operators, on columns that are already lined up."""

import operator
from collections.abc import Sequence
from functools import reduce
from math import nan

import numpy as np

from featurelang.runtime import MISSING, Array, Floats
from featurelang.sparse import index_rows
from featurelang.table import Column, NumberColumn, Value
from featurelang.table.numbers import Numerals, as_numbers, code_numbers, listed_numbers, number_in

TRUTHS = (False, True)
"""The values of every test, so that its codes are 0, 1 and MISSING."""
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def truth_column(truths: Array, missing: Array, like: Column) -> Column:
    return Column(np.where(missing, np.int32(MISSING), truths), TRUTHS, like.offsets)


def as_test(column: Column, truths: Sequence[Value] | None = None) -> Column:
    """`column` as a test, each value being true or false by `truths`. A marker is false."""
    truths = column.values if truths is None else truths
    # Two more entries serve the markers, clipped to -2, and MISSING.
    table = np.array([*[MISSING if x is None else 1 if x else 0 for x in truths], 0, MISSING], np.int32)
    return Column(table[np.maximum(column.codes, -2)], TRUTHS, column.offsets, column.amounts)


def combined(columns: Sequence[Column]) -> tuple[Column, list[Sequence[Value]]]:
    """Codes for the distinct combinations of the columns' values, and each column's share of them.

    Where any is missing so is the combination. Otherwise the first marker passes through.
    """
    varying = [x for x in columns if len(columns) == 1 or len(x.values) != 1 or np.count_nonzero(x.codes)]
    if len(varying) <= 1:
        lead = (varying or columns)[0]
        return lead, [x.values if x is lead else [*x.values] * len(lead.values) for x in columns]
    codes = np.array([column.codes for column in columns])
    ids, keys = index_rows(np.maximum(codes, MISSING))
    absent = np.flatnonzero(ids < 0)
    lacking = codes[:, absent]
    first_marker = lacking[(lacking < MISSING).argmax(axis=0), np.arange(len(absent))]
    ids[absent] = np.where((lacking == MISSING).any(axis=0), MISSING, first_marker)
    shares: list[Sequence[Value]] = [
        list(map(column.values.__getitem__, part))
        for column, part in zip(columns, keys.T.tolist(), strict=True)
    ]
    return Column(ids, range(len(keys)), columns[0].offsets), shares


def missing_as_none(columns: Sequence[Column], among: list[int]) -> list[Column]:
    """With None as a value in the rows that have no marker, and a value in a column `among` them."""
    codes = np.array([column.codes for column in columns])
    gaps = (codes == MISSING) & (codes[among] >= 0).any(axis=0) & (codes >= MISSING).all(axis=0)
    return [
        Column(np.where(gap, np.int32(len(x.values)), x.codes), [*x.values, None], x.offsets)
        if gap.any()
        else x
        for x, gap in zip(columns, gaps, strict=True)
    ]


def equal(left: Column, right: Column) -> Column:
    """A marker equals the same marker. The amounts are those of the left side."""
    amounts = left.amounts
    if len(right.values) > len(left.values):
        left, right = right, left
    known = {value: code for code, value in enumerate(right.values)}
    unmatched = len(known)
    in_right = np.array([known.get(value, unmatched) for value in left.values], np.int32)
    missing = (left.codes == MISSING) | (right.codes == MISSING)
    truths = truth_column(left.translate(in_right) == right.codes, missing, left)
    return Column(truths.codes, TRUTHS, truths.offsets, amounts)


def ordered(sign: str, left: Column, right: Column) -> Column:
    """`left < right` and its kin, on numbers. With a marker it is false."""
    missing = (left.presence() == MISSING) | (right.presence() == MISSING)
    return truth_column(_ORDERS[sign](left.numbers(), right.numbers()), missing, left)


def negated(test: Column) -> Column:
    return truth_column(test.codes == 0, test.codes == MISSING, test)


def connected(tests: Sequence[Column], deciding: bool) -> Column:
    """`|` when one true operand decides, `&` when one false does. Undecided, a missing operand wins."""
    decided = np.zeros(len(tests[0].codes), bool)
    missing = decided.copy()
    for test in tests:
        decided |= test.codes == deciding
        missing |= test.codes == MISSING
    return truth_column(decided == deciding, missing & ~decided, tests[0])


def conjoined(values: Sequence[Column], guards: Sequence[Column]) -> Column:
    """`&`: the tuples of the values where every guard is true, or a test if there are no values."""
    if not values:
        return connected(guards, deciding=False)
    tuples = values[0] if len(values) == 1 else _paired(values)
    if not guards:
        return tuples
    passes = connected(guards, deciding=False).codes == 1
    return Column(np.where(passes, tuples.codes, np.int32(MISSING)), tuples.values, tuples.offsets)


def _paired(columns: Sequence[Column]) -> Column:
    """Inside a tuple, a marker is a value like any other."""
    ids, keys = index_rows(np.array([column.codes for column in columns]))
    parts = [Column(codes, column.values).decode() for column, codes in zip(columns, keys.T, strict=True)]
    return Column(ids, list(zip(*parts, strict=True)), columns[0].offsets)


def product_of_amounts(columns: Sequence[Column]) -> Floats | None:
    amounts = [column.amounts for column in columns if column.amounts is not None]
    if len(amounts) < 2:
        return amounts[0] if amounts else None
    with np.errstate(over="ignore", invalid="ignore"):  # What is too large is refused later.
        return reduce(np.multiply, amounts)


def plain_numbers(texts: Column) -> Column | None:
    """The numbers that a column already holds, if none is infinite."""
    if not isinstance(texts, NumberColumn):
        return None
    numbers = np.ascontiguousarray(texts.view)
    return None if np.isinf(numbers).any() else NumberColumn(numbers, as_numbers)


def numbers_in(texts: Column) -> Column:
    """The numbers that the texts spell. Any other text, and infinity, becomes missing."""
    if isinstance(texts.values, Numerals):
        numbers = texts.values.numbers
    else:
        numbers = np.fromiter(map(number_in, texts.values), np.float64, len(texts.values))
    codes, distinct = code_numbers(np.where(np.isinf(numbers), nan, numbers))
    return Column(texts.translate(codes), listed_numbers(distinct), texts.offsets, texts.amounts)


def amounts_as_numbers(column: Column) -> Column:
    assert column.amounts is not None
    numbers, inverse = np.unique(column.amounts + 0.0, return_inverse=True)
    codes = np.where(column.codes < 0, column.codes, inverse.astype(np.int32))
    return Column(codes, listed_numbers(numbers), column.offsets)


def numbers_as_amounts(numbers: Column) -> Column:
    """The one value True, with each number as its amount."""
    codes = numbers.presence()
    return Column(codes, (True,), numbers.offsets, np.where(codes < 0, 0.0, numbers.numbers()))
