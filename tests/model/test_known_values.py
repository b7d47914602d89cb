"""One table must give the same answers whichever way it comes."""

import datetime as dt
import json
import pickle
import warnings
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import featurelang
from featurelang.model.loading import load_bytes
from featurelang.runtime import FeaturelangWarning
from featurelang.sklearn import Classifier, Vectorizer
from featurelang.table.spellings import typed_value

pytestmark = pytest.mark.filterwarnings("error::featurelang.runtime.FeaturelangWarning")

PAIRS = {
    "booleans": pd.Series([True, False]),
    "whole floats": pd.Series([3.0, 1e20]),
    "singles": pd.Series([0.1, 2.7], dtype="float32"),
    "decimals": pd.Series([Decimal("3.50"), Decimal("4.00")]),
    "dates": pd.Series(pd.to_datetime(["2020-01-02", "2021-03-04"])),
    "moments": pd.Series(pd.to_datetime(["2020-01-02 03:04:05.5", "2020-01-02 03:04:06.0"], utc=True)),
    "times": pd.Series([dt.time(3, 4), dt.time(13, 4, 5)]),
    "durations": pd.Series(pd.to_timedelta(["1 days", "90 min"])),
}


def forms(frame, folder):
    """The table in each form that pandas, Polars and Arrow give it."""
    frame.to_csv(folder / "pandas.csv", index=False)
    frame.to_parquet(folder / "table.parquet")
    arrow = pa.Table.from_pandas(frame)
    records = [{name: frame[name].to_numpy()[row] for name in frame} for row in range(len(frame))]
    (folder / "table.jsonl").write_text(
        "".join(json.dumps(x, default=str) + "\n" for x in frame.astype(str).to_dict("records"))
    )
    found = [frame, arrow, pl.from_arrow(arrow), records, *sorted(folder.iterdir())]
    if frame["x"].dtype.kind != "m":  # Polars writes no durations.
        pl.from_arrow(arrow).write_csv(folder / "polars.csv")
        found.append(folder / "polars.csv")
    return found


def as_released(model):
    """As read from a file that stores no known values."""
    return load_bytes(bytes(replace(model, known_values=None)))


@pytest.mark.parametrize("kind", PAIRS)
def test_every_form_of_a_table_agrees_with_every_other(kind, tmp_path):
    values = PAIRS[kind].iloc[[0, 1, 1] * 12].reset_index(drop=True)
    every = forms(pd.DataFrame({"x": values, "y": values}), tmp_path)
    for training in every:
        model = featurelang.train("label: y\nx", training)
        expected = model.predict_proba(training)
        for stored in (load_bytes(bytes(model)), as_released(model)):
            for data in every:
                assert stored.predict_proba(data) == expected
                assert stored.evaluate(data).accuracy == 1


@pytest.mark.parametrize("estimator", ["maxent", "naive_bayes", "knn(k=1)"])
@pytest.mark.parametrize(
    "template", ["x", "x & z", "x=3", "x=3.00", "x in {3, 5}", 'x in lines("xs.txt")', "x=z(c)"]
)
def test_literals_and_estimators(template, estimator, tmp_path):
    (tmp_path / "xs.txt").write_text("3e0\n")
    (tmp_path / "a.fl").write_text(f"label: y\nmodel: {estimator}\nbias\n{template}\n")
    frame = pd.DataFrame({"x": [3.0, 4.0] * 20, "z": 3, "y": ["a", "b"] * 20})
    frame.to_csv(tmp_path / "a.csv", index=False)
    for training in (frame, tmp_path / "a.csv"):
        model = featurelang.train(tmp_path / "a.fl", training)
        assert [model.evaluate(data).accuracy for data in (frame, tmp_path / "a.csv")] == [1, 1]


@pytest.mark.parametrize("written", ["true", "True", "TRUE"])
def test_a_boolean_literal_as_a_feature_and_as_a_label(written):
    text = "flag,y\n" + "TRUE,True\nFALSE,False\n" * 20
    frame = pd.DataFrame({"flag": [True, False] * 20, "y": [True, False] * 20})
    spec = f"data: csv\nlabel: y\nflag={written} & y={written}\nbias"
    for training in (text, frame):
        model = featurelang.train(spec, training)
        assert [model.evaluate(data).accuracy for data in (text, frame)] == [1, 1]
    assert Classifier(spec).fit(frame[["flag"]], frame["y"]).score(frame[["flag"]], frame["y"]) == 1


def test_functions_see_the_spelling_of_training():
    model = featurelang.train("data: csv\nlabel: y\nshape(x)", "x,y\n" + "3.0,a\n45,b\n" * 9)
    assert model.predict([{"x": 3}, {"x": 45.0}]) == ["a", "b"]


