from itertools import pairwise

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from featurelang.runtime import kernel
from featurelang.sparse import Constraints, Scorer
from featurelang.sparse.chain.constraints import Barriers
from featurelang.sparse.chain.forward_backward import Edges, chain_marginals
from featurelang.sparse.loglinear.history import add_history_scores
from log_linear_cases import local_features, paths, random_dataset, random_weights


@pytest.mark.parametrize(("labels", "depth"), [(2, 0), (3, 1), (4, 3), (22, 0), (77, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_log_probabilities_on_the_true_history(labels, depth, seed):
    data = random_dataset(seed, labels, depth, real=seed > 0, unknown=0.2)
    weights = random_weights(data, seed)
    expected = log_softmax(np.array(local_features(data)) @ weights, axis=1)
    scorer = Scorer(data.layout, weights)
    np.testing.assert_allclose(
        scorer.log_probabilities(data.matrix, data.labels, data.starts), expected, atol=1e-5
    )
    chosen = np.where(data.labels < 0, np.nan, expected[np.arange(len(expected)), data.labels])
    np.testing.assert_allclose(
        scorer.label_log_probabilities(data.matrix, data.labels, data.starts), chosen, atol=1e-5
    )


def test_many_rows_are_scored_in_blocks():
    data = random_dataset(0, 500, lengths=[600])
    weights = random_weights(data, 0)
    expected = log_softmax(
        [outcomes @ weights for outcomes in local_features(data, slice(0, None, 37))], axis=1
    )
    np.testing.assert_allclose(
        Scorer(data.layout, weights).log_probabilities(data.matrix)[::37], expected, atol=1e-5
    )


@kernel
def add_scores(model, attributes, values, first, last, history, scores):
    add_history_scores(model, attributes, values, first, last, history, scores)


def test_history_scores_complete_the_state_scores():
    data = random_dataset(1, 3, 2, lengths=[6])
    weights = random_weights(data, 0)
    scorer = Scorer(data.layout, weights)
    scores, part = scorer.state_scores(data.matrix), scorer.history_part(data.matrix)
    for row in range(6):
        history = np.array([*data.labels[:row][::-1], 3, 4][:2], np.int32)
        add_scores(
            scorer.history, part.attributes, part.values, *part.offsets[row : row + 2], history, scores[row]
        )
    np.testing.assert_allclose(scores[:, :3], np.array(local_features(data)) @ weights, atol=1e-5)


@pytest.mark.parametrize(("labels", "depth"), [(2, 1), (3, 0), (5, 1), (8, 1), (33, 1)])
@pytest.mark.parametrize("spread", [0.7, 40])
@pytest.mark.parametrize("limits", ["none", "mask", "labels", "forbidden"])
def test_marginals_equal_enumeration(labels, depth, spread, limits):
    data = random_dataset(labels, labels, depth, (3, 0, 1, 4, 2) if labels < 9 else (2, 1), unknown=0.6)
    weights, rng = random_weights(data, 1, spread), np.random.default_rng(2)
    mask = np.ones((len(data.labels), labels), bool)
    allowed = {"mask": rng.random(mask.shape) < 0.6, "labels": data.labels}.get(limits)
    if allowed is not None:
        mask = allowed if allowed.ndim == 2 else np.r_[np.eye(labels, dtype=bool), mask[:1]][allowed]
    forbidden = rng.random((labels + 1, labels + 1)) < 0.3 if limits == "forbidden" else None
    scorer = Scorer(data.layout, weights)
    states, edges = scorer.state_scores(data.matrix), scorer.edge_scores(data.matrix)
    (Constraints(fixed=allowed) if limits == "labels" else Constraints(allowed=allowed)).restrict(states, 0)
    if forbidden is not None:
        edges = Edges(Barriers(forbidden, scorer.width).bar(states, edges.tables, data.starts), edges.index)
    marginals, log_z = chain_marginals(states, edges, data.starts)
    for sequence, (first, last) in enumerate(pairwise(data.starts)):
        found, sums = paths(data, first, last)
        legal = mask[np.arange(first, last), found].all(axis=1)
        if forbidden is not None and first < last:
            framed = np.pad(found, ((0, 0), (1, 1)), constant_values=labels)
            legal &= ~forbidden[framed[:, :-1], framed[:, 1:]].any(axis=1)
        scores = sums[legal] @ weights
        assert log_z[sequence] == pytest.approx(
            logsumexp(scores) if legal.any() else -np.inf, abs=2e-5 * spread
        )
        shares = np.exp(scores - log_z[sequence])
        expected = np.einsum("p,pty->ty", shares, np.eye(labels)[found[legal]])
        np.testing.assert_allclose(marginals[first:last], expected, atol=2e-5 * spread)
