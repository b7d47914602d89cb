"""Prediction by the nearest training examples."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from featurelang.extract import Candidates, Examples, FeatureSet, features_state, restore_features
from featurelang.plugin import (
    Evidence,
    Fit,
    Plan,
    Predictor,
    Task,
    find_candidates,
    require_classes,
    require_templates,
)
from featurelang.runtime import (
    Array,
    Codes,
    Floats,
    SpecError,
    State,
    cached_property,
    checked_array,
    require,
)
from featurelang.sparse import FeatureMatrix
from featurelang.table import Column
from featurelang_estimators.independent import IndependentModel
from featurelang_estimators.neighbours.search import Index, Measure, Nearest

_MOST_NEIGHBOURS = 10_000
_SHARED_FEATURES = 3


@dataclass(frozen=True)
class Knn:
    """The k most similar training examples vote. A share `smoothing` goes to the labels' frequencies."""

    k: int = 5
    measure: Measure = "cosine"
    weighting: Literal["similarity", "uniform", "rank"] = "similarity"
    smoothing: float = 0.001

    def __post_init__(self) -> None:
        if not 1 <= self.k <= _MOST_NEIGHBOURS:
            raise ValueError(f"k must be from 1 to {_MOST_NEIGHBOURS:,}, not {self.k}")
        if not 0 <= self.smoothing < 1:
            raise ValueError(f"smoothing must be 0 or more and below 1, not {self.smoothing}")

    @property
    def settings(self) -> Mapping[str, str | None]:
        return {"weight": None}

    def check(self, plan: Plan) -> None:
        require_templates(plan, 0)
        for template in plan.spec.templates:
            if template.expression.label_offsets:
                hint = "Leave the label out of the template, or use model: maxent."
                raise SpecError(
                    "knn compares inputs, so a template cannot read the label", template.span, hint
                )
        if plan.schema.is_text:
            raise SpecError(
                "knn is no language model", plan.spans.get("model"), "Write model: ngram or maxent."
            )

    def candidates(self, task: Task) -> Candidates:
        """Under one stand-in label, each value of a template is one feature."""
        return find_candidates(replace(task, labels=Column(np.zeros_like(task.labels.codes), ("",))), "all")

    def fit(self, task: Task) -> Fit:
        require_classes(task)
        found, codes = self.candidates(task), task.labels.codes
        weights = np.ones(len(codes)) if task.example_weights is None else task.example_weights
        rows = np.flatnonzero((codes >= 0) & (weights > 0))
        matrix = found.matrix.take(rows) if len(rows) < len(codes) else found.matrix
        places = "\0".join(_without_folder(list(map(task.examples.table.locate, rows.tolist()))))
        model = Neighbours(self, found.features, matrix, task.labels.take(rows), weights[rows], places)
        return Fit(model, features=len(found.features))

    def restore(self, plan: Plan, state: State) -> Predictor:
        features, names = restore_features(plan.learnt, state["features"]), state["labels"]
        require(set(map(type, names)) == {str} and len(set(names)) == len(names), "labels")
        codes = checked_array(state, "codes", np.int32, within=(0, len(names)))
        attributes = checked_array(state, "attributes", np.int32, within=(0, features.layout.attribute_count))
        offsets = checked_array(state, "offsets", np.int64, (len(codes) + 1,), (0, len(attributes) + 1))
        require(len(codes) and not offsets[0] and offsets[-1] == len(attributes), "offsets")
        require((np.diff(offsets) >= 0).all() and len(features) == features.layout.attribute_count, "offsets")
        values = None
        if state["values"] is not None:
            values = checked_array(state, "values", np.float32, attributes.shape, (-1e18, 1e18))
        weights = checked_array(state, "weights", np.float64, codes.shape, (5e-324, 1e13))
        require(state["places"].count("\0") == len(codes) - 1, "places")
        matrix = FeatureMatrix(offsets, attributes, values)
        return Neighbours(self, features, matrix, Column(codes, names), weights, state["places"])


