"""Predictions from a model that gives each example its probabilities on its own."""

from collections.abc import Sequence

import numpy as np

from featurelang.extract import Examples
from featurelang.plugin import Decoding, Predictions
from featurelang.runtime import Array, Codes, Floats
from featurelang.sparse import Constraints, ScoreDecoder


def predictions(
    labels: Sequence[str], probabilities: Array, examples: Examples, decoding: Decoding
) -> Predictions:
    if decoding.fixed is None and decoding.forbidden is None:
        best = probabilities.argmax(axis=1).astype(np.int32)
        return Predictions(labels, best, probabilities if decoding.probabilities else None)
    decoder = ScoreDecoder(np.zeros((len(labels), len(labels))))
    constraints = Constraints(decoding.fixed, None, decoding.forbidden, examples.table.locate)
    problem = _logs(probabilities), examples.starts, constraints
    marginals = decoder.marginals(*problem)[0] if decoding.probabilities else None
    return Predictions(labels, decoder.best_path(*problem), marginals)


def label_logs(probabilities: Array, labels: Codes) -> Floats:
    return np.where(labels < 0, 0.0, _logs(probabilities[np.arange(len(labels)), labels]))


def _logs(probabilities: Array) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities, dtype=np.float64)
