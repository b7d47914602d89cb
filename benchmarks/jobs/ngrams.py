"""N-gram models beside KenLM."""

import gzip
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Job, Place, Side, call, featurelang, run

NGRAM = "data: tokens\nmodel: ngram(5)\nsmoother: kneser_ney\n"


def corpus(place: Place, name: str, part: str) -> Path:
    """Plain text for both sides. KenLM refuses a literal <unk>, so that word is renamed."""

    def write(path: Path) -> None:
        if name == "ptb":
            path.write_text((place.corpora / f"ptb/ptb.{part}.txt").read_text().replace("<unk>", "_unk_"))
            return
        if name == "ewt":
            lines = (place.corpora / f"sentences/ewt.{part}.txt").read_text("utf-8").splitlines()
            path.write_text("".join(f"{line}\n" for line in lines if line), "utf-8")
            return
        with gzip.open(place.corpora / f"novels/{part}.txt.gz") as packed, path.open("wb") as plain:
            shutil.copyfileobj(packed, plain)

    return place.made(f"{name}-{part}.txt", write)


def _building(place: Place, name: str, binary: bool) -> tuple[Side, Side]:
    train, test, spec = (
        corpus(place, name, "train"),
        corpus(place, name, "test"),
        place.written("ngram.fl", NGRAM),
    )
    ours = place.work / (f"{name}.flm" if binary else f"{name}.arpa")
    arpa, built = place.work / f"{name}-kenlm.arpa", place.work / f"{name}.kenlm"
    return (
        Side(featurelang("train", spec, train, "-o", ours), call("ours.perplexity", ours, test)),
        Side(
            call("ken.build", train, arpa, built if binary else None),
            call("ken.perplexity", built if binary else arpa, test),
        ),
    )


def models(place: Place, name: str) -> tuple[Path, Path]:
    """Our model and KenLM's binary."""
    train, arpa = corpus(place, name, "train"), place.work / f"{name}-kenlm.arpa"
    theirs = place.made(f"{name}.kenlm", lambda path: run(call("ken.build", train, arpa, path)))
    return place.trained(name, place.written("ngram.fl", NGRAM), train), theirs


def _scoring(place: Place, name: str, in_a_batch: bool) -> tuple[Side, Side]:
    (ours, theirs), test = models(place, name), corpus(place, name, "test")
    return Side(call("ours.score", ours, test, in_a_batch)), Side(call("ken.score", theirs, test))


def _opening(place: Place) -> tuple[Side, Side]:
    model = place.trained("novels", place.written("ngram.fl", NGRAM), corpus(place, "novels", "train"))
    small = place.trained("small", place.written("ngram.fl", NGRAM), corpus(place, "ptb", "test"))
    return Side(call("ours.load", model, small)), Side(call("baselines.read_bytes", model))


def jobs(place: Place) -> Iterator[Job]:
    job = partial(Job, programs=["lmplz", "build_binary"], modules=["kenlm"])
    for name in ("novels", "ptb"):
        yield job(f"ngram-{name}-model", "lmplz + build_binary", partial(_building, place, name, True))
        yield job(f"ngram-{name}-arpa", "lmplz", partial(_building, place, name, False))
    for name in ("novels", "ptb", "ewt"):
        yield job(f"score-{name}-batch", "kenlm", partial(_scoring, place, name, True))
        yield job(f"score-{name}-one", "kenlm", partial(_scoring, place, name, False))
    yield Job("open-novels", "reading the file's bytes", partial(_opening, place))
