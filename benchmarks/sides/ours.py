"""Our documented Python API."""

import math
from pathlib import Path
from typing import Any

import featurelang
from benchmarks.sides import Results, timed, timed_warm
from benchmarks.sides.inputs import classified, labelled_one_by_one, read_sentences, scored_lines, tagged


def tag(saved: str, data: str, warm_up: str, in_a_batch: bool) -> Results:
    model: Any = featurelang.load(saved)
    work = model.predict if in_a_batch else lambda inputs: list(map(model.predict, inputs))
    return tagged(work, lambda sentence: [token[:-1] for token in sentence], data, warm_up)


def on_dictionaries(features: str, train: str, test: str, lap: str) -> Results:
    """The scikit-learn wrapper on feature dicts. The `lap` is "fit", "batch" or "one" at a time."""
    from benchmarks.sides.crfsuite import FEATURES
    from featurelang.sklearn import Tagger

    build, sentences = FEATURES[features], read_sentences(train)
    inputs, labels = list(map(build, sentences)), [[token[-1] for token in one] for one in sentences]
    Tagger(all_possible_transitions=True).fit(inputs[:50], labels[:50])
    seconds, tagger = timed(lambda: Tagger(c2=1, all_possible_transitions=True).fit(inputs, labels))
    if lap == "fit":
        return {"lap": seconds, "loss": tagger.model_.summary.loss}
    work = tagger.predict if lap == "batch" else lambda inputs: list(map(tagger.predict_single, inputs))
    return tagged(work, build, test, train)


def classify(saved: str, data: str, in_a_batch: bool) -> Results:
    model: Any = featurelang.load(saved)
    return classified(model.predict, data, in_a_batch)


def label(saved: str, data: str) -> Results:
    return labelled_one_by_one(featurelang.load(saved).predict, data)


def retrain(spec: str, data: str, saved: str) -> Results:
    """From the file to the saved model, once the code is loaded."""
    seconds, _ = timed_warm(lambda: featurelang.train(spec, Path(data)).save(saved))
    return {"lap": seconds, "loss": featurelang.load(saved).summary.loss}


def check(spec: str, data: str) -> Results:
    return {"lap": timed_warm(lambda: featurelang.check(spec, Path(data)))[0]}


def score(saved: str, text: str, in_a_batch: bool) -> Results:
    model: Any = featurelang.load(saved)
    work = model.score if in_a_batch else lambda lines: list(map(model.score_sentence, lines))
    return scored_lines(work, text, math.e)


def load(saved: str) -> Results:
    return {"lap": timed_warm(lambda: featurelang.load(saved))[0]}
