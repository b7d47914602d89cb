"""Training and running taggers beside python-crfsuite, with equal features and penalty."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.harness import Job, Place, Side, Sides, call, featurelang, run
from benchmarks.jobs.classifiers import TOLERANCE

_PASSES = 20
_FEW_SENTENCES = 300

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
    place: Place
    name: str
    spec: str
    features: str
    train: Path
    test: Path
    penalty: dict[str, float]

    def peer(self, saved: Path, algorithm: str, parameters: dict[str, float]) -> Side:
        return Side(
            call("crfsuite.train", self.features, self.train, saved, algorithm, parameters),
            call("crfsuite.score", self.features, self.test, saved),
        )

    def converged(self) -> tuple[Path, int]:
        """CRFsuite's final model, and the first iteration at which its loss was near enough to that one's."""
        saved = self.place.work / f"{self.name}.crfsuite"
        command = self.peer(saved, "lbfgs", self.penalty).timed
        losses = self.place.found(f"{self.name}-losses", lambda: run(command).results["losses"])
        return saved, next(done for done, x in enumerate(losses, 1) if x <= (1 + TOLERANCE) * losses[-1])

    def training(self, *options: str) -> Sides:
        parameters = self.penalty | {"max_iterations": self.converged()[1]}
        peer = self.peer(self.place.work / "timed.crfsuite", "lbfgs", parameters)
        return self.place.training(self.name, self.spec, self.train, self.test, *options), peer

    def online_training(self, optimizer: str, algorithm: str) -> Sides:
        spec = self.spec.replace("penalty: l2(1)", f"optimizer: {optimizer}(iterations={_PASSES})")
        peer = self.peer(self.place.work / "timed.crfsuite", algorithm, {"max_iterations": _PASSES})
        return self.place.training(optimizer, spec, self.train, self.test), peer

    def peer_tagging(self) -> Side:
        return Side(call("crfsuite.tag", self.features, self.test, self.train, self.converged()[0]))

    def tagging(self, in_a_batch: bool) -> Sides:
        model = self.place.trained(self.name, self.spec, self.train)
        return Side(call("ours.tag", model, self.test, self.train, in_a_batch)), self.peer_tagging()

    def labelling(self, data: Path) -> Sides:
        ours = featurelang("predict", self.place.trained(self.name, self.spec, self.train), data)
        return Side(ours), Side(call("crfsuite.label", self.features, data, self.converged()[0]))


def _first_sentences(place: Place, source: Path, count: int) -> Path:
    sentences = source.read_text("utf-8").split("\n\n")[:count]
    return place.written(f"first-{count}-{source.name}", "\n\n".join(sentences) + "\n")


def _shortened(tagger: Tagger, name: str, sentences: int) -> Tagger:
    return replace(tagger, name=name, train=_first_sentences(tagger.place, tagger.train, sentences))


def _on_dictionaries(chunking: Tagger, lap: str, features: str = "dictionaries") -> Sides:
    tagger = replace(_shortened(chunking, features, 2000), features=features)
    ours = Side(call("ours.on_dictionaries", features, tagger.train, tagger.test, lap))
    if lap == "fit":
        return ours, replace(tagger.training()[1], scoring=None)
    return ours, tagger.peer_tagging()


def on_corpora(place: Place) -> tuple[Tagger, Tagger, Tagger]:
    """The chunker, and the taggers of Spanish names and of parts of speech."""

    def tagger(name: str, spec: str, train: str, test: str, **penalty: float) -> Tagger:
        return Tagger(place, name, spec, name, place.corpora / train, place.corpora / test, penalty)

    return (
        tagger("chunking", CHUNKING, "conll2000/train.txt", "conll2000/test.txt", c2=1),
        tagger("names", NAMES, "conll2002/esp.train", "conll2002/esp.testb", c1=0.1, c2=0.1),
        tagger("xpos", XPOS, "ewt/train.conllu.gz", "ewt/test.conllu.gz", c2=1),
    )


def jobs(place: Place) -> Iterator[Job]:
    def job(name: str, what: str, sides: Callable[[], Sides]) -> Job:
        return Job(name, what, "CRFsuite", sides)

    chunking, names, xpos = on_corpora(place)
    yield job("crf-chunking", "Train a chunker, 19 templates", chunking.training)
    yield job(
        "crf-chunking-one-thread", "The same on one thread", partial(chunking.training, "--threads", "1")
    )
    few = partial(_shortened, chunking, "few", _FEW_SENTENCES)
    yield job("crf-small", f"The same on {_FEW_SENTENCES} sentences", lambda: few().training())
    yield job(
        "crf-dicts", "`Tagger.fit`, 2,000 sentences of dicts †", partial(_on_dictionaries, chunking, "fit")
    )
    yield job("crf-names", "Train on Spanish names, L1 + L2", names.training)
    yield job("crf-xpos", "Train on EWT, about 50 tags", xpos.training)
    for optimizer, algorithm in (("perceptron", "ap"), ("passive_aggressive", "pa"), ("arow", "arow")):
        sides = partial(chunking.online_training, optimizer, algorithm)
        yield Job(
            f"online-{algorithm}", f"`{optimizer}`, {_PASSES} passes", f"CRFsuite's `{algorithm}`", sides
        )
    yield job("tag-chunking-batch", "Tag a batch †", partial(chunking.tagging, True))
    yield job("tag-chunking-one", "The chunker, a sentence at a time †", partial(chunking.tagging, False))
    yield job("tag-dicts", "`Tagger.predict` on dicts †", partial(_on_dictionaries, chunking, "batch"))
    yield job("tag-dicts-one", "`predict_single` on dicts †", partial(_on_dictionaries, chunking, "one"))
    nested = partial(_on_dictionaries, chunking, "one", "nested_dictionaries")
    yield job("tag-nested-dicts-one", "The same on nested dicts †", nested)
    yield job("tag-file", "`predict` 212,000 tokens", partial(chunking.labelling, chunking.train))
    yield job(
        "tag-file-small", f"`predict` {_FEW_SENTENCES} sentences", lambda: chunking.labelling(few().train)
    )
