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
    for name, size in (("novels", "16M"), ("ptb", "0.9M")):
        building = partial(_building, place, name)
        what = f"A 5-gram model of {size} tokens"
        yield Job(f"ngram-{name}", what, "`lmplz`, `build_binary`", partial(building, True))
        yield Job(f"ngram-{name}-arpa", "The same, both writing ARPA", "`lmplz`", partial(building, False))
    bounded = partial(_building, place, "novels", True, "500M")
    yield Job("ngram-novels-500m", "16M tokens within 500 MB", "`lmplz -S 500M`, `build_binary`", bounded)
    for name in ("novels", "ptb"):
        scoring = partial(_scoring, place, name)
        yield Job(f"score-{name}-batch", "Score a batch †", "kenlm", partial(scoring, True))
        yield Job(f"score-{name}-one", "A sentence at a time †", "kenlm", partial(scoring, False))
        decoding = partial(_decoding, place, name)
        yield Job(f"word-{name}-one", "A word from a state †", "kenlm", partial(decoding, False))
        yield Job(f"word-{name}-batch", "Words from 500 states at a time †", "kenlm", partial(decoding, True))
    yield Job("score-file", "`predict` four novels", "kenlm", partial(_labelling, place))
    yield Job("load-arpa", "Load an ARPA file †", "kenlm", partial(_loading, place))