class Neighbours(IndependentModel):
    def __init__(
        self,
        options: Knn,
        features: FeatureSet,
        matrix: FeatureMatrix,
        labels: Column,
        weights: Floats,
        places: str,
    ) -> None:
        """`places` says where each example came from, with a null character between each two."""
        self._options, self._features, self._matrix = options, features, matrix
        self._codes, self._weights, self._places = labels.codes, weights, places
        self.labels: Sequence[str] = labels.values
        self._prior = np.bincount(labels.codes, weights, len(labels.values)) / weights.sum()
        self._searched: WeakKeyDictionary[Examples, Nearest] = WeakKeyDictionary()

    def explain(self, examples: Examples, path: Codes, rows: Array) -> Iterator[Sequence[Evidence]]:
        """Each neighbour, with its share of the vote and the rarest features that it has in common."""
        queries, nearest = self._features.matrix(examples), self._nearest(examples)
        (votes, shares), places = self._votes(nearest), self._places.split("\0")
        counts = np.bincount(self._matrix.attributes, minlength=len(self._features))
        for row in rows.tolist():
            evidence, similarities, rest = [], nearest.similarities[row], shares[row].copy()
            for place in np.flatnonzero(similarities).tolist():
                other, vote = nearest.examples[row, place], float(votes[row, place])
                shared = np.intersect1d(_attributes(queries, row), _attributes(self._matrix, other))
                rarest = shared[np.argsort(counts[shared], kind="stable")[:_SHARED_FEATURES]]
                names = ", ".join(self._features.names(rarest, with_label=False)) or "nothing"
                label = self.labels[self._codes[other]]
                name = f"{places[other]} ({label}, {self._options.measure} {similarities[place]:.3f})"
                scores = dict.fromkeys(self.labels, 0.0) | {label: vote}
                evidence.append(Evidence(f"{name} shares {names}", scores))
                rest[self._codes[other]] -= vote
            if (unlisted := nearest.tied_count[row] - (similarities == similarities[-1]).sum()) > 0:
                name = f"{unlisted:,} more with {self._options.measure} {similarities[-1]:.3f}"
                evidence.append(Evidence(name, dict(zip(self.labels, rest.tolist(), strict=True))))
            yield evidence

    def state(self) -> State:
        return {
            "features": features_state(self._features),
            "labels": list(self.labels),
            "codes": self._codes,
            "offsets": self._matrix.offsets,
            "attributes": self._matrix.attributes,
            "values": self._matrix.values,
            "weights": self._weights,
            "places": self._places,
        }

    @cached_property
    def _index(self) -> Index:
        labels = Column(self._codes, self.labels)
        return Index(self._matrix, len(self._features), self._options.measure, labels, self._weights)

    def _nearest(self, examples: Examples) -> Nearest:
        # Scoring and explaining ask twice about the same examples.
        if (found := self._searched.get(examples)) is None:
            found = self._searched[examples] = self._index.nearest(
                self._features.matrix(examples), self._options.k
            )
        return found

    def _votes(self, nearest: Nearest) -> tuple[Floats, Floats]:
        """Each listed neighbour's share of its query's vote, and each label's.

        All that tie for the last places share them, so that the order of the data does not decide.
        """
        found, similarities, tied_count, tied_weights = nearest
        places = similarities if self._options.weighting == "similarity" else 1.0 * (similarities > 0)
        if self._options.weighting == "rank":
            places /= np.arange(1, found.shape[1] + 1)
        is_tied, width = similarities == similarities[:, -1:], len(self.labels)
        each = ((places * is_tied).sum(axis=1) / np.maximum(tied_count, 1))[:, None]
        votes = np.where(is_tied, each, places) * self._weights[found]
        cells = np.arange(len(found))[:, None] * width + self._codes[found]
        untied = np.bincount(cells.ravel(), (votes * ~is_tied).ravel(), tied_weights.size)
        shares = untied.reshape(tied_weights.shape) + each * tied_weights
        totals = shares.sum(axis=1, keepdims=True)
        totals[totals == 0] = 1
        return votes / totals, shares / totals

    def _posteriors(self, examples: Examples) -> Floats:
        shares = self._votes(self._nearest(examples))[1]
        smoothing = np.where(shares.any(axis=1, keepdims=True), self._options.smoothing, 1.0)
        return np.asarray((1 - smoothing) * shares + smoothing * self._prior)


def _without_folder(places: list[str]) -> list[str]:
    """Where the data lay is no part of the model, so the folder that all its files share is left out."""
    folder = places[0][: places[0].rfind(os.sep) + 1]
    while not all(place.startswith(folder) for place in places):
        folder = folder[: folder.rfind(os.sep, 0, -1) + 1]
    return [place[len(folder) :] for place in places]


def _attributes(matrix: FeatureMatrix, row: int) -> Codes:
    return matrix.attributes[matrix.offsets[row] : matrix.offsets[row + 1]]
