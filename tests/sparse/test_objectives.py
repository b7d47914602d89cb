from dataclasses import replace

import numpy as np
import pytest

from featurelang.runtime import using_threads
from featurelang.sparse import Dataset, FeatureMatrix, Layout, chain_objective, classifier_objective
from featurelang.sparse.loglinear import sparse_edges
from log_linear_cases import chain_loss, classifier_loss, random_dataset, random_weights


def evaluate(objective, weights):
    gradient = np.full(objective.size, np.nan, np.float32)
    return objective.value_and_gradient(weights, gradient), gradient


def check(make, oracle, data, weights, tolerance=2e-5):
    objective = make(data)
    evaluate(objective, -weights)  # Nothing may be left over from an earlier call.
    (loss, gradient), (true_loss, true_gradient) = evaluate(objective, weights), oracle(data, weights)
    assert loss == pytest.approx(true_loss, rel=tolerance, abs=tolerance)
    np.testing.assert_allclose(gradient, true_gradient, atol=tolerance * max(1, np.abs(true_gradient).max()))


def options(seed):
    return {"real": seed % 2, "shared": seed % 3, "weighted": seed % 4, "unknown": 0.3 * (seed > 3)}


@pytest.mark.parametrize(
    ("labels", "depth"), [(1, 0), (2, 0), (3, 1), (4, 3), (9, 0), (22, 1), (77, 0), (500, 0)]
)
@pytest.mark.parametrize("seed", range(6))
def test_classifier_equals_the_formula(labels, depth, seed):
    data = random_dataset(seed, labels, depth, **options(seed))
    check(classifier_objective, classifier_loss, data, random_weights(data, seed))


@pytest.mark.parametrize(
    ("labels", "depth"), [(1, 1), (2, 1), (3, 0), (3, 1), (5, 1), (8, 1), (22, 1), (35, 1)]
)
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("spread", [0.7, 6, 12, 30])
def test_chain_equals_enumeration(labels, depth, seed, spread):
    lengths = (3, 0, 1, 4, 2, 0) if labels < 8 else (1, 3, 2) if labels == 8 else (2, 1)
    data = random_dataset(seed, labels, depth, lengths, **options(seed))
    check(chain_objective, chain_loss, data, random_weights(data, seed, spread), 2e-5 * max(1, spread / 3))


@pytest.mark.parametrize("labels", [3, 9])
@pytest.mark.parametrize("seed", range(6))
def test_the_narrow_rows_of_large_jobs(labels, seed, monkeypatch):
    monkeypatch.setattr("featurelang.sparse.vectors._LANES_WORTH_A_VERSION", 0)
    data = random_dataset(seed, labels, 1, (1, 3, 2), **options(seed))
    check(classifier_objective, classifier_loss, data, random_weights(data, seed))
    check(chain_objective, chain_loss, data, random_weights(data, seed, 1 + 6 * seed), 2e-5 * (1 + 2 * seed))


@pytest.mark.parametrize("labels", [3, 5])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("spread", [0.7, 2, 6, 30])
def test_edges_as_corrections_equal_enumeration(labels, seed, spread, monkeypatch):
    data = random_dataset(seed, labels, 1, (3, 0, 1, 4, 2, 0), **options(seed))
    plain = chain_objective(data)
    monkeypatch.setattr(sparse_edges, "_FEW_LABELS", 0)
    monkeypatch.setattr(sparse_edges, "_CELLS_OF_A_CORRECTION", 0.5 + seed % 2 / 2)
    check(chain_objective, chain_loss, data, random_weights(data, seed, spread), 2e-5 * max(1, spread / 3))
    corrected = chain_objective(data)
    assert corrected._shards[0]._sparse is not None
    # Tables also give a share of the mass to edges that cannot lead to a token.
    assert (corrected.mass <= plain.mass + 1e-5).all()
    np.testing.assert_allclose(corrected.observed, plain.observed, atol=1e-5)


def test_large_blocks_give_what_small_ones_do():
    data = random_dataset(1, 5, 1, [9] * 3000, real=False, unknown=0.001)
    with using_threads(1):
        objective = chain_objective(data)
    (shard,), weights = objective._shards, random_weights(data, 0, 0.5)
    assert shard._large is not shard._small
    loss, gradient = evaluate(objective, weights)
    shard._large = shard._small
    assert evaluate(objective, weights)[0] == pytest.approx(loss, rel=1e-6)
    np.testing.assert_allclose(evaluate(objective, weights)[1], gradient, atol=1e-4 * np.abs(gradient).max())


