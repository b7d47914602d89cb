"""The measured curvature, and what the optimizer gains from it."""

import numpy as np
import pytest

from featurelang.plugin import PenaltyTerms
from featurelang.runtime import using_threads
from featurelang.sparse import chain_objective, classifier_objective
from featurelang_optimizers.stochastic import head_start
from log_linear_cases import local_features, random_dataset, random_weights


@pytest.mark.parametrize("labels", [2, 9, 40])
def test_curvature_is_absolute_residuals_times_squared_values(labels):
    data = random_dataset(labels, labels, shared=False)
    weights, expected = random_weights(data, 0), 0
    for features, label, weight in zip(local_features(data), data.labels, data.example_weights, strict=True):
        powers = np.exp(features @ weights)
        expected += weight * abs(powers / powers.sum() - np.eye(labels)[label]) @ features**2
    objective, found = classifier_objective(data), np.empty_like(weights)
    value = objective.curvature(weights, found)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    mean_weight = data.example_weights[data.example_weights != 0].mean()
    assert value * mean_weight == pytest.approx(objective.value_and_gradient(weights, found))


@pytest.mark.parametrize("make", [classifier_objective, chain_objective])
def test_a_head_start_gets_as_far_on_many_threads(make):
    data, losses = random_dataset(2, 4, 1, [8] * 8000), []
    for threads in (1, 8):
        with using_threads(threads):
            objective = make(data)
        weights, gradient = np.zeros((2, objective.size), np.float32)
        cold = objective.value_and_gradient(weights, gradient)
        head_start(objective, PenaltyTerms(1.0), weights)
        losses.append(objective.value_and_gradient(weights, gradient))
    assert len(objective._shards) > 2
    assert losses[1] == pytest.approx(losses[0], rel=2e-3) and losses[1] < cold * 1.001
