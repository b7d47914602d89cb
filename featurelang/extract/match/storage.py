"""A feature set as state for the model file, and back."""

from collections.abc import Callable

import numpy as np

from featurelang.extract.evaluate.learning import Learnt
from featurelang.extract.families import group_templates
from featurelang.extract.match.blocks import Block
from featurelang.extract.match.features import FeatureSet
from featurelang.extract.match.label_side import Axis, LabelSide, with_bags_as_inputs
from featurelang.language import Expr, render
from featurelang.runtime import MISSING, Array, State, checked_array, offsets_of, require


def _narrowed(numbers: Array) -> Array:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def _widened(state: State, name: str, dtype: type[np.generic], size: int | None, end: int) -> Array:
    require(state[name].dtype.kind == "u", name)
    return checked_array(state, name, state[name].dtype, (size,), (0, end)).astype(dtype)


def features_state(features: FeatureSet) -> State:
    vocabularies = {id(values): values for block in features.blocks for values in block.inputs.vocabularies}
    numbers = {key: number for number, key in enumerate(vocabularies)}
    blocks = [
        {
            "template": render(block.form),
            "vocabularies": [numbers[id(values)] for values in block.inputs.vocabularies],
            "keys": block.inputs.keys,
            "row_keys": _narrowed(block.row_keys),
            "row_contexts": _narrowed(block.row_contexts),
            "row_sizes": _narrowed(block.row_sizes),
            "outcomes": _narrowed(block.outcomes),
        }
        for block in features.blocks
    ]
    return {
        "labels": list(features.labels),
        "vocabularies": list(map(list, vocabularies.values())),
        "blocks": blocks,
    }


def restore_features(
    learnt: Learnt, state: State, rewrite: Callable[[Expr], Expr] | None = None
) -> FeatureSet:
    """`rewrite` is what the estimator did to the spec's templates, if anything."""
    labels = state["labels"]
    require(
        labels and all(isinstance(label, str) for label in labels) and len(set(labels)) == len(labels),
        "labels",
    )
    for values in state["vocabularies"]:
        require(isinstance(values, list) and set(map(type, values)) <= {str, float, bool}, "vocabulary")
    sides: dict[tuple[object, ...], LabelSide] = {}
    blocks = []
    for stored in state["blocks"]:
        forms = [rewrite(x) if rewrite else x for x in learnt.spec.expressions(stored["template"])]
        (group,) = group_templates(forms, learnt.spec.label)
        family = with_bags_as_inputs(group.family, labels, learnt)
        if (side := sides.get(family.side_key)) is None:
            side = sides[family.side_key] = LabelSide(family, labels, learnt)
        vocabularies = tuple(state["vocabularies"][number] for number in stored["vocabularies"])
        keys = checked_array(stored, "keys", np.int32, (None, len(family.inputs)))
        require(len(vocabularies) == len(family.inputs) and (keys != MISSING).all(), "keys")
        require(len(keys) <= len(stored["row_keys"]) and (keys < list(map(len, vocabularies))).all(), "keys")
        learnt.vocabularies += zip(family.inputs, vocabularies, strict=True)
        row_keys = _widened(stored, "row_keys", np.int32, None, len(keys))
        contexts = _widened(stored, "row_contexts", np.int64, len(row_keys), side.context_count)
        starts = offsets_of(_widened(stored, "row_sizes", np.int64, len(row_keys), len(side.outcomes) + 1))
        outcomes = _widened(stored, "outcomes", np.int32, int(starts[-1]), len(side.outcomes))
        inputs = Axis(family.inputs, vocabularies, keys)
        blocks.append(Block(family, group.form, side, inputs, row_keys, contexts, starts, outcomes))
        _require_order(blocks[-1])
    return FeatureSet(labels, blocks)


def _require_order(block: Block) -> None:
    """The kernels rely on cells that are sorted and distinct."""
    key_steps, context_steps = np.diff(block.row_keys), np.diff(block.row_contexts)
    require(
        ((key_steps > 0) | ((key_steps == 0) & (context_steps > 0))).all() and block.row_sizes.all(), "rows"
    )
    places = block.side.places_in(block.row_contexts)
    require(
        all((at < len(earlier.axis)).all() for at, earlier in zip(places, block.side.history, strict=True)),
        "rows",
    )
    require(np.array_equal(block.side.contexts_at(places, len(block.row_keys)), block.row_contexts), "rows")
    rising = np.diff(block.outcomes) > 0
    rising[block.row_starts[1:-1] - 1] = True
    require(rising.all(), "outcomes")
