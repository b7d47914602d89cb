from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp, softmax

from exact_optimum import by_label, least_loss
from featurelang.plugin import PenaltyTerms, minimize_objective
from featurelang.plugin.bases.minimizing import minimize
from featurelang.plugin.contracts.optimizers import PenaltySum
from featurelang.runtime import DataError, FeaturelangWarning, Listener, listening, using_threads
from featurelang.sparse import (
    Dataset,
    FeatureMatrix,
    Layout,
    chain_objective,
    classifier_objective,
    merge_attributes,
)
from featurelang_optimizers.lbfgs import Lbfgs
from featurelang_penalties.penalties import exponential, gaussian, l1, l2, laplace, none, relaxed
from log_linear_cases import random_dataset, random_weights


def classifier(rows, labels, label_count, cells=None):
    """`cells` lists each attribute's (label, weight) pairs. By default every pair has its own weight."""
    rows = sparse.csr_array(rows, dtype=np.float32)
    count = rows.shape[1]
    cells = cells or [[(y, a * label_count + y) for y in range(label_count)] for a in range(count)]
    cell_labels, weights = np.concatenate(cells).astype(np.int32).T.copy()
    starts, codes = np.cumsum([0, *map(len, cells)]), np.zeros((1, 0, label_count), np.int64)
    schemes = np.zeros(count, np.int32)
    layout = Layout(label_count, int(weights.max()) + 1, starts, cell_labels, weights, None, schemes, codes)
    matrix = FeatureMatrix(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data)
    return Dataset(matrix, layout, np.array(labels, np.int32))


def fit(data, penalty, start=None, make=classifier_objective, scales=None, **options):
    scales = np.ones(data.layout.weight_count) if scales is None else scales
    return minimize(make, data, scales, penalty, Lbfgs(**options), start)


TRANSLATIONS = classifier(
    np.ones((10, 2)), [0, 0, 1, 2, 2, 2, 2, 3, 3, 4], 5, [[(0, 0), (1, 0)], [(1, 1), (2, 1)]]
)


@pytest.mark.parametrize(
    ("penalty", "optimum"),
    [
        (none(), (-0.524869, 0.487528)),
        (l2(1), (-0.252937, 0.247717)),
        (l2(), (-0.252937, 0.247717)),
        (gaussian(0.5), (-0.252937, 0.247717)),
        (PenaltySum([l2(0.25), l2(scale=0.75)]), (-0.252937, 0.247717)),
        (l1(0.5), (-0.255265, 0.246238)),
        (laplace(2), (-0.255265, 0.246238)),
        (relaxed(0.5), (-0.255265, 0.246238)),
        (l1(1), (0, 0)),
        (exponential(0.5), (0, 0.204794)),
        (relaxed(100, 0.5), (0, 0.204794)),
        (relaxed(lower=100, upper=0.5), (0, 0.204794)),
    ],
)
@pytest.mark.parametrize("start", [None, np.array([3.0, -2.0])])
def test_the_translations_of_in(penalty, optimum, start):
    trained = fit(TRANSLATIONS, penalty, start, tolerance=1e-13)
    assert trained.converged
    np.testing.assert_allclose(trained.weights, optimum, atol=2e-6)


@pytest.mark.parametrize(
    ("letters", "optimum", "loss"),
    [(2, (1.424110, -1.424110), 6.985369), (26, (4.719086, -0.161566), 32.710743)],
)
def test_q_is_always_followed_by_u(letters, optimum, loss):
    data = classifier(np.ones((52, 1)), [0] * 52, letters, [[(0, 0), (1, 1)]])
    trained = fit(data, l2(1), tolerance=1e-13)
    np.testing.assert_allclose(trained.weights, optimum, atol=3e-6)
    assert trained.loss == pytest.approx(loss, abs=2e-5)
    unpenalised = fit(data, none())
    assert unpenalised.converged
    assert np.isfinite(unpenalised.weights).all()
    assert unpenalised.loss < 1e-4


def documents(seed, real, count=2500, words=4000):
    """Zipfian words, so that many are seen once, with labels that the frequent ones partly explain."""
    rng = np.random.default_rng(seed)
    found = (words ** rng.random((count, 12)) - 1).astype(int)
    rows = sparse.csr_array(
        (np.ones(found.size), (np.repeat(np.arange(count), 12), found.ravel())), (count, words)
    )
    rows.data[:] = rng.normal(0.5, 1, rows.nnz) if real else 1
    scores = rows @ rng.normal(0, 1, (words, 3)) + rng.gumbel(size=(count, 3))
    return rows, scores.argmax(axis=1)


class DenseObjective:
    """A multinomial logistic model in float64, which offers nothing beyond the basic contract."""

    dtype, offers = np.dtype(np.float64), frozenset()

    def __init__(self, rows, labels):
        self.rows, self.truth, self.size = rows, np.eye(3)[labels], 3 * rows.shape[1]
        self.support, self.mass = (
            np.repeat((rows != 0).sum(axis=0), 3) / 3,
            np.repeat((rows**2).sum(axis=0), 3) / 3,
        )

    def value_and_gradient(self, weights, gradient):
        scores = self.rows @ weights.reshape(-1, 3)
        gradient[:] = (self.rows.T @ (softmax(scores, axis=1) - self.truth)).ravel()
        return logsumexp(scores, axis=1).sum() - (scores * self.truth).sum()


