"""Floats skip their text, and must behave as if they had not."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import featurelang
from featurelang.plugin import Numbers, Real, Tally, default_registry
from featurelang.runtime import DataError
from featurelang.table import Column, column_of_values, record_columns

NUMBERS = [0.5, -0.0, 3.0, None, 0.0, 1e-7, float("nan"), 0.5]
TEXTS = ["0.5", "0", "3", None, "0", "1e-07", None, "0.5"]
LABELS = list("abababba")
SPEC = "label: y\nx\nreal(x)\nstandard(x)\nbins(x, 2)\nx > 0.1\nlength(x)"


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize("form", [records, pd.DataFrame, pa.table])
def test_floats_give_the_model_that_their_text_does(form, tmp_path):
    data, spelt = form({"x": NUMBERS, "y": LABELS}), records({"x": TEXTS, "y": LABELS})
    featurelang.train(SPEC, data).save(tmp_path / "numbers.flm")
    model, expected = featurelang.load(tmp_path / "numbers.flm"), featurelang.train(SPEC, spelt)
    assert model.weights() == pytest.approx(expected.weights(), abs=1e-6)
    assert model.predict_proba(data) == model.predict_proba(spelt)


def test_infinity_is_refused_with_its_place():
    with pytest.raises(DataError, match='"inf", which is not a finite number') as refusal:
        featurelang.train("label: y\nreal(x)", [(1.5, "a"), (np.inf, "b")])
    assert refusal.value.where == "example 2"


@pytest.mark.parametrize("template", ["window(x, 2)", "real(window(x, 1))", "window(x, 1) > 0.1"])
def test_a_window_over_floats_is_the_window_over_their_text(template):
    spec = f"data: columns(x, y)\nlabel: y\n{template}"
    data, spelt = (list(zip(cells, LABELS, strict=True)) for cells in (NUMBERS, TEXTS))
    model, expected = featurelang.train(spec, [data]), featurelang.train(spec, [spelt])
    assert model.weights() == pytest.approx(expected.weights(), abs=1e-6)
    assert expected.predict_proba(data) == expected.predict_proba(spelt)


def test_some_rows_of_floats_keep_the_values_of_all():
    column = column_of_values(np.array([5.0, 1.0, 2.5]), "x", str)
    assert Column(column.take(np.array([2, 1])).codes, column.values).decode() == ["2.5", "1"]


def test_records_take_a_list_of_wanted_fields():
    columns, fields = record_columns([{"x": 1.5, "y": "a"}], ["x"], str)
    assert (list(columns), fields) == (["x"], ("x", "y"))


def lessened(x: Numbers) -> Real:
    numbers = x.numbers()
    numbers -= 1
    return Column(x.presence(), (True,), x.offsets, numbers)


def doubled(x: Numbers) -> Numbers:
    return Column(x.codes, 2 * np.array(x.values), x.offsets)


class AboveMedian:
    takes_repeats = True

    @staticmethod
    def learn(tally: Tally) -> dict:
        tally.values.sort()
        return {"median": float(tally.values[len(tally.values) // 2])}

    def __init__(self, state: dict) -> None:
        self.median = state["median"]

    def __call__(self, x: float) -> bool:
        return x > self.median


@pytest.mark.parametrize("function", [lessened, doubled, AboveMedian])
def test_a_plugin_may_work_on_arrays_and_leaves_the_data_alone(function, monkeypatch):
    monkeypatch.setattr("featurelang.plugin.loading.registry._default", default_registry().copy())
    name = featurelang.register_function(function).__name__
    frame = pd.DataFrame({"x": [4.0, 1.0, 3.0, 2.0], "y": list("abab")})
    spelt, spec = frame.astype(str), f"label: y\n{name}(x)\nreal(x)"
    model, expected = featurelang.train(spec, frame), featurelang.train(spec, spelt)
    assert model.weights() == pytest.approx(expected.weights(), abs=1e-6)
    assert model.predict_proba(frame) == model.predict_proba(spelt)
    assert frame.x.tolist() == [4, 1, 3, 2]
