"""Finding the weights that have no finite optimum without a penalty. No optimizer is asked."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from featurelang.extract import Candidates
from featurelang.plugin.contracts.estimators import Plan
from featurelang.plugin.contracts.optimizers import Objective
from featurelang.runtime import Array, Bools, Codes, warn
from featurelang.sparse import Dataset, equal_rows, feature_vectors, find_support

_MOST_MARGINS = 1_000_000
_LARGEST_PROGRAM = 20_000
_NAMED_IN_WARNING = 6
_NAMED_IN_DETAILS = 100


def infinite_weights(
    candidates: Candidates, dataset: Dataset, make_objective: Callable[[Dataset], Objective], weights: Array
) -> Array:
    """Their numbers, the largest first. Every one is certain, but a large problem may have more."""
    objective = make_objective(dataset)
    chain, labels, counted = "feature sums" not in objective.offers, dataset.labels, dataset.example_weights
    infinite = np.zeros(len(weights), bool)
    if not chain or labels.min() >= 0:
        labels = labels if counted is None else np.where(counted > 0, labels, np.int32(-1))
        infinite = _one_sided(candidates, labels, chain) | _separating(dataset, labels, chain)
    if not infinite.any():
        # Below this loss every example has its own label as likeliest, so growing all the weights only helps.
        certain = math.log(2) * (1 if counted is None else counted[counted > 0].min())
        if objective.value_and_gradient(weights * 64, np.empty_like(weights)) < certain / 2:
            infinite = weights != 0
    found = np.flatnonzero(infinite)
    return found[np.argsort(-np.abs(weights[found]), kind="stable")]


def report_infinite(
    found: Array, names: Callable[[Array], list[str]], plan: Plan, outcome: str
) -> dict[str, Any]:
    """Warns of these weights, and returns the details for a `Fit`."""
    if not len(found):
        return {}
    named = names(found[:_NAMED_IN_DETAILS])
    lines = named[:_NAMED_IN_WARNING]
    if len(found) > len(lines):
        lines.append(f"and {len(found) - len(lines):,} more")
    message = "with no penalty, the weights of these features run to infinity:"
    hint = f"{outcome} For a true optimum, write penalty: l2(1)."
    warn("\n    ".join([message, *lines]), str(plan.spans.get("penalty") or plan.spec.source.name), hint)
    return {"infinite_weights": len(found), "infinite": named}


def _one_sided(candidates: Candidates, labels: Codes, chain: bool) -> Bools:
    """Features of one sign that never fire with the true label, or do so whenever they can."""
    features, matrix, layout = candidates.features, candidates.matrix, candidates.features.layout
    by_pair, by_value = features.occurrences(candidates.examples, labels)
    sizes = np.diff(features.first_weights)
    plain = np.repeat([len(block.side.variants) == 1 for block in features.blocks], sizes)
    local = np.repeat([not (chain and block.side.depth) for block in features.blocks], sizes)
    spares_a_label = np.bincount(layout.weights, minlength=len(features)) < layout.label_count
    found = (by_value > 0) & plain & ((by_pair == 0) | ((by_pair == by_value) & local & spares_a_label))
    if matrix.values is not None:
        mixed = np.ones(layout.attribute_count, bool)
        for signed in (matrix.values < 0, matrix.values > 0):
            mixed &= np.bincount(matrix.attributes[signed], minlength=len(mixed)) > 0
        found[layout.weights[np.repeat(mixed, np.diff(layout.starts))]] = False
    return np.asarray(found)


def _separating(dataset: Dataset, labels: Codes, chain: bool) -> Bools:
    """Features that together rule wrong labels out at no cost. In a chain, only those without history."""
    from scipy.sparse import vstack

    layout = dataset.layout
    if 2 * len(dataset.matrix.attributes) * (layout.label_count - 1) > _MOST_MARGINS:
        return np.zeros(layout.weight_count, bool)
    dataset = replace(dataset, starts=None) if chain else dataset
    true = feature_vectors(dataset, labels)
    margins = vstack(
        [
            (true - feature_vectors(dataset, np.full_like(labels, label)))[(labels >= 0) & (labels != label)]
            for label in range(layout.label_count)
        ],
        format="csr",
    )
    # At a finite optimum the wrong labels' probabilities, all positive, average these margins to zero.
    zeros = np.zeros(layout.weight_count)
    return find_support(margins[equal_rows(margins)[0]], zeros, zeros, most_entries=_LARGEST_PROGRAM).forcing
