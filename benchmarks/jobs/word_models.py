"""Word classes and log-linear word models. No peer makes them, so KenLM on the same text gives the scale."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import ROOT, Job, Place, Side, Sides, call, featurelang
from benchmarks.jobs.ngrams import corpus


def _kenlm(place: Place, name: str) -> Side:
    arpa = place.work / "timed-kenlm.arpa"
    return Side(
        call("ken.build", corpus(place, name, "train"), arpa, None),
        call("ken.perplexity", arpa, corpus(place, name, "test")),
    )


def _clustering(place: Place) -> Sides:
    text = corpus(place, "novels", "train")
    spec = place.written("classes.fl", f'data: tagged\nlabel: tag\nclasses(word, 256, "{text.name}")\n')
    data = place.written("classes.txt", "the/D dog/N\n")
    return Side(featurelang("check", spec, data)), _kenlm(place, "novels")


def _training(place: Place, name: str) -> Sides:
    spec = (ROOT / f"examples/language_model/{name}.fl").read_text("utf-8")
    train, test = corpus(place, "ptb", "train"), corpus(place, "ptb", "test")
    return place.training(name, spec, train, test), _kenlm(place, "ptb")


def jobs(place: Place) -> Iterator[Job]:
    peer = "`lmplz`, for scale"
    yield Job("classes-novels", "256 word classes from 16M tokens", peer, partial(_clustering, place))
    for name in ("loglinear", "cache"):
        yield Job(f"{name}-ptb", f"{name}.fl on 0.9M tokens", peer, partial(_training, place, name))
