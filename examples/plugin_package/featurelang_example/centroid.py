"""An estimator: the nearest centroid by cosine. It needs one pass over the data and no optimizer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featurelang.extract import Examples, FeatureSet, features_state, restore_features
from featurelang.plugin import Decoding, Fit, Plan, Predictions, Task, find_candidates, require_classes
from featurelang.runtime import Codes, FeaturelangError, Floats, SpecError, State, checked_array


class Centroid:
    """Picks the label whose mean example is nearest. Probabilities go by exp(sharpness · cosine)."""

    def __init__(self, sharpness: float = 20.0) -> None:
        if sharpness <= 0:
            raise ValueError("sharpness must be above 0")
        self._sharpness = sharpness

    @property
    def settings(self) -> Mapping[str, str | None]:
        return {"weight": None}

    def check(self, plan: Plan) -> None:
        if not plan.spec.templates:
            raise SpecError("centroid needs templates", plan.spans.get("model"))
        for template in plan.spec.templates:
            if template.expression.label_offsets:
                raise SpecError(
                    "centroid compares inputs, so a template cannot read the label", template.span
                )

    def fit(self, task: Task) -> Fit:
        require_classes(task)
        features = find_candidates(task, "seen").features
        rows, labels = _unit_rows(features, task.examples), task.labels.codes
        weights = np.ones(len(labels)) if task.example_weights is None else task.example_weights
        sums = np.array([(weights * (labels == label)) @ rows for label in range(len(features.labels))])
        centres = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30)
        return Fit(Centres(features, centres, self._sharpness), features=centres.size)

    def restore(self, plan: Plan, state: State) -> "Centres":
        features = restore_features(plan.learnt, state["features"])
        shape = (len(features.labels), features.layout.attribute_count)
        return Centres(features, checked_array(state, "centres", np.float64, shape, (-2, 2)), self._sharpness)


@dataclass(frozen=True, eq=False)
class Centres:
    features: FeatureSet
    centres: Floats
    """Labels by attributes."""
    sharpness: float

    @property
    def labels(self) -> Sequence[str]:
        return self.features.labels

    def predict(self, examples: Examples, decoding: Decoding) -> Predictions:
        if decoding.fixed is not None or decoding.forbidden is not None:
            raise FeaturelangError("centroid cannot fix or forbid labels")
        logs = self._log_probabilities(examples)
        best = logs.argmax(axis=1).astype(np.int32)
        return Predictions(self.labels, best, np.exp(logs) if decoding.probabilities else None)

    def log_prob(self, examples: Examples, labels: Codes) -> Floats:
        return np.where(labels < 0, 0.0, self._log_probabilities(examples)[np.arange(len(labels)), labels])

    def state(self) -> State:
        return {"features": features_state(self.features), "centres": self.centres}

    def _log_probabilities(self, examples: Examples) -> Floats:
        scores = self.sharpness * (_unit_rows(self.features, examples) @ self.centres.T)
        return np.asarray(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))


def _unit_rows(features: FeatureSet, examples: Examples) -> Any:
    """Examples by attributes, each example scaled to length 1."""
    from scipy.sparse import csr_array

    matrix = features.matrix(examples)
    values = np.ones(len(matrix.attributes)) if matrix.values is None else matrix.values.astype(np.float64)
    rows = np.repeat(np.arange(len(matrix)), np.diff(matrix.offsets))
    values /= np.sqrt(np.bincount(rows, values**2))[rows]
    return csr_array(
        (values, matrix.attributes, matrix.offsets), (len(matrix), features.layout.attribute_count)
    )
