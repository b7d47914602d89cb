"""What the data shows of each feature, beside what a log-linear model expects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featurelang.extract import Examples, codes_by_value, recoded
from featurelang.language import fields_of
from featurelang.model.corpus import labels_of, weights_of
from featurelang.plugin import Expecting


class Expectation(NamedTuple):
    feature: str
    weight: float
    observed: float
    """Its values at the true labels, summed over the examples."""
    expected: float


class Expectations(list[Expectation]):
    """A list that a notebook shows as a table."""


def expectations(
    model: Expecting, labels: Sequence[str], examples: Examples, count: int | None
) -> list[Expectation]:
    """Examples count by their weights, if the data has the field for them."""
    fields = set(fields_of(examples.learnt.spec.weight))
    weights = weights_of(examples) if fields <= examples.table.columns.keys() else None
    codes = recoded(labels_of(examples), codes_by_value(labels))
    if not len(model.weights):
        return []
    observed, expected = model.expectations(examples, codes, weights)
    order = np.argsort(-np.abs(observed - expected), kind="stable")[:count]
    numbers = (array[order].tolist() for array in (model.weights, observed, expected))
    return Expectations(map(Expectation, model.feature_names(order), *numbers))
