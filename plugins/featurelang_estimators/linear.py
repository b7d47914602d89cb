"""A fitted log-linear model: a classifier, a MEMM or a CRF."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, pairwise

import numpy as np

from featurelang.extract import Examples, FeatureSet, features_state
from featurelang.plugin import Decoding, Evidence, Labelling, Predictions
from featurelang.runtime import Array, Codes, Floats, Singles, State
from featurelang.sparse import (
    Constraints,
    Dataset,
    Decoder,
    FeatureMatrix,
    Scorer,
    SteadyDecoder,
    chain_objective,
    classifier_objective,
    history_symbols,
    index_rows,
)
from featurelang.table import offsets_of, owners_of, take_runs
from featurelang_estimators.dictionary import TagDictionary

_CELLS_AT_ONCE = 1 << 22
_ROWS_AT_ONCE = 1024


def evidence_by_name(names: list[str], labels: list[str], scores: list[float]) -> list[Evidence]:
    if names and names.count(names[0]) == len(names) == len(own := dict(zip(labels, scores, strict=True))):
        return [Evidence(names[0], own)]
    evidence: dict[str, dict[str, float]] = {}
    for name, label, score in zip(names, labels, scores, strict=True):
        own = evidence.setdefault(name, {})
        own[label] = own.get(label, 0.0) + score
    return [Evidence(name, own) for name, own in evidence.items()]


def _scaled(evidence: list[Evidence], amount: float) -> list[Evidence]:
    if amount == 1:
        return evidence
    return [Evidence(one.name, {x: score * amount for x, score in one.scores.items()}) for one in evidence]


def _merged(evidence: list[Evidence]) -> list[Evidence]:
    """Features of different templates can have one name once their label is left out."""
    if len({one.name for one in evidence}) == len(evidence):
        return evidence
    triples = [(one.name, label, score) for one in evidence for label, score in one.scores.items()]
    return evidence_by_name(*map(list, zip(*triples, strict=True)))


class LinearModel:
    def __init__(
        self,
        features: FeatureSet,
        weights: Singles,
        chain: bool = False,
        beam: int = 10,
        dictionary: TagDictionary | None = None,
    ) -> None:
        """`chain` normalises over whole sequences; otherwise each row is normalised given its history."""
        self.features = features
        self.weights = weights
        self._chain, self._beam, self._dictionary = chain, beam, dictionary

    @property
    def labels(self) -> Sequence[str]:
        return self.features.labels

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.features.layout, self.weights)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.scorer, local=not self._chain, beam=self._beam)

    @cached_property
    def steady(self) -> SteadyDecoder | None:
        """The quick way to its best labels, if it has one."""
        layout = self.features.layout
        is_steady = not layout.depth or (self._chain and layout.steady_history)
        return SteadyDecoder(self.scorer) if is_steady and self._dictionary is None else None

    def predict(self, examples: Examples, decoding: Decoding) -> Predictions:
        if self.steady and not decoding.probabilities and decoding.fixed is None:
            matches = self._matrix(examples).matches if examples.retains else self.features.matches(examples)
            if (path := self.steady.best_path(matches, examples.starts, decoding.forbidden)) is not None:
                return Predictions(self.features.labels, path)
        matrix, constraints = self._matrix(examples), self._constraints(examples, decoding)
        free = constraints.fixed is None and constraints.allowed is None and constraints.forbidden is None
        if free and not self.features.layout.depth:
            logs = self.scorer.log_probabilities(matrix)
            best = logs.argmax(axis=1).astype(np.int32)
            return Predictions(self.labels, best, np.exp(logs) if decoding.probabilities else None)
        starts = examples.starts
        marginals = (
            self._decoder.marginals(matrix, starts, constraints)[0] if decoding.probabilities else None
        )
        return Predictions(self.labels, self._decoder.best_path(matrix, starts, constraints), marginals)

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

    def feature_names(self, indices: Array) -> list[str]:
        return self.features.names(indices)

    def explain(self, examples: Examples, path: Codes, rows: Array) -> Iterator[Sequence[Evidence]]:
        return self.explain_labels(examples, path, rows, None)

    def explain_labels(
        self, examples: Examples, path: Codes, rows: Array, wanted: Codes | None
    ) -> Iterator[Sequence[Evidence]]:
        """All that changes with a row's label while the others stay, so the next labels' scores too."""
        if not self.features.layout.depth:
            yield from self._own_evidence(examples, path, rows, wanted)
            return
        matrix, starts = self._matrix(examples), examples.starts
        looks_back = self.features.layout.schemes[matrix.attributes] > 0
        transitions = lru_cache(_ROWS_AT_ONCE)(self._next_transitions)
        for row, evidence in zip(
            rows.tolist(), self._own_evidence(examples, path, rows, wanted), strict=True
        ):
            sequence = int(starts.searchsorted(row, side="right"))
            first, end = starts[sequence - 1 : sequence + 1].tolist()
            if row + 1 == end:
                yield evidence
            elif self._chain:
                entries = np.arange(matrix.offsets[row + 1], matrix.offsets[row + 2])
                entries = entries[looks_back[entries]]
                amounts = (1.0,) * len(entries) if matrix.values is None else tuple(matrix.values[entries])
                yield [*evidence, *transitions(tuple(matrix.attributes[entries]), amounts, path[row + 1])]
            else:
                yield [*evidence, self._later_labels(matrix, path, row, first, end)]

    def _own_evidence(
        self, examples: Examples, path: Codes, rows: Array, wanted: Codes | None
    ) -> Iterator[list[Evidence]]:
        matrix, layout = self._matrix(examples), self.features.layout
        steps = range(layout.depth)
        history = [history_symbols(path, examples.starts, len(self.labels), -back - 1) for back in steps]
        widest = int(np.diff(matrix.offsets).max(initial=0)) * int(
            np.diff(layout.starts).max(initial=len(self.labels))
        )
        size = max(min(_CELLS_AT_ONCE // max(widest, 1), _ROWS_AT_ONCE), 1)
        for first in range(0, len(rows), size):
            entries, offsets = take_runs(matrix.offsets, rows[first : first + size])
            attributes, owners = (
                matrix.attributes[entries],
                rows[first : first + size].repeat(np.diff(offsets)),
            )
            contexts = np.zeros(len(entries), np.int64)
            for back in steps:
                contexts += layout.context_codes[layout.schemes[attributes], back, history[back][owners]]
            asked = None if wanted is None else wanted[first : first + size].repeat(np.diff(offsets), axis=0)
            found = self._attribute_evidence(attributes, contexts, asked)
            if matrix.values is not None:
                found = list(map(_scaled, found, matrix.values[entries].tolist()))
            for start, end in pairwise(offsets.tolist()):
                yield _merged(list(chain.from_iterable(found[start:end])))

    def _attribute_evidence(
        self, attributes: Codes, contexts: Array, wanted: Codes | None
    ) -> list[list[Evidence]]:
        """What each attribute gives in its context at the value 1. Repeats are worked out once."""
        layout = self.features.layout
        distinct, numbers = np.unique(contexts, return_inverse=True)
        places, units = index_rows(np.array([attributes, numbers], np.int32))
        cells, offsets = take_runs(layout.starts, units[:, 0])
        owners = owners_of(offsets)
        asked = np.full((len(units), len(self.labels) + 1), wanted is None)
        if wanted is not None:
            asked[places[:, None], wanted] = True
        active = asked[owners, layout.labels[cells]]
        if layout.contexts is not None:
            active &= layout.contexts[cells] == distinct[units[owners, 1]]
        cells, offsets = cells[active], offsets_of(active)[offsets]
        names = self.features.names(layout.weights[cells], with_label=False)
        labels = np.array(self.labels, object)[layout.labels[cells]].tolist()
        scores = self.weights[layout.weights[cells]].tolist()
        found = [
            evidence_by_name(names[a:b], labels[a:b], scores[a:b]) for a, b in pairwise(offsets.tolist())
        ]
        return [found[place] for place in places.tolist()]

    def _next_transitions(
        self, attributes: Sequence[int], amounts: Sequence[float], label: int
    ) -> list[Evidence]:
        """The features that give `label` to these attributes, under each label before it."""
        layout = self.features.layout
        assert layout.contexts is not None
        cells, offsets = take_runs(layout.starts, np.array(attributes, np.int32))
        schemes = layout.schemes[list(attributes)].repeat(np.diff(offsets))
        scores = self.weights[layout.weights[cells]] * np.repeat(amounts, np.diff(offsets))
        own = np.flatnonzero(layout.labels[cells] == label)
        contexts = layout.context_codes[schemes[own], 0, : len(self.labels)]
        places, earlier = np.nonzero(contexts == layout.contexts[cells[own], None])
        names = self.features.names(layout.weights[cells[own[places]]])
        labels = [self.labels[code] for code in earlier.tolist()]
        return evidence_by_name([f"next: {name}" for name in names], labels, scores[own[places]].tolist())

    def _later_labels(self, matrix: FeatureMatrix, path: Codes, row: int, first: int, end: int) -> Evidence:
        """The log-probability of the labels that look back at `row`, under each label there."""
        depth, count = self.features.layout.depth, len(self.labels)
        window = np.arange(max(first, row + 1 - depth), min(end, row + 1 + depth))
        paths = np.where(window == row, np.arange(count, dtype=np.int32)[:, None], path[window])
        entries, offsets = take_runs(matrix.offsets, np.tile(window, count))
        values = None if matrix.values is None else matrix.values[entries]
        repeated = FeatureMatrix(offsets, matrix.attributes[entries], values)
        logs = self.scorer.label_log_probabilities(
            repeated, paths.ravel(), np.arange(count + 1) * len(window)
        )
        later = logs.reshape(paths.shape)[:, window > row].sum(axis=1)
        return Evidence("next: the labels that follow", dict(zip(self.labels, later.tolist(), strict=True)))

    def state(self) -> State:
        dictionary = self._dictionary and self._dictionary.state()
        return {"features": features_state(self.features), "weights": self.weights, "dictionary": dictionary}

    def _matrix(self, examples: Examples) -> FeatureMatrix:
        return examples.remember(self.features, lambda: self.features.matrix(examples))

    def _constraints(self, examples: Examples, decoding: Decoding) -> Constraints:
        allowed = None if self._dictionary is None else self._dictionary.allowed(examples)
        return Constraints(decoding.fixed, allowed, decoding.forbidden, examples.table.locate)
