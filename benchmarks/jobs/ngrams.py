"""N-gram models beside KenLM."""

import gzip
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Job, Place, Side, Sides, call, featurelang, run

NGRAM = "data: tokens\nmodel: ngram(5)\nsmoother: kneser_ney\n"


def corpus(place: Place, name: str, part: str) -> Path:
    """Plain text for both sides. KenLM refuses a literal <unk>, so that word is renamed."""

    def write(path: Path) -> None:
        if name == "ptb":
            path.write_text((place.corpora / f"ptb/ptb.{part}.txt").read_text().replace("<unk>", "_unk_"))
            return
        with gzip.open(place.corpora / f"novels/{part}.txt.gz") as packed, path.open("wb") as plain:
            shutil.copyfileobj(packed, plain)

    return place.made(f"{name}-{part}.txt", write)


def _building(place: Place, name: str, binary: bool, *memory: str) -> Sides:
    train, test = corpus(place, name, "train"), corpus(place, name, "test")
    ours, arpa = place.work / f"timed.{'flm' if binary else 'arpa'}", place.work / "timed-kenlm.arpa"
    built = place.work / f"{name}.kenlm"
    return (
        Side(
            featurelang(
                "train",
                place.written("ngram.fl", NGRAM),
                train,
                "-o",
                ours,
                *(f"--memory={x}" for x in memory),
            ),
            featurelang("eval", ours, test, "--json"),
        ),
        Side(
            call("ken.build", train, arpa, built if binary else None, *memory),
            call("ken.perplexity", built if binary else arpa, test),
        ),
    )


def _models(place: Place, name: str) -> tuple[Path, Path]:
    """Our model and KenLM's binary."""
    train, arpa = corpus(place, name, "train"), place.work / "timed-kenlm.arpa"
    theirs = place.made(f"{name}.kenlm", lambda path: run(call("ken.build", train, arpa, path)))
    return place.trained(name, NGRAM, train), theirs


def _scoring(place: Place, name: str, in_a_batch: bool) -> Sides:
    (ours, theirs), test = _models(place, name), corpus(place, name, "test")
    return Side(call("ours.score", ours, test, in_a_batch)), Side(call("ken.score", theirs, test))


def _decoding(place: Place, name: str, in_batches: bool) -> Sides:
    (ours, theirs), test = _models(place, name), corpus(place, name, "test")
    return Side(call("decoding.our_words", ours, test, in_batches)), Side(
        call("decoding.kenlm_words", theirs, test)
    )


def _labelling(place: Place) -> Sides:
    (ours, theirs), test = _models(place, "novels"), corpus(place, "novels", "test")
    return Side(featurelang("predict", ours, test)), Side(call("ken.label", theirs, test))


def _loading(place: Place) -> Sides:
    train = corpus(place, "ptb", "train")
    arpa = place.made("ptb.arpa", lambda path: run(call("ken.build", train, path, None)))
    return Side(call("ours.load", arpa)), Side(call("ken.load", arpa))


def jobs(place: Place) -> Iterator[Job]:
    novels, peer = partial(_building, place, "novels"), "`lmplz`, `build_binary`"
    yield Job("ngram-ptb", "A 5-gram model of 0.9M tokens", peer, partial(_building, place, "ptb", True))
    yield Job("ngram-novels", "A 5-gram model of 16M tokens", peer, partial(novels, True))
    yield Job("ngram-novels-arpa", "The same, both writing ARPA", "`lmplz`", partial(novels, False))
    bounded = partial(_building, place, "novels", True, "500M")
    yield Job("ngram-novels-500m", "16M tokens within 500 MB", "`lmplz -S 500M`, `build_binary`", bounded)
    scoring, decoding = partial(_scoring, place, "novels"), partial(_decoding, place, "novels")
    yield Job("score-novels-batch", "Score a batch †", "kenlm", partial(scoring, True))
    yield Job("score-novels-one", "Score a sentence at a time †", "kenlm", partial(scoring, False))
    yield Job("word-novels-one", "A word from a state †", "kenlm", partial(decoding, False))
    yield Job("word-novels-batch", "Words from 500 states at a time †", "kenlm", partial(decoding, True))
    yield Job("score-file", "`predict` four novels", "kenlm", partial(_labelling, place))
    yield Job("load-arpa", "Load an ARPA file †", "kenlm", partial(_loading, place))
