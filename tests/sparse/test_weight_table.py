"""Which units get a whole row of the table, and that the choice changes no result."""

import numpy as np
import pytest

from featurelang.sparse import chain_objective, classifier_objective
from featurelang.sparse.loglinear import objectives
from featurelang.sparse.loglinear.weight_table import Units, lay_out
from log_linear_cases import random_dataset


@pytest.mark.parametrize(("cost", "whole"), [(1, [1, 1, 1, 1, 0]), (4, [1, 1, 0, 0, 0])])
def test_dear_padding_leaves_whole_rows_to_full_or_very_frequent_units(cost, whole):
    sizes, uses = np.array([20, 1, 1, 3, 1]), np.array([1, 1000, 200, 10, 2])
    columns = np.concatenate([np.arange(size, dtype=np.int32) for size in sizes])
    units = Units(np.cumsum(sizes) - sizes, sizes, columns, np.arange(len(columns), dtype=np.int32))
    assert (lay_out(units, uses, 32, cost)[0].singles < 0).tolist() == whole


@pytest.mark.parametrize("make", [classifier_objective, chain_objective])
def test_whole_rows_and_single_cells_give_the_same_gradient(make, monkeypatch):
    data, found = random_dataset(2, 4, 1, [8] * 50), []
    weights = np.random.default_rng(0).normal(size=data.layout.weight_count).astype(np.float32)
    for cost in (0, 10_000):
        monkeypatch.setattr(objectives, "_PADDING_COST", cost)
        gradient = np.empty_like(weights)
        loss = make(data).value_and_gradient(weights, gradient)
        found.append(np.append(gradient, loss))
    assert found[0] == pytest.approx(found[1], rel=1e-4, abs=1e-3)
