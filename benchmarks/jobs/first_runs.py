"""Training and scoring with no kernel compiled yet.

The jobs beside the first release are listed only if FEATURELANG_RELEASE names a checkout of it.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import ROOT, Job, Place, Side, Sides, call
from benchmarks.jobs.taggers import CHUNKING, Tagger, on_corpora


def _training(spec: Path, train: Path, test: Path) -> list[str]:
    return ["train", str(spec), str(train), "--test", str(test)]


def _example(folder: str, spec: str | Path) -> list[str]:
    return _training(*(ROOT / "examples" / folder / name for name in (spec, "train.txt", "test.txt")))


def jobs(place: Place) -> Iterator[Job]:
    def first(tagger: Tagger) -> list[str]:
        return _training(place.written(f"{tagger.name}.fl", tagger.spec), tagger.train, tagger.test)

    def beside_crfsuite() -> Sides:
        parameters = chunking.penalty | {"max_iterations": chunking.converged()[1]}
        saved = place.work / "timed.crfsuite"
        peer = call("first_run.crfsuite", chunking.features, chunking.train, chunking.test, saved, parameters)
        return Side(call("first_run.ours", [first(chunking)])), Side(peer)

    def with_new_labels(second: Callable[[], list[str]]) -> Sides:
        cold = call("first_run.ours", [first(chunking)])
        return Side(call("first_run.ours", [first(chunking), second()])), Side(cold)

    def small() -> list[str]:
        return _example("chunking", place.written("few-labels.fl", CHUNKING))

    def beside_release(arguments: list[str], release: str) -> Sides:
        return Side(call("first_run.ours", [arguments])), Side(call("first_run.ours", [arguments], release))

    chunking, names, _ = on_corpora(place)
    what = "Train and score the chunker, compiling all"
    yield Job("first-chunking", what, "CRFsuite", beside_crfsuite)
    for name, then, second in (
        ("names", "Then Spanish names, 9 labels", partial(first, names)),
        ("labels", "Or then a small tagger, other labels", small),
    ):
        yield Job(f"first-{name}", then, "that first run", partial(with_new_labels, second))
    if release := os.environ.get("FEATURELANG_RELEASE"):
        sentences = partial(beside_release, _example("sentences", "classic.fl"), release)
        yield Job("first-chunking-release", what, "0.1.0", lambda: beside_release(first(chunking), release))
        yield Job("first-sentences-release", "The same for the sentence example", "0.1.0", sentences)
