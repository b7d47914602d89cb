"""Lines scored from their bytes, beside the same tokens in a table and beside the back-off formula."""

import math
import random
import unicodedata

import numpy as np
import pytest

import featurelang
from featurelang.sparse import BackoffModel, Trie

STEMS = ["a", "abcdefg", "abcdefgh", "x" * 15, "x" * 16, "x" * 17, "y" * 64, "y" * 150, "é" * 9, "日本", "\0"]
WORDS = [stem + end for stem in STEMS for end in ("", "a", "b", "\0", "\xa0", "\x0c")]


def random_lines(rng, words, count):
    def line():
        parts = [
            rng.choice(words) + rng.choice([" ", " ", "  ", "\t", "\r\n"]) for _ in range(rng.randrange(30))
        ]
        return "".join([rng.choice(["", " "]), *parts, rng.choice(["", *words])])

    return [line() for _ in range(count)]


def tokens_of(line):
    plain = unicodedata.normalize("NFC", line).translate(dict.fromkeys(b"\t\r\n", " "))
    return [token for token in plain.split(" ") if token]


@pytest.mark.parametrize("model", ["ngram(1)", "ngram(4)", "ngram(3, prune=1)", "ngram(2)\nsmoother: mle"])
def test_lines_score_as_their_tokens_do(model):
    rng = random.Random(0)
    known = [word for number, word in enumerate(WORDS) if number % 4]
    model = featurelang.train(
        f"data: tokens\nmodel: {model}", list(map(tokens_of, random_lines(rng, known, 300)))
    )
    lines = [
        *random_lines(rng, [*WORDS, "e\u0301" * 9, "<unk>"], 1100),
        "a " * 700,
        *("a" * n for n in range(130)),
    ]
    expected = model.score(list(map(tokens_of, lines)))
    assert model.score(lines) == pytest.approx(expected, rel=1e-12)
    assert list(map(model.score_sentence, lines)) == pytest.approx(expected, rel=1e-12)


def test_edge_marks_in_a_list_are_left_to_the_reader():
    model = featurelang.train("data: tokens\nmodel: ngram(2)", "a b\nb a\n")
    assert model.score(["a b", "<s> b </s>", "\ud800"]) == pytest.approx(model.score(["a b", "b", "z"]))
    with pytest.raises(featurelang.FeaturelangError, match=r"sequence 2.*may only close"):
        model.score(["a", "a </s> b"])


def test_a_match_may_be_longer_than_one_that_is_missing():
    # Words 0 to 2, then the start. It lists 1 2 and 1 2 1, and not 2 1.
    trie = Trie(np.array([0, 1, 2, 3, 2, 1], np.int32), np.array([4, 4, 5, 5, 5, 6], np.int32), 3, 3)
    logs, backoffs = -np.arange(1, 7, dtype=np.float32), -np.arange(1, 6, dtype=np.float32) * 10
    scores = BackoffModel(trie, logs, backoffs).score(np.array([3, 1, 2, 1, 2, 0, -1, 2], np.int32))
    assert scores[1:].tolist() == [-42, -5, -6, -5, -81, -math.inf, -3]


def test_rows_of_every_length_are_searched():
    rng = np.random.default_rng(0)
    rows = [np.sort(rng.choice(300, size, replace=False)) for size in range(301)]
    starts = 301 + np.cumsum([0, *map(len, rows)])
    trie = Trie(np.concatenate([np.arange(301), *rows]).astype(np.int32), starts.astype(np.int32), 300, 2)
    parents, words = (x.ravel() for x in np.indices((303, 302), np.int32) - 1)
    nodes = {
        (row, int(word)): starts[row] + at for row, own in enumerate(rows) for at, word in enumerate(own)
    }
    expected = [nodes.get(pair, -1) for pair in zip(parents.tolist(), words.tolist(), strict=True)]
    assert trie.children(parents, words).tolist() == expected
