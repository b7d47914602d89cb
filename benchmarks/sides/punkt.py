"""NLTK's Punkt."""

import pickle
import sys
from pathlib import Path

from nltk.tokenize.punkt import PunktSentenceTokenizer

from benchmarks.sides import Results


def train(data: str, saved: str) -> Results:
    paragraphs = [" ".join(text.split("\n")) for text in Path(data).read_text("utf-8").split("\n\n")]
    Path(saved).write_bytes(pickle.dumps(PunktSentenceTokenizer("\n\n".join(paragraphs))))
    return {}


def split(saved: str, raw: str) -> Results:
    tokenizer = pickle.loads(Path(saved).read_bytes())
    for paragraph in Path(raw).read_text("utf-8").split("\n\n"):
        sys.stdout.write("\n".join(tokenizer.tokenize(paragraph)) + "\n\n")
    return {}
