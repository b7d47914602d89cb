"""`class_weight: balanced`, under which every label weighs the same in training."""

from dataclasses import replace
from functools import partial

import numpy as np

from featurelang.language import Document
from featurelang.plugin import Task, map_task
from featurelang.plugin.bases.tasks import label_totals
from featurelang.runtime import Floats, SpecError


def is_balanced(document: Document) -> bool:
    setting = document.settings.get("class_weight")
    if setting is not None and setting.value.span.text not in ("balanced", "none"):
        raise SpecError(
            "class_weight is balanced or none", setting.value.span, "For weights of your own, use weight:."
        )
    return setting is not None and setting.value.span.text == "balanced"


def balanced(task: Task) -> Task:
    """Scales each label's examples so that the labels share the total weight equally."""
    totals = label_totals(task)
    share = totals.sum() / np.count_nonzero(totals)
    return map_task(task, partial(_scaled, share / np.where(totals > 0, totals, np.inf)))


def _scaled(factors: Floats, task: Task) -> Task:
    weights = factors[task.labels.codes]
    return replace(
        task, example_weights=weights if task.example_weights is None else weights * task.example_weights
    )
