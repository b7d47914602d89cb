"""A classifier for independent examples."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from featurelang.model import Recipe
from featurelang.model.recipe import SpecLike
from featurelang.runtime import Array, Floats, SpecError
from featurelang.sklearn.inputs import InputError, Inputs, input_errors, validated
from featurelang.sklearn.supervised import (
    Supervised,
    checked_weights,
    encode_labels,
    with_label,
    with_settings,
)
from featurelang.table import Table


class Classifier(ClassifierMixin, Supervised):  # type: ignore[misc]
    """Trains a spec on X and y. After `fit`, `model_` is the `featurelang.Model`.

    `spec` is text or a Path. `model`, `penalty`, `optimizer`, `select` and `smoother` replace those
    settings of the spec. `fields` names the items of tuples or the columns of an array.
    """

    def __init__(
        self,
        spec: SpecLike,
        *,
        model: str | None = None,
        penalty: str | None = None,
        optimizer: str | None = None,
        select: str | None = None,
        smoother: str | None = None,
        fields: Sequence[str] | None = None,
        threads: int | None = None,
    ) -> None:
        self.spec = spec
        self.model = model
        self.penalty = penalty
        self.optimizer = optimizer
        self.select = select
        self.smoother = smoother
        self.fields = fields
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        recipe, label = with_label(with_settings(Recipe.of(self.spec), self))
        if recipe.spec.sequential:
            hint = "Use featurelang.sklearn.Tagger."
            raise SpecError("this spec reads sequences", recipe.spec.source.name, hint)
        with input_errors():
            examples = validated(self, X, reset=True)
            inputs = Inputs.of(recipe, self.fields, label).sized(examples)
            table = inputs.rows(examples, fitting=True)
        if y is None:
            raise InputError("Classifier requires y to be passed, but the target y is None")
        y = column_or_1d(y, warn=True)
        if len(y) != table.size:
            raise InputError(f"X has {table.size:,} examples, and y has {len(y):,}")
        classes, labels = encode_labels(y)
        assert_all_finite(classes, input_name="y")
        if classes.dtype.kind not in "iubU" or 2 * len(classes) > len(y):  # Others always pass, and silently.
            check_classification_targets(y)
        weights = checked_weights(sample_weight, table.size, "examples")
        if weights is not None and not weights.all():  # So that nothing at all is learnt from them.
            rows = np.flatnonzero(weights)
            table, labels, weights = table.take_rows(rows), labels.take(rows), weights[rows]
        self._train(recipe, table, label, labels, weights)
        self.classes_, self._inputs = classes, inputs.narrowed(self.model_.request.fields)
        return self

    def predict(self, X: Any) -> Array:
        best = self._best(self._table(X))
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Floats:
        """Examples by `classes_`."""
        return self._probabilities(self._table(X))

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _table(self, X: Any) -> Table:
        self._require_fitted()
        with input_errors():
            return self._inputs.rows(validated(self, X, reset=False), fitting=False)
