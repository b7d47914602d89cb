"""Classifiers whose label is a list."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from featurelang.model.evaluation.explaining import explain_lists
from featurelang.model.evaluation.explanation import Explanation, Explanations
from featurelang.model.model import Model
from featurelang.plugin import ListPredictions, Predictions
from featurelang.runtime import DataError, nearest, offsets_of


class MultilabelModel(Model):
    """A model that gives each example a list of labels, perhaps an empty one.

    Each label has a probability of its own, so those of an example need not sum to 1.
    """

    def explain_label(self, data: Any, label: str, *, errors: bool = False) -> list[Explanation]:
        """Why each example got this label, or did not. `errors` keeps only the wrong decisions."""
        return Explanations(self.label_explanations(data, label, errors=errors))

    def label_explanations(self, data: Any, label: str, *, errors: bool = False) -> Iterator[Explanation]:
        """As `explain_label`, one at a time."""
        if label not in self.labels:
            raise DataError(f"the model has no label {label!r}", hint=nearest(str(label), self.labels))
        for examples in self._to_explain(data, errors):
            yield from explain_lists(self.predictor, examples, errors, label)

    def _named(self, found: Predictions) -> list[Any]:
        assert isinstance(found, ListPredictions)
        names = self._label_names[np.nonzero(found.chosen)[1]].tolist()
        return [names[a:b] for a, b in pairwise(offsets_of(found.chosen.sum(axis=1)).tolist())]
