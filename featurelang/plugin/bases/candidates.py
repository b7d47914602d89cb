"""Finding a task's features, with warnings of templates that look mistaken."""

from collections.abc import Sequence

import numpy as np

from featurelang.extract import Candidates, Pairs, discover_features
from featurelang.language import Field, Template, render
from featurelang.plugin.contracts.estimators import Task
from featurelang.runtime import SpecError, warn

_FEW = 50
_MANY = 1000
_MOST_WARNINGS = 5


def find_candidates(
    task: Task, pairs: Pairs, size: int | None = None, templates: Sequence[Template] = ()
) -> Candidates:
    """The features of these templates or the spec's, with a warning for each that looks mistaken.

    `size` is the number of training examples, where the task's own examples only stand for them.
    """
    templates = templates or task.plan.spec.templates
    candidates = discover_features(
        task.examples, [template.expression for template in templates], task.labels, pairs
    )
    idle = [templates[number] for number in np.flatnonzero(candidates.template_sizes == 0).tolist()]
    if not len(candidates.features):
        raise SpecError("no template fires on the training data", idle[0].span if idle else None)
    for template in idle[:_MOST_WARNINGS]:
        warn(f"{render(template.expression)} never fires on the training data", template.span)
    if len(idle) > _MOST_WARNINGS:
        warn(f"{len(idle) - _MOST_WARNINGS:,} more templates never fire")
    inputs = [block.inputs for block in candidates.features.blocks if len(block.inputs.parts) == 1]
    vocabularies = {axis.parts[0]: axis.vocabularies[0] for axis in inputs}
    for template in templates:
        values = vocabularies.get(template.expression, ())
        _warn_of_numbers(template, values)
        _warn_of_whole_texts(template, values, task.examples.size if size is None else size)
    return candidates


def _warn_of_numbers(template: Template, values: Sequence[str]) -> None:
    if isinstance(template.expression, Field) and len(values) > _MANY and all(map(_is_numeral, values)):
        name = render(template.expression)
        hint = (
            f"For its size, write standard({name}), real({name}) or bins({name}); for a list, dense({name})."
        )
        warn(f"{name} holds numbers, and makes {len(values):,} separate indicators", template.span, hint)


def _warn_of_whole_texts(template: Template, values: Sequence[str], size: int) -> None:
    hardly_repeats = isinstance(template.expression, Field) and len(values) >= max(_FEW, 0.9 * size)
    if hardly_repeats and sum(value.count(" ") >= 2 for value in values[:_FEW]) > _FEW / 2:
        name = render(template.expression)
        message = f"{name} makes one indicator of each whole text, and the texts hardly ever repeat"
        warn(message, template.span, f"For its words, write words({name}).")


def _is_numeral(text: str) -> bool:
    return text.strip().lstrip("+-").replace(".", "", 1).isdigit()
