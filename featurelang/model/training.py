"""Fitting a model to a corpus, and checking a spec without fitting it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from featurelang.extract import Candidates
from featurelang.language import render
from featurelang.model.compiling import expect
from featurelang.model.corpus import Corpus
from featurelang.model.fitted import Fitted, Summary
from featurelang.model.given_weights import with_weights
from featurelang.model.kinds import model_of
from featurelang.model.model import Model
from featurelang.model.recipe import Recipe, SpecLike
from featurelang.model.review import reviewed
from featurelang.plugin import Estimator, FeatureCounter, Featured, Task, find_candidates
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


@dataclass(frozen=True)
class TemplateReport:
    template: str
    line: int | None
    """None for a template that `settings` added."""
    features: int | None = None


@dataclass(frozen=True)
class SpecReport:
    """What a check finds. The counts are None without data."""

    templates: list[TemplateReport]
    examples: int | None = None
    labels: int | None = None
    features: int | None = None


def check(spec: SpecLike | Recipe, data: Any = None, *, settings: Iterable[str] = ()) -> SpecReport:
    """Raises the spec's first mistake, with the rest as its `others`. With data, it also counts features."""
    recipe, corpus = reviewed(spec, settings, data)
    if corpus is None:
        return SpecReport(
            [TemplateReport(render(x.expression), x.span.written_line) for x in recipe.plan().spec.templates]
        )
    task, estimator = corpus.task, corpus.recipe.estimator
    counted = SpecReport([], task.examples.table.size, len(task.labels.values) or None)
    if not task.plan.spec.templates:
        if task.plan.spec.domain is not None:
            estimator.fit(task)  # Only a fit says whether bare constraints can use data.
        return counted
    if isinstance(estimator, FeatureCounter):
        each, total = estimator.count_features(task)
    else:
        found = candidates_of(estimator, task)
        each, total = found.template_sizes.tolist(), len(found.features)
    sizes = zip(task.plan.spec.templates, each, strict=True)
    templates = [TemplateReport(render(x.expression), x.span.written_line, size) for x, size in sizes]
    return replace(counted, templates=templates, features=total)


def candidates_of(estimator: Estimator, task: Task) -> Candidates:
    """The estimator's own features or, if it lists none, the pairs that training shows."""
    return estimator.candidates(task) if isinstance(estimator, Featured) else find_candidates(task, "seen")
