import itertools

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax, xlogy

import featurelang
from featurelang.runtime import FeaturelangError

EXACT = "optimizer: lbfgs(tolerance=0)\n"
INPUTS = list(itertools.product("pq", "rs"))
COUNTS = np.array([[9, 2, 1], [3, 5, 2], [1, 4, 6], [5, 1, 7]])
DATA = [
    {"a": a, "b": b, "y": y}
    for (a, b), own in zip(INPUTS, COUNTS, strict=True)
    for y, count in zip("uvw", own, strict=True)
    for _ in range(count)
]
ATTRIBUTES = np.array([[a == "p", a == "q", b == "r"] for a, b in INPUTS], float)


@pytest.fixture(scope="module")
def conditionals():
    model = featurelang.train(f"label: y\na\nb\npenalty: none\n{EXACT}", DATA)
    return np.array([list(model.predict_proba({"a": a, "b": b}).values()) for a, b in INPUTS])


def test_maximum_likelihood_is_maximum_conditional_entropy(conditionals):
    shares = COUNTS.sum(axis=1, keepdims=True) / COUNTS.sum()

    def gaps(flat):
        table = flat.reshape(4, 3)
        means = ATTRIBUTES.T @ (shares * table - COUNTS / COUNTS.sum())
        return np.append(means[:, :2], table.sum(axis=1) - 1)

    def negative_entropy(flat):
        return (shares * xlogy(flat, flat).reshape(4, 3)).sum()

    rules = {"bounds": [(1e-9, 1)] * 12, "constraints": {"type": "eq", "fun": gaps}, "tol": 1e-14}
    found = minimize(negative_entropy, np.full(12, 1 / 3), method="SLSQP", **rules)
    assert conditionals.ravel() == pytest.approx(found.x, abs=1e-4)


def test_maximum_likelihood_is_maximum_mutual_information(conditionals):
    prior = COUNTS.sum(axis=0) / COUNTS.sum()

    def table(weights):
        return softmax(ATTRIBUTES @ weights.reshape(3, 3), axis=1)

    found = minimize(
        lambda w: -(COUNTS * np.log(table(w) / prior)).sum() / COUNTS.sum(), np.zeros(9), tol=1e-9
    )
    assert conditionals == pytest.approx(table(found.x), abs=1e-4)


def sequences():
    rng = np.random.default_rng(0)
    return [
        [{"a": rng.choice(["p", "q"]), "y": rng.choice(list("uvw"))} for _ in range(4)] for _ in range(30)
    ]


@pytest.mark.parametrize(
    "spec", ["a", "a\ny[-1]", "a\ny[-2] & y[-1]", "model: crf\na\ny[-1]\ny[-1] & a", "model: joint\na"]
)
def test_the_gap_is_the_pull_of_the_penalty(spec):
    data = sequences()
    model = featurelang.train(f"label: y\n{spec}\npenalty: l2(1.5)\n{EXACT}", data)
    found = model.expectations(data)
    assert {x.feature: x.weight for x in found} == model.weights()
    assert [x.observed - x.expected for x in found] == pytest.approx([3 * x.weight for x in found], abs=2e-3)
    observed = {x.feature: x.observed for x in found}
    assert observed['a="p" & y=u'] == sum(x == {"a": "p", "y": "u"} for own in data for x in own)
    assert model.expectations(data, 2) == found[:2]


def test_on_other_data_with_weights_and_an_unseen_label():
    model = featurelang.train("label: y\nweight: n\na", [x | {"n": "2"} for x in DATA])
    other = [{"a": "p", "y": "v", "n": "3"}, {"a": "p", "y": "new", "n": "1"}]
    p = model.predict_proba({"a": "p"})["v"]
    for data, count in [(other, 3), ([{"a": "p", "y": "v"}], 1)]:
        (found,) = (x for x in model.expectations(data) if x.feature == 'a="p" & y=v')
        assert (found.observed, found.expected) == pytest.approx((count, count * p), abs=1e-5)


def test_a_language_model_counts_the_ends():
    text = "a b\nb b a\n"
    model = featurelang.train("data: tokens\nmodel: maxent\nbias", text)
    assert sorted(x.observed for x in model.expectations(text)) == [0, 2, 2, 3]


def test_constraints_against_data():
    model = featurelang.train("model: joint\ndomain: y in {u, v, w}\nP(y=u) = 0.5")
    (found,) = model.expectations(DATA)
    assert (found.observed, found.expected) == pytest.approx((18, 23))


def test_other_models_refuse():
    with pytest.raises(FeaturelangError, match="cannot give expectations"):
        featurelang.train("label: y\nmodel: knn\na", DATA).expectations(DATA)
