"""What a model remembers of tokens. test_against_naive_reading.py checks the values."""

import random
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import featurelang
from featurelang.extract.evaluate import memo
from featurelang.model import Recipe
from featurelang.plugin import default_registry
from featurelang.runtime import using_threads

HEAD = "data: columns(word, tag)\nlabel: tag\nmodel: crf\ntag[-1]\n"
RICH = """w := lower(word)
w[-1..1]
word ~ "^A" & ngrams(w, 2)
(w in {aa, ab})[1] & text(position=1)
frequency(w) < 3 & window(suffix(w, 1), 2)
tfidf(chars(word))
"""


def sentences(count, seed):
    chance = random.Random(seed)
    return [
        ["".join(chance.choices("Aabé", k=chance.randint(1, 5))) for _ in range(chance.randint(1, 9))]
        for _ in range(count)
    ]


def trained(templates, registry=None):
    data = [[(word, f"t{ord(word[0]) + len(word) % 2}") for word in one] for one in sentences(60, 0)]
    return featurelang.train(Recipe.of(HEAD + templates, registry=registry), data)


@pytest.mark.parametrize(
    "templates",
    [
        "counted(word)[-2..2]\nchars(counted(word))\ncounted(word) & word[1]",
        "window(counted(word), 2)",
        "tfidf(counted(words(word)))",
        'phrases(counted(word), {"a b"})',
    ],
)
def test_a_plugin_function_runs_once_for_a_token_over_all_calls(templates):
    calls = Counter()

    def counted(text: str) -> str:
        calls[text] += 1
        return text[:2]

    registry = default_registry().copy()
    registry.add("function", "counted", counted)
    model = trained(templates, registry)
    calls.clear()
    fresh = sentences(40, 1)
    for sentence in fresh * 2:
        model.predict(sentence)
    assert calls == Counter({word for sentence in fresh for word in sentence})


def test_memory_is_bounded_however_many_and_long_the_tokens(monkeypatch):
    monkeypatch.setattr(memo, "MOST_BYTES", 100_000)
    model = trained(RICH)
    model.predict(["a", "A"])
    tracemalloc.start()
    for number in range(100):
        model.predict([f"A{number}-{other}" + "b" * 1000 for other in range(10)])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 400_000  # The tokens alone have a million bytes.


@pytest.mark.parametrize("most_bytes", [2000, memo.MOST_BYTES])
def test_threads_and_batches_give_the_answers_of_single_calls(monkeypatch, most_bytes):
    monkeypatch.setattr(memo, "MOST_BYTES", most_bytes)
    model, fresh = trained(RICH), sentences(150, 2)
    with ThreadPoolExecutor(4) as threads:
        singly = list(threads.map(model.predict, fresh))
    with using_threads(2):
        assert model.predict(fresh * 12) == singly * 12
