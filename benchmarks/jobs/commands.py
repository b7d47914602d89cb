"""Whole commands, start-up included, beside a short script for the peer."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Job, Place, Side, call, featurelang, run
from benchmarks.jobs.classifiers import ATTACHMENT, EXAMPLES, raw_news, training
from benchmarks.jobs.ngrams import NGRAM, corpus
from benchmarks.jobs.taggers import CHUNKING, Tagger

Sides = tuple[Side, Side]
_SMALL = 3000


def _start(place: Place, source: Path, lines: int | None) -> Path:
    text = "".join(source.read_text("utf-8").splitlines(keepends=True)[:lines])
    return place.written(f"first-{lines}-{source.name}", text)


def _classifier(place: Place, command: str, lines: int | None) -> Sides:
    data, saved = (
        _start(place, place.corpora / "ppattach/training", lines),
        place.work / f"first-{lines}.pickle",
    )
    test = place.corpora / "ppattach/test"
    theirs = Side(
        call("scikit.train", "ppattach", data, saved), call("scikit.score", "ppattach", data, test, saved)
    )
    if command == "train":
        return training(place, "attachment", ATTACHMENT, data, test), theirs
    place.made(saved.name, lambda path: run(call("scikit.train", "ppattach", data, path)))
    model = place.trained("attachment", place.written("attachment.fl", ATTACHMENT), data)
    return Side(featurelang("predict", model, data)), Side(call("scripts.classify", saved, data))


def _tagger(place: Place, command: str, lines: int | None) -> Sides:
    whole = place.corpora / "conll2000/train.txt"
    tagger = Tagger(
        "few-chunks", CHUNKING, "chunking", _start(place, whole, _SMALL), _start(place, whole, lines)
    )
    sides = tagger.training(place)
    if command == "train":
        return sides
    model = place.trained(tagger.name, place.work / f"{tagger.name}.fl", tagger.train)
    return Side(featurelang("predict", model, tagger.test)), Side(
        call("scripts.tag", tagger.saved(place), tagger.test)
    )


def _language_model(place: Place, command: str, lines: int | None) -> Sides:
    train, spec = corpus(place, "ptb", "valid"), place.written("ngram.fl", NGRAM)
    arpa, ours = place.work / "valid-kenlm.arpa", place.work / "valid.arpa"
    if command == "train":
        return (
            Side(featurelang("train", spec, train, "-o", ours), call("ours.perplexity", ours, train)),
            Side(call("ken.build", train, arpa, None), call("ken.perplexity", arpa, train)),
        )
    theirs = place.made("valid.kenlm", lambda path: run(call("ken.build", train, arpa, path)))
    text = _start(place, corpus(place, "ptb", "train"), lines)
    return Side(featurelang("predict", place.trained("valid", spec, train), text)), Side(
        call("scripts.score", theirs, text)
    )


def _opening(*arguments: str | Path) -> Sides:
    return Side(featurelang(*arguments)), Side([sys.executable, "-c", "import sklearn.linear_model"])


def _splitting(place: Place) -> Sides:
    model = place.trained(
        "classic", EXAMPLES / "sentences/classic.fl", place.corpora / "sentences/wsj.train.txt"
    )
    return Side(featurelang("predict", model, raw_news(place))), Side(call("scripts.split", raw_news(place)))


def jobs(place: Place) -> Iterator[Job]:
    for name, arguments in (("help", ["--help"]), ("check", ["check", str(EXAMPLES / "tagging/crf.fl")])):
        yield Job(
            f"command-{name}", "importing scikit-learn", partial(_opening, *arguments), modules=["sklearn"]
        )
    for command, size, lines in (
        ("train", "small", _SMALL),
        ("predict", "small", _SMALL),
        ("predict", "large", None),
    ):
        for name, sides, peer, modules, programs in (
            ("classifier", _classifier, "scikit-learn", ["sklearn"], []),
            ("crf", _tagger, "python-crfsuite", ["pycrfsuite", "seqeval"], []),
            ("ngram", _language_model, "KenLM", ["kenlm"], ["lmplz", "build_binary"]),
        ):
            yield Job(
                f"command-{command}-{name}-{size}",
                peer,
                partial(sides, place, command, lines),
                programs,
                modules,
            )
    yield Job("reference-split-rules", "sentencex", partial(_splitting, place), modules=["sentencex"])
