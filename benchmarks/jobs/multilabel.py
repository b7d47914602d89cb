"""Several intents for each message, beside scikit-learn's one-against-rest at equal features and penalty."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchmarks.harness import Job, Place, Side, Sides, call, run
from benchmarks.jobs.classifiers import TOLERANCE

SPEC = """model: multilabel
label: intents
penalty: l2(0.05)
bias
tfidf(words(lower(text)))
tfidf(ngrams(lower(text), 3))
"""


def jobs(place: Place) -> Iterator[Job]:
    train, test = place.corpora / "nlupp/train.jsonl", place.corpora / "nlupp/test.jsonl"

    def search() -> Any:
        exact = place.training("exact-multilabel", SPEC + "optimizer: lbfgs(tolerance=0.00001)", train, test)
        target = (1 + TOLERANCE) * run(exact.timed).results["loss"]
        return run(call("one_against_rest.fastest_setting", train, target, blas_threads=1)).results

    def peer(function: str, saved: Any = place.work / "timed-multilabel.pickle") -> Side:
        setting = place.found("multilabel-setting", search)
        return Side(
            call(f"one_against_rest.{function}", train, saved, setting, blas_threads=1),
            call("one_against_rest.score", train, test, saved),
        )

    def training() -> Sides:
        return place.training("multilabel", SPEC, train, test), peer("train")

    def fitting() -> Sides:
        timed = call("ours.retrain", SPEC, train, place.work / "timed-multilabel.flm")
        return replace(training()[0], timed=timed), peer("retrain")

    def labelling() -> Sides:
        theirs = place.made("multilabel.pickle", lambda path: run(peer("train", path).timed))
        return (
            Side(call("ours.label", place.trained("multilabel", SPEC, train), test)),
            Side(call("one_against_rest.label", theirs, test, blas_threads=1)),
        )

    yield Job("multilabel-train", "Train on 48 intents, several to a message", "scikit-learn", training)
    yield Job("multilabel-fit", "The same in a running process †", "scikit-learn", fitting)
    yield Job("multilabel-one", "A message's intents at a time †", "scikit-learn", labelling)
