"""A transformer from a spec to a sparse matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from featurelang.extract import (
    Candidates,
    Examples,
    FeatureSet,
    Learnt,
    TrainingExamples,
    features_state,
    restore_features,
)
from featurelang.language import fields_of
from featurelang.model import Recipe
from featurelang.model.corpus import unlabelled_task
from featurelang.model.known_values import KnownValues
from featurelang.model.recipe import SpecLike
from featurelang.plugin import Task, find_candidates
from featurelang.runtime import Array, Codes, SpecError, State, cached_property, offsets_of, using_threads
from featurelang.sklearn.inputs import InputError, Inputs, input_errors, validated
from featurelang.sklearn.supervised import with_settings
from featurelang.sparse import FeatureMatrix
from featurelang.table import Column, Table


@dataclass(frozen=True, eq=False)
class _Columns:
    """Features with one stand-in label, so that each has one weight: its column."""

    recipe: Recipe
    learnt: Learnt
    features: FeatureSet
    values: KnownValues

    @cached_property
    def _of_attributes(self) -> Codes:
        """Each attribute's column, or -1 if a selector dropped it."""
        layout = self.features.layout
        return np.where(
            np.diff(layout.starts) > 0, np.append(layout.weights, np.int32(0))[layout.starts[:-1]], -1
        )

    def matrix(self, found: FeatureMatrix) -> csr_matrix:
        columns, offsets = self._of_attributes.take(found.attributes), found.offsets
        values = np.ones(len(columns)) if found.values is None else found.values.astype(np.float64)
        if not (kept := columns >= 0).all():
            columns, values, offsets = columns[kept], values[kept], offsets_of(kept)[offsets]
        matrix = csr_matrix((values, columns, offsets), (len(found), len(self.features)))
        matrix.sort_indices()
        return matrix

    def __reduce__(self) -> tuple[Any, ...]:
        text, fields = self.recipe.document.source.text, self.recipe.fields
        return _restored, (
            text,
            fields,
            self.learnt.used_states(),
            features_state(self.features),
            self.values,
        )


def _restored(
    text: str, fields: Sequence[str], learnt: State, features: State, values: KnownValues
) -> _Columns:
    recipe = replace(Recipe.of(text), fields=fields)
    plan = recipe.prediction_plan(learnt)
    return _Columns(recipe, plan.learnt, restore_features(plan.learnt, features), values)


class _NoRefit:
    """Refuses whatever a selector asks of the estimator that is not there."""

    def __call__(self, *_: Any) -> Any:
        raise SpecError("this selector fits a model, and a Vectorizer has none", hint="Use cutoff.")

    __getattr__ = __call__


class Vectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Gives a column for each value that each template of a spec takes in `fit`.

    `spec` is text or a Path, and its settings for training are not used. `select` replaces its selector.
    `fields` names the items of tuples or the columns of an array. If the spec reads sequences, X is a
    list of them, and each token gets a row.
    """

    def __init__(
        self,
        spec: SpecLike,
        *,
        select: str | None = None,
        fields: Sequence[str] | None = None,
        threads: int | None = None,
    ) -> None:
        self.spec = spec
        self.select = select
        self.fields = fields
        self.threads = threads

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> csr_matrix:
        found = self._learn(X)
        return self._columns.matrix(found)

    def transform(self, X: Any) -> csr_matrix:
        check_is_fitted(self)
        own = self._columns
        with using_threads(self.threads), input_errors():
            table = own.values.respelt(self._table(X, own.recipe, fitting=False))
            own.values.warn_of_unknown(table, self._inputs.wanted)
            return own.matrix(own.features.matrix(Examples(table, own.learnt)))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """For each column, the template that gives just that column."""
        check_is_fitted(self)
        features = self._columns.features
        return np.array(features.names(np.arange(len(features)), with_label=False), object)

    def _learn(self, X: Any) -> FeatureMatrix:
        # Those two may read further fields.
        recipe = with_settings(Recipe.of(self.spec), self).without("model", "weight")
        spec = recipe.spec
        if not spec.templates:
            raise SpecError("the spec has no templates", spec.source.name, "Add one, such as: words(text)")
        for template in spec.templates:
            if any(node.label_offsets for node in template.expression.walk()):
                raise SpecError("a Vectorizer has no labels, and this template reads them", template.span)
        labels = fields_of(spec.label)
        self._inputs = Inputs.of(recipe, self.fields, labels[0] if labels else None)
        with using_threads(self.threads), input_errors():
            table = self._table(X, recipe, fitting=True)
            if not table.size:
                raise InputError("X has no examples")
            recipe = replace(recipe, fields=[*table.columns, *labels])
            values = KnownValues.of_training(
                unlabelled_task(recipe.prediction_plan(), table), self._inputs.wanted
            )
            found = _selected(recipe, values.respelt(table))
        self._columns = _Columns(recipe, found.examples.learnt, found.features, values)
        return found.matrix

    def _table(self, X: Any, recipe: Recipe, fitting: bool) -> Table:
        if recipe.spec.sequential:
            return self._inputs.sequences(X, fitting)
        examples = validated(self, X, reset=fitting)
        if fitting:
            self._inputs = self._inputs.sized(examples)
        return self._inputs.rows(examples, fitting)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_columns")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = tags.input_tags.allow_nan = True
        return tags


def _selected(recipe: Recipe, table: Table) -> Candidates:
    plan = recipe.prediction_plan()
    stand_in = Column(np.zeros(table.size, np.int32), ["any"])
    examples = TrainingExamples(table, plan.learnt)
    if plan.spec.label is not None:
        examples.assume(plan.spec.label, stand_in)
    found = find_candidates(Task(plan, examples, stand_in), "all")
    if setting := recipe.document.settings.get("select"):
        selector = recipe.registry.build("select", setting, recipe.spec.expressions, recipe.folder)
        found = selector.select(found, _NoRefit())
    return found