@pytest.mark.parametrize("edge_range", [24, 30, 50, 74])
@pytest.mark.parametrize("unknown", [0, 0.3])
def test_paths_that_underflow_and_recover(edge_range, unknown):
    """Each token has its own state scores, far enough apart to underflow, and wide edges bring them back."""
    labels, rows = 3, 5
    cells = np.tile(np.arange(labels, dtype=np.int32), rows + labels + 1)
    contexts = np.repeat(np.r_[[0] * rows, np.arange(labels + 1)], labels)
    starts, schemes = np.r_[np.arange(rows + 1) * labels, len(cells)], np.int32([0] * rows + [1])
    codes = np.array([[[0] * (labels + 1)], [range(labels + 1)]])
    own = np.arange(len(cells), dtype=np.int32)
    layout = Layout(labels, len(cells), starts, cells, own, contexts, schemes, codes)
    matrix = FeatureMatrix(
        np.arange(rows + 1) * 2, np.int32([(row, rows) for row in range(rows)]).ravel(), None
    )
    for seed in range(60):
        rng = np.random.default_rng(seed)
        states = rng.choice([0, -40, -60, -90, -120], rows * labels)
        edges = rng.choice([-0.5, 0.5], (labels + 1) * labels, p=[0.6, 0.4]) * (edge_range - 1)
        weights = np.float32(np.r_[states, edges] + rng.random(len(cells)))
        gold = np.where(rng.random(rows) < unknown, -1, rng.integers(0, labels, rows)).astype(np.int32)
        check(chain_objective, chain_loss, Dataset(matrix, layout, gold, np.array([0, rows])), weights)


@pytest.mark.parametrize("make", [classifier_objective, chain_objective])
def test_gradient_equals_finite_differences(make):
    data = random_dataset(3, 4, 1, [7, 150, 30], unknown=0.1)
    objective, weights = make(data), random_weights(data, 0, 0.5)
    gradient = evaluate(objective, weights)[1]
    for seed in range(1, 6):
        step = random_weights(data, seed, 0.003)
        change = evaluate(objective, weights + step)[0] - evaluate(objective, weights - step)[0]
        assert change / 2 == pytest.approx(gradient @ step, abs=5e-4)


@pytest.mark.parametrize(
    ("make", "oracle"), [(classifier_objective, classifier_loss), (chain_objective, chain_loss)]
)
def test_huge_scores(make, oracle):
    data = random_dataset(5, 3, 1)
    check(make, oracle, data, random_weights(data, 0, 1e12))


@pytest.mark.parametrize("make", [classifier_objective, chain_objective])
def test_nothing_labelled(make):
    data = random_dataset(0, 3, 1, unknown=1)
    loss, gradient = evaluate(make(data), random_weights(data, 0))
    assert loss == 0
    assert not gradient.any()


@pytest.mark.parametrize("make", [classifier_objective, chain_objective])
def test_threads_agree_and_repeat_exactly(make):
    data = random_dataset(1, 5, 1, [9] * 3000, unknown=0.001)
    weights, results = random_weights(data, 0, 0.5), []
    for threads in (1, 5, 5):
        with using_threads(threads):
            results.append(evaluate(make(data), weights))
    assert results[1][0] == results[2][0] == pytest.approx(results[0][0], rel=1e-7)
    np.testing.assert_array_equal(results[1][1], results[2][1])
    np.testing.assert_allclose(results[0][1], results[1][1], atol=1e-4 * np.abs(results[0][1]).max())


@pytest.mark.parametrize("stay", [1.0, 40.0, 90.0])
def test_a_million_tokens_in_one_sequence(stay):
    """Two labels and one weight on equal neighbours: each edge is an independent coin."""
    rows = 1_000_000
    cells = np.array([0, 1], np.int32)
    codes = np.array([[[0, 0, 0]], [[0, 1, 2]]])
    layout = Layout(2, 1, np.array([0, 2]), cells, 0 * cells, np.array([0, 1]), np.ones(1, np.int32), codes)
    labels = (np.random.default_rng(0).random(rows) < 0.2).astype(np.int32)
    matrix = FeatureMatrix(np.arange(rows + 1), np.zeros(rows, np.int32), None)
    data = replace(Dataset(matrix, layout, labels, np.array([0, rows])), example_weights=np.full(rows, 0.3))
    loss, gradient = evaluate(chain_objective(data), np.array([stay], np.float32))
    stays = np.count_nonzero(labels[1:] == labels[:-1])
    assert loss == pytest.approx(
        0.3 * (np.log(2) + (rows - 1) * np.logaddexp(0, stay) - stays * stay), rel=1e-6
    )
    assert gradient[0] == pytest.approx(0.3 * ((rows - 1) / (1 + np.exp(-stay)) - stays), rel=1e-5)
