"""N-gram models made from others: by mixing several, or by pruning one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from featurelang.extract import codes_by_value
from featurelang.language import render
from featurelang.model.corpus import labels_of, read_labelled
from featurelang.model.fitted import Summary
from featurelang.model.loading import load
from featurelang.model.model import Model
from featurelang.model.text_model import TextModel
from featurelang.plugin import UNKNOWN_WORD
from featurelang.plugin.contracts.language_models import BackingOff
from featurelang.runtime import FeaturelangError
from featurelang.sparse import BackoffModel, Component, fit_mixture, mix_models, pad_sequences, prune_model

ModelLike = Model | str | os.PathLike[str]


def mix(models: Sequence[ModelLike], *, dev: Any = None, weights: Sequence[float] | None = None) -> TextModel:
    """One n-gram model that is a weighted sum of several, which may differ in order and vocabulary.

    Give the `weights`, or `dev` text to fit them to. The result reads data as the first model does.
    """
    if isinstance(models, Model | str | os.PathLike) or len(models) < 2:
        raise FeaturelangError("a mixture needs at least two models")
    if (dev is None) == (weights is None):
        raise FeaturelangError("give either the weights, or development text to fit them to")
    if weights is not None and not (
        len(weights) == len(models) and min(weights) > 0 and abs(sum(weights) - 1) < 0.011
    ):
        raise FeaturelangError(f"give {len(models)} weights above 0 that sum to 1, one for each model")
    opened, predictors = zip(*(_opened(model, "be mixed") for model in models), strict=True)
    first = opened[0]
    if len(kinds := dict.fromkeys(render(model.recipe.spec.label) for model in opened)) > 1:
        raise FeaturelangError(f"the models predict different things: {' and '.join(kinds)}")
    vocabulary = list(dict.fromkeys(word for model in opened for word in model.labels))
    numbers = codes_by_value(vocabulary)
    components = [
        Component(
            predictor.backoff_model,
            np.array([*map(numbers.get, model.labels), len(numbers)], np.int32),
            model.labels.index(UNKNOWN_WORD) if UNKNOWN_WORD in model.labels else -1,
        )
        for model, predictor in zip(opened, predictors, strict=True)
    ]
    if weights is None:
        examples = first.examples(read_labelled(first.recipe, dev, training=False))
        tokens, unknown = labels_of(examples), numbers.get(UNKNOWN_WORD, -1)
        words = np.array([*(numbers.get(word, unknown) for word in tokens.values), unknown], np.int32)
        shares = fit_mixture(components, pad_sequences(tokens.codes, words, examples.starts, len(numbers)))
    else:
        shares = np.array(weights, np.float64) / sum(weights)
    return _remade(
        first, predictors[0], mix_models(components, shares), vocabulary, {"weights": shares.tolist()}
    )


def prune(model: ModelLike, *, size: int | None = None, threshold: float | Sequence[float] = ()) -> TextModel:
    """An n-gram model without the n-grams whose loss changes it least, by relative entropy.

    `size` is the most n-grams to keep. `threshold` is the least change for which one is kept: one number, or
    one for each order from 2, of which the last holds for any higher order.
    """
    thresholds = np.atleast_1d(threshold).tolist()
    if size is None and not thresholds:
        raise FeaturelangError("give a size or a threshold to prune to")
    if not all(least >= 0 for least in thresholds):
        raise FeaturelangError("a threshold is a number of at least 0, such as 1e-7")
    opened, predictor = _opened(model, "be pruned")
    trie = predictor.backoff_model.trie
    if len(thresholds) > max(trie.order - 1, 1):
        raise FeaturelangError(
            f"the model has order {trie.order}, and the thresholds are for the orders from 2"
        )
    if size is not None and size <= trie.bins:
        raise FeaturelangError(f"every 1-gram is kept, so the size must be at least {trie.bins + 1:,}")
    return _remade(
        opened, predictor, prune_model(predictor.backoff_model, thresholds, size), opened.labels, {}
    )


def _opened(model: ModelLike, purpose: str) -> tuple[TextModel, BackingOff]:
    opened = model if isinstance(model, Model) else load(model)
    if not (isinstance(opened, TextModel) and isinstance(opened.predictor, BackingOff)):
        message = f"only an n-gram model can {purpose}, and this is {opened.recipe.name_of('model')}"
        raise FeaturelangError(message, None if opened is model else str(model))
    return opened, opened.predictor


def _remade(
    source: TextModel,
    predictor: BackingOff,
    model: BackoffModel,
    vocabulary: Sequence[str],
    details: Mapping[str, Any],
) -> TextModel:
    """Its spec keeps how data is read, and loses the options of a training that no longer describes it."""
    recipe = source.recipe.without("smoother").amended(f"model: ngram({model.trie.order})")
    summary = Summary(features=len(model.log_probs), details={**model.sizes, **details})
    return replace(
        source, recipe=recipe, predictor=predictor.remade(model, list(vocabulary)), summary=summary
    )
