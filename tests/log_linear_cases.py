"""Random small log-linear problems, and their probabilities by enumeration in float64."""

from itertools import pairwise, product

import numpy as np
from scipy.special import logsumexp

from featurelang.sparse import Dataset, FeatureMatrix, Layout


def random_dataset(
    seed, labels=3, depth=0, lengths=(3, 0, 1, 4, 2), real=True, shared=True, unknown=0.0, weighted=True
):
    """Attributes range from rare with few cells to frequent with all of them."""
    rng = np.random.default_rng(seed)
    attributes, rows = 14, sum(lengths)
    codes = np.zeros((3 if depth else 1, depth, labels + depth), np.int64)
    if depth:
        codes[1] = np.arange(labels + depth) * (labels + depth) ** np.arange(depth)[:, None]
        codes[2, -1] = rng.integers(0, 2, labels + depth)
    schemes = rng.integers(0, len(codes), attributes).astype(np.int32)
    schemes[:2] = 0, len(codes) > 1
    cells = []
    for attribute, scheme in enumerate(schemes):
        density = 1 if attribute < 2 else rng.choice([0, 0.1, 0.5, 1])
        contexts = sorted({sum(parts) for parts in product(*codes[scheme])})
        cells += [(attribute, *cell) for cell in product(contexts, range(labels)) if rng.random() < density]
    owners, contexts, cell_labels = np.array(cells).T.copy()
    count = len(cells) * 2 // 3 if shared else len(cells)
    layout = Layout(
        labels,
        count,
        np.searchsorted(owners, np.arange(attributes + 1)),
        cell_labels.astype(np.int32),
        (rng.permutation(len(cells)) % count).astype(np.int32),
        contexts if depth else None,
        schemes,
        codes,
    )
    present = rng.random((rows, attributes)) < np.r_[0.9, 0.9, rng.random(attributes - 2) * 0.6]
    found = np.nonzero(present)[1].astype(np.int32)
    values = rng.choice([1, 1, -0.7, 0.25, 1.5], len(found)).astype(np.float32) if real else None
    return Dataset(
        FeatureMatrix(np.r_[0, np.cumsum(present.sum(axis=1))], found, values),
        layout,
        np.where(rng.random(rows) < unknown, -1, rng.integers(0, labels, rows)).astype(np.int32),
        np.r_[0, np.cumsum(lengths)],
        rng.choice([0, 0.3, 1, 2.5], rows, p=[0.1, 0.3, 0.3, 0.3]) if weighted else None,
    )


def features(dataset, row, before):
    """Labels by weights: each feature's value at `row`, after the labels `before` in its sequence."""
    matrix, layout = dataset.matrix, dataset.layout
    history = [*before[::-1], *range(layout.label_count, layout.label_count + layout.depth)][: layout.depth]
    found = np.zeros((layout.label_count, layout.weight_count))
    for entry in range(matrix.offsets[row], matrix.offsets[row + 1]):
        attribute = matrix.attributes[entry]
        codes = layout.context_codes[layout.schemes[attribute]]
        if any(label < 0 and codes[back].any() for back, label in enumerate(history)):
            continue
        cells = np.arange(layout.starts[attribute], layout.starts[attribute + 1])
        if layout.contexts is not None:
            cells = cells[layout.contexts[cells] == sum(codes[pair] for pair in enumerate(history))]
        found[layout.labels[cells], layout.weights[cells]] += (
            1 if matrix.values is None else matrix.values[entry]
        )
    return found


def local_features(dataset, chosen=slice(None)):
    """The `features` of the chosen rows on the true history."""
    rows = [(first, row) for first, last in pairwise(dataset.starts) for row in range(first, last)]
    return [features(dataset, row, dataset.labels[first:row]) for first, row in rows[chosen]]


def paths(dataset, first, last):
    """Every labelling of the rows `first:last`, and its summed features."""
    labels = range(dataset.layout.label_count)
    found = np.array(list(product(labels, repeat=last - first)), int)
    sums = np.zeros((len(found), dataset.layout.weight_count))
    for token in range(last - first):
        if token:
            table = np.array([features(dataset, first + token, [label]) for label in labels])
            sums += table[found[:, token - 1], found[:, token]]
        else:
            sums += features(dataset, first, [])[found[:, 0]]
    return found, sums


def likelihood(outcomes, agree, weights):
    """-log of the probability of the outcomes that `agree`, and its gradient."""
    scores = outcomes @ weights.astype(float)
    free, clamped = logsumexp(scores), logsumexp(scores[agree])
    return free - clamped, np.exp(scores - free) @ outcomes - np.exp(scores[agree] - clamped) @ outcomes[
        agree
    ]


def classifier_loss(dataset, weights):
    loss, gradient = 0.0, np.zeros(len(weights))
    for row, outcomes in enumerate(local_features(dataset)):
        if dataset.labels[row] >= 0:
            weight = 1 if dataset.example_weights is None else dataset.example_weights[row]
            value, slope = likelihood(outcomes, [dataset.labels[row]], weights)
            loss, gradient = loss + weight * value, gradient + weight * slope
    return loss, gradient


def chain_loss(dataset, weights):
    loss, gradient = 0.0, np.zeros(len(weights))
    for first, last in pairwise(dataset.starts):
        if first < last:
            found, outcomes = paths(dataset, first, last)
            gold = dataset.labels[first:last]
            weight = 1 if dataset.example_weights is None else dataset.example_weights[first]
            value, slope = likelihood(outcomes, ((found == gold) | (gold < 0)).all(axis=1), weights)
            loss, gradient = loss + weight * value, gradient + weight * slope
    return loss, gradient


def random_weights(dataset, seed, spread=1.0):
    return np.random.default_rng(seed).normal(0, spread, dataset.layout.weight_count).astype(np.float32)
