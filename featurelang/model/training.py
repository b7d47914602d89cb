"""Fitting a model to a corpus."""

from collections.abc import Mapping
from dataclasses import replace

from featurelang.model.compiling import expect
from featurelang.model.corpus import Corpus
from featurelang.model.fitted import Fitted, Summary
from featurelang.model.given_weights import with_weights
from featurelang.model.kinds import model_of
from featurelang.model.model import Model
from featurelang.model.recipe import Recipe
from featurelang.plugin.contracts.capabilities import SpanThresholding
from featurelang.runtime import FeaturelangError, SpecError


class Interrupted(KeyboardInterrupt):
    """Ctrl-C in training. `model` has the weights so far, and can start another training."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model


def takes_threshold(corpus: Corpus) -> bool:
    """Whether its model could predict more spans or fewer."""
    recipe, labels = corpus.recipe, corpus.task.labels.values
    marks_spans = corpus.scheme is not None and recipe.spec.sequential and "O" in labels
    return marks_spans and isinstance(recipe.estimator, SpanThresholding)


def refuse_start(recipe: Recipe, start: object) -> None:
    if start is not None and "optimizer" not in recipe.estimator.settings:
        message = f"{recipe.name_of('model')} cannot start from another model, as it has no optimizer"
        raise FeaturelangError(message, hint="Train it on the old and the new data together.")


def fit(corpus: Corpus, start: Model | Mapping[str, float] | None = None) -> Model:
    refuse_start(corpus.recipe, start)
    estimator = corpus.recipe.estimator
    if isinstance(estimator, SpanThresholding) and estimator.span_threshold and not takes_threshold(corpus):
        message = "a threshold needs a tagger whose labels mark spans, as B-PER, I-PER and O would"
        raise SpecError(message, corpus.task.plan.spans.get("model"), "Remove threshold=.")
    expect(corpus.recipe, "train")
    task = corpus.task
    if isinstance(start, Mapping):
        task = replace(task, start=with_weights(corpus, start))
    elif start is not None:
        task = replace(task, start=start.predictor)
    fitted = corpus.recipe.estimator.fit(task)
    size = task.examples.size
    summary = Summary(size, fitted.features, fitted.loss, fitted.iterations, fitted.converged, fitted.details)
    parts = fitted.predictor, corpus.scheme, summary, fitted.trace, fitted.gains, corpus.known_values
    model = model_of(Fitted(corpus.recipe, task.plan.learnt, *parts))
    if fitted.interrupted:
        raise Interrupted(model)
    return model
