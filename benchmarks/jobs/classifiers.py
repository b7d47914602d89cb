"""Training classifiers beside scikit-learn, and splitting sentences beside Punkt."""

import gzip
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Job, Place, Side, call, featurelang, run

EXAMPLES = Path(__file__).parent.parent.parent / "examples"
ATTACHMENT = """data: columns(_, verb, noun, prep, object, site)
label: site
penalty: l2(1)
verb
noun
prep
object
"""
NEWS = "label: label\npenalty: l2(1)\nwords(lower(text))\n"


def training(place: Place, name: str, spec: str, train: Path, test: Path, *options: str) -> Side:
    """The whole `train` process."""
    model = place.work / f"{name}.flm"
    return Side(
        featurelang("train", place.written(f"{name}.fl", spec), train, "-o", model, "--json", *options),
        featurelang("eval", model, test, "--json"),
    )


def raw_news(place: Place) -> Path:
    def write(path: Path) -> None:
        with path.open("w", encoding="utf-8") as raw:
            for part in ("train", "test"):
                with gzip.open(place.corpora / f"20news/{part}.jsonl.gz", "rt", encoding="utf-8") as lines:
                    raw.writelines(json.loads(line)["text"] + "\n\n" for line in lines)

    return place.made("news.txt", write)


def jobs(place: Place) -> Iterator[Job]:
    def classifier(name: str, spec: str, train: Path, test: Path) -> tuple[Side, Side]:
        saved = place.work / f"{name}.pickle"
        peer = Side(call("scikit.train", name, train, saved), call("scikit.score", name, train, test, saved))
        return training(place, name, spec, train, test), peer

    for name, spec, train, test in (
        ("ppattach", ATTACHMENT, "ppattach/training", "ppattach/test"),
        ("news", NEWS, "20news/train.jsonl.gz", "20news/test.jsonl.gz"),
    ):
        sides = partial(classifier, name, spec, place.corpora / train, place.corpora / test)
        yield Job(f"maxent-{name}", "scikit-learn", sides, modules=["sklearn"])

    def splitting(spec: str) -> tuple[Side, Side]:
        train, raw, punkt = (
            place.corpora / "sentences/wsj.train.txt",
            raw_news(place),
            place.work / "punkt.pickle",
        )
        model = place.trained(spec, EXAMPLES / f"sentences/{spec}.fl", train)
        place.made(punkt.name, lambda path: run(call("punkt.train", train, path)))
        return Side(featurelang("predict", model, raw)), Side(call("punkt.split", punkt, raw))

    for spec in ("classic", "rich"):
        yield Job(f"split-{spec}", "NLTK Punkt", partial(splitting, spec), modules=["nltk"])
