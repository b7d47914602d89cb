import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LogisticRegression

import featurelang
from featurelang.runtime import DataError

SPEC = "label: y\npenalty: l2(0.5)\noptimizer: lbfgs(tolerance=1e-7)\ndense(v)\n"
VECTORS = np.random.default_rng(0).normal(size=(90, 6)).astype(np.float32)
VECTORS[0], VECTORS[1, :3] = 0, 0.5
LABELS = ["abc"[x] for x in VECTORS[:, :3].argmax(axis=1)]
RECORDS = [{"v": v, "y": y} for v, y in zip(VECTORS.tolist(), LABELS, strict=True)]


def grid(model, data):
    return np.array([list(row.values()) for row in model.predict_proba(data)])


@pytest.fixture(scope="module")
def model():
    return featurelang.train(SPEC, RECORDS)


def test_it_is_logistic_regression_on_the_vectors(model, tmp_path):
    peer = LogisticRegression(fit_intercept=False, tol=1e-8).fit(VECTORS.astype(float), LABELS)
    model.save(tmp_path / "m.flm")
    loaded = featurelang.load(tmp_path / "m.flm")
    assert grid(loaded, VECTORS) == pytest.approx(peer.predict_proba(VECTORS), abs=2e-3)
    assert loaded.predict({"v": VECTORS}) == list(peer.predict(VECTORS))
    assert loaded.predict({"v": VECTORS[5]}) == peer.predict(VECTORS)[5]
    assert grid(loaded, [{"v": None}]) == pytest.approx(np.full((1, 3), 1 / 3))


def test_every_source_gives_the_same_model_and_spells_no_number(model, tmp_path, monkeypatch):
    monkeypatch.setattr("featurelang.table.numbers.numeral", None)
    halves = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    for path, records in zip(halves, (RECORDS[:40], RECORDS[40:]), strict=True):
        path.write_text("".join(json.dumps(x) + "\n" for x in records))
    kinds = pa.list_(pa.float32()), pa.list_(pa.float32(), 6), pa.large_list(pa.float64())
    frames = [pa.table({"v": pa.array(VECTORS.tolist(), kind), "y": LABELS}) for kind in kinds]
    pq.write_table(frames[1], parquet := tmp_path / "x.parquet")
    pairs = list(zip(VECTORS, LABELS, strict=True))
    for data in (halves, parquet, *frames, frames[0].to_pandas(), {"v": VECTORS, "y": LABELS}, pairs):
        assert grid(featurelang.train(SPEC, data), VECTORS) == pytest.approx(grid(model, RECORDS), abs=1e-3)
    assert featurelang.compare(SPEC, halves, folds=3).base.score > 0.7


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        ([1.0, 2.0], "the length 2, where those of training have 6"),
        ([], "the length 0"),
        (7, "the length 1"),
        ([0, 0, np.nan, 0, 0, 0], "NaN or no value at place 3"),
        ([None, 0, 0, 0, 0, 0], "NaN or no value at place 1"),
        (np.array([0, np.inf, 0, 0, 0, 0]), "not a finite number"),
        ([0, "x", 0, 0, 0, 0], "not a finite number"),
        ([[1, 2, 3], [4, 5, 6]], "holds a value of type list"),
    ],
)
def test_a_bad_vector_is_named(model, vector, message):
    data = [RECORDS[0], {"v": vector, "y": "a"}, *RECORDS]
    for work in (model.predict, lambda data: featurelang.train(SPEC, data)):
        with pytest.raises(DataError, match=message) as caught:
            work(data)
        assert caught.value.where == "example 2"


def test_vectors_of_another_model_are_refused(model):
    with pytest.raises(DataError, match="the length 7"):
        model.predict(np.ones((2, 7)))
