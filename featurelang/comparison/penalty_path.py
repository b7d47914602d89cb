"""A spec's penalty, rewritten to be stronger or weaker."""

from collections.abc import Iterator

import numpy as np

from featurelang.language import Node, parse, render_literal
from featurelang.language.literals import is_number
from featurelang.model.recipe import Recipe
from featurelang.plugin import Registry
from featurelang.runtime import FeaturelangError, Floats, SourceText, SpecError

_PROBE_SCALES = np.array([1.0, 2.0])
_PROBE_WEIGHTS = np.array([0.7, -1.3])


def scaled_penalty(recipe: Recipe, factor: float) -> str:
    """The setting that makes the whole penalty `factor` times as large."""
    penalty = recipe.plan().penalty
    if penalty is None or not penalty.needs:
        what = recipe.name_of("model") if penalty is None else "the spec"
        hint = None if penalty is None else "Give it one to start from, such as penalty: l2"
        raise SpecError(f"{what} has no penalty to search", hint=hint)
    setting = parse(SourceText("<penalty>", f"penalty: {recipe.name_of('penalty')}")).settings["penalty"]
    return "penalty: " + _scaled(setting.value, factor, recipe.registry)


def _scaled(term: Node, factor: float, registry: Registry) -> str:
    """Penalties are plugins, so the way to scale one is found by trying: a variance divides, say."""
    if term.form in ("sum", "group"):
        return " + ".join(_scaled(part, factor, registry) for part in term.parts)
    wanted = factor * _costs(term.span.text, registry)
    for text in _rewritings(term, factor, registry):
        try:
            if np.allclose(_costs(text, registry), wanted, rtol=1e-3, atol=0):
                return text
        except FeaturelangError:
            continue
    raise SpecError(f"no option of {term.span.text} scales it", hint="Try other settings of it one by one.")


def _rewritings(term: Node, factor: float, registry: Registry) -> Iterator[str]:
    arguments = [part.span.text for part in term.parts]
    numbers = {}
    for place, part in enumerate(term.parts):
        if is_number(value := (part.parts[1] if part.keyword else part).span.text):
            numbers[place] = (f"{part.keyword}=" if part.keyword else "", float(value))
    entry = next(entry for entry in registry.entries("penalty") if entry.name == term.text)
    for times in (factor, 1 / factor):
        scaled = {place: name + _written(value * times) for place, (name, value) in numbers.items()}
        for changed in (scaled, *({place: text} for place, text in scaled.items())):
            listed = ", ".join((dict(enumerate(arguments)) | changed).values())
            yield f"{term.text}({listed})" if listed else term.text
        for option in entry.options:
            default = float(option.default) if option.default and is_number(option.default) else 1.0
            yield f"{term.text}({', '.join([*arguments, f'{option.name}={_written(default * times)}'])})"


def _written(number: float) -> str:
    return render_literal(float(f"{number:.4g}"))


def _costs(text: str, registry: Registry) -> Floats:
    terms = registry.build_text("penalty", text).terms(_PROBE_SCALES)
    smooth = terms.smooth(_PROBE_WEIGHTS, np.zeros_like(_PROBE_WEIGHTS)) if terms.smooth else 0.0
    parts = terms.quadratic, terms.above, terms.below, smooth
    return np.array([np.broadcast_to(x, _PROBE_SCALES.shape) for x in parts], np.float64)
