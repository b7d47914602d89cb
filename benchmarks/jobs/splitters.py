"""Splitting raw text into sentences, beside a trained splitter and one made of rules."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ROOT, Job, Place, Side, Sides, call, featurelang, run


def _raw_news(place: Place) -> Path:
    def write(path: Path) -> None:
        packed = place.corpora / "20news/test.jsonl.gz"
        with path.open("w", encoding="utf-8") as raw, gzip.open(packed, "rt", encoding="utf-8") as lines:
            raw.writelines(json.loads(line)["text"] + "\n\n" for line in lines)

    return place.made("news.txt", write)


def jobs(place: Place) -> Iterator[Job]:
    train = place.corpora / "sentences/wsj.train.txt"

    def ours() -> Side:
        spec = (ROOT / "examples/sentences/rich.fl").read_text("utf-8")
        return Side(featurelang("predict", place.trained("splitter", spec, train), _raw_news(place)))

    def beside_punkt() -> Sides:
        saved = place.made("punkt.pickle", lambda path: run(call("punkt.train", train, path)))
        return ours(), Side(call("punkt.split", saved, _raw_news(place)))

    def beside_rules() -> Sides:
        return ours(), Side(call("rules.split", _raw_news(place)))

    yield Job("split-punkt", "Split news posts into sentences", "NLTK's Punkt", beside_punkt)
    yield Job("split-rules", "The same", "sentencex", beside_rules)
