"""A model of feature dicts in CRFsuite's terms: state features and transitions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.extract import group_templates
from featurelang.language import Field, Spec, render
from featurelang.plugin.bases.linear_model import LinearModel
from featurelang.runtime import Array, Floats, SpecError
from featurelang.table import ATTRIBUTE


@dataclass(frozen=True, eq=False)
class AttributeWeights:
    labels: Sequence[str]
    attributes: Sequence[str]
    state_attributes: Array
    state_labels: Array
    state_weights: Array
    """Of each state feature. The two arrays above give its places in `attributes` and `labels`."""
    transitions: Floats
    """From each label to each label. A last row is from the start of the sequence."""

    @staticmethod
    def check(spec: Spec) -> None:
        """Raises unless every template gives state features or transitions."""
        for template in spec.templates:
            (group,) = group_templates([template.expression], spec.label)
            inputs, depth = group.family.inputs, group.family.depth
            if (inputs, depth) not in (((Field(ATTRIBUTE),), 0), ((), 0), ((), 1)):
                message = f"{render(template.expression)} is neither a state feature nor a transition"
                hint = f"CRFsuite's features are {ATTRIBUTE} and label[-1], as in a model of feature dicts."
                raise SpecError(message, template.span, hint)

    @staticmethod
    def of(model: LinearModel) -> "AttributeWeights":
        """Its spec must pass `check`."""
        features, count = model.features, len(model.labels)
        transitions = np.zeros((count + 1, count))
        attributes: dict[str, int] = {}
        keys, values = [np.empty(0, np.int64)], [np.empty(0)]
        for block, first in zip(features.blocks, features.first_weights, strict=False):
            cells = block.cells()
            weights = model.weights[first + cells.weights]
            if block.inputs.parts:
                (names,) = block.inputs.columns(np.arange(len(block.inputs))).values()
                places = [attributes.setdefault(str(name), len(attributes)) for name in names.decode()]
                keys.append(np.repeat(places, cells.counts) * count + cells.labels)
                values.append(weights)
                continue
            for before, context in enumerate(block.side.context_codes(1)[0]):
                fires = slice(None) if cells.contexts is None else cells.contexts == context
                transitions[before] += np.bincount(cells.labels[fires], weights[fires], count)
        pairs, groups = np.unique(np.concatenate(keys), return_inverse=True)
        totals = np.bincount(groups, np.concatenate(values))
        return AttributeWeights(
            model.labels, list(attributes), pairs // count, pairs % count, totals, transitions
        )
