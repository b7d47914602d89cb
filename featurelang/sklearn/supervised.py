"""What the classifier and the tagger share: from parameters, X and y to a model, and back to labels."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from featurelang.language import Field, render_field
from featurelang.model import Corpus, Model, Recipe, fit
from featurelang.plugin import ListPredictions, Predictions
from featurelang.runtime import Array, Codes, Floats, SpecError, using_threads
from featurelang.sklearn.inputs import InputError, input_errors
from featurelang.table import Column, Table
from featurelang.table.python.values import column_of_values, text_of
from featurelang.table.sequences import Locate
from featurelang.table.table import by_number

_SETTINGS = ("model", "penalty", "optimizer", "select", "smoother")
_WEIGHT = "sample_weight"


def with_settings(recipe: Recipe, estimator: Any) -> Recipe:
    """With each parameter that is named after a setting in that setting's place."""
    for key in _SETTINGS:
        if (value := getattr(estimator, key, None)) is not None:
            if not isinstance(value, str):
                raise SpecError(f"{key} must be text, as it would follow '{key}:' in a spec, not {value!r}")
            recipe = recipe.amended(f"{key}: {value}")
    return recipe


def with_label(recipe: Recipe) -> tuple[Recipe, str]:
    """Also returns the field that y becomes."""
    if "label" not in recipe.document.settings and recipe.reader.schema.label is None:
        recipe = recipe.amended("label: label")
    label = recipe.spec.label
    if not isinstance(label, Field):
        hint = "Give label: a plain name, and work out the labels in y."
        raise SpecError(
            "the labels come from y, so they cannot be an expression", label.span if label else None, hint
        )
    return recipe, label.name


def encode_labels(labels: Array, locate: Locate = by_number) -> tuple[Array, Column]:
    """The sorted classes as the user's own objects, and a column of their text in the same order."""
    try:
        coded = Column.of(labels.tolist())
        texts = list(map(text_of, coded.values))
    except TypeError:
        raise InputError("a label in y must be one text, number or bool") from None
    missing = np.array([*(text is None for text in texts), True])[coded.codes]
    if missing.any():
        raise InputError("y has no label here", locate(int(missing.argmax())))
    try:
        order = sorted(range(len(texts)), key=coded.values.__getitem__)
    except TypeError:
        raise InputError("the labels in y have types that cannot be compared") from None
    if len(set(texts)) < len(texts):
        raise InputError("two labels in y differ only in their Unicode form", hint="Normalise them.")
    classes = np.array([coded.values[code] for code in order], labels.dtype)
    return classes, Column(np.argsort(order).astype(np.int32)[coded.codes], [texts[code] for code in order])


def checked_weights(sample_weight: Any, count: int, what: str) -> Floats | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        message = f"sample_weight, the third argument of fit, needs a number for each of the {what}"
        raise InputError(message) from None
    if weights.shape != (count,):
        raise InputError(f"sample_weight has the shape {weights.shape}, and X has {count:,} {what}")
    if not weights.any():
        raise InputError("every sample_weight is zero")
    return weights


class Supervised(BaseEstimator):  # type: ignore[misc]
    threads: int | None
    classes_: Array
    model_: Model

    def _train(self, recipe: Recipe, table: Table, label: str, y: Column, weights: Floats | None) -> None:
        """`weights` has one for each row."""
        columns = {**table.columns, label: y}
        if weights is not None:
            if "weight" in recipe.document.settings or _WEIGHT in columns:
                raise InputError("sample_weight is given, and the spec has weights of its own")
            recipe = recipe.amended(f"weight: {render_field(_WEIGHT)}")
            columns[_WEIGHT] = column_of_values(weights, _WEIGHT, table.locate)
        table = replace(table, columns=columns)
        if not table.size:
            raise InputError("X has no examples")
        if y.offsets is None and y.codes.min() == y.codes.max():
            raise InputError("y has only one class, so there is nothing to learn")
        with using_threads(self.threads), input_errors():
            self.model_ = fit(Corpus.of(recipe, table, other_labels=y.values))
        places = {self.model_.values.spelling(label, text): place for place, text in enumerate(y.values)}
        self._places = np.array([places[text] for text in self.model_.labels])
        self.n_iter_ = self.model_.summary.iterations

    def _predictions(self, table: Table, probabilities: bool = False) -> Predictions:
        with using_threads(self.threads) if self.threads else nullcontext(), input_errors():
            ((_, found),) = self.model_.predictions(table, probabilities=probabilities)
        return found

    def _best(self, table: Table) -> Codes:
        """Indices into `classes_`."""
        best: Codes = self._places.take(self._predictions(table).best)
        return best

    def _by_class(self, by_label: Any, dtype: type) -> Array:
        """Rows by `classes_`, from rows by the model's labels. A class that training never saw gets 0."""
        grid: Array = np.zeros((len(by_label), len(self.classes_)), dtype)
        grid[:, self._places] = by_label
        return grid

    def _probabilities(self, table: Table) -> Floats:
        found = self._predictions(table, probabilities=True)
        probabilities = self._by_class(found.probabilities, np.float64)
        if not isinstance(found, ListPredictions):
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def _require_fitted(self) -> None:
        if "model_" not in vars(self):  # scikit-learn's check takes as long as a prediction.
            check_is_fitted(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags
