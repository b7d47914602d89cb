"""No run says that it converged unless it did. `--awkward-problems 420` runs the whole sweep."""

import itertools
import warnings

import numpy as np
import pytest
from scipy.special import expit

import featurelang
from exact_optimum import by_label, least_loss

PENALTIES = [(0, 1), (0, 1e-3), (0.1, 0), (1, 0), (0.01, 0), (0.1, 0.01), (0, 0)]
LENGTH = 3


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("awkward_problems")))


def numbers(chance, signal, kind):
    """Columns that carry `signal`, in single precision so that both sides see the same ones."""
    count, width = signal.shape
    if kind == "offsets":
        signal = signal * 4 + chance.choice([50, 300, 2010], width) * (np.arange(width) < 2)
    elif kind == "correlated":
        signal = signal * chance.choice([0.1, 0.03, 0.01]) + chance.normal(size=(count, 1))
    elif kind == "units":
        signal = abs(signal + 4) * 10.0 ** chance.integers(-2, 4, width)
    return signal.astype(np.float32).astype(float)


def awkward_problem(seed):
    """A spec, its data, and the least loss."""
    chance = np.random.default_rng(seed)
    kind = ["offsets", "correlated", "units", "plain"][seed % 4]
    is_chain, (l1, l2) = seed % 3 == 2, PENALTIES[seed % 7]
    label_count, count = int(chance.integers(2, 4)), LENGTH * int(chance.choice([60, 200]))
    width, word_count = int(chance.choice([1, 3, 12])), int(chance.choice([1, 4, 30]))
    noise = 0.05
    if not l1 + l2:  # With no penalty the classes must overlap, or there is no optimum.
        word_count, noise = min(word_count, 4), 0.4
    signal, words = chance.normal(size=(count, width)), chance.zipf(1.3, count) % word_count
    scores = signal @ chance.normal(0, 1.5, (width, label_count)) + chance.gumbel(size=(count, label_count))
    scores += chance.normal(size=(word_count, label_count))[words]
    labels = np.where(
        chance.random(count) < noise, chance.integers(label_count, size=count), scores.argmax(1)
    )
    columns = numbers(chance, signal, kind)
    data = [
        {"y": f"y{label}", "word": f"w{word}", **{f"x{j}": x for j, x in enumerate(row)}}
        for label, word, row in zip(labels, words, columns.tolist(), strict=True)
    ]
    penalty = " + ".join(f"{name}({c})" for name, c in [("l1", l1), ("l2", l2)] if c) or "none"
    spec = f"label: y\npenalty: {penalty}\nbias\nword\n" + "".join(f"real(x{j})\n" for j in range(width))
    features = by_label(np.column_stack([np.ones(count), np.eye(word_count)[words], columns]), label_count)
    if is_chain:
        spec += "model: crf(pairs=all)\ny[-1]\n"
        data = [data[first : first + LENGTH] for first in range(0, count, LENGTH)]
        features, labels = paths_of(features, labels, label_count)
    return spec, data, least_loss(features, labels, l1, l2)


def paths_of(features, labels, label_count):
    """A chain as a classifier whose outcomes are whole paths."""
    paths = np.array(list(itertools.product(range(label_count), repeat=LENGTH)))
    states = features.reshape(-1, LENGTH, *features.shape[1:])[:, np.arange(LENGTH), paths].sum(axis=2)
    before = np.column_stack([np.full(len(paths), label_count), paths[:, :-1]])
    edges = np.eye((label_count + 1) * label_count)[before * label_count + paths].sum(axis=1)
    features = np.concatenate([states, np.broadcast_to(edges, (len(states), *edges.shape))], axis=2)
    return features, np.ravel_multi_index(labels.reshape(-1, LENGTH).T, [label_count] * LENGTH)


def summary_of(spec, data, optimizer):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", featurelang.FeaturelangWarning)
        return featurelang.train(f"{spec}optimizer: {optimizer}", data).summary


def test_converged_means_within_the_tolerance(seed):
    spec, data, least = awkward_problem(seed)
    tolerances = {"lbfgs": 1e-3}
    if "l1" not in spec:
        slow = ["gradient", "sgd", "gis", "iis"][
            seed // 7 % (4 if seed % 4 == 2 and "crf" not in spec else 2)
        ]
        tolerances[f"{slow}(iterations=300, tolerance=0.02)"] = 0.02
    for optimizer, tolerance in tolerances.items():
        found = summary_of(spec, data, optimizer)
        assert found.loss >= least * (1 - 1e-4)
        assert not found.converged or found.loss <= least * (1 + tolerance)
        # The default must get there, though rounding may keep it from proving so.
        assert optimizer != "lbfgs" or found.loss <= least * (1 + tolerance)


def reals_and_bias(columns, labels, penalty):
    data = [
        {"y": f"y{label}", **{f"x{j}": x for j, x in enumerate(row)}}
        for label, row in zip(labels, columns.tolist(), strict=True)
    ]
    spec = f"label: y\npenalty: {penalty}\nbias\n" + "".join(f"real(x{j})\n" for j in range(columns.shape[1]))
    return featurelang.train(spec, data).summary, np.column_stack([columns, np.ones(len(labels))])


def test_breast_cancer_under_a_weak_penalty():
    columns, labels = pytest.importorskip("sklearn.datasets").load_breast_cancer(return_X_y=True)
    found, rows = reals_and_bias(columns, labels, "l2(0.001)")
    assert found.converged and found.loss <= 1.001 * least_loss(by_label(rows, 2), labels, l2=0.001)


def test_five_hundred_correlated_columns_under_l1():
    chance = np.random.default_rng(0)
    shared = chance.normal(size=(400, 1))
    columns = shared + 0.03 * chance.normal(size=(400, 510))
    labels = (chance.random(400) < expit(shared[:, 0] + 30 * (columns[:, 0] - columns[:, 1]))).astype(int)
    found, rows = reals_and_bias(columns, labels, "l1(0.5)")
    # Under L1, a weight for each of two labels costs what their difference does alone.
    least = least_loss(np.stack([0 * rows, rows], axis=1), labels, l1=0.5)
    assert found.converged and found.loss <= 1.001 * least


def test_a_year_beside_words_under_l1(corpora):
    chance, lines = np.random.default_rng(0), (corpora / "ppattach/training").read_text().splitlines()
    fields = ["id", "verb", "noun", "prep", "object", "site"]
    data = [dict(zip(fields, line.split(), strict=True)) for line in lines[:5000]]
    for row in data:
        row["year"] = int(np.clip(chance.normal(2010 + 4 * (row["site"] == "N"), 4), 1995, 2025))
    spec = "label: site\npenalty: l1(0.1)\nbias\nverb\nnoun\nprep\nobject\nreal(year)"
    found = featurelang.train(spec, data).summary
    assert found.converged and found.loss <= 1.001 * 662.29  # Where thousands of further steps end.
