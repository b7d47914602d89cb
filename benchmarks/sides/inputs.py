"""The inputs that both sides get in Python, and the timing and scoring of their answers."""

import csv
import gzip
import json
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.sides import Results, timed

Sentence = list[tuple[str, ...]]
"""A tuple for each token, with the label last."""
Batch = Callable[[list[Any]], Any]


def read_sentences(path: str, column: int = 4) -> list[Sentence]:
    """A column file, or the form and one more column, by default XPOS, of a packed CoNLL-U file."""
    if path.endswith(".conllu.gz"):
        with gzip.open(path, "rt", encoding="utf-8") as file:
            blocks = [[line.split("\t") for line in block.split("\n")] for block in file.read().split("\n\n")]
        sentences: list[Sentence] = [
            [(row[1], row[column]) for row in rows if row[0].isdigit()] for rows in blocks
        ]
    else:
        texts = Path(path).read_text("utf-8").split("\n\n")
        sentences = [[tuple(line.split()) for line in text.split("\n") if line] for text in texts]
    return [sentence for sentence in sentences if sentence]


def accuracy(sentences: list[Sentence], tagged: list[list[str]]) -> float:
    pairs = [pair for both in zip(sentences, tagged, strict=True) for pair in zip(*both, strict=True)]
    return sum(token[-1] == label for token, label in pairs) / len(pairs)


def read_examples(path: str) -> tuple[list[Any], list[str]]:
    """The inputs and labels of the news, intents or attachment data."""
    pairs: list[Any]
    if path.endswith(".jsonl.gz"):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            pairs = [(record["text"], record["label"]) for record in map(json.loads, lines)]
    elif path.endswith(".csv"):
        with open(path, encoding="utf-8", newline="") as file:
            pairs = list(csv.reader(file))[1:]
    else:
        pairs = [(row[1:5], row[5]) for row in map(str.split, Path(path).read_text().splitlines())]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def read_label_lists(path: str) -> tuple[list[str], list[list[str]]]:
    records = list(map(json.loads, Path(path).read_text("utf-8").splitlines()))
    return [record["text"] for record in records], [record["intents"] for record in records]


def labelled_one_by_one(predict: Batch, data: str) -> Results:
    """As `classified`, for lists of labels."""
    texts, lists = read_label_lists(data)
    for text in texts[::10]:
        predict([text])
    del texts[::10], lists[::10]
    seconds, guesses = timed(lambda: [predict([text])[0] for text in texts])
    right = sum(len({*true} & {*guess}) for true, guess in zip(lists, guesses, strict=True))
    return {"lap": seconds, "f1": 2 * right / sum(map(len, lists + guesses))}


def tagged(tag: Batch, prepare: Callable[[Sentence], Any], data: str, warm_up: str) -> Results:
    """A tagger first sees other sentences, so that it has loaded its code and cannot recall its answers."""
    tag(list(map(prepare, read_sentences(warm_up)[:200])))
    sentences = read_sentences(data)
    inputs = list(map(prepare, sentences))
    seconds, labels = timed(lambda: tag(inputs))
    return {"lap": seconds, "accuracy": accuracy(sentences, labels)}


def classified(predict: Batch, data: str, in_a_batch: bool) -> Results:
    """Every tenth text warms the classifier up, and the rest is timed."""

    def work(texts: list[str]) -> Any:
        return predict(texts) if in_a_batch else [predict([text])[0] for text in texts]

    texts, labels = read_examples(data)
    work(texts[::10])
    del texts[::10], labels[::10]
    seconds, guesses = timed(lambda: work(texts))
    return {"lap": seconds, "accuracy": sum(map(operator.eq, labels, map(str, guesses))) / len(labels)}


def scored_lines(score: Batch, text: str, base: float) -> Results:
    """`score` gives each line's logarithm to that `base`. It is warmed up on lines read backwards."""
    lines = Path(text).read_text("utf-8").splitlines()
    score([line[::-1] for line in lines])
    seconds, scores = timed(lambda: score(lines))
    events = sum(len(line.split()) + 1 for line in lines)
    return {"lap": seconds, "perplexity": base ** (-sum(scores) / events)}
