"""A beam search that lets a language model choose among the words that a recogniser heard."""

from itertools import product
from math import log
from pathlib import Path

import featurelang

# For each word spoken, the candidates and their acoustic probabilities.
HEARD = [
    {"the": 0.6, "a": 0.4},
    {"fairy": 0.5, "ferry": 0.3, "very": 0.2},
    {"leaves": 0.4, "leafs": 0.6},
    {"that": 0.6, "at": 0.4},
    {"eight": 0.3, "ate": 0.7},
]


def decode(model, heard, width=8):
    """The best total of acoustic and language scores, and its words."""
    beam = {model.start_state(): (0.0, [])}
    for candidates in [*heard, {"</s>": 1.0}]:
        states, words = zip(*product(beam, candidates), strict=True)
        scores, following = model.score_words(states, words)
        extended = {}
        for state, word, score, after in zip(states, words, scores, following, strict=True):
            total, said = beam[state]
            path = total + score + log(candidates[word]), [*said, word]
            # Paths that reach one state have the same future, so only the better one is kept.
            extended[after] = max(path, extended.get(after, path))
        beam = dict(sorted(extended.items(), key=lambda item: item[1], reverse=True)[:width])
    total, said = max(beam.values())
    return total, said[:-1]


if __name__ == "__main__":
    folder = Path(__file__).parent
    model = featurelang.train(folder / "words.fl", folder / "train.txt")
    print("sound alone:   ", *(max(candidates, key=candidates.get) for candidates in HEARD))
    print("with the model:", *decode(model, HEARD)[1])
