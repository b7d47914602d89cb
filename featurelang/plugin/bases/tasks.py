"""What estimators ask of a task before they fit it."""

import numpy as np

from featurelang.extract import summed
from featurelang.language import Spec, render, render_literal
from featurelang.plugin.bases.map_reduce import reduce_task
from featurelang.plugin.contracts.estimators import Plan, Task
from featurelang.runtime import Array, DataError, LimitError, SpecError, warn

_FEW = 50
_MANY = 1000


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


def label_totals(task: Task) -> Array:
    """The summed weight of each label's examples, wherever they are."""
    return np.asarray(reduce_task(task, _label_totals, summed)[0])


def _label_totals(task: Task) -> tuple[Array]:
    codes = np.maximum(task.labels.codes + 1, 0)
    return (np.bincount(codes, task.example_weights, len(task.labels.values) + 1)[1:],)
