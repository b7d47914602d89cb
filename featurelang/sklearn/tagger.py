"""A tagger for sequences."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from featurelang.model import Recipe, load
from featurelang.model.exporting import wants_export
from featurelang.model.recipe import SpecLike
from featurelang.plugin import AttributeWeights, LinearModel
from featurelang.runtime import Array, ModelFileError, Offsets, SpecError, listening, take_runs
from featurelang.sklearn import dictionaries
from featurelang.sklearn.crfsuite_options import ALGORITHMS, settings_of
from featurelang.sklearn.inputs import InputError, Inputs, flattened, input_errors, token_locator
from featurelang.sklearn.supervised import (
    Supervised,
    checked_weights,
    encode_labels,
    with_label,
    with_settings,
)
from featurelang.sklearn.training_log import Printer, TrainingLog, development_scores
from featurelang.table import ATTRIBUTE, Column, Table, without_zeros
from featurelang.table.python.attributes import attribute_column, firing_attributes


class Sequences(list[list[Any]]):
    """A list for each sequence. NumPy takes it as one dimension, which `cross_val_predict` needs."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.fromiter(self, object, len(self))

    def tolist(self) -> list[list[Any]]:
        return list(self)


class Tagger(Supervised):
    """Labels each token of each sequence. X and y are lists of sequences.

    It has the parameters of `Classifier`, and the model is a CRF unless one is named. The others are
    sklearn-crfsuite's. With no spec, each token is a dict of its features, as it is there.
    """

    def __init__(
        self,
        spec: SpecLike | None = None,
        *,
        model: str | None = None,
        penalty: str | None = None,
        optimizer: str | None = None,
        select: str | None = None,
        smoother: str | None = None,
        fields: Sequence[str] | None = None,
        c1: float | None = None,
        c2: float | None = None,
        all_possible_states: bool = False,
        all_possible_transitions: bool = False,
        algorithm: str | None = None,
        max_iterations: int | None = None,
        min_freq: float | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        delta: float | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        model_filename: str | os.PathLike[str] | None = None,
        verbose: bool = False,
        threads: int | None = None,
    ) -> None:
        self.spec = spec
        self.model = model
        self.penalty = penalty
        self.optimizer = optimizer
        self.select = select
        self.smoother = smoother
        self.fields = fields
        self.c1 = c1
        self.c2 = c2
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.algorithm = algorithm
        self.max_iterations = max_iterations
        self.min_freq = min_freq
        self.num_memories = num_memories
        self.epsilon = epsilon
        self.delta = delta
        self.pa_type = pa_type
        self.c = c
        self.error_sensitive = error_sensitive
        self.averaging = averaging
        self.variance = variance
        self.gamma = gamma
        self.model_filename = model_filename
        self.verbose = verbose
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_dev: Any = None, y_dev: Any = None) -> Self:
        """`sample_weight` has a number for each sequence. Scores on `X_dev` go to `training_log_`."""
        self._refuse_ignored_parameters()
        if (X_dev is None) != (y_dev is None):
            raise InputError("give both X_dev and y_dev, or neither")
        with listening(Printer()) if self.verbose else nullcontext():
            self._fit(X, y, sample_weight)
        self.training_log_ = TrainingLog.of(self.model_)
        if self.model_filename is not None:
            path = Path(self.model_filename)
            (self.model_.export if wants_export(path, self.model_.recipe) else self.model_.save)(path)
        if X_dev is not None:
            best, starts = self._best_labels(X_dev)
            truth = _cut(_flat_labels(y_dev, starts).tolist(), starts)
            scores = development_scores(truth, _cut(best.tolist(), starts))
            self.training_log_.last_iteration.update(scores)
            if self.verbose:
                print("On X_dev:", ", ".join(f"{name} {score:.4f}" for name, score in scores.items()))
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        inputs = None
        with input_errors():
            if self.spec is None:
                table = _attribute_table(X, attribute_column)
            else:
                recipe, label = with_label(self._configured(Recipe.of(self.spec)))
                inputs = Inputs.of(recipe, self.fields, label)
                table = inputs.sequences(X, fitting=True)
            starts = _starts(table)
            classes, labels = encode_labels(_flat_labels(y, starts), table.locate)
        weights = checked_weights(sample_weight, len(starts) - 1, "sequences")
        if weights is not None:  # Nothing at all is learnt from a sequence of weight 0.
            rows, kept = take_runs(starts, np.flatnonzero(weights))
            weights = np.repeat(weights, np.diff(starts))[rows]
            table, labels = table.take_rows(rows, kept), labels.take(rows)
        if inputs is None:
            options = self.all_possible_states, self.all_possible_transitions
            text = dictionaries.dictionary_spec(labels, _starts(table), *options)
            recipe, label = self._configured(Recipe.of(text)), dictionaries.LABEL
            if "penalty" not in recipe.document.settings and recipe.takes_penalty:
                recipe = recipe.amended("penalty: l2(1)")
            column = table.columns[ATTRIBUTE]
            if "select" not in recipe.document.settings and not self.all_possible_states:
                column = dictionaries.with_traces_of_zeros(column, labels)
            table = replace(table, columns={ATTRIBUTE: without_zeros(column)})
        self._train(recipe, table, label, labels, weights)
        self.classes_ = np.array(classes.tolist())
        self._inputs = inputs and inputs.narrowed(self.model_.request.fields)

    def predict(self, X: Any) -> list[list[Any]]:
        """The likeliest labels of each sequence."""
        best, starts = self._best_labels(X)
        return _cut(best.tolist(), starts)

    def predict_single(self, xseq: Any) -> list[Any]:
        return self.predict([xseq])[0]

    def predict_marginals(self, X: Any) -> list[list[dict[Any, float]]]:
        """For each token of each sequence, the probability of every label."""
        table = self._table(X)
        classes, rows = self.classes_.tolist(), self._probabilities(table).tolist()
        return _cut([dict(zip(classes, row, strict=True)) for row in rows], _starts(table))

    def predict_marginals_single(self, xseq: Any) -> list[dict[Any, float]]:
        return self.predict_marginals([xseq])[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of tokens that get their true label."""
        best, starts = self._best_labels(X)
        right = best == _flat_labels(y, starts)
        weights = checked_weights(sample_weight, len(starts) - 1, "sequences")
        return float(np.average(right, weights=None if weights is None else weights.repeat(np.diff(starts))))

    @property
    def state_features_(self) -> dict[tuple[str, Any], float]:
        """The weight of each pair of an attribute and a label, unless it is 0."""
        own, labels = self._attribute_weights(), self._own_labels()
        names = map(own.attributes.__getitem__, own.state_attributes.tolist())
        pairs = zip(names, labels[own.state_labels].tolist(), strict=True)
        return dict(zip(pairs, own.state_weights.tolist(), strict=True))

    @property
    def transition_features_(self) -> dict[tuple[Any, Any], float]:
        """The weight of each pair of a label and the next, unless it is 0."""
        weights, labels = self._attribute_weights().transitions[:-1], self._own_labels()
        return {(labels[a], labels[b]): float(weights[a, b]) for a, b in np.argwhere(weights).tolist()}

    @property
    def attributes_(self) -> list[str]:
        """Those that have a weight."""
        return list(self._attribute_weights().attributes)

    @property
    def num_attributes_(self) -> int:
        return len(self._attribute_weights().attributes)

    @property
    def size_(self) -> int:
        """Of the model file, in bytes."""
        self._require_fitted()
        return len(bytes(self.model_))

    def __getattr__(self, name: str) -> Any:
        if name in ("model_", "classes_"):
            with suppress(ModelFileError, NotFittedError):  # `fit` may be yet to write the file.
                self._require_fitted()
        return object.__getattribute__(self, name)

    def _require_fitted(self) -> None:
        """Before `fit`, the model is that of `model_filename`."""
        if "model_" not in vars(self):
            if (path := vars(self).get("model_filename")) is None:
                raise NotFittedError("This Tagger is not fitted yet. Call 'fit', or give model_filename.")
            self._load(path)

    def _load(self, path: str | os.PathLike[str]) -> None:
        model = load(path)
        recipe, label = with_label(model.recipe)
        self.classes_, self._places = np.unique(model.labels, return_inverse=True)
        inputs = Inputs.of(recipe, self.fields, label).narrowed(model.request.fields)
        self._inputs = None if set(inputs.wanted) <= {ATTRIBUTE} else inputs
        self.model_ = model

    def _attribute_weights(self) -> AttributeWeights:
        self._require_fitted()
        if self._inputs is not None or not isinstance(self.model_.predictor, LinearModel):
            raise AttributeError("only a log-linear model of feature dicts has this. Use model_.weights().")
        return AttributeWeights.of(self.model_.predictor)

    def _own_labels(self) -> Array:
        """The model's labels as the user's objects."""
        return self.classes_.astype(object).take(self._places)

    def _refuse_ignored_parameters(self) -> None:
        if isinstance(self.spec, str) and self.spec in ALGORITHMS:
            raise SpecError("the first argument is a spec", hint=f"Write algorithm={self.spec!r}.")
        if self.spec is None and self.fields is not None:
            raise SpecError("fields names the items of tuples for a spec, and there is no spec")
        if self.all_possible_states and self.spec is None and self.model is not None:
            raise SpecError(
                "give all_possible_states or model, not both", hint="Write model='crf(pairs=all)'."
            )
        if self.spec is not None and (self.all_possible_states or self.all_possible_transitions):
            hint = "In a spec, write model: crf(pairs=all) for all states. label[-1] has all transitions."
            raise SpecError("the all_possible options are for feature dicts, with no spec", hint=hint)

    def _configured(self, recipe: Recipe) -> Recipe:
        if "model" not in recipe.document.settings:
            recipe = recipe.amended("model: crf")
        return with_settings(Recipe.of(recipe, settings_of(vars(self))), self)

    def _best_labels(self, X: Any) -> tuple[Array, Offsets]:
        """The user's own label for each token, and where each sequence starts."""
        table = self._table(X)
        return self.classes_.astype(object).take(self._best(table)), _starts(table)

    def _table(self, X: Any) -> Table:
        self._require_fitted()
        with input_errors():
            if self._inputs is None:
                return _attribute_table(X, firing_attributes, self.model_.bare_request.attributes)
            return self._inputs.sequences(X, fitting=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = self.spec is not None
        return tags


def _attribute_table(X: Any, read: Callable[..., Column], *known: Any) -> Table:
    tokens, starts = flattened(X, "X")
    locate = token_locator(starts)
    return Table({ATTRIBUTE: read(tokens, locate, *known)}, len(tokens), starts, locate)


def _starts(table: Table) -> Offsets:
    assert table.starts is not None
    return table.starts


def _cut(items: list[Any], starts: Offsets) -> list[list[Any]]:
    return Sequences([items] if len(starts) == 2 else [items[a:b] for a, b in pairwise(starts.tolist())])


def _flat_labels(y: Any, starts: Offsets) -> Array:
    if y is None:
        raise InputError("Tagger requires y to be passed, but the target y is None")
    labels, own = flattened(y, "y")
    if len(own) != len(starts):
        raise InputError(f"X has {len(starts) - 1:,} sequences, and y has {len(own) - 1:,}")
    for number in np.flatnonzero(np.diff(own) != np.diff(starts))[:1].tolist():
        tokens, given = np.diff(starts)[number], np.diff(own)[number]
        raise InputError(f"{tokens:,} tokens have {given:,} labels", f"sequence {number + 1}")
    return np.fromiter(labels, object, len(labels))
