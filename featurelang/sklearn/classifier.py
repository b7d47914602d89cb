"""A classifier for independent examples."""

from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from featurelang.model import Recipe
from featurelang.model.recipe import SpecLike
from featurelang.plugin import ListPredictions
from featurelang.runtime import Array, Floats, SpecError, offsets_of
from featurelang.sklearn.inputs import InputError, Inputs, input_errors, validated
from featurelang.sklearn.supervised import (
    Supervised,
    checked_weights,
    encode_labels,
    with_label,
    with_settings,
)
from featurelang.table import Column, Table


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
        classes, labels = (_label_lists if recipe.spec.label_lists else _single_labels)(y)
        if len(labels) != table.size:
            raise InputError(f"X has {table.size:,} examples, and y has {len(labels):,}")
        weights = checked_weights(sample_weight, table.size, "examples")
        if weights is not None and not weights.all():  # So that nothing at all is learnt from them.
            rows = np.flatnonzero(weights)
            table, labels, weights = table.take_rows(rows), labels.take(rows), weights[rows]
        self._train(recipe, table, label, labels, weights)
        self.classes_, self._inputs = classes, inputs.narrowed(self.model_.request.fields)
        return self

    def predict(self, X: Any) -> Array:
        """Under `model: multilabel`, examples by `classes_`, with 1 for each label that is given."""
        table = self._table(X)
        if not self.model_.recipe.spec.label_lists:
            return self.classes_[self._best(table)]
        found = self._predictions(table)
        assert isinstance(found, ListPredictions)
        return self._by_class(found.chosen, np.int64)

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


def _single_labels(y: Any) -> tuple[Array, Column]:
    y = column_or_1d(y, warn=True)
    classes, labels = encode_labels(y)
    assert_all_finite(classes, input_name="y")
    if classes.dtype.kind not in "iubU" or 2 * len(classes) > len(y):  # Others always pass, and silently.
        check_classification_targets(y)
    return classes, labels


def _label_lists(y: Any) -> tuple[Array, Column]:
    """From an indicator matrix, whose classes are the numbers of its columns."""
    y = cast(Any, y).toarray() if issparse(y) else y
    marks = np.asarray(y, None if hasattr(y, "shape") else object)
    if marks.ndim != 2 or not np.isin(marks, (0, 1)).all():
        hint = "sklearn.preprocessing.MultiLabelBinarizer makes one from lists of labels."
        raise InputError("model: multilabel needs y as a matrix of 0 and 1, examples by labels", hint=hint)
    classes, marks = np.arange(marks.shape[1]), marks.astype(bool)
    codes = np.nonzero(marks)[1].astype(np.int32)
    return classes, Column(codes, list(map(str, classes)), offsets_of(marks.sum(axis=1)))
