"""The corpora as Python data, read once for all races."""

import csv
import gzip
import json
import random
from functools import cache
from typing import Any

from benchmarks.harness import Place
from benchmarks.sides.sentences import Sentence, read_sentences

Labelled = tuple[list[Any], list[Any]]


@cache
def examples(place: Place, corpus: str, part: str = "train") -> Labelled:
    """Inputs and labels, shuffled so that any start of them is a fair sample."""
    pairs: list[tuple[Any, str]]
    if corpus == "intents":
        with (place.corpora / f"banking77/{part}.csv").open(encoding="utf-8", newline="") as file:
            pairs = [(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]
    elif corpus == "news":
        with gzip.open(place.corpora / f"20news/{part}.jsonl.gz", "rt", encoding="utf-8") as packed:
            pairs = [(row["text"], row["label"]) for row in map(json.loads, packed) if row["text"].isascii()]
    else:
        text = (place.corpora / "ppattach" / part.replace("train", "training")).read_text()
        pairs = [(tuple(row[1:5]), row[5]) for row in map(str.split, text.splitlines())]
    random.Random(0).shuffle(pairs)
    return [x for x, _ in pairs], [y for _, y in pairs]


@cache
def tagged(place: Place, part: str = "train") -> list[Sentence]:
    """Word, part of speech and chunk."""
    return read_sentences(str(place.corpora / f"conll2000/{part}.txt"))


@cache
def lines(place: Place, part: str = "train") -> list[str]:
    text = (place.corpora / f"ptb/ptb.{part}.txt").read_text().replace("<unk>", "_unk_")
    return [line.strip() for line in text.splitlines()]


@cache
def in_chinese_characters(word: str) -> str:
    """A stand-in for Chinese: each word gets its own one to three of 3,000 characters."""
    chance = random.Random(word)
    return "".join(chr(0x4E00 + int(3000 * chance.random() ** 2)) for _ in range(min(len(word) // 3 + 1, 3)))
