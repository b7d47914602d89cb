"""A tagger for sequences."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from featurelang.model import Recipe
from featurelang.model.recipe import SpecLike
from featurelang.runtime import Array, Offsets, SpecError, take_runs
from featurelang.sklearn import dictionaries
from featurelang.sklearn.inputs import InputError, Inputs, flattened, input_errors
from featurelang.sklearn.supervised import (
    Supervised,
    checked_weights,
    encode_labels,
    with_label,
    with_settings,
)
from featurelang.table import Table


class Tagger(Supervised):
    """Labels each token of each sequence. X and y are lists of sequences.

    The parameters are those of `Classifier`, and the model is a CRF unless one is named. `c1` and `c2`
    give the penalty `l1(c1) + l2(c2)`. With no spec, each token is a dict of its features, as for
    sklearn-crfsuite, whose `all_possible_states` and `all_possible_transitions` then apply.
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
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` has a number for each sequence."""
        self._refuse_ignored_parameters()
        inputs = None
        with input_errors():
            if self.spec is None:
                table = dictionaries.attribute_table(*flattened(X, "X"))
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
            if self.select is None and not self.all_possible_states:
                table = dictionaries.with_traces_of_zeros(table, labels)
            table = dictionaries.without_zeros(table)
        self._train(recipe, table, label, labels, weights)
        self.classes_ = np.array(classes.tolist())
        self._inputs = inputs and inputs.narrowed(self.model_.request.fields)
        return self

    def predict(self, X: Any) -> list[list[Any]]:
        """The likeliest labels of each sequence."""
        best, starts = self._best_labels(X)
        return _cut(best.tolist(), starts)

    def predict_marginals(self, X: Any) -> list[list[dict[Any, float]]]:
        """For each token of each sequence, the probability of every label."""
        table = self._table(X)
        classes, rows = self.classes_.tolist(), self._probabilities(table).tolist()
        return _cut([dict(zip(classes, row, strict=True)) for row in rows], _starts(table))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of tokens that get their true label."""
        best, starts = self._best_labels(X)
        right = best == _flat_labels(y, starts)
        weights = checked_weights(sample_weight, len(starts) - 1, "sequences")
        return float(np.average(right, weights=None if weights is None else weights.repeat(np.diff(starts))))

    def _refuse_ignored_parameters(self) -> None:
        if self.penalty is not None and (self.c1, self.c2) != (None, None):
            raise SpecError("give penalty, or c1 and c2, not both")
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
        if (self.c1, self.c2) != (None, None):
            c1, c2 = float(self.c1 or 0), float(1 if self.c2 is None else self.c2)
            recipe = recipe.amended(f"penalty: l1({c1!r}) + l2({c2!r})")
        return with_settings(recipe, self)

    def _best_labels(self, X: Any) -> tuple[Array, Offsets]:
        """The user's own label for each token, and where each sequence starts."""
        table = self._table(X)
        return self.classes_.astype(object)[self._best(table)], _starts(table)

    def _table(self, X: Any) -> Table:
        self._require_fitted()
        with input_errors():
            if self._inputs is None:
                return dictionaries.without_zeros(dictionaries.attribute_table(*flattened(X, "X")))
            return self._inputs.sequences(X, fitting=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = self.spec is not None
        return tags


def _starts(table: Table) -> Offsets:
    assert table.starts is not None
    return table.starts


def _cut(items: list[Any], starts: Offsets) -> list[list[Any]]:
    return [items] if len(starts) == 2 else [items[first:end] for first, end in pairwise(starts.tolist())]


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
