"""What a model file holds, and the checks on it when it is read back."""

from pathlib import Path

import numpy as np

from featurelang.labels import Scheme
from featurelang.language import parse
from featurelang.model.fitted import Fitted, Summary
from featurelang.model.known_values import KnownValues
from featurelang.model.recipe import Recipe
from featurelang.plugin import Registry, Weighted
from featurelang.plugin.contracts.capabilities import PinsDefaults
from featurelang.runtime import PluginError, SourceText, State, checked_array, require


def saved_state(model: Fitted) -> State:
    recipe = model.recipe
    plugins = recipe.plugins_needed(model.learnt.expressions())
    entries = filter(None, (recipe.registry.entry(kind, name) for kind, name, _ in plugins))
    factories: list[tuple[str, str, object]] = [(x.kind, x.name, x.factory) for x in entries]
    pinned = [(kind, name, x.pinned_defaults) for kind, name, x in factories if isinstance(x, PinsDefaults)]
    return {
        "spec": model.spec,
        "plugins": plugins,
        "defaults": [*recipe.registry.defaults, *pinned],
        "reader": recipe.implied_reader,
        "fields": recipe.fields and list(recipe.fields),
        "labels": recipe.label_values and list(recipe.label_values),
        "sequences": recipe.sequences,
        "decimal_marks": dict(recipe.decimal_marks),
        "scheme": model.scheme and str(model.scheme),
        "summary": vars(model.summary),
        "learnt": model.learnt.used_states(),
        "predictor": model.predictor.state(),
        "gains": model.gains,
        "known_values": model.known_values and model.known_values.state(),
    }


def restored(state: State, registry: Registry) -> Fitted:
    for kind, name, provider in state["plugins"]:
        if registry.entry(kind, name) is None:
            hint = "Install it, or name its file with --plugin."
            raise PluginError(f"this model needs the {kind} {name}, from the plugin {provider}", hint=hint)
    registry = registry.with_defaults(state.get("defaults", ()))
    names = [state["fields"], state["labels"]]
    require(all(isinstance(name, str) for listed in names for name in listed or ()), "names")
    marks = state.get("decimal_marks", {})
    require(all(mark in (".", ",") for mark in marks.values()), "decimal marks")
    document = parse(SourceText("<the model's spec>", state["spec"]))
    recipe = Recipe(
        document,
        Path(),
        registry,
        state["reader"],
        state["fields"],
        state["labels"],
        state["sequences"],
        marks,
    )
    plan = recipe.prediction_plan(state["learnt"])
    plan.learnt.replay()
    predictor = recipe.estimator.restore(plan, state["predictor"])
    labels = predictor.labels
    require(not isinstance(labels, str | dict) and all(isinstance(label, str) for label in labels), "labels")
    summary = Summary(**state["summary"])
    counts = summary.examples, summary.features, summary.iterations
    require(all(isinstance(count, int) for count in counts), "summary")
    require(isinstance(summary.loss, float | int | None) and isinstance(summary.details, dict), "summary")
    scheme = None if state["scheme"] is None else Scheme(state["scheme"])
    gains = state.get("gains")
    if gains is not None:
        size = len(predictor.weights) if isinstance(predictor, Weighted) else -1
        gains = checked_array(state, "gains", np.float64, (size,), (-1e300, 1e300))
    known = None if state.get("known_values") is None else KnownValues.restore(state["known_values"])
    return Fitted(recipe, plan.learnt, predictor, scheme, summary, gains=gains, known_values=known)
