"""A fitted log-linear model: a classifier, a MEMM or a CRF."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from featurelang.extract import Examples, FeatureSet, features_state, restore_features
from featurelang.language import Expr
from featurelang.plugin.bases.linear_explainer import LinearExplainer
from featurelang.plugin.bases.span_decoding import SpanDecoder
from featurelang.plugin.bases.tag_dictionary import TagDictionary
from featurelang.plugin.contracts.estimators import Decoding, Evidence, Labelling, Plan
from featurelang.plugin.contracts.readers import Predictions
from featurelang.runtime import (
    Array,
    Codes,
    Floats,
    Singles,
    State,
    cached_property,
    checked_array,
    offsets_of,
    require,
)
from featurelang.sparse import (
    Constraints,
    Dataset,
    Decoder,
    FeatureMatrix,
    Scorer,
    chain_objective,
    classifier_objective,
)


class LinearModel:
    """A predictor made of features and their weights. It decodes, ranks paths, explains and saves itself."""

    def __init__(
        self,
        features: FeatureSet,
        weights: Singles,
        chain: bool = False,
        beam: int = 10,
        dictionary: TagDictionary | None = None,
        threshold: float | None = None,
    ) -> None:
        """`chain` normalises over whole sequences; otherwise each row is normalised given its history.

        With a `threshold` it predicts the spans that are at least so likely, not the likeliest labelling.
        """
        self._threshold = threshold
        self.features, self.labels = features, features.labels
        self.weights = weights
        self._chain, self._beam, self._dictionary = chain, beam, dictionary

    @staticmethod
    def restore(
        plan: Plan,
        state: State,
        chain: bool = False,
        beam: int = 10,
        dictionary: Expr | None = None,
        threshold: float | None = None,
    ) -> "LinearModel":
        """The model that gave this `state`. `dictionary` is the key of its tag dictionary, if it has one."""
        features = restore_features(plan.learnt, state["features"])
        require(all(block.side.depth <= 1 for block in features.blocks) or not chain, "history")
        weights = checked_array(state, "weights", np.float32, (len(features),), (-1e30, 1e30))
        restored = None
        if dictionary is not None:
            restored = TagDictionary.restore(dictionary, state["dictionary"], len(features.labels))
        return LinearModel(features, weights, chain, beam, restored, threshold)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.features.layout, self.weights)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.scorer, local=not self._chain, beam=self._beam)

    @cached_property
    def _explainer(self) -> LinearExplainer:
        return LinearExplainer(self.features, self.weights, self.scorer, self._chain)

    def predict(self, examples: Examples, decoding: Decoding) -> Predictions:
        matrix, constraints = self._matrix(examples), self._constraints(examples, decoding)
        free = constraints.fixed is None and constraints.allowed is None and constraints.forbidden is None
        if free and not (self.features.layout.depth or decoding.spans):
            logs = self.scorer.log_probabilities(matrix)
            best = logs.argmax(axis=1).astype(np.int32)
            return Predictions(self.labels, best, np.exp(logs) if decoding.probabilities else None)
        starts = examples.starts
        marginals = (
            self._decoder.marginals(matrix, starts, constraints)[0] if decoding.probabilities else None
        )
        if decoding.scheme is None or not (self._threshold or decoding.spans):
            return Predictions(self.labels, self._decoder.best_path(matrix, starts, constraints), marginals)
        by_spans = SpanDecoder(self._decoder, decoding.scheme, self.labels, matrix, starts, constraints)
        best, spans = by_spans.decode(self._threshold)
        return Predictions(self.labels, best, marginals, spans)

    def scores(self, examples: Examples) -> Singles:
        """Rows by labels, before they are normalised. Features that read the history add nothing."""
        return self.scorer.state_scores(self._matrix(examples))[:, : len(self.labels)]

    def normalisation(self, examples: Examples, decoding: Decoding) -> tuple[Array, Array] | None:
        """In a chain, a label's score sums all the paths through it. A MEMM has a Z for each history."""
        if self.features.layout.depth and not self._chain:
            return None
        if not self.features.layout.depth and decoding.forbidden is None and self._dictionary is None:
            scores = self.scores(examples).astype(np.float64)
            return scores, np.logaddexp.reduce(scores, axis=1)
        if not self._chain:
            return None
        constraints, starts = self._constraints(examples, decoding), examples.starts
        shares, totals = self._decoder.marginals(self._matrix(examples), starts, constraints)
        log_z = totals.repeat(np.diff(starts))
        with np.errstate(divide="ignore"):
            return np.log(shares) + log_z[:, None], log_z

    def best_paths(self, examples: Examples, decoding: Decoding, count: int) -> list[list[Labelling]]:
        constraints = self._constraints(examples, decoding)
        found = self._decoder.best_paths(self._matrix(examples), examples.starts, count, constraints)
        return [
            list(map(Labelling, paths.labels, np.exp(paths.log_probabilities).tolist())) for paths in found
        ]

    def log_prob(self, examples: Examples, labels: Codes) -> Floats:
        matrix, starts = self._matrix(examples), examples.starts
        if not self._chain:
            return np.where(labels < 0, 0.0, self.scorer.label_log_probabilities(matrix, labels, starts))
        given = self._decoder.marginals(matrix, starts, Constraints(fixed=labels))[1]
        filled = np.diff(starts) > 0
        terms = np.zeros(len(labels))
        terms[starts[:-1][filled]] = (given - self._decoder.marginals(matrix, starts)[1])[filled]
        return terms

    def expectations(self, examples: Examples, labels: Codes, weights: Floats | None) -> tuple[Array, Array]:
        layout, starts = self.features.layout, examples.starts
        if whole := self._chain and layout.depth:  # Only a whole path has observed values.
            gaps = np.diff(offsets_of(labels < 0)[starts])
            labels = np.where(np.repeat(gaps, np.diff(starts)) > 0, np.int32(-1), labels)
        dataset = Dataset(self._matrix(examples), layout, labels, starts, weights)
        objective = (chain_objective if whole else classifier_objective)(dataset)
        excess = np.empty_like(self.weights)
        objective.value_and_gradient(self.weights, excess)
        return objective.observed, objective.observed + excess

    def weights_for(self, features: FeatureSet) -> Singles:
        """The weights with which other features come closest to this model, for training to start from."""
        return np.append(self.weights, np.float32(0))[features.positions_in(self.features)]

    def values_that_matter(self, field: str) -> Sequence[str] | None:
        """A bag in this field gets the same labels without any others. None if any value may matter."""
        return None if self._dictionary else self.features.values_that_matter(field)

    def feature_names(self, indices: Array) -> list[str]:
        return self.features.names(indices)

    def explain(self, examples: Examples, path: Codes, rows: Array) -> Iterator[Sequence[Evidence]]:
        return self.explain_labels(examples, path, rows, None)

    def explain_labels(
        self, examples: Examples, path: Codes, rows: Array, wanted: Codes | None
    ) -> Iterator[Sequence[Evidence]]:
        return self._explainer.evidence(self._matrix(examples), examples.starts, path, rows, wanted)

    def state(self) -> State:
        dictionary = self._dictionary and self._dictionary.state()
        return {"features": features_state(self.features), "weights": self.weights, "dictionary": dictionary}

    def _matrix(self, examples: Examples) -> FeatureMatrix:
        return examples.remember(self.features, partial(self.features.matrix, examples))

    def _constraints(self, examples: Examples, decoding: Decoding) -> Constraints:
        allowed = None if self._dictionary is None else self._dictionary.allowed(examples, decoding)
        return Constraints(decoding.fixed, allowed, decoding.forbidden, examples.table.locate)
