"""Python's values as columns, against spelling each cell by itself."""

import random
from collections import OrderedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from featurelang.runtime import DataError
from featurelang.table import table_from_python
from featurelang.table.python.values import text_of

POOLS = [
    [
        "a",
        "b",
        "",
        "e\u0301",
        "\xe9",
        "\ud800",
        "x\0y",
        "a\0",
        "seven77",
        "seven778",
        "\u4e2d\u6587",
        "\u4e2d\u6587a!",
        None,
        float("nan"),
    ],
    [0.5, -0.0, 0, 3, 3.0, -1, -1.0, np.float64(2.5), 2**53 - 1, float("inf"), None, float("nan")],
    [1, 2**53, 2**53 + 1, 10**400, None],
    ["1", 1, 1.0, True, False, 0, np.str_("a"), np.int8(4), None],
    [None],
]
FIELDS = tuple("abcde")


def random_rows(seed):
    chance = random.Random(seed)
    return [tuple(map(chance.choice, POOLS)) for _ in range(chance.choice([2, 3, 200]))]


def cells(table):
    return list(zip(*(table.columns[name].decode() for name in FIELDS), strict=True))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("form", [tuple, list, dict, OrderedDict])
def test_every_form_of_row_gives_the_text_of_its_cells(seed, form):
    rows = random_rows(seed)
    data = [form(row if form in (tuple, list) else zip(FIELDS, row, strict=True)) for row in rows]
    table = table_from_python(data, FIELDS, FIELDS)
    assert cells(table) == [tuple(map(text_of, row)) for row in rows]
    assert all(len(set(column.values)) == len(column.values) for column in table.columns.values())


def test_a_key_that_only_a_later_record_has():
    table = table_from_python([{"a": "x", "b": 1}, {"A": "y", "c": "z"}, {"b": 2, "a": "w"}], None, None)
    assert table.field_names == ("a", "b", "A", "c")
    assert table.columns["c"].decode() == [None, "z", None]
    assert table_from_python([{"a": "x"}, {"A": "y"}], None, ("a",)).columns["a"].decode() == ["x", "y"]


def test_a_short_row_is_refused_with_its_place():
    with pytest.raises(DataError, match="1 values, where the first example has 2") as refusal:
        table_from_python([("a", "b")] * 99 + [("a",)], ("x", "y"), ("x", "y"))
    assert refusal.value.where == "example 100"


@pytest.mark.parametrize("texts", [["b", "e\u0301", "", "\xe9", "b"], ["b", None, "a", "a"], ["", ""]])
def test_arrow_text_in_slices_and_chunks(texts):
    arrow = pa.table({"x": pa.chunked_array([["skipped", *texts[:1]], texts[1:]])})
    whole = arrow.combine_chunks().slice(1)
    for frame in (arrow.slice(1), whole, pd.DataFrame({"x": ["skipped", *texts]}).iloc[1:]):
        assert table_from_python(frame, None, ("x",)).columns["x"].decode() == list(map(text_of, texts))


@pytest.mark.parametrize(
    "kinds", [["float64"] * 9, ["str"] * 9, ["float32", "Float64", "object", "float64"] * 3]
)
def test_a_wide_frame(kinds):
    values = np.random.default_rng(0).choice([0.5, 2, -1.25, np.nan], (20, len(kinds)))
    frame = pd.DataFrame({f"x{at}": pd.Series(values[:, at]).astype(kind) for at, kind in enumerate(kinds)})
    for wanted in (None, tuple(frame.columns[:0:-1])):
        columns = table_from_python(frame, None, wanted).columns
        assert list(columns) == list(wanted or frame.columns)
        assert all(columns[name].decode() == list(map(text_of, frame[name].tolist())) for name in columns)
