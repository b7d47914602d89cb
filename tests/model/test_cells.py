"""Blank and padded cells give the same answers in a file as in a frame."""

import json
from dataclasses import replace
from decimal import Decimal
from itertools import permutations

import pandas as pd
import pytest

import featurelang
from featurelang.model.loading import load_bytes
from featurelang.sklearn import Vectorizer

pytestmark = pytest.mark.filterwarnings("error:the model reads", "ignore:.*never fires")

BLANK = {"x": ["", "p", " ", "q"], "n": ["1", "", " ", "2"], "y": ["a", "b", "a", "c"]}
PADDED = {"x": [" p", " q", " r", " p"], "n": [" 1", " 2", " 3", " 1"], "y": [" a", " b", " b", " a"]}


def forms(columns, folder):
    frame = pd.concat([pd.DataFrame(columns)] * 10, ignore_index=True)
    frame.to_csv(folder / "table.csv", index=False)
    frame.to_parquet(folder / "table.parquet")
    records = frame.to_dict("records")
    (folder / "table.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return [frame, records, *sorted(folder.iterdir())]


@pytest.mark.parametrize("columns", [BLANK, PADDED])
@pytest.mark.parametrize("templates", ["x", "missing(x)\nx", 'bias\nx="p"', "bias\nreal(n)", "n"])
def test_every_form_trains_and_answers_alike(columns, templates, tmp_path):
    every, spec = forms(columns, tmp_path), f"label: y\n{templates}"
    expected = featurelang.train(spec, tmp_path / "table.csv").evaluate(tmp_path / "table.csv")
    for training in every:
        model = load_bytes(bytes(featurelang.train(spec, training)))
        for data in every:
            assert model.evaluate(data).log_loss == pytest.approx(expected.log_loss, rel=1e-3)


def test_decimals_in_parquet_meet_the_floats_of_a_frame(tmp_path):
    pd.DataFrame({"x": [Decimal("3.50"), Decimal("4.00")], "y": ["a", "b"]}).to_parquet(
        tmp_path / "a.parquet"
    )
    floats = pd.DataFrame({"x": [3.5, 4.0], "y": ["a", "b"]})
    for training, data in permutations([tmp_path / "a.parquet", floats]):
        assert featurelang.train("label: y\nx", training).predict(data) == ["a", "b"]


def test_a_vectorizer_has_no_column_for_empty_text():
    assert Vectorizer("x").fit_transform(pd.DataFrame(BLANK)).shape == (4, 2)


def test_a_space_stays_a_token():
    sequences = [[{"char": "a", "y": "letter"}, {"char": " ", "y": "space"}, {"char": "", "y": "none"}]]
    model = featurelang.train("label: y\nmodel: crf\nchar\nmissing(char)", sequences * 5)
    assert model.predict([[{"char": " "}, {"char": None}]]) == [["space", "none"]]


def test_a_model_of_the_release_reads_empty_text_as_a_value():
    model = featurelang.train("label: y\nbias\nmissing(x)", pd.DataFrame(BLANK))
    released = load_bytes(bytes(replace(model, known_values=None)))
    assert released.predict_proba([{"x": ""}]) == released.predict_proba([{"x": "p"}])


def test_a_model_of_the_release_finds_its_padded_values(tmp_path):
    frame, *others = forms(PADDED, tmp_path)
    released = load_bytes(bytes(replace(featurelang.train("label: y\nx", frame), known_values=None)))
    assert [released.evaluate(data).accuracy for data in others] == [1] * 4
