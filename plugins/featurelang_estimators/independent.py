"""Predictions from a model that gives each example its probabilities on its own."""

from collections.abc import Sequence

import numpy as np

from featurelang.extract import Examples
from featurelang.plugin import Decoding, Labelling, Predictions
from featurelang.runtime import Array, Codes, Floats
from featurelang.sparse import Constraints, ScoreDecoder


def predictions(
    labels: Sequence[str], probabilities: Array, examples: Examples, decoding: Decoding
) -> Predictions:
    if decoding.fixed is None and decoding.forbidden is None:
        best = probabilities.argmax(axis=1).astype(np.int32)
        return Predictions(labels, best, probabilities if decoding.probabilities else None)
    decoder, constraints = _search(len(labels), examples, decoding)
    problem = _logs(probabilities), examples.starts, constraints
    marginals = decoder.marginals(*problem)[0] if decoding.probabilities else None
    return Predictions(labels, decoder.best_path(*problem), marginals)


def best_paths(
    probabilities: Array, examples: Examples, decoding: Decoding, count: int
) -> list[list[Labelling]]:
    decoder, constraints = _search(probabilities.shape[1], examples, decoding)
    found = decoder.best_paths(_logs(probabilities), examples.starts, count, constraints)
    return [list(map(Labelling, paths.labels, np.exp(paths.log_probabilities).tolist())) for paths in found]


def _search(label_count: int, examples: Examples, decoding: Decoding) -> tuple[ScoreDecoder, Constraints]:
    constraints = Constraints(decoding.fixed, None, decoding.forbidden, examples.table.locate)
    return ScoreDecoder(np.zeros((label_count, label_count))), constraints


def label_logs(probabilities: Array, labels: Codes) -> Floats:
    return np.where(labels < 0, 0.0, _logs(probabilities[np.arange(len(labels)), labels]))


def _logs(probabilities: Array) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities, dtype=np.float64)
