import random
import re
import unicodedata

import numpy as np
import pytest

from featurelang.runtime import using_threads
from featurelang.table import Column, compose
from featurelang.table.text import code_spans, find_words, splice, split_characters, split_runs

ALPHABET = "ab c\0\né中😀.\ud800"
INSIDE = np.zeros(0x110000, bool)
INSIDE[[ord(char) for char in "abc\0é😀\ud800"]] = True


def bags(column):
    items = column.decode()
    return [items[start:end] for start, end in zip(column.offsets, column.offsets[1:], strict=False)]


def random_texts(seed, count, longest):
    rng = random.Random(seed)
    return ["".join(rng.choices(ALPHABET, k=rng.randrange(longest))) for _ in range(count)]


@pytest.mark.parametrize(("count", "longest"), [(0, 1), (1, 40), (300, 3), (300, 60), (6000, 300)])
@pytest.mark.parametrize("threads", [1, 3])
def test_runs_equal_a_regular_expression(count, longest, threads):
    texts = random_texts(count, count, longest)
    expected = [re.findall("[abc\0é😀\ud800]+", text) for text in texts]
    with using_threads(threads):
        column = split_runs(texts, INSIDE)
    assert bags(column) == expected
    assert column.values == Column.of([run for runs in expected for run in runs]).values


def test_characters_are_code_points():
    texts = random_texts(1, 200, 20)
    assert bags(split_characters(texts)) == [list(text) for text in texts]


def test_the_last_entry_of_a_short_table_stands_for_the_rest():
    assert bags(split_runs(["a中 b"], np.arange(129) != ord(" "))) == [["a中", "b"]]


def test_long_tokens_that_differ_in_one_place_stay_apart():
    tokens = ["a" * place + "b" + "a" * (40 - place) for place in range(41)] + ["a" * 100_000] * 2
    column = split_runs([" ".join(tokens)], INSIDE)
    assert column.decode() == tokens
    assert len(column.values) == 42


def test_spans_are_coded_alike_on_any_number_of_threads():
    lines = [str(number * 7919 % 100_003) * (number % 3) for number in range(450_000)]
    data = "\n".join(lines).encode()
    with using_threads(2):
        column = code_spans(data, find_words(data + b"\n")[2])
    expected = Column.of(lines)
    assert column.values == expected.values
    assert np.array_equal(column.codes, expected.codes)


def test_long_text_is_composed_as_python_composes_it():
    text = "".join(random.Random(0).choices("ae \u0301\u0315\u0323\u0344\u1100\u1161é", k=5000))
    assert compose(text) == unicodedata.normalize("NFC", text)


def test_splice_inserts_and_replaces():
    spans = np.array([[0, 0], [2, 4], [5, 5]], np.int32)
    assert splice("a é!".encode(), spans, np.array([1, 0, 1], np.int32), ["", "中"]) == "中a !中"
