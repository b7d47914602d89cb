"""The checks and the extraction that estimators have in common."""

from collections.abc import Sequence

import numpy as np

from featurelang.extract import Candidates, Pairs, discover_features, summed
from featurelang.language import Field, Spec, Template, render, render_literal
from featurelang.plugin.bases.map_reduce import reduce_task
from featurelang.plugin.contracts.estimators import Plan, Task
from featurelang.runtime import Array, DataError, LimitError, SpecError, warn

_FEW = 50
_MANY = 1000
_MOST_WARNINGS = 5


def require_templates(plan: Plan, longest_history: int | None = None) -> None:
    spec = plan.spec
    if spec.constraints:
        raise SpecError("constraints are for joint models", spec.constraints[0].span, "Write model: joint.")
    if not spec.templates:
        raise SpecError("the spec has no templates", spec.source.name, "Add a line for each, such as: bias")
    for template in spec.templates if longest_history is not None else ():
        if -min(template.expression.label_offsets, default=0) > (longest_history or 0):
            takes = "only the label at offset -1" if longest_history else "no earlier label"
            hint = "model: maxent takes any history."
            raise SpecError(f"this model can look back at {takes}", template.span, hint)


def history_depth(spec: Spec) -> int:
    """How many labels back the spec's templates read."""
    return -min((min(template.expression.label_offsets, default=0) for template in spec.templates), default=0)


def require_classes(task: Task) -> None:
    """Refuses labels that a classifier cannot learn from: just one, or nearly one for each example."""
    labels, table, label = task.labels.values, task.examples.table, task.plan.spec.label
    size = task.examples.size
    assert label is not None
    if not labels:
        raise DataError(
            f"{render(label)} is empty in every example, so there is nothing to learn", table.locate(0)
        )
    if len(labels) < 2 and task.labels.offsets is None:
        message = f"every example has the label {render_literal(labels[0])}, so there is nothing to learn"
        raise DataError(message, table.locate(0), "Training needs at least two labels.")
    if len(labels) > max(_MANY, max(size, len(task.labels.codes)) // 2):
        message = f"{render(label)} has {len(labels):,} values in {size:,} examples, so it is no label"
        raise LimitError(message, label.span or table.locate(0), "It looks like an id or free text.")
    if len(labels) == size >= max(_FEW, len(task.labels.codes)):
        message = f"no two of the {size:,} examples have the same {render(label)}"
        warn(message, label.span or table.locate(0), "It looks like an id or free text, not a label.")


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


def label_totals(task: Task) -> Array:
    """The summed weight of each label's examples, wherever they are."""
    return np.asarray(reduce_task(task, _label_totals, summed)[0])


def _label_totals(task: Task) -> tuple[Array]:
    codes = np.maximum(task.labels.codes + 1, 0)
    return (np.bincount(codes, task.example_weights, len(task.labels.values) + 1)[1:],)
