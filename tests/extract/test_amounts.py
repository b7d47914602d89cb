"""Real values used as plain numbers, in cases that random specs seldom make."""

import math

import pytest

import featurelang

DATA = [[("a a b", "x"), ("b", "y"), ("-", "x"), (None, "y")]]
IDF_A, IDF_B = 1 + math.log(5 / 2), 1 + math.log(5 / 3)


@pytest.mark.parametrize(
    ("amount", "numbers"),
    [
        ("count(W=a)", [2, 0, 0, None]),
        ("share(W=b)", [1 / 3, 1, 0, None]),
        ("tfidf(W=a)", [2 * IDF_A / math.hypot(2 * IDF_A, IDF_B), 0, 0, None]),
        ("log(count(W=a))", [math.log(2), None, None, None]),
        ("log(count(W=a), plus=2)", [math.log(4), math.log(2), math.log(2), None]),
        ("real(length(text)) & length(text) > 1", [5, None, None, None]),
    ],
)
def test_an_amount_as_a_number(amount, numbers):
    model = featurelang.train(f"label: y\nW := words(text)\n({amount}) > 0\ntext[-1]", DATA)
    comparison = model.recipe.spec.templates[0].expression
    assert model.examples(next(model.tables(DATA))).column(comparison.left).decode() == pytest.approx(numbers)
