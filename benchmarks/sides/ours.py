"""Our Python API. The kernels load on other data first, as a peer loads before its clock starts."""

from pathlib import Path

import featurelang
from benchmarks.sides import Results, timed
from benchmarks.sides.sentences import accuracy, read_sentences


def tag(saved: str, data: str, warm_up: str, in_a_batch: bool) -> Results:
    model, sentences = featurelang.load(Path(saved)), read_sentences(data)
    inputs = [[token[:-1] for token in sentence] for sentence in sentences]
    model.predict([[token[:-1] for token in sentence] for sentence in read_sentences(warm_up)[:20]])
    seconds, tagged = timed(lambda: model.predict(inputs) if in_a_batch else list(map(model.predict, inputs)))
    return {"seconds": seconds, "accuracy": accuracy(sentences, tagged)}
