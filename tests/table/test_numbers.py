"""Floats skip their text, and must behave as if they had not."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import featurelang
from featurelang.runtime import DataError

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
