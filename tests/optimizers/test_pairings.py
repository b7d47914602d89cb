"""Every estimator with every optimizer, penalty, smoother and selector that is registered."""

import itertools
import re

import numpy as np
import pytest

import featurelang
from featurelang.plugin import default_registry
from featurelang.runtime import SpecError

pytestmark = pytest.mark.filterwarnings("ignore::featurelang.FeaturelangWarning")

ARGUMENTS = {"relaxed": "0.5"}
"""For a plugin that needs something other than 0.5 for each option without a default."""
TAGGER = "data: columns(word, tag)\nlabel: tag\nword\n"
SPECS = {
    "maxent with history": TAGGER + "model: maxent\ntag[-1]",
    "crf": TAGGER + "model: crf\ntag[-1]",
    "hmm": TAGGER + "model: hmm\ntag[-1]",
    "ngram": "data: tokens\nmodel: ngram(2)",
    "loglinear": "data: tokens\nmodel: loglinear\nword[-1]",
}
GUESSING = {"ngram": np.log(5), "loglinear": np.log(5), "multilabel": 3 * np.log(2)}
"""The log loss of an even guess, where that is not over the three tags."""
ONLINE = ["arow", "passive_aggressive", "perceptron"]
LOG_LINEAR = ["maxent", "maxent with history", "crf", "joint"]


def usages(kind):
    for entry in default_registry().entries(kind):
        required = ["0.5" for option in entry.options if option.default is None and not option.variadic]
        yield f"{entry.name}({ARGUMENTS.get(entry.name, ', '.join(required))})".removesuffix("()")


def sentences():
    rng = np.random.default_rng(0)
    tags = rng.integers(3, size=(40, 5))
    words = np.where(rng.random(tags.shape) < 0.6, tags, rng.integers(4, size=tags.shape))
    return [[(f"w{w}", f"t{t}") for w, t in zip(*own, strict=True)] for own in zip(words, tags, strict=True)]


def must_work(model, settings):
    optimizer, penalty = settings.get("optimizer", "lbfgs"), settings.get("penalty", "l2")
    if model not in LOG_LINEAR or "smoother" in settings:
        return False
    if optimizer == "lbfgs":
        return True
    if optimizer in ONLINE:
        suits = model != "joint" and settings.get("select") != "gain"
        return suits and settings.get("penalty", "none") == "none"
    suited = ["gradient", "sgd"] if model == "crf" else ["gradient", "sgd", "gis", "iis"]
    return optimizer in suited and penalty in ("none", "l2")


@pytest.mark.parametrize(
    "model", sorted({*SPECS, *(entry.name for entry in default_registry().entries("model"))})
)
def test_each_pairing_works_or_is_refused_before_training(model):
    spec, data = SPECS.get(model, f"{TAGGER}model: {model}"), sentences()
    if spec.startswith("data: tokens"):
        data = [[word for word, _ in sentence] for sentence in data]
    penalties = [*usages("penalty"), "l1(0.5) + l2(0.5)"]
    pairings = [{"optimizer": x, "penalty": y} for x, y in itertools.product(usages("optimizer"), penalties)]
    pairings += [
        {"optimizer": x, "select": y} for x, y in itertools.product(usages("optimizer"), usages("select"))
    ]
    pairings += [{"penalty": x, "select": y} for x, y in itertools.product(penalties, usages("select"))]
    pairings += [{}, *({"smoother": usage} for usage in usages("smoother"))]
    losses = {}
    for settings in pairings:
        lines = [f"{key}: {value}" for key, value in settings.items()]
        try:
            featurelang.check(spec, settings=lines)
        except SpecError as refusal:
            assert settings and not must_work(model, settings), refusal
            assert refusal.where and refusal.hint, lines
            if offered := re.fullmatch(r"These optimizers would work: (.*)\.", refusal.hint):
                for optimizer in offered[1].split(", "):
                    featurelang.check(spec, settings=[*lines, f"optimizer: {optimizer}"])
            continue
        online = settings.get("optimizer") in ONLINE
        fitted = featurelang.train(spec, data, settings=lines)
        if online:  # It fits the labels, and not their probabilities. Guessing gets a third right.
            assert fitted.evaluate(data).accuracy > 0.45, lines
            continue
        assert fitted.evaluate(data).log_loss < GUESSING.get(model, np.log(3)) + 0.01, lines
        if settings.keys() == {"optimizer", "penalty"}:
            assert fitted.summary.converged, lines
            losses.setdefault(settings["penalty"], []).append(fitted.summary.loss)
    for penalty, found in losses.items():
        assert max(found) <= 1.01 * min(found), penalty
