"""Scores a sentence splitter on raw text: python score.py MODEL DATA

DATA has one sentence a line and a blank line between paragraphs. The sentences of each paragraph are joined
by spaces, and the model splits them again. The score is the share of tokens holding . ! or ? after which it
rightly does or does not split. A paragraph's last token is left out, since every splitter ends there.
"""

import argparse
import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import featurelang


def paragraphs_of(text: str) -> list[list[str]]:
    blocks = (block.split("\n") for block in re.split(r"\n\s*\n", text.strip()))
    return [[" ".join(line.split()) for line in block] for block in blocks]


def decisions(model: featurelang.Model, paragraphs: list[list[str]]) -> Iterator[bool]:
    """For each token that counts, whether the model was right."""
    for sentences in paragraphs:
        raw = " ".join(sentences)
        true_ends = {end - 1 for end in accumulate(len(sentence) + 1 for sentence in sentences)}
        found_ends = {sentence.end for sentence in model.split(raw)}
        for token in re.finditer(r"\S+", raw):
            if token.end() < len(raw) and re.search(r"[.!?]", token[0]):
                yield (token.end() in found_ends) == (token.end() in true_ends)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    model = featurelang.load(arguments.model)
    right = list(decisions(model, paragraphs_of(arguments.data.read_text("utf-8"))))
    if not right:
        parser.error("no paragraph has . ! or ? before its last token")
    print(f"{sum(right) / len(right):.2%} of {len(right):,} tokens ({right.count(False):,} wrong)")


if __name__ == "__main__":
    main()
