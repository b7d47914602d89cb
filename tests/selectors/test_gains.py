"""The gain of one feature, against worked values and a general-purpose maximiser."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from featurelang.sparse import Events, joint_events
from featurelang_penalties.penalties import exponential, l1, l2
from featurelang_selectors.newton import Price, add_feature
from induction_cases import gain_of


def conditional(probabilities, truth, weights=None):
    rows, width = np.shape(probabilities)
    weights = np.ones(rows) if weights is None else weights
    groups, labels = np.indices((rows, width), np.int32).reshape(2, -1)
    observed = (labels == np.repeat(truth, width)) * weights[groups]
    history, starts = np.empty((len(labels), 0), np.int32), np.arange(rows + 1) * width
    return Events(groups, labels, history, np.ravel(probabilities), observed, groups, starts, weights)


def test_the_closed_form_of_a_joint_model():
    events = joint_events(np.zeros(5, np.int32), np.full(5, 0.2), np.array([0.1, 0.2, 0.3, 0.2, 0.2]))
    assert gain_of(events, [1, 1, 0, 0, 0], Price()) == pytest.approx((-0.441833, 0.021601), abs=1e-6)
    # A value other than 1 takes Newton's method to the same place.
    assert gain_of(events, [2, 2, 0, 0, 0], Price()) == pytest.approx((-0.441833 / 2, 0.021601), abs=1e-6)


@pytest.mark.parametrize(("c", "expected"), [(0.0, (1.266482, 0.552367)), (1.0, (0.327246, 0.147231))])
def test_the_worked_conditional_example(c, expected):
    events = conditional([[q, 1 - q] for q in (0.2, 0.5, 0.9, 0.5)], [0, 0, 0, 1])
    assert gain_of(events, [1, 0] * 4, Price(c)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(("truth", "share"), [(0, 0.01), (1, 0.99)])
def test_a_feature_that_is_never_wrong_gains_all_the_loss_at_a_finite_weight(rows, truth, share):
    weight, gain = gain_of(conditional([[0.01, 0.99]] * rows, [truth] * rows), [1, 0] * rows, Price())
    assert gain == pytest.approx(-rows * math.log(share), rel=1e-6)
    assert 10 < weight * (1 - 2 * truth) < 40


@pytest.mark.parametrize("seed", range(60))
def test_newton_finds_the_maximum(seed):
    random = np.random.default_rng(seed)
    rows, width = random.integers(1, 30), random.integers(2, 5)
    shares = random.dirichlet(np.full(width, random.choice([0.1, 1.0])), rows) + 1e-9
    shares /= shares.sum(axis=1, keepdims=True)
    truth, weights = random.integers(width, size=rows), random.uniform(0.1, 5, rows)
    values = (random.random((rows, width)) < 0.4).astype(float)
    values[0, 0] = 1
    if seed % 2:
        values *= random.normal(size=values.shape) * 10.0 ** random.integers(-3, 3)
    square = np.mean(values[values != 0] ** 2)
    price = Price(0.0, *random.choice([0.01, 1.0], 1), *random.choice([0.0, 0.3 * square**0.5], 2))

    def loss(a):
        scores = np.log(shares) + a * values
        fit = weights @ (np.logaddexp.reduce(scores, axis=1) - scores[np.arange(rows), truth])
        return fit + price.scaled * square * a * a + price.above * max(a, 0) + price.below * max(-a, 0)

    best = minimize_scalar(lambda a: loss(a / square**0.5), bounds=(-200, 200), options={"xatol": 1e-10})
    events = conditional(shares, truth, weights)
    weight, gain = gain_of(events, values.ravel(), price)
    assert gain == pytest.approx(loss(0) - best.fun, abs=1e-6)
    assert gain == pytest.approx(loss(0) - loss(weight), abs=1e-8)
    assert gain_of(events, values.ravel(), price, floor=gain) == (weight, gain)

    members = np.flatnonzero(values).astype(np.int32)
    expected = shares * np.exp(weight * values)
    add_feature(events, members, values.ravel()[members], len(members), weight)
    assert events.probabilities == pytest.approx((expected / expected.sum(axis=1, keepdims=True)).ravel())


def test_prices():
    assert Price.of(l2(0.5)) == (0.5, 0, 0, 0)
    assert Price.of(l2(scale=3)) == (0, 3, 0, 0)
    assert Price.of(l1(2)) == (0, 0, 2, 2)
    events = conditional([[0.5, 0.5]] * 9, [1] * 9)
    assert gain_of(events, [1, 0] * 9, Price.of(exponential(1))) == (0, 0)
    assert gain_of(events, [0, 1] * 9, Price.of(exponential(1)))[0] == pytest.approx(math.log(8))
