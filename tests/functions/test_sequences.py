import itertools
import random

import numpy as np
import pytest

from featurelang.runtime import offsets_of
from featurelang.table import Column, Table
from featurelang_functions.sequences import phrases, position, window

RNG = random.Random(0)
SEQUENCES = [RNG.choices("abc", k=RNG.randrange(9)) for _ in range(80)]
WORDS = Column.of([word for words in SEQUENCES for word in words])
TABLE = Table({}, len(WORDS), offsets_of(np.array([len(words) for words in SEQUENCES])))


def test_position():
    assert position(table=TABLE).decode() == [i + 1 for s in SEQUENCES for i in range(len(s))]
    assert position(True, table=TABLE).decode() == [len(s) - i for s in SEQUENCES for i in range(len(s))]
    assert position(table=Table({}, 0, np.zeros(1, np.int64))).decode() == []


@pytest.mark.parametrize("size", [1, 3, 10**30])
def test_window(size):
    result = window(WORDS, size, table=TABLE)
    items = result.decode()
    expected = [s[max(i - size, 0) : i] + s[i + 1 : i + 1 + size] for s in SEQUENCES for i in range(len(s))]
    assert [items[a:b] for a, b in itertools.pairwise(result.offsets)] == expected


def test_window_pools_bags():
    result = window(Column.of("abc", np.array([0, 2, 2, 3])), 1, table=Table({}, 3, np.array([0, 3])))
    assert (result.decode(), result.offsets.tolist()) == (["a", "b", "c"], [0, 0, 3, 3])


def test_a_window_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="smaller size"):
        window(Column.of("a" * 50_000), 50_000, table=Table({}, 50_000, np.array([0, 50_000])))


@pytest.mark.parametrize("entries", [{"a b", "a b c a", "b c", "c", "x y", ""}, {"a a"}, set()])
def test_phrases_take_the_longest_entry_from_the_left(entries):
    expected = []
    for words in SEQUENCES:
        while words:
            size = max(n for n in range(len(words) + 1) if n == 0 or " ".join(words[:n]) in entries)
            expected += ["B"] + ["I"] * (size - 1) if size else ["O"]
            words = words[max(size, 1) :]
    assert phrases(WORDS, frozenset(entries), table=TABLE).decode() == expected


def test_a_missing_token_breaks_a_phrase():
    result = phrases(Column.of(["a", None, "b"]), frozenset({"a b"}), table=Table({}, 3, np.array([0, 3])))
    assert result.decode() == ["O", None, "O"]
