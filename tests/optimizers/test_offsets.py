"""With `bias`, a number's offset does not matter under the default penalty."""

import warnings

import numpy as np
import pytest
from scipy.special import softmax

import featurelang
from exact_optimum import by_label, least_loss

EXACT = "\noptimizer: lbfgs(tolerance=1e-7)"


def years(offset=0, count=600):
    """A year, a count that is mostly 0 and a word, all of which tell something of the label."""
    chance = np.random.default_rng(0)
    year, visits = chance.integers(-12, 13, count), chance.poisson(0.3, count)
    word = chance.integers(5, size=count)
    scores = np.column_stack([year / 3, visits, word - 2]) + chance.gumbel(size=(count, 3))
    return [
        {"year": a + offset, "visits": b + offset, "word": f"w{c}", "y": f"y{y}"}
        for a, b, c, y in np.column_stack([year, visits, word, scores.argmax(axis=1)]).tolist()
    ]


def probabilities(model, data):
    found = model.predict_proba(data)
    rows = [row for own in found for row in (own if isinstance(own, list) else [own])]
    return np.array([[row[f"y{label}"] for label in range(3)] for row in rows])


@pytest.mark.parametrize("offset", [2012, -273, 12, 30_000])
@pytest.mark.parametrize(
    "more", ["", "model: crf\ny[-1]", "y[-1]", "penalty: l2(scale=5)", "penalty: none", "select: cutoff(2)"]
)
def test_an_offset_changes_no_probability(more, offset):
    def fitted(data):
        data = [data[first : first + 5] for first in range(0, len(data), 5)] if "[-1]" in more else data
        model = featurelang.train(f"label: y\nbias\nword\nreal(year)\nreal(visits)\n{more}{EXACT}", data)
        return probabilities(model, data)

    np.testing.assert_allclose(fitted(years(offset)), fitted(years()), atol=3e-3)


@pytest.mark.parametrize("optimizer", ["lbfgs", "sgd", "gradient", "gis", "iis"])
def test_a_real_year_does_as_well_as_a_standard_one(optimizer):
    data = years(2012)
    real = featurelang.train(f"label: y\nbias\nreal(year)\noptimizer: {optimizer}", data).evaluate(data)
    standard = featurelang.train("label: y\nbias\nstandard(year)", data).evaluate(data)
    assert real.accuracy == pytest.approx(standard.accuracy, abs=0.01)
    assert real.log_loss == pytest.approx(standard.log_loss, rel=0.01)


def test_the_loss_is_that_of_centred_numbers_and_the_weights_are_for_raw_ones():
    data = years(2012)
    year, visits, labels = np.array([[x["year"], x["visits"], int(x["y"][1])] for x in data]).T
    extra = visits - 2012
    rows = np.column_stack(
        [year**0, (year - year.mean()) / year.std(), extra / np.mean(extra[extra > 0] ** 2) ** 0.5]
    )
    model = featurelang.train(f"label: y\nbias\nreal(year)\nreal(visits){EXACT}", data)
    assert model.summary.loss == pytest.approx(least_loss(by_label(rows, 3), labels, l2=1), rel=1e-5)
    weights = model.weights()
    table = [
        [weights[f"{name}y=y{y}"] for y in range(3)]
        for name in ("bias & ", "real(year) & ", "real(visits) & ")
    ]
    by_hand = softmax(np.column_stack([year**0, year, visits]) @ table, axis=1)
    np.testing.assert_allclose(probabilities(model, data), by_hand, atol=1e-3)


def test_a_warm_start_begins_where_the_last_fit_ended():
    spec, data = "label: y\nbias\nreal(year)", years(2012)
    first = featurelang.train(spec, data)
    assert featurelang.train(spec, data, start=first).trace[0][1] <= first.summary.loss * (1 + 1e-5)


def test_a_classifier_worse_than_the_commonest_label_says_so():
    data = [{"n": n, "y": "rare" if n > 60 else "usual"} for n in range(-100, 100)]
    with pytest.warns(featurelang.FeaturelangWarning, match=r'(?s)always guessing "usual".*`bias`'):
        featurelang.train("label: y\nreal(n)", data)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        featurelang.train("label: y\nbias\nreal(n)", data)
