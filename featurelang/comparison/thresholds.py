"""A tagger's span threshold at other values. They change only decoding, so one fit serves them all."""

from dataclasses import replace

from featurelang.comparison.variants import Variant, attempt
from featurelang.model.model import Model
from featurelang.model.recipe import Recipe
from featurelang.plugin.contracts.capabilities import SpanThresholding
from featurelang.runtime import SpecError

_THRESHOLDS = (0.7, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0.02)


def threshold_path(recipe: Recipe) -> list[Variant]:
    """From the most cautious to the boldest, after the likeliest labelling if the spec has a threshold."""
    if not isinstance(estimator := recipe.estimator, SpanThresholding):
        message = f"{recipe.name_of('model')} has no span threshold to search"
        raise SpecError(message, hint="model: crf and model: maxent have one.")
    others = [threshold for threshold in (None, *_THRESHOLDS) if threshold != estimator.span_threshold]
    return [replace(attempt(recipe, f"model: {with_threshold(recipe, x)}"), kind="threshold") for x in others]


def with_threshold(recipe: Recipe, threshold: float | None) -> str:
    """The spec's model, with this threshold in place of any that it has."""
    setting = recipe.document.settings.get("model")
    name, options = (setting.value.text, setting.value.parts) if setting else ("maxent", ())
    others = [option.span.text for option in options if option.keyword != "threshold"]
    listed = ", ".join([*others, f"threshold={threshold}"] if threshold else others)
    return f"{name}({listed})" if listed else name


def rethresholded(model: Model, recipe: Recipe) -> Model:
    """The model's weights under a recipe that differs from its own in the threshold alone."""
    plan = replace(recipe.prediction_plan(), learnt=model.learnt)
    return replace(model, recipe=recipe, predictor=recipe.estimator.restore(plan, model.predictor.state()))
