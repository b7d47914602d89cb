"""What random specs are too small to reach."""

import random

import numpy as np
import pytest
import regex

import featurelang
from featurelang.extract import search_each
from featurelang.extract.evaluate import patterns
from featurelang.runtime import DataError, LimitError, using_threads


@pytest.mark.parametrize("template", ['w ~ "^(a|aa)+$"', 'extract(w, "^(a|aa)+$")'])
def test_a_pattern_that_is_slow_on_each_of_many_values_is_refused(template, monkeypatch):
    monkeypatch.setattr(patterns, "_SPARE_SECONDS", 0.2)
    data = [("a" * 22 + f"b{number}", "xy"[number % 2]) for number in range(5000)]
    with pytest.raises(LimitError, match="too long"):
        featurelang.train(f"label: y\n{template}", data)


@pytest.mark.parametrize(
    "pattern",
    ["(a+)+b", "(?:a|a){9}b", r"(a*)\1", "(?R)?a", "(?:ab){e<=3}", r"\X+", "a?" * 30, "(?x)(a|a) +"],
)
def test_an_intricate_pattern_always_has_a_timeout(pattern):
    assert patterns._harmless_length(pattern) < 0


def test_repeats_have_a_timeout_on_long_texts(monkeypatch):
    monkeypatch.setattr(patterns, "_SPARE_SECONDS", 0.05)
    assert patterns._harmless_length(r"\p{Lu}\d+") > 50
    with pytest.raises(TimeoutError):
        list(search_each(regex.compile(r"^(.*).*.*.*.*.*\d\s"), ["a", "1a" * 3000]))


def test_a_plain_pattern_may_search_many_values():
    texts = [f"word{number}" for number in range(20_000)]
    assert sum(match is not None for match in search_each(regex.compile("7$"), texts)) == 2000


def test_a_product_of_bags_that_explodes_is_refused():
    text = " ".join(map(str, range(11_000)))
    with pytest.raises(LimitError, match="product of bags"):
        featurelang.train("label: y\nwords(a) & words(b)", [{"a": text, "b": text, "y": y} for y in "xy"])


def test_a_value_that_would_overflow_names_its_row():
    with pytest.raises(DataError, match=r"example 2.*too large"):
        featurelang.train("label: y\nreal(x) & real(x)", [("1", "a"), ("1e30", "b")])


def test_many_wide_keys_on_several_threads():
    rng = random.Random(0)
    data = [[(f"w{rng.randrange(3000)}", rng.choice("xy")) for _ in range(30)] for _ in range(1000)]
    offsets = range(-4, 4)
    spec = "label: y\nmodel: maxent(pairs=seen)\nw\n" + " & ".join(f"w[{by}]" for by in offsets)
    distinct = {
        (tag, *(own[at + by][0] if 0 <= at + by < len(own) else at + by for by in offsets))
        for own in data
        for at, (_, tag) in enumerate(own)
    }
    assert featurelang.check(spec, data).templates[1].features == len(distinct)
    model = featurelang.train(spec, data)
    features = model.predictor.features
    with using_threads(3):
        matrix = features.matrix(model.examples(next(model.tables(data))))
    assert (np.diff(matrix.offsets) == 2).all()
