"""Labelled sentences as lists of tuples, the label last."""

import gzip
from pathlib import Path

Sentence = list[tuple[str, ...]]


def read_sentences(path: str) -> list[Sentence]:
    """A column file, or the form and XPOS of a packed CoNLL-U file."""
    if path.endswith(".conllu.gz"):
        with gzip.open(path, "rt", encoding="utf-8") as file:
            blocks = [[line.split("\t") for line in block.split("\n")] for block in file.read().split("\n\n")]
        sentences: list[Sentence] = [
            [(row[1], row[4]) for row in rows if row[0].isdigit()] for rows in blocks
        ]
    else:
        texts = Path(path).read_text("utf-8").split("\n\n")
        sentences = [[tuple(line.split()) for line in text.split("\n") if line] for text in texts]
    return [sentence for sentence in sentences if sentence]


def accuracy(sentences: list[Sentence], tagged: list[list[str]]) -> float:
    pairs = [pair for both in zip(sentences, tagged, strict=True) for pair in zip(*both, strict=True)]
    return sum(token[-1] == label for token, label in pairs) / len(pairs)
