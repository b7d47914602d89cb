"""The base class of predictors that give each example its probabilities on its own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from featurelang.extract import Examples
from featurelang.plugin import Decoding, Labelling, Predictions
from featurelang.runtime import Codes, Floats
from featurelang.sparse import Constraints, ScoreDecoder


class IndependentModel(ABC):
    labels: Sequence[str]

    @abstractmethod
    def _posteriors(self, examples: Examples) -> Floats:
        """Examples by labels."""

    def predict(self, examples: Examples, decoding: Decoding) -> Predictions:
        shares = self._posteriors(examples)
        if decoding.fixed is None and decoding.forbidden is None:
            best = shares.argmax(axis=1).astype(np.int32)
            return Predictions(self.labels, best, shares if decoding.probabilities else None)
        decoder, constraints = self._search(examples, decoding)
        problem = _logs(shares), examples.starts, constraints
        marginals = decoder.marginals(*problem)[0] if decoding.probabilities else None
        return Predictions(self.labels, decoder.best_path(*problem), marginals)

    def best_paths(self, examples: Examples, decoding: Decoding, count: int) -> list[list[Labelling]]:
        logs = _logs(self._posteriors(examples))
        decoder, constraints = self._search(examples, decoding)
        found = decoder.best_paths(logs, examples.starts, count, constraints)
        return [list(map(Labelling, own.labels, np.exp(own.log_probabilities).tolist())) for own in found]

    def log_prob(self, examples: Examples, labels: Codes) -> Floats:
        return np.where(labels < 0, 0.0, _logs(self._posteriors(examples)[np.arange(len(labels)), labels]))

    def _search(self, examples: Examples, decoding: Decoding) -> tuple[ScoreDecoder, Constraints]:
        constraints = Constraints(decoding.fixed, None, decoding.forbidden, examples.table.locate)
        return ScoreDecoder(len(self.labels)), constraints


def _logs(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities, dtype=np.float64)
