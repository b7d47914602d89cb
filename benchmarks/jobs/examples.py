"""The taggers in examples/ on text that they have not seen, beside CRFsuite with like features.

Both sides train on the first sentences of a corpus only, as just the tagging is timed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.harness import ROOT, Job, Place, Side, Sides, call, run
from benchmarks.sides.example_features import PATTERNS, SETS
from benchmarks.sides.inputs import read_sentences

_SENTENCES = 2000
_ITERATIONS = 30
_UPOS, _XPOS = 3, 4

THIRTY_TESTS = "\n".join(
    [
        "data: columns(word, pos, entity)\nlabel: entity\nmodel: crf\npenalty: l2(1)",
        "bias\nlower(word)\nentity[-1]",
        *(f'word ~ "{pattern}"' for pattern in PATTERNS),
        *(f"(lower(word) in {{{', '.join(members)}}})[-1..1]" for members in SETS),
        "position=1\nposition=2\nposition<5\nposition=1 & lower(word)",
        "position(from_end=true)=1\nposition(from_end=true)<4\n",
    ]
)


@dataclass(frozen=True)
class _Corpus:
    train: str
    test: str
    column: int = _XPOS
    """Of the label, in CoNLL-U."""

    def files(self, place: Place) -> tuple[Path, Path]:
        """As column files."""

        def copy(name: str, count: int | None, path: Path) -> None:
            sentences = read_sentences(str(place.corpora / name), self.column)[:count]
            path.write_text("\n\n".join("\n".join(map("\t".join, one)) for one in sentences) + "\n", "utf-8")

        train, test = (
            place.made(f"{name.replace('/', '-')}-{self.column}.txt", partial(copy, name, count))
            for name, count in ((self.train, _SENTENCES), (self.test, None))
        )
        return train, test


def _example(name: str, columns: str = "") -> str:
    spec = (ROOT / "examples" / name).read_text("utf-8")
    return spec.replace("conllu", f"columns({columns})") if columns else spec


def _sides(place: Place, name: str, spec: str, features: str, corpus: _Corpus, in_a_batch: bool) -> Sides:
    train, test = corpus.files(place)
    parameters = {"c2": 1, "max_iterations": _ITERATIONS}
    theirs = place.made(
        f"{features}-{train.stem}.crfsuite",
        lambda path: run(call("crfsuite.train", features, train, path, "lbfgs", parameters)),
    )
    ours = Side(call("ours.tag", place.trained(f"example-{name}", spec, train), test, train, in_a_batch))
    return ours, Side(call("crfsuite.tag", features, test, train, theirs))


def jobs(place: Place) -> Iterator[Job]:
    chunks = _Corpus("conll2000/train.txt", "conll2000/test.txt")
    names = _Corpus("conll2002/esp.train", "conll2002/esp.testb")
    upos, xpos = (_Corpus("ewt/train.conllu.gz", "ewt/test.conllu.gz", column) for column in (_UPOS, _XPOS))
    for name, file, columns, features, corpus in (
        ("chunks", "chunking/chunks.fl", "", "chunks", chunks),
        ("names", "names/names.fl", "", "rich_names", names),
        ("plain", "names/plain.fl", "", "plain_names", names),
        ("rich", "tagging/rich.fl", "form, upos", "word_classes", upos),
        ("crf", "tagging/crf.fl", "form, xpos", "rare_words", xpos),
        ("memm", "tagging/memm.fl", "form, xpos", "rare_words", xpos),
        ("hmm", "hmm/hmm.fl", "", "emissions", upos),
        ("hmm-crf", "hmm/crf.fl", "", "emissions", upos),
        ("tests", "", "", "patterns", names),
    ):
        spec = _example(file, columns) if file else THIRTY_TESTS
        sides, what = partial(_sides, place, name, spec, features, corpus), file or "30 tests"
        yield Job(f"example-{name}-one", f"{what}, a sentence at a time †", "CRFsuite", partial(sides, False))
        if name in ("chunks", "names", "rich", "tests"):
            yield Job(f"example-{name}-batch", f"{what}, a batch †", "CRFsuite", partial(sides, True))
