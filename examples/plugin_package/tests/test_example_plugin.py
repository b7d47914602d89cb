"""Run these after `pip install .`: the checks by name also show that the entry point works."""

import math

import pytest
from featurelang_example.soundex import soundex

import featurelang
from featurelang import testing


def test_the_parts_keep_their_contracts():
    testing.check_function("soundex")
    testing.check_smoother("dirichlet(5)")
    testing.check_optimizer("fista")
    testing.check_selector("strongest(6)")
    assert testing.check_estimator("centroid") == ["classifying"]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("Robert", "R163"),
        ("Rupert", "R163"),
        ("Ashcraft", "A261"),
        ("Tymczak", "T522"),
        ("Pfister", "P236"),
        ("Honeyman", "H555"),
        ("Émile", "E540"),
        ("日本", None),
    ],
)
def test_soundex(name, code):
    assert soundex(name) == code


def test_dirichlet_follows_its_formula():
    model = featurelang.train("data: tokens\nmodel: ngram(2)\nsmoother: dirichlet(2)", ["a b", "a a"])
    # Six events, in the four bins a, b, </s> and <unk>. Three of them follow a.
    unigram = (1 + 2 / 4) / (6 + 2)
    assert dict(model.next_words("a"))["b"] == pytest.approx((1 + 2 * unigram) / (3 + 2))


def test_strongest_keeps_the_telling_features():
    data = [{"clue": label, "noise": str(row % 7), "label": label} for row, label in enumerate("ab" * 35)]
    model = featurelang.train("label: label\nselect: strongest(4)\nclue\nnoise", data)
    assert [name.startswith("clue=") for name in model.weights()] == [True] * 4


def test_centroid_goes_by_the_cosine():
    model = featurelang.train("label: y\nmodel: centroid(1)\nwords(x)", [("a b", "p"), ("c", "q")])
    assert model.predict_proba(["a"])[0]["p"] == pytest.approx(1 / (1 + math.exp(-math.sqrt(0.5))))