def total_loss(objective, terms, weights):
    value = objective.value_and_gradient(weights, np.empty_like(weights))
    return value + np.sum(
        terms.quadratic * weights**2 + np.where(weights < 0, terms.below, terms.above) * abs(weights)
    )


def assert_optimal(objective, terms, weights):
    """No weight can move in either direction and lower the loss."""
    gradient = np.empty_like(weights)
    objective.value_and_gradient(weights, gradient)
    gradient += 2 * terms.quadratic * weights
    assert (gradient + np.where(weights < 0, -terms.below, terms.above)).min() > -2e-3
    assert (gradient + np.where(weights > 0, terms.above, -terms.below)).max() < 2e-3


@pytest.mark.parametrize(
    ("penalty", "real"),
    [
        (l2(), False),
        (l2(0.05), True),
        (l1(0.5), False),
        (PenaltySum([l1(0.1), l2()]), True),
        (exponential(1), False),
    ],
)
def test_by_default_it_ends_near_the_optimum(penalty, real):
    rows, labels = documents(0, real)
    scales = np.repeat(np.random.default_rng(1).choice([0.5, 2], rows.shape[1]), 3)
    oracle, terms = DenseObjective(rows, labels), penalty.terms(scales)
    data = classifier(rows, labels, 3)
    best = fit(data, penalty, scales=scales, tolerance=1e-10).weights.astype(float)
    assert_optimal(oracle, terms, best)
    least = total_loss(oracle, terms, best)
    for start in (None, random_weights(data, 0)):
        trained = fit(data, penalty, start, scales=scales)
        assert trained.converged
        assert trained.weights.dtype == np.float32
        assert trained.loss == pytest.approx(
            total_loss(oracle, terms, trained.weights.astype(float)), rel=1e-6
        )
        assert trained.loss == pytest.approx(least, rel=1e-3)
        assert trained.trace[-1][1] == trained.loss
        if terms.nonsmooth:
            assert np.mean(trained.weights == 0) > 0.3


def test_columns_in_very_different_units():
    rng = np.random.default_rng(0)
    plain = rng.normal(1, 1, (400, 6))
    labels = (plain @ rng.normal(0, 1, (6, 3)) + rng.gumbel(size=(400, 3))).argmax(axis=1)
    least = least_loss(by_label(plain, 3), labels)
    assert fit(classifier(plain * 10.0 ** np.arange(-6, 12, 3), labels, 3), none()).loss == pytest.approx(
        least, rel=1e-3
    )


def test_double_precision_is_solved_exactly_with_a_smooth_penalty():
    class Cosh:
        needs = frozenset(["smooth"])

        def terms(self, scales):
            def smooth(weights, gradient):
                gradient += np.sinh(weights - 1)
                return np.cosh(weights - 1).sum()

            return PenaltyTerms(smooth=smooth)

    objective = DenseObjective(*documents(1, True, 200, 30))
    weights = minimize_objective(objective, np.ones(90), PenaltySum([Cosh(), l2(1)]), Lbfgs()).weights
    gradient = np.empty(90)
    objective.value_and_gradient(weights, gradient)
    np.testing.assert_allclose(gradient + np.sinh(weights - 1) + 2 * weights, 0, atol=1e-5)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_chain_with_shared_weights_reaches_the_same_loss_from_any_start(threads):
    data = random_dataset(2, 4, 1, [8] * 4000, unknown=0.05)
    with using_threads(threads):
        cold, again = (fit(data, l2(1), make=chain_objective) for _ in range(2))
        warm = fit(data, l2(1), random_weights(data, 0), chain_objective, tolerance=1e-7)
    np.testing.assert_array_equal(cold.weights, again.weights)
    assert cold.loss == pytest.approx(warm.loss, rel=1e-3)


@pytest.mark.parametrize("make", [classifier_objective, chain_objective])
def test_a_gentle_sweep_follows_the_gradient(make):
    data = random_dataset(4, 3, 1, [8] * 4000, unknown=0.05)
    with using_threads(2):
        objective = make(data)
    weights, gradient = np.zeros((2, objective.size), np.float32)
    loss, steps = objective.value_and_gradient(weights, gradient), np.abs(random_weights(data, 0))
    assert objective.sweep(weights, steps, 1e-8, 1e-8, 0) == pytest.approx(loss, rel=1e-4)
    expected = -1e-8 * steps * gradient / objective.copies
    np.testing.assert_allclose(weights, expected, atol=2e-3 * np.abs(expected).max())


