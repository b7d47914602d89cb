"""Checking a spec, and counting its features, without fitting it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from featurelang.extract import Candidates
from featurelang.language import render
from featurelang.model.recipe import Recipe, SpecLike
from featurelang.model.review import reviewed
from featurelang.plugin import Estimator, FeatureCounter, Featured, Task, find_candidates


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
