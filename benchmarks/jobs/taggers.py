"""Training and running CRFs beside python-crfsuite, with equal features and penalty."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Job, Place, Side, call, run
from benchmarks.jobs.classifiers import training

CHUNKING = """data: columns(word, pos, chunk)
label: chunk
model: crf
penalty: l2(1)
word[-2..2]
(word[-1] & word)[0..1]
pos[-2..2]
(pos[-1] & pos)[-1..2]
(pos[-1] & pos & pos[1])[-1..1]
chunk[-1]
"""
NAMES = """data: columns(word, pos, entity)
label: entity
model: crf
penalty: l1(0.1) + l2(0.1)
bias
lower(word[-1..1])
capitalized(word[-1..1])
pos[-1..1]
suffix(word, 2..3)
entity[-1]
"""
XPOS = """label: xpos
model: crf
penalty: l2(1)
bias
lower(form[-2..2])
suffix(form, 1..3)
prefix(form, 1..3)
xpos[-1]
"""


@dataclass(frozen=True)
class Tagger:
    name: str
    spec: str
    features: str
    train: Path
    test: Path
    parameters: dict[str, Any] = field(default_factory=lambda: {"c2": 1})

    def saved(self, place: Place) -> Path:
        return place.work / f"{self.name}.crfsuite"

    def iterations(self, place: Place) -> int:
        """How many CRFsuite needs to come within 0.1% of where it converges, which is our default too."""

        def converge(path: Path) -> None:
            command = call("crfsuite.train", self.features, self.train, self.saved(place), self.parameters)
            path.write_text(json.dumps(run(command).results["losses"]))

        losses = json.loads(place.made(f"{self.name}-losses.json", converge).read_text())
        return next(done for done, loss in enumerate(losses, 1) if loss <= 1.001 * losses[-1])

    def training(self, place: Place, *options: str) -> tuple[Side, Side]:
        parameters = self.parameters | {"max_iterations": self.iterations(place)}
        peer = Side(
            call("crfsuite.train", self.features, self.train, self.saved(place), parameters),
            call("crfsuite.score", self.features, self.test, self.saved(place)),
        )
        return training(place, self.name, self.spec, self.train, self.test, *options), peer

    def tagging(self, place: Place, in_a_batch: bool) -> tuple[Side, Side]:
        self.iterations(place)
        model = place.trained(self.name, place.written(f"{self.name}.fl", self.spec), self.train)
        ours = call("ours.tag", model, self.test, self.train, in_a_batch)
        return Side(ours), Side(call("crfsuite.tag", self.features, self.test, self.saved(place)))


def taggers(place: Place) -> dict[str, Tagger]:
    data = place.corpora
    chunking = Tagger(
        "chunking", CHUNKING, "chunking", data / "conll2000/train.txt", data / "conll2000/test.txt"
    )
    every_pair = {"c2": 1, "feature.possible_states": True}
    listed = [
        chunking,
        replace(
            chunking, name="all-pairs", spec=CHUNKING.replace("crf", "crf(pairs=all)"), parameters=every_pair
        ),
        Tagger(
            "names",
            NAMES,
            "names",
            data / "conll2002/esp.train",
            data / "conll2002/esp.testb",
            {"c1": 0.1, "c2": 0.1},
        ),
        Tagger("xpos", XPOS, "xpos", data / "ewt/train.conllu.gz", data / "ewt/test.conllu.gz"),
    ]
    return {tagger.name: tagger for tagger in listed}


def _noun_phrases(place: Place, chunking: Tagger) -> tuple[Side, Side]:
    def relabelled(source: Path) -> Path:
        text = re.sub(r"(?m)\S+$", lambda tag: "in" if tag[0].endswith("-NP") else "out", source.read_text())
        return place.written(f"noun-phrases-{source.name}", text)

    tagger = replace(
        chunking, name="noun-phrases", train=relabelled(chunking.train), test=relabelled(chunking.test)
    )
    return tagger.training(place)


def jobs(place: Place) -> Iterator[Job]:
    job = partial(Job, peer="python-crfsuite", modules=["pycrfsuite", "seqeval"])
    known = taggers(place)
    for name, tagger in known.items():
        yield job(f"crf-{name}", sides=partial(tagger.training, place))
    yield job("crf-chunking-one-thread", sides=partial(known["chunking"].training, place, "--threads", "1"))
    yield job("crf-noun-phrases", sides=partial(_noun_phrases, place, known["chunking"]))
    for name in ("chunking", "names", "xpos"):
        yield job(f"tag-{name}-batch", sides=partial(known[name].tagging, place, True))
        yield job(f"tag-{name}-one", sides=partial(known[name].tagging, place, False))
    usual = replace(known["chunking"], name="dictionaries", features="dictionaries")
    job = partial(job, peer="python-crfsuite with dicts")
    yield job("tag-chunking-batch-dicts", sides=partial(usual.tagging, place, True))
    yield job("tag-chunking-one-dicts", sides=partial(usual.tagging, place, False))
