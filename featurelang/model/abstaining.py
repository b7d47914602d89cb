"""Giving no label where the model is unsure, and what that gains."""

from dataclasses import dataclass, replace

import numpy as np

from featurelang.plugin import ListPredictions, Predictions
from featurelang.runtime import Array, Bools, Floats

_LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Coverage:
    min_probability: float
    coverage: float
    """The share of the examples that get a label."""
    precision: float | None
    """The share of those labels that are right."""


def confidence_of(found: Predictions) -> Floats:
    """The probability of each row's predicted label."""
    assert found.probabilities is not None
    return np.asarray(found.probabilities[np.arange(len(found.best)), found.best], np.float64)


def abstaining(found: Predictions, min_probability: float) -> Predictions:
    """With one more label, the empty one, for the rows whose own is less likely than this."""
    if isinstance(found, ListPredictions):  # A list loses those of its labels.
        assert found.probabilities is not None
        return replace(found, chosen=found.chosen & (found.probabilities >= min_probability))
    best = np.where(confidence_of(found) >= min_probability, found.best, np.int32(len(found.labels)))
    return Predictions([*found.labels, ""], best, found.probabilities)


def coverage_curve(confidence: Array, correct: Bools) -> list[Coverage]:
    answers = [correct[confidence >= level] for level in _LEVELS]
    return [
        Coverage(level, len(own) / len(correct), float(own.mean()) if len(own) else None)
        for level, own in zip(_LEVELS, answers, strict=True)
    ]
