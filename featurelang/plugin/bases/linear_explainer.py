"""The features that speak for each label of an example under a log-linear model."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np

from featurelang.extract import FeatureSet
from featurelang.plugin.contracts.estimators import Evidence
from featurelang.runtime import Array, Codes, Offsets, Singles, offsets_of, owners_of, take_runs
from featurelang.sparse import FeatureMatrix, Scorer, history_symbols, index_rows

_CELLS_AT_ONCE = 1 << 22
_ROWS_AT_ONCE = 1024


def evidence_by_name(names: list[str], labels: list[str], scores: list[float]) -> list[Evidence]:
    """Gathers the scores that features give to labels under each distinct name."""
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


class LinearExplainer:
    """Gives the evidence at each of `rows`, when all the rows of a matrix have the labels `path`.

    `rows[i]` needs scores only for the labels `wanted[i]`, or for all of them if `wanted` is None.
    """

    def __init__(self, features: FeatureSet, weights: Singles, scorer: Scorer, chain: bool) -> None:
        self.features, self.labels, self.weights = features, features.labels, weights
        self.scorer, self._chain = scorer, chain

    def evidence(
        self, matrix: FeatureMatrix, starts: Offsets, path: Codes, rows: Array, wanted: Codes | None
    ) -> Iterator[Sequence[Evidence]]:
        """All that changes with a row's label while the others stay, so the next labels' scores too."""
        if not self.features.layout.depth:
            yield from self.own_evidence(matrix, starts, path, rows, wanted)
            return
        looks_back = self.features.layout.schemes[matrix.attributes] > 0
        transitions = lru_cache(_ROWS_AT_ONCE)(self._next_transitions)
        for row, evidence in zip(
            rows.tolist(), self.own_evidence(matrix, starts, path, rows, wanted), strict=True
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

    def own_evidence(
        self, matrix: FeatureMatrix, starts: Offsets, path: Codes, rows: Array, wanted: Codes | None
    ) -> Iterator[list[Evidence]]:
        """The features of the row itself, given the labels before it."""
        layout = self.features.layout
        steps = range(layout.depth)
        history = [history_symbols(path, starts, len(self.labels), -back - 1) for back in steps]
        widest = int(np.diff(matrix.offsets).max(initial=0)) * int(
            np.diff(layout.starts).max(initial=len(self.labels))
        )
        size = max(min(_CELLS_AT_ONCE // max(widest, 1), _ROWS_AT_ONCE), 1)
        for first in range(0, len(rows), size):
            entries, offsets = take_runs(matrix.offsets, rows[first : first + size])
            attributes = matrix.attributes[entries]
            owners = rows[first : first + size].repeat(np.diff(offsets))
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
        repeated, starts = matrix.take(np.tile(window, count)), np.arange(count + 1) * len(window)
        logs = self.scorer.label_log_probabilities(repeated, paths.ravel(), starts)
        later = logs.reshape(paths.shape)[:, window > row].sum(axis=1)
        return Evidence("next: the labels that follow", dict(zip(self.labels, later.tolist(), strict=True)))
