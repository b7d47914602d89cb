"""Our Python API. The kernels load on other data first, as a peer loads before its clock starts."""

from math import exp
from pathlib import Path

import featurelang
from benchmarks.sides import Results, timed
from benchmarks.sides.sentences import accuracy, read_sentences


def tag(saved: str, data: str, warm_up: str, in_a_batch: bool) -> Results:
    model, sentences = featurelang.load(Path(saved)), read_sentences(data)
    inputs = [[token[:-1] for token in sentence] for sentence in sentences]
    model.predict([[token[:-1] for token in sentence] for sentence in read_sentences(warm_up)[:20]])
    seconds, tagged = timed(lambda: model.predict(inputs) if in_a_batch else list(map(model.predict, inputs)))
    return {"lap": seconds, "accuracy": accuracy(sentences, tagged)}


def score(saved: str, text: str, in_a_batch: bool) -> Results:
    model, lines = featurelang.load(saved), Path(text).read_text("utf-8").splitlines()
    model.score(["a first sentence", "and a second"])
    model.score_sentence("and a third")
    seconds, scores = timed(
        lambda: model.score(lines) if in_a_batch else list(map(model.score_sentence, lines))
    )
    events = sum(len(line.split()) + 1 for line in lines)
    return {"lap": seconds, "perplexity": exp(-sum(scores) / events)}


def perplexity(saved: str, text: str) -> Results:
    return {
        "perplexity": featurelang.load(saved).evaluate(Path(text)).perplexity,
        "file": Path(saved).stat().st_size,
    }


def load(saved: str, warm_up: str) -> Results:
    featurelang.load(warm_up)
    return {"lap": timed(lambda: featurelang.load(saved))[0]}
