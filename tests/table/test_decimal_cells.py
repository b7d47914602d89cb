"""Numbers parsed from bytes, against Python's own `float`."""

import pickle
from dataclasses import replace
from decimal import Decimal, localcontext

import numpy as np
import pytest

from featurelang.table import Column, NumberColumn, concatenate_columns, number_column
from featurelang.table.text import spans_between


def parsed(cells):
    ends = np.cumsum([len(cell.encode()) + 1 for cell in cells]) - 1
    spans = spans_between(ends - [len(cell.encode()) for cell in cells], ends)
    return number_column(",".join(cells).encode(), spans, lambda: Column.of([x or None for x in cells]))


def assert_exact(cells):
    assert parsed(cells).numbers().tolist() == list(map(float, cells))


def test_random_numbers_round_as_python_does():
    chance = np.random.default_rng(0)
    numbers = (chance.normal(size=20_000) * 10.0 ** chance.integers(-25, 25, 20_000)).tolist()
    for form in ("{!r}", "{:.5f}", "{:.17g}", "{:.18e}", "{:+.3E}", "{:.0f}", "{:.19f}"):
        assert_exact(list(map(form.format, numbers)))


def test_numbers_near_a_tie_or_a_power_of_two():
    numbers = [*np.random.default_rng(1).uniform(0, 1000, 3000).tolist(), *(2.0**x for x in range(-20, 62))]
    for digits in (16, 17, 18, 19):
        with localcontext(prec=digits):
            ties = [(Decimal(x) + Decimal(np.nextafter(x, y))) / 2 for x in numbers for y in (0, np.inf)]
        assert_exact(list(map(str, ties)))
    assert_exact(["9007199254740993", "9007199254740993.0", "4503599627370497.5", "4503599627370496.5"])


def test_unusual_spellings():
    assert_exact(
        ["1.", ".5", "+.5e1", "-0", "007", "1e5", "1E-5", "1e+005", "1e-400", "0e999", "1" * 40, " 1"]
    )


@pytest.mark.parametrize(
    "cell",
    ["-", ".", "e5", "1e", "1e+", "1e+-1", "1.2.3", "1_0", "nan", "inf", "1e999", "0x1", '"1"', "1 2", "٣"],
)
def test_any_other_cell_leaves_the_column_as_text(cell):
    column = parsed(["1", cell])
    assert type(column) is Column
    assert column.decode() == ["1", cell]


def test_the_text_stays_as_it_was_spelt():
    column = parsed(["1.50", "", "1.5", "02"])
    assert isinstance(column, NumberColumn)
    np.testing.assert_array_equal(column.numbers(), [1.5, np.nan, 1.5, 2])
    both = concatenate_columns(
        [column.take(np.array([3, 1])), NumberColumn(np.array([[0.0, 2.0]]), 1), column]
    )
    np.testing.assert_array_equal(both.numbers(), [2, np.nan, 2, 1.5, np.nan, 1.5, 2])
    texts = ["02", None, "2", "1.50", None, "1.5", "02"]
    assert pickle.loads(pickle.dumps(both)).decode() == replace(both, amounts=None).decode() == texts
