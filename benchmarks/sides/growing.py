"""Making large training data, and timing the passes over it."""

import gzip
from itertools import islice, pairwise
from pathlib import Path
from statistics import median

import featurelang
from benchmarks.sides import Results


def label(tagger: str, text: str, tokens: int, saved: str) -> Results:
    model = featurelang.load(tagger)
    with gzip.open(text, "rt", encoding="utf-8") as lines, open(saved, "w", encoding="utf-8") as file:
        while tokens > 0 and (sentences := [line.split() for line in islice(lines, 10_000)]):
            for words, tags in zip(sentences, model.predict(sentences), strict=True):
                if tokens > 0:
                    file.write("".join(map("{} {}\n".format, words, tags)) + "\n")
                    tokens -= len(words)
    return {}


def passes(spec: str, data: str, threads: int | None) -> Results:
    """Trains to convergence. The time is that of a typical iteration, the optimizer's own work included."""
    model = featurelang.train(spec, Path(data), threads=threads)
    steps = [later - earlier for (earlier, _), (later, _) in pairwise(model.trace)]
    return {"lap": median(steps), "loss": model.summary.loss}
