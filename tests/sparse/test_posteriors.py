"""The probabilities that a selector is given, against every labelling spelt out."""

import math
from collections import defaultdict
from itertools import product

import numpy as np
import pytest

from featurelang.sparse import Dataset, FeatureMatrix, Layout, firing, labelling_events
from featurelang.sparse.decoding import posteriors as events
from featurelang_selectors.newton import Price
from induction_cases import gain_of, sequences, with_selector

CHAIN = "label: y\nmodel: crf\nw\ny[-1]\ny[-1] & k"


def fitted(spec, data, below=1):
    seen = []

    def select(candidates, refit):
        seen.extend([candidates, refit(candidates), refit.events(below)])
        return candidates

    with_selector(spec, data, select)
    return seen


def test_the_worked_mean_field_example():
    # One attribute, with one weight for A after A and for B after B.
    codes = np.array([[[0, 0, 0]], [[0, 1, 2]]])
    cells = np.array([0, 1], np.int32), np.zeros(2, np.int32), np.array([0, 1])
    layout = Layout(2, 1, np.array([0, 2]), *cells, np.ones(1, np.int32), codes)
    matrix = FeatureMatrix(np.arange(3), np.zeros(2, np.int32), None)
    dataset = Dataset(matrix, layout, np.zeros(2, np.int32), np.array([0, 2]))
    found = labelling_events(dataset, np.array([math.log(3)]), 1, chain=True)
    assert found.probabilities[found.rows == 1] == pytest.approx([3 / 8, 1 / 8, 1 / 8, 3 / 8])
    assert gain_of(found, found.labels == 0, Price(1.0)) == pytest.approx((0.401058, 0.200265), abs=1e-6)
    # With whole labellings as the events, the same code gives the exact gain.
    whole = events.joint_events(np.zeros(4, np.int32), np.array([3, 1, 1, 3]) / 8, np.eye(4)[0])
    assert gain_of(whole, [2, 1, 1, 0], Price(1.0)) == pytest.approx((0.366334, 0.182495), abs=1e-6)


def test_a_chain_gives_the_marginals_of_pairs_and_their_features():
    data = sequences()
    candidates, weights, found = fitted(CHAIN, data)
    names = candidates.features.names(np.arange(len(weights)))
    weight_of, labels = dict(zip(names, weights.tolist(), strict=True)), [*"ABC", "START(1)"]

    def features(token, before, label):
        own = [f'w="{token["w"]}"', f"y[-1]={before}", f'y[-1]={before} & k="{token["k"]}"']
        return {f"{name} & y={label}" for name in own} & set(names)

    expected, row = defaultdict(float), 0
    for tokens in data:
        paths = [
            list(zip(["START(1)", *path], path, strict=False)) for path in product("ABC", repeat=len(tokens))
        ]
        scores = [
            sum(
                weight_of[name]
                for token, pair in zip(tokens, path, strict=True)
                for name in features(token, *pair)
            )
            for path in paths
        ]
        for path, score in zip(paths, scores, strict=True):
            for place, pair in enumerate(path):
                expected[row + place, *pair] += math.exp(score - np.logaddexp.reduce(scores))
        row += len(tokens)
    keys = [
        (r, labels[h], labels[y])
        for r, h, y in zip(found.rows, found.histories[:, 0], found.labels, strict=True)
    ]
    assert dict(zip(keys, found.probabilities, strict=True)) == pytest.approx(dict(expected), abs=1e-5)
    fired, flat = (
        firing(found, candidates.matrix, candidates.features.layout),
        [x for one in data for x in one],
    )
    for own, (row, *pair) in zip(np.split(fired.attributes, fired.offsets[1:-1]), keys, strict=True):
        assert {names[weight] for weight in own} == features(flat[row], *pair)


def slopes(candidates, found):
    fired = firing(found, candidates.matrix, candidates.features.layout)
    residuals = found.observed - found.weights[found.groups] * found.probabilities
    return np.bincount(
        fired.attributes, np.repeat(residuals, np.diff(fired.offsets)), len(candidates.features)
    )


@pytest.mark.parametrize(
    "spec", [CHAIN, "label: y\nw\ny[-2] & y[-1]\ny=y[-1] & k\nw=lower(y)", "label: y\nw"]
)
def test_at_the_optimum_the_penalty_balances_each_slope(spec):
    candidates, weights, found = fitted(spec + "\noptimizer: lbfgs(tolerance=1e-9)", sequences())
    assert slopes(candidates, found) == pytest.approx(2 * weights, abs=2e-3)


@pytest.mark.parametrize("spec", [CHAIN, "label: y\nw\ny[-1] & k"])
def test_sampled_events_keep_the_expectations(spec, monkeypatch):
    data = sequences(3000, longest=8)
    candidates, _, exact = fitted(spec, data)
    monkeypatch.setattr(events, "MOST_LISTED", 0)
    monkeypatch.setattr(events, "_FEWEST_SAMPLED", 0)
    sampled = fitted(spec, data)[2]
    assert len(sampled.rows) < 0.7 * len(exact.rows)
    assert np.bincount(sampled.groups, sampled.probabilities) == pytest.approx(1)
    assert np.bincount(sampled.groups, sampled.observed) == pytest.approx(sampled.weights)
    counts = candidates.features.occurrences(candidates.examples, candidates.labels.codes)[1]
    assert (np.abs(slopes(candidates, sampled) - slopes(candidates, exact)) < 2 * counts**0.5 + 2).all()


def test_below_keeps_only_the_uncertain_examples():
    every, some = (fitted(CHAIN, sequences(), below)[2] for below in (1, 0.5))
    truth = np.bincount(every.rows, every.labels * every.observed)[every.rows]
    right = np.bincount(every.rows, every.probabilities * (every.labels == truth))
    assert 0 < len(some.weights) < len(every.weights)
    assert np.unique(some.rows).tolist() == np.flatnonzero(right <= 0.5).tolist()


def test_plain_transitions_give_the_same_events_in_every_block(monkeypatch):
    spec, data = "label: y\nmodel: crf\nw\ny[-1]", sequences() * 10
    whole = fitted(spec, data)[2]
    monkeypatch.setattr(events, "_BLOCK_SCORES", 1)
    assert whole.rows.max() > 200
    assert fitted(spec, data)[2].probabilities == pytest.approx(whole.probabilities, abs=1e-5)
