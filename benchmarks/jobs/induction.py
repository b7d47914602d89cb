"""Inducing features from atoms, beside peers that are given their templates."""

from collections.abc import Iterator

from benchmarks.harness import Job, Place, Side, call
from benchmarks.jobs.classifiers import ATTACHMENT, training
from benchmarks.jobs.taggers import taggers

CHUNKING_ATOMS = """data: columns(word, pos, chunk)
label: chunk
model: crf
penalty: l2(0.4)
select: gain(45000)
word[-2..2]
pos[-2..2]
chunk[-1]
"""


def jobs(place: Place) -> Iterator[Job]:
    def attachment() -> tuple[Side, Side]:
        """The peer fits the four atoms alone."""
        train, test = place.corpora / "ppattach/training", place.corpora / "ppattach/test"
        saved = place.work / "ppattach.pickle"
        peer = Side(
            call("scikit.train", "ppattach", train, saved),
            call("scikit.score", "ppattach", train, test, saved),
        )
        return training(place, "induced-ppattach", ATTACHMENT + "select: gain(5000)\n", train, test), peer

    def chunking() -> tuple[Side, Side]:
        """The peer fits the 19 standard templates, with ten times as many weights."""
        tagger = taggers(place)["chunking"]
        ours = training(place, "induced-chunking", CHUNKING_ATOMS, tagger.train, tagger.test)
        return ours, tagger.training(place)[1]

    yield Job("induce-ppattach", "scikit-learn", attachment, modules=["sklearn"])
    yield Job("induce-chunking", "python-crfsuite", chunking, modules=["pycrfsuite", "seqeval"])
