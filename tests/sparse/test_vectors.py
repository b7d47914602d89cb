import numpy as np
import pytest

from featurelang.runtime import kernel
from featurelang.sparse.vectors import (
    accumulate,
    exp,
    lane_count,
    lanes_of,
    largest,
    load,
    maximum,
    padded,
    splat,
    store,
    store_totals,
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
    store_totals(sums, 2, running, running * 2, running * running, splat(lanes, 1))


@pytest.mark.parametrize("width", [8, 16, 32, 96])
def test_operations_agree_with_numpy(width):
    source = np.linspace(-86, 20, 20 * width, dtype=np.float32)
    source[:2] = -np.inf, -200
    powers, mixed, sums = np.empty_like(source), np.ones(len(source)), np.empty(6, np.float32)
    exercise(lanes_of(width), source, powers, mixed, sums)
    clipped = np.maximum(source, -3)
    np.testing.assert_allclose(powers, np.exp(source), rtol=1e-5)
    np.testing.assert_allclose(mixed, 2 * clipped**2, rtol=1e-6, atol=1e-6)
    by_lane = clipped.reshape(-1, min(width, 32)).sum(axis=0)
    four = [by_lane.sum(), 2 * by_lane.sum(), by_lane @ by_lane, len(by_lane)]
    np.testing.assert_allclose(sums, [by_lane.sum(), by_lane.max(), *four], rtol=1e-4)


def test_only_large_jobs_get_narrow_rows():
    assert [padded(labels) for labels in (2, 9, 22, 33)] == [32, 32, 32, 64]
    assert [padded(labels, 7 * 10**6) for labels in (2, 9, 22, 33)] == [8, 32, 32, 64]
    assert [padded(labels, 10**7) for labels in (2, 9, 22, 33)] == [8, 16, 32, 64]


def test_all_label_counts_share_their_kernels():
    assert len({lanes_of(padded(labels)) for labels in (1, 2, 9, 22, 33, 950)}) == 1
