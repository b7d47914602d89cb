import numpy as np
import pytest

import featurelang
from featurelang.model.file.container import write_state
from featurelang.runtime import ModelFileError, SpecError

MEASURES = {
    "cosine": lambda u, v: u @ v / (np.linalg.norm(u) * np.linalg.norm(v) or 1),
    "dot": lambda u, v: u @ v,
    "jaccard": lambda u, v: u @ v / (u @ u + v @ v - u @ v or 1),
    "dice": lambda u, v: 2 * u @ v / (u @ u + v @ v or 1),
    "euclidean": lambda u, v: 1 / (1 + np.linalg.norm(u - v)),
}
PETS = [
    {"text": "cat purrs", "y": "cat"},
    {"text": "dog barks loudly", "y": "dog"},
    {"text": "dog barks at cat", "y": "dog"},
]
SPEC = "label: y\nmodel: knn(k=2)\nwords(text)\n"


def documents(count, seed):
    """Some words are common and some rare, as the index stores the two kinds differently."""
    rng = np.random.default_rng(seed)
    counts = rng.poisson(2 / np.arange(1, 41), (count, 40)).astype(float)
    sizes, labels = rng.uniform(0.5, 2, count).astype(np.float32), rng.integers(3, size=count)
    records = [
        {
            "bag": [f"w{word}" for word in np.repeat(np.arange(40), own.astype(int))],
            "size": str(size),
            "y": f"y{y}",
        }
        for own, size, y in zip(counts, sizes, labels, strict=True)
    ]
    return records, np.column_stack([counts, sizes]), labels


@pytest.mark.parametrize("weighting", ["similarity", "uniform", "rank"])
@pytest.mark.parametrize("measure", MEASURES)
def test_against_brute_force(measure, weighting):
    (train, vectors, labels), (test, queries, _) = documents(300, 0), documents(70, 1)
    options = f"k=4, measure={measure}, weighting={weighting}, smoothing=0"
    model = featurelang.train(f"label: y\nmodel: knn({options})\ncount(bag)\nreal(size)", train)
    for query, found in zip(queries, model.predict_proba(test), strict=True):
        similarities = np.array([MEASURES[measure](query, vector) for vector in vectors])
        nearest = np.argsort(-similarities)[:4]
        votes = {"similarity": similarities[nearest], "uniform": np.ones(4), "rank": 1 / np.arange(1, 5)}[
            weighting
        ]
        assert list(found.values()) == pytest.approx(
            np.bincount(labels[nearest], votes, 3) / votes.sum(), abs=1e-5
        )


def test_explain_lists_the_nearest_examples(tmp_path):
    featurelang.train(SPEC, PETS).save(tmp_path / "m.flm")
    (found,) = featurelang.load(tmp_path / "m.flm").explain({"text": "cat purrs"})
    first, second = found.reasons
    assert found.label == "cat" and "1 (cat, cosine 1.000)" in first.feature and '"purrs"' in first.feature
    assert "3 (dog, cosine 0.354)" in second.feature
    assert (first.margin, second.margin) == pytest.approx((1 / 1.35355, -0.35355 / 1.35355), abs=1e-4)


def test_with_nothing_in_common_it_gives_the_label_frequencies():
    model = featurelang.train(SPEC.replace("k=2", "k=50"), PETS)
    assert model.predict_proba({"text": "fish"}) == pytest.approx({"cat": 1 / 3, "dog": 2 / 3})
    assert not model.explain({"text": "fish"})[0].reasons
    assert np.isfinite(model.evaluate([{"text": "purrs", "y": "dog"}]).log_loss)


def test_ties_share_the_last_places():
    data = [{"text": "a b", "y": "dog"}, *[{"text": "a", "y": "cat"}] * 2, *[{"text": "a", "y": "dog"}] * 6]
    model = featurelang.train("label: y\nmodel: knn(3, weighting=uniform, smoothing=0)\nwords(text)", data)
    assert model.predict_proba({"text": "a b"})["cat"] == pytest.approx(2 / 3 * 2 / 8)
    reasons = model.explain({"text": "a b"})[0].reasons
    assert reasons[0].feature == "6 more with cosine 0.707"
    assert sum(reason.score for reason in reasons) == pytest.approx(5 / 6)


def test_weights_multiply_votes():
    data = [x | {"n": n} for x, n in zip(PETS, ["1", "0", "9"], strict=True)]
    model = featurelang.train(SPEC + "weight: n", data)
    assert model.predict({"text": "cat purrs"}) == "dog"
    assert not model.explain({"text": "loudly"})[0].reasons


def test_span_labels_stay_well_formed():
    data = [[("new", "B-X"), ("york", "I-X"), ("is", "O")], [("in", "O"), ("new", "B-X"), ("york", "I-X")]]
    model = featurelang.train("data: columns(word, y)\nlabel: y\nmodel: knn\nword\nword[-1]", data)
    assert model.predict(["new", "york"]) == ["B-X", "I-X"]
    assert model.predict(["york"]) != ["I-X"]


@pytest.mark.parametrize(
    "line", ["text & y=cat", "y[-1]", "penalty: l2", "model: knn(k=0)", "model: knn(measure=cos)"]
)
def test_mistakes(line):
    with pytest.raises(SpecError):
        featurelang.train(SPEC, PETS, settings=line)


@pytest.mark.parametrize(
    "damage",
    [
        {"attributes": np.full(9, 6, np.int32)},
        {"offsets": np.array([0, 7, 5, 9])},
        {"offsets": np.array([0, 2, 5, 10])},
        {"codes": np.array([0, 1, 2], np.int32)},
        {"values": np.ones(3, np.float32)},
        {"weights": np.zeros(3)},
        {"places": "one"},
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    state = featurelang.train(SPEC, PETS).state()
    with (tmp_path / "m.flm").open("wb") as file:
        write_state({**state, "predictor": state["predictor"] | damage}, file)
    with pytest.raises(ModelFileError):
        featurelang.load(tmp_path / "m.flm")


def test_the_model_is_the_same_wherever_the_data_lies(tmp_path):
    files = [tmp_path / folder / "pets.csv" for folder in ("here", "there")]
    for file in files:
        file.parent.mkdir()
        file.write_text("text,y\npurrs,cat\nbarks,dog\n")
    first, second = (featurelang.train(SPEC, file) for file in files)
    assert bytes(first) == bytes(second)
    assert first.explain({"text": "barks"})[0].reasons[0].feature.startswith("pets.csv:3 ")
