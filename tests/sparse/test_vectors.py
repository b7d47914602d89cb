import numpy as np
import pytest

from featurelang.runtime import kernel
from featurelang.sparse.vectors import (
    accumulate,
    exp,
    lane_count,
    lanes_for,
    largest,
    load,
    maximum,
    padded,
    splat,
    store,
    total,
)


@kernel
def exercise(lanes, source, powers, mixed, sums):
    running = splat(lanes, 0)
    for at in range(0, len(source), lane_count(lanes)):
        vector = load(lanes, source, at)
        store(powers, at, exp(vector))
        clipped = maximum(vector, -3)
        accumulate(mixed, at, clipped * clipped * 2 - 1)
        running += clipped
    sums[0] = total(running)
    sums[1] = largest(running)


@pytest.mark.parametrize("labels", [2, 9, 77])
def test_operations_agree_with_numpy(labels):
    source = np.linspace(-86, 20, 20 * padded(labels), dtype=np.float32)
    source[:2] = -np.inf, -200
    powers, mixed, sums = np.empty_like(source), np.ones(len(source)), np.empty(2)
    exercise(lanes_for(labels), source, powers, mixed, sums)
    clipped = np.maximum(source, -3)
    np.testing.assert_allclose(powers, np.exp(source), rtol=1e-5)
    np.testing.assert_allclose(mixed, 2 * clipped**2, rtol=1e-6, atol=1e-6)
    by_lane = clipped.reshape(-1, min(padded(labels), 32)).sum(axis=0)
    np.testing.assert_allclose(sums, [by_lane.sum(), by_lane.max()], rtol=1e-4)
