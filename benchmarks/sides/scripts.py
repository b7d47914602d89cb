"""What a user of each peer would run in place of our `predict` command."""

import pickle
import sys
from pathlib import Path

from benchmarks.sides import Results


def classify(saved: str, data: str) -> Results:
    lines = Path(data).read_text().splitlines()
    labels = pickle.loads(Path(saved).read_bytes()).predict([line.split()[1:5] for line in lines])
    sys.stdout.writelines(f"{line} {label}\n" for line, label in zip(lines, labels, strict=True))
    return {}


def tag(saved: str, data: str) -> Results:
    import pycrfsuite

    from benchmarks.sides.crfsuite import FEATURES
    from benchmarks.sides.sentences import read_sentences

    tagger = pycrfsuite.Tagger()
    tagger.open(saved)
    for sentence in read_sentences(data):
        pairs = zip(sentence, tagger.tag(FEATURES["chunking"](sentence)), strict=True)
        sys.stdout.write("".join(f"{' '.join(token)} {label}\n" for token, label in pairs) + "\n")
    return {}


def score(saved: str, data: str) -> Results:
    import kenlm

    model = kenlm.Model(saved)
    sys.stdout.writelines(f"{line}\t{model.score(line)}\n" for line in Path(data).read_text().splitlines())
    return {}


def split(data: str) -> Results:
    from sentencex import segment

    for paragraph in Path(data).read_text("utf-8").split("\n\n"):
        sys.stdout.write("\n".join(segment("en", " ".join(paragraph.split()))) + "\n\n")
    return {}
