"""What a model file holds, and opening one: of ours, or of a kind that an estimator can import."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from featurelang.language import parse
from featurelang.model.container import read_state, state_of
from featurelang.model.fitted import Model
from featurelang.model.recipe import Recipe
from featurelang.model.summary import Summary
from featurelang.plugin import Importer, Registry, Weighted, default_registry
from featurelang.runtime import (
    FeaturelangError,
    ModelFileError,
    PluginError,
    SourceText,
    State,
    checked_array,
    require,
)
from featurelang.table import Scheme


def load(path: str | os.PathLike[str], registry: Registry | None = None) -> Model:
    """Reads a saved model, or an ARPA file. It runs no code that the file names."""
    file, registry = Path(path), registry or default_registry()
    with _refusing(file):
        if (state := read_state(file)) is not None:
            return _restored(state, registry)
    for entry in registry.entries("model"):
        if isinstance(entry.factory, Importer) and entry.factory.recognises(file):
            text, predictor = entry.factory.import_model(file)
            recipe = Recipe.of(text, registry=registry)
            return Model(recipe, recipe.prediction_plan().learnt, predictor)
    hint = "Train one with: featurelang train SPEC DATA -o MODEL" if file.suffix == ".fl" else None
    raise ModelFileError("this is neither a featurelang model nor an ARPA file", str(file), hint)


def load_bytes(content: bytes, registry: Registry | None = None) -> Model:
    """The model of which `bytes(model)` or a model file's contents are given."""
    with _refusing("<model>"):
        return _restored(state_of(content), registry or default_registry())


@contextmanager
def _refusing(file: Path | str) -> Iterator[None]:
    """A file's contents are untrusted, so whatever they break means that it is damaged."""
    try:
        yield
    except (ModelFileError, PluginError) as error:
        error.where = str(file)
        raise
    except Exception as error:
        cause = error.message if isinstance(error, FeaturelangError) else f"{type(error).__name__}: {error}"
        raise ModelFileError(f"the model file is damaged: {cause}", str(file)) from error


def saved_state(model: Model) -> State:
    recipe = model.recipe
    return {
        "spec": model.spec,
        "plugins": recipe.plugins_needed(model.learnt.expressions()),
        "reader": recipe.implied_reader,
        "fields": recipe.fields and list(recipe.fields),
        "labels": recipe.label_values and list(recipe.label_values),
        "sequences": recipe.sequences,
        "scheme": model.scheme and str(model.scheme),
        "summary": vars(model.summary),
        "learnt": model.learnt.used_states(),
        "predictor": model.predictor.state(),
        "gains": model.gains,
    }


def _restored(state: State, registry: Registry) -> Model:
    for kind, name, provider in state["plugins"]:
        if registry.entry(kind, name) is None:
            hint = "Install it, or name its file with --plugin."
            raise PluginError(f"this model needs the {kind} {name}, from the plugin {provider}", hint=hint)
    names = [state["fields"], state["labels"]]
    require(all(isinstance(name, str) for listed in names for name in listed or ()), "names")
    document = parse(SourceText("<the model's spec>", state["spec"]))
    recipe = Recipe(
        document, Path(), registry, state["reader"], state["fields"], state["labels"], state["sequences"]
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
    return Model(recipe, plan.learnt, predictor, scheme, summary, gains=gains)
