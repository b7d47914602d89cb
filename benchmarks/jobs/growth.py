"""How a CRF's passes and memory grow with the data, and shrink with threads. Both sides are ours."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Job, Place, Side, call, run
from benchmarks.jobs.taggers import CHUNKING

LABELLER = "label: upos\nmodel: crf\nbias\nlower(form[-1..1])\nsuffix(lower(form), 1..3)\nupos[-1]\n"
WORDS = """data: columns(word, tag)
label: tag
model: crf
penalty: l2(1)
word[-2..2]
(word & word[1])[-2..1]
prefix(word, 1..4)
suffix(word, 1..4)
suffix(word[-1], 3)
suffix(word[1], 3)
tag[-1]
"""


def tagged_novels(place: Place, millions: int) -> Path:
    """The novels' first tokens, model-labelled with parts of speech."""

    def write(path: Path) -> None:
        tagger = place.trained(
            "labeller", place.written("labeller.fl", LABELLER), place.corpora / "ewt/train.conllu.gz"
        )
        run(call("growing.label", tagger, place.corpora / "novels/train.txt.gz", millions * 1_000_000, path))

    return place.made(f"novels-tagged-{millions}.txt", write)


def jobs(place: Place) -> Iterator[Job]:
    def growth() -> tuple[Side, Side]:
        large, small = (call("growing.passes", WORDS, tagged_novels(place, size), None) for size in (10, 1))
        return Side(large, warm_up=small), Side(small)

    def threads(spec: str, data: Path | None) -> tuple[Side, Side]:
        two, one = (call("growing.passes", spec, data or tagged_novels(place, 1), count) for count in (2, 1))
        return Side(two), Side(one)

    yield Job("pass-10-million-tokens", "a tenth of the tokens", growth)
    yield Job("pass-two-threads-novels", "one thread", partial(threads, WORDS, None))
    chunked = place.corpora / "conll2000/train.txt"
    yield Job("pass-two-threads-chunking", "one thread", partial(threads, CHUNKING, chunked))
