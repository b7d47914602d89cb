"""Real-valued templates and large batches, against a model's listed weights and ranked paths."""

import statistics

import numpy as np
import pandas as pd
import pytest

import featurelang
from featurelang.runtime import DataError

SPEC = "label: y\npenalty: l2(1)\nstandard(a)\nreal(b)\nstandard(d)\n"


def sample(size, seed):
    chance = np.random.default_rng(seed)
    frame = pd.DataFrame(chance.normal(size=(size, 3)) * [1, 2, 50] + [5, 0, 9], columns=list("abd"))
    frame["y"] = np.array(list("pqr"))[(frame.to_numpy() / [1, 2, 50] - [5, 0, 0]).argmax(axis=1)]
    frame["w"] = chance.choice(list("uv"), size)
    frame.loc[chance.random(size) < 0.1, "a"] = np.nan
    frame.loc[chance.random(size) < 0.1, "b"] = 0.0
    return frame


@pytest.mark.parametrize("more", ["", "bias\nw\nlog(d, plus=500)"])
def test_scores_are_those_of_the_listed_weights(more):
    training, test = sample(300, 0), sample(9000, 1)
    model = featurelang.train(SPEC + more, training)
    values = {f"standard({x})": (test[x] - training[x].mean()) / training[x].std(ddof=0) for x in "ad"}
    values |= {"real(b)": test.b, "bias": 1, 'w="u"': test.w == "u", 'w="v"': test.w == "v"}
    scores = pd.DataFrame(0.0, test.index, list(model.labels))
    for name, weight in model.weights().items():
        feature, label = name.split(" & y=")
        value = np.log(test.d + 500) if feature.startswith("log") else values[feature]
        scores[label] += weight * np.nan_to_num(value)
    expected = np.exp(scores).div(np.exp(scores).sum(axis=1), axis=0)
    assert pd.DataFrame(model.predict_proba(test)).to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-4)
    best = scores.idxmax(axis=1).tolist()
    for data in (test, test.to_dict("records"), test.astype(str).replace("nan", None)):
        assert model.predict(data) == best
    assert list(map(model.predict, test[:20].to_dict("records"))) == best[:20]


@pytest.mark.parametrize(
    ("number", "message"), [(1e30, "too large"), (1e300, "too large"), (-np.inf, "not a finite number")]
)
def test_a_bad_number_is_refused_with_its_place(number, message):
    model, test = featurelang.train(SPEC, sample(50, 0)), sample(9000, 1)
    test.loc[8000, "d"] = number
    with pytest.raises(DataError, match=message) as refusal:
        model.predict(test)
    assert refusal.value.where == "example 8001"


def test_logarithms_are_taken_with_each_template_s_options():
    training, test = sample(300, 0), sample(9000, 1)
    model = featurelang.train("label: y\nlog(a)\nlog(b)\nreal(b)\nlog(d, plus=3)\nlog(b, 1)", training)
    before = test.copy()
    shifted = {"log(a)": test.a, "log(b)": test.b, "log(d, 3)": test.d + 3, "log(b, 1)": test.b + 1}
    values = {name: np.log(x.where(x > 0)) for name, x in shifted.items()} | {"real(b)": test.b}
    scores = pd.DataFrame(0.0, test.index, list(model.labels))
    for name, weight in model.weights().items():
        feature, label = name.replace("plus=", "").split(" & y=")
        scores[label] += weight * np.nan_to_num(values[feature])
    expected = np.exp(scores).div(np.exp(scores).sum(axis=1), axis=0)
    assert pd.DataFrame(model.predict_proba(test)).to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-4)
    assert test.equals(before)
    with pytest.raises(DataError, match="not a finite number"):
        model.predict({"a": -np.inf, "b": 1.0, "d": 1.0})


def test_a_list_of_numbers_in_a_field_of_single_ones():
    model = featurelang.train(SPEC, sample(50, 0))
    listed, single = model.predict_proba([{"a": 4, "b": [1.5], "d": 2}, {"a": 4, "b": 1.5, "d": 2}])
    assert listed == single == pytest.approx(model.predict_proba({"a": 4, "b": 1.5, "d": 2}))


@pytest.mark.parametrize("forbidden", [(), [("x", "y"), ("z", None), (None, "y")]])
@pytest.mark.parametrize("history", ["", "tag[-1]"])
def test_a_batch_of_many_blocks_gets_the_best_of_the_ranked_paths(history, forbidden):
    chance = np.random.default_rng(2)
    sentences = [
        [
            (f"w{x}", float(chance.normal()), "xyz"[(x + chance.integers(2)) % 3])
            for x in chance.integers(40, size=n)
        ]
        for n in chance.integers(12, size=2000)
    ]
    spec = (
        f"data: columns(word, n, tag)\nlabel: tag\nmodel: crf\nword[-1..1]\nreal(n)\nchars(word)\n{history}"
    )
    model = featurelang.train(spec, sentences[:100])
    ranked = model.best_paths(sentences, 1, forbidden=forbidden)
    assert model.predict(sentences, forbidden=forbidden) == [paths[0].labels for paths in ranked]


@pytest.mark.parametrize(
    "numbers",
    [
        [1, 2, 3, 3],
        [1e9 + 0.1, 1e9 + 0.2, 1e9 + 0.7],
        [-1.7e300, 1.7e300, 1e300],
        [1e-310, 3e-310],
        [0.1] * 999 + [1e17],
    ],
)
def test_the_moments_that_standard_learns(numbers):
    def moments(own):
        model = featurelang.train(
            "label: y\nstandard(x)", [{"x": x, "y": y} for x in own for y in "ab"] + [{"y": "a"}]
        )
        return model.learnt.states["standard(x)"]["moments"].tolist()

    mean, deviation = moments(numbers)
    assert deviation == pytest.approx(statistics.pstdev(numbers), rel=1e-12, abs=0)
    assert mean == pytest.approx(statistics.mean(numbers), rel=1e-15, abs=1e-12 * deviation)
    assert moments(numbers[::-1]) == [mean, deviation]


def test_of_labels_with_equal_probabilities_the_first_wins():
    model = featurelang.train("label: y\nreal(x)", [(1.0, "a"), (-1.0, "b")])
    records = [{"x": x} for x in (-1e-12, 0.0, -1e-3)]
    assert (
        [max(row, key=row.get) for row in model.predict_proba(records)]
        == model.predict(records)
        == list("aab")
    )
