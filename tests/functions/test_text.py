import copy
import itertools
import random

import numpy as np
import pytest
import regex

import featurelang
from featurelang.table import Column
from featurelang_functions import bags, text


def as_bags(column):
    items = column.decode()
    return [items[a:b] for a, b in itertools.pairwise(column.offsets)]


def random_texts(alphabet, count=200):
    rng = random.Random(0)
    return ["".join(rng.choices(alphabet, k=rng.randrange(8))) for _ in range(count)]


def test_affixes_are_missing_for_short_text():
    assert text.prefix(["añob", "añ", "a", ""], 2) == ["añ", "añ", None, None]
    assert text.suffix(["añob", "añ", "a", ""], 2) == ["ob", "añ", None, None]
    for function in (text.prefix, text.suffix):
        with pytest.raises(ValueError, match="1 or more"):
            function(["a"], 0)


def test_results_stay_composed():
    assert text.lower(["ÉA", "J\u030c"]) == ["éa", "\u01f0"]
    assert text.concat(["e", "a"], ["\u0301", ""], ["x", "b"]) == ["éx", "ab"]


def test_small_functions():
    assert (text.strip(" a.\u3000"), text.strip(".a. .", ".")) == ("a.", "a. ")
    assert (text.length("añ"), text.text(True), text.text(False)) == (2, "yes", "no")
    words = ["Él", "IBM", "ǅ", "iPod", "1A", "北", ""]
    assert [word for word in words if text.capitalized([word])[0]] == words[:3]


def test_extract():
    assert text.extract(["ab12c"], regex.compile(r"\d+")) == ["12"]
    assert text.extract(["ab12c"], regex.compile(r"(.)\d")) == ["b"]
    assert text.extract(["ab"], regex.compile(r"(x)?b")) == [None]
    assert text.extract(["ab"], regex.compile(r"\d")) == [None]


def test_shape_in_any_script():
    shapes = {"McCoy-3": "XxXxx-d", "Ωμέγα": "Xxxxx", "北京٣": "ccd", "q\u0301": "x", "": ""}
    assert text.shape(list(shapes)) == list(shapes.values())
    assert text.shape(["a\0B", "\n1"]) == ["x\0X", "\nd"]
    assert text.shape([]) == []


@pytest.mark.parametrize("alphabet", ["aab\n😀", "a\0", "a\ud800"])
def test_squeeze(alphabet):
    texts = random_texts(alphabet)
    assert text.squeeze(texts) == ["".join(key for key, _ in itertools.groupby(t)) for t in texts]


def test_missing_is_false_for_markers_and_bias_always_fires():
    assert text.missing(Column(np.array([0, -1, -2], np.int32), [""])).decode() == [False, True, False]
    assert text.bias() is True


def test_words_and_chars():
    texts = random_texts("aé_1 -\nक\u093f😀½\0")
    assert as_bags(bags.words(texts)) == [regex.findall(r"[\p{L}\p{M}\p{Nd}_]+", t) for t in texts]
    assert as_bags(bags.chars(texts)) == [list(t) for t in texts]


@pytest.mark.parametrize("n", [1, 2, 3, 9])
def test_ngrams_of_text_and_of_bags(n):
    texts = random_texts("ab é")
    grams = [[t[i : i + n] for i in range(len(t) - n + 1)] for t in texts]
    assert as_bags(bags.ngrams(Column.of(texts), n)) == grams
    of_bags = bags.ngrams(bags.chars(texts), n)
    assert as_bags(of_bags) == [[" ".join(gram) for gram in row] for row in grams]
    assert len(set(of_bags.values)) == len(of_bags.values)


def test_ngrams_keep_holes_markers_and_missing_bags():
    bag = Column(np.array([0, 1, -1, 0, -1, -2, 0], np.int32), ["a", "b"], np.array([0, 4, 5, 6, 7]))
    grams = bags.ngrams(bag, 2)
    assert (grams.codes.tolist(), grams.offsets.tolist()) == ([0, -1, -1, -1, -2], [0, 3, 4, 5, 5])
    grams = bags.ngrams(Column(np.array([-3, 0, -1], np.int32), ["abc"]), 2)
    assert (grams.codes.tolist(), grams.offsets.tolist()) == ([-3, 0, 1, -1], [0, 1, 3, 4])
    assert as_bags(bags.ngrams(Column.of([None]), 2)) == [[None]]
    assert as_bags(bags.ngrams(Column.of([]), 2)) == []


def test_ngrams_that_spell_the_same_are_one_value():
    assert bags.ngrams(Column.of(["a b", "c", "a", "b c"], np.array([0, 2, 4])), 2).values == ["a b c"]


def test_ngrams_of_a_mixed_field_do_not_depend_on_the_batch():
    rows = [{"x": ["ab", "cd"], "y": "p"}, {"x": "ab", "y": "p"}, {"x": "ef", "y": "q"}]
    model = copy.deepcopy(copy.deepcopy(featurelang.train("label: y\nngrams(lower(x), 1)", rows)))
    assert [model.predict_proba(row) for row in rows] == model.predict_proba(rows)
    assert model.predict(rows[2]) == "q"
    of_text = featurelang.train("label: y\nngrams(x, 1)", rows[1:])
    with pytest.raises(featurelang.FeaturelangError, match="example 3: x is a list here"):
        of_text.predict(rows[::-1])


def values_of(template, *texts):
    model = featurelang.train(f"label: y\n{template}", [{"t": t, "y": y} for t in texts for y in "aab"])
    return {
        name.removesuffix(" & y=a").rpartition("=")[2].strip('"') for name in model.weights() if "y=a" in name
    }


def test_replace_changes_every_match_and_takes_groups():
    assert values_of(r'replace(t, "\d", "0")', "B52s", "x") == {"B00s", "x"}
    assert values_of(r'replace(t, "(.)\1+", "\1")', "sooo goood") == {"so god"}
    with pytest.raises(featurelang.FeaturelangError, match="cannot replace with"):
        values_of(r'replace(t, "a", "\2")', "a")


def test_stems_of_several_languages():
    assert values_of('stem(words(t), "english")', "running runs generously") == {"run", "generous"}
    assert values_of('stem(t, "de")', "häuser") == {"haus"}
    with pytest.raises(featurelang.FeaturelangError, match=r"no stemmer for elvish.*english"):
        values_of('stem(t, "elvish")', "a")