def test_only_attributes_alike_in_every_way_are_merged():
    column, other = [1, 0, 2], [1, 0, 3]
    cells = [[(0, 0)], [(0, 1)], [(0, 2)], [(1, 3)], [(0, 4)], [(0, 5), (1, 5)], [(0, 6), (1, 6)], [(0, 7)]]
    data = classifier(np.array([column, column, other, *[column] * 5]).T, [0, 1, 0], 2, cells)
    merged, merger = merge_attributes(data, np.array([[1, 1, 1, 1, 2, 1, 1, 1]], np.float32))
    assert merger.groups.tolist() == [0, 0, 4, 1, 2, 3, 3, 0]
    np.testing.assert_allclose(
        merger.split(merger.merge(np.arange(8.0))), [8 / 3, 8 / 3, 2, 3, 4, 5.5, 5.5, 8 / 3]
    )
    assert np.diff(merged.layout.starts).tolist() == [5, 0, 1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("make", [classifier_objective, chain_objective])
@pytest.mark.parametrize("padding_cost", [0, 10_000])
def test_attributes_that_are_scored_as_one_keep_their_loss_gradient_and_steps(
    make, padding_cost, monkeypatch
):
    monkeypatch.setattr("featurelang.sparse.loglinear.objectives._PADDING_COST", padding_cost)
    monkeypatch.setattr("featurelang.sparse.loglinear.weight_table._CELLS_OF_A_PIECE", 3)
    random = np.random.default_rng(0)
    columns = random.integers(0, 3, (3, 60))[[0, 1, 0, 2, 1, 0, 0]].T
    cells = [
        [(0, 0), (2, 1)],
        [(1, 2)],
        [(0, 3), (1, 3)],
        [(2, 4)],
        [(1, 5), (2, 4)],
        [(0, 6), (1, 6)],
        [(0, 7)],
    ]
    data = classifier(columns, random.integers(0, 3, 60), 3, cells)
    data = replace(data, starts=np.arange(0, 61, 5))
    merged, merger = merge_attributes(data, np.empty((0, 8), np.float32))
    assert np.count_nonzero(np.diff(merged.layout.starts)) == 3
    weights, steps = random.random((2, len(merger.sizes)), np.float32)
    gradient, wanted = np.empty_like(weights), np.empty(8, np.float32)
    with using_threads(2):
        objective = make(merged)
        loss = objective.value_and_gradient(weights, gradient)
    assert loss == pytest.approx(make(data).value_and_gradient(merger.split(weights), wanted), rel=1e-5)
    np.testing.assert_allclose(gradient[merger.groups], wanted, atol=1e-4)
    moved = weights.copy()
    objective.sweep(moved, steps, 1e-4, 1e-4, 0)
    np.testing.assert_allclose(moved - weights, -1e-4 * steps * gradient / objective.copies, atol=1e-5)


def test_stopping_early_warns():
    with pytest.warns(FeaturelangWarning, match="after 2 iterations without converging"):
        assert not fit(TRANSLATIONS, none(), iterations=2).converged


def test_an_interrupt_keeps_the_weights_so_far():
    class Impatient(Listener):
        def progress(self, stage, done, total, detail):
            if (stage, done) == ("training", 3):
                raise KeyboardInterrupt

    rows, labels = documents(0, False)
    with listening(Impatient()):
        trained = fit(classifier(rows, labels, 3), l2(0.1))
    assert (trained.interrupted, trained.converged, trained.iterations) == (True, False, 3)
    loss = total_loss(DenseObjective(rows, labels), PenaltyTerms(0.1), trained.weights.astype(float))
    assert trained.loss == pytest.approx(loss, rel=1e-6)


@pytest.mark.parametrize("size", [1e15, 1e30])
def test_huge_values_are_fitted_or_refused(size):
    data = replace(TRANSLATIONS, matrix=replace(TRANSLATIONS.matrix, values=np.full(20, size, np.float32)))
    if size > 1e19:
        with pytest.raises(DataError, match="too large"):
            fit(data, none())
    else:
        np.testing.assert_allclose(fit(data, none()).weights * size, (-0.524869, 0.487528), atol=1e-4)


@pytest.mark.parametrize(
    "build",
    [
        lambda: l2(-1),
        lambda: l2(1, scale=2),
        lambda: l1(float("nan")),
        lambda: gaussian(0),
        lambda: laplace(-1),
        lambda: exponential(float("inf")),
        lambda: relaxed(),
        lambda: relaxed(1, -1),
        lambda: Lbfgs(memory=0),
        lambda: Lbfgs(tolerance=-1),
        lambda: Lbfgs(iterations=-1),
    ],
)
def test_bad_options_are_refused(build):
    with pytest.raises(ValueError, match=r"must|give"):
        build()


@pytest.mark.parametrize("seed", [9, 14])
def test_l1_does_not_stop_on_the_plateau_of_a_few_correlated_columns(seed):
    chance = np.random.default_rng(seed)
    own = chance.normal(size=(6000, 6))
    scores = (own - own.mean(axis=1, keepdims=True)) @ chance.normal(0, 2, (6, 4))
    labels = (scores + chance.gumbel(size=scores.shape)).argmax(axis=1)
    rows = np.column_stack([own / 10 + chance.normal(size=(6000, 1)), np.ones(6000)])
    least = least_loss(by_label(rows, 4), labels, l1=1)
    with using_threads(1):
        assert fit(classifier(rows, labels, 4), l1(1)).loss == pytest.approx(least, rel=1e-3)