def test_a_comparison_reads_a_single_as_a_file_spells_it():
    frame = pd.DataFrame({"x": np.float32([0.1, 0.2] * 9), "y": ["a", "b"] * 9})
    model = featurelang.train("data: csv\nlabel: y\nbias\nx > 0.1", frame.to_csv(index=False))
    assert model.evaluate(frame).accuracy == 1


def test_a_single_that_an_earlier_model_spelt_as_a_double():
    rows = [{"x": float(np.float32(x)), "y": y} for x, y in [(0.1, "a"), (0.2, "b")] * 9]
    model = as_released(featurelang.train("data: csv\nlabel: y\nx", rows))
    assert (
        model.predict("x\n0.2\n0.1\n")
        == model.predict(pd.DataFrame({"x": np.float32([0.2, 0.1])}))
        == ["b", "a"]
    )


def test_codes_and_distinct_spellings_stay_apart():
    model = featurelang.train("data: csv\nlabel: y\nx", "x,y\n" + "007,a\n8,b\n1.1,c\n1.10,d\n" * 9)
    assert model.predict("x\n007\n8.0\n1.1\n1.10\n") == ["a", "b", "c", "d"]
    seven, eight, unknown = model.predict_proba([{"x": 7}, {"x": "008"}, {"x": "other"}])
    assert seven == eight == unknown


@pytest.mark.parametrize("template", ["word", "lower(word)\nword=3", "word in {3, True}\nshape(word)"])
def test_words_stay_as_they_are_spelt(template):
    sentence = [("It", "P"), ("is", "V"), ("True", "A"), ("of", "I"), ("3", "N"), ("men", "S")]
    spec = f"data: columns(word, tag)\nlabel: tag\nmodel: crf\n{template}"
    model = featurelang.train(spec, [sentence] * 5)
    for stored in (model, as_released(model)):
        assert stored.predict_proba(["3.0"]) == stored.predict_proba(["7.0"]) != stored.predict_proba(["3"])
        assert stored.predict_proba(["False"]) == stored.predict_proba(["Falsy"])
    if template == "word":
        assert model.predict_proba(["true"]) == model.predict_proba(["other"])


def test_texts_with_one_value():
    groups = [
        ["1", "1.0", "+1", "1.", "1e0", "10E-1"],
        ["true", "True", "TRUE"],
        ["0", "-0.0", "0E-10"],
        ["9007199254740993", "9007199254740993.0"],
        ["9007199254740992"],
        ["2020-01-02", "2020-01-02 00:00:00", "2020-01-02T00:00:00.000000000"],
        ["2020-01-02T00:00:00Z", "2020-01-02 01:00:00+01:00"],
        ["1 days", "1 day, 0:00:00", "1 days 00:00:00"],
    ]
    values = [set(map(typed_value, group)) for group in groups]
    assert list(map(len, values)) == [1] * len(groups) and len(set.union(*values) - {None}) == len(groups)
    assert set(map(typed_value, ["", "007", "01.5", "1_0", "٣", "tRue", "2020-13-01", "1\n", "nan"])) == {
        None
    }


def test_a_vectorizer_keeps_its_spellings():
    fitted = Vectorizer("x\nflag=true").fit([{"x": "3.0", "flag": "True"}, {"x": "4.0", "flag": "False"}])
    matrix = pickle.loads(pickle.dumps(fitted)).transform([{"x": 3, "flag": True}, {"x": 5, "flag": False}])
    assert matrix.sum(axis=1).tolist() == [[2], [0]]


ROWS = [{"colour": colour, "size": 1.5, "text": "a b", "y": colour} for colour in ["red", "blue"] * 20]


@pytest.mark.parametrize("stored", [lambda model: model, as_released])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"colour": None, "color": "red"}, "reads colour, and no example has a value for it"),
        ({"size": float("nan")}, "reads size, and no example has a value for it"),
        ({"text": None}, "reads text, and no example has a value for it"),
        ({"colour": "RED"}, "reads colour, and no example has a value that it knows"),
    ],
)
def test_a_field_that_tells_nothing_draws_a_warning(change, message, stored):
    model = stored(featurelang.train("label: y\ncolour\nreal(size)\nwords(text)", ROWS))
    rows = [{key: value for key, value in (row | change).items() if value is not None} for row in ROWS]
    with pytest.warns(FeaturelangWarning, match=message):
        model.predict(rows)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(rows[:5])
        model.predict([*rows, ROWS[0]])
        model.predict([row | {"text": "b a", "size": 9} for row in ROWS])
