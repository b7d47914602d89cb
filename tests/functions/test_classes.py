import gzip
import json
import math
import random
from collections import Counter

import numpy as np
import pytest

import featurelang
from featurelang.plugin import Tally
from featurelang.runtime import DataError, FeaturelangWarning, SpecError
from featurelang.sparse import Neighbours, exchange_classes
from featurelang_functions import classes as module
from featurelang_functions.classes import Classes

GROUPS = {"D": ["the", "a", "this"], "N": ["cat", "dog", "émeu", "fox"], "V": ["sees", "likes", "isn't"]}
NO_TALLY = Tally([], np.zeros(0, np.int64), np.zeros(0, np.int64), 0)


def sentences(count=200):
    choose = random.Random(0).choice
    return [[choose(GROUPS[tag]) for tag in "DNVDN"] for _ in range(count)]


def plain_text():
    return "".join(" ".join(words) + "\n" for words in sentences())


def partition(state):
    groups = {}
    for word, number in zip(state["values"], state["classes"], strict=True):
        groups.setdefault(number, set()).add(word)
    return sorted(map(sorted, groups.values()))


def likelihood(lines, assigned):
    """Of each word that has a class, from its left neighbour and again from its right one."""
    events = [
        (side, min(padded[at + side], len(assigned)), padded[at])
        for padded in ([-1, *line, -1] for line in lines)
        for at in range(1, len(padded) - 1)
        for side in (-1, 1)
        if padded[at] < len(assigned)
    ]
    contexts = Counter(event[:2] for event in events)
    pairs = Counter((side, context, assigned[word]) for side, context, word in events)
    words, classes = Counter(x[2] for x in events), Counter(assigned[x[2]] for x in events)
    return sum(
        math.log(pairs[side, context, assigned[word]] / contexts[side, context])
        + math.log(words[word] / classes[assigned[word]])
        for side, context, word in events
    )


@pytest.mark.parametrize("seed", range(4))
def test_each_move_is_the_best_by_the_likelihood_itself(seed):
    rng = random.Random(seed)
    lines = [rng.choices(range(16), range(16, 0, -1), k=rng.randrange(9)) for _ in range(50)]
    codes = np.array([word for line in lines for word in line], np.int32)
    neighbours = Neighbours.count(codes, np.cumsum([0, *map(len, lines)]))
    assigned = [word % 4 for word in range(13)]
    for sweeps in (1, 2, 3):
        for word in range(13):
            scores = [likelihood(lines, [*assigned[:word], c, *assigned[word + 1 :]]) for c in range(4)]
            if max(scores) > scores[assigned[word]] + 1e-4:
                assigned[word] = scores.index(max(scores))
        assert exchange_classes(neighbours, 13, 4, sweeps).tolist() == assigned


def test_tallies_of_parts_merge_to_that_of_the_whole():
    def pairs(tally):
        names, found = [*tally.values, None], tally.neighbours
        return {
            (names[a], names[b]): n for a, b, n in zip(found.left, found.right, found.counts, strict=True)
        }

    parts = [module._tally_lines(text, module._TOKEN) for text in (b"a b\nb\n", b"c a b\n")]
    assert pairs(Tally.merged(parts)) == {
        (None, "a"): 1, ("a", "b"): 2, ("b", None): 3, (None, "b"): 1, (None, "c"): 1, ("c", "a"): 1,
    }  # fmt: skip


@pytest.mark.parametrize("template", ["classes(word, 3)", 'classes(word, 3, "a.txt", "b.txt", cutoff=3)'])
def test_a_tagger_learns_from_classes_and_keeps_them(tmp_path, template):
    tagged = [[(word, tag) for word, tag in zip(words, "DNVDN", strict=True)] for words in sentences()]
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text(plain_text(), "utf-8")
    (tmp_path / "spec.fl").write_text(f"data: columns(word, tag)\nlabel: tag\n{template}\n")
    data = "\n".join("".join(f"{word} {tag}\n" for word, tag in line) for line in tagged)
    featurelang.train(tmp_path / "spec.fl", data).save(tmp_path / "model.flm")
    (tmp_path / "a.txt").unlink()
    assert featurelang.load(tmp_path / "model.flm").predict(["likes", "fox", "a"]) == ["V", "N", "D"]


def test_a_bag_has_neighbours_and_a_plain_field_has_none():
    data = "text,y\n" + "".join(f"{' '.join(words)},{words[2]}\n" for words in sentences())
    assert featurelang.train("data: csv\nlabel: y\nclasses(words(text), 3)\n", data).weights()
    with pytest.raises(SpecError, match="no neighbours"):
        featurelang.train("data: csv\nlabel: y\nclasses(text, 3)\n", data)
    with pytest.raises(SpecError, match="n must be"):
        featurelang.train("data: csv\nlabel: y\nclasses(words(text), 1)\n", data)


@pytest.mark.parametrize(
    "name", ["plain.txt", "saved.txt", "packed.txt.gz", "records.jsonl", "backwards.txt"]
)
def test_files_as_people_save_them_give_the_same_classes(tmp_path, name):
    text = plain_text()
    content = {
        "saved.txt": "\ufeff" + text.title().translate({10: "\r\n", ord("É"): "E\u0301", 39: "\u2019"}),
        "records.jsonl": "\n\n".join(json.dumps({"text": x.replace(" ", "\n")}) for x in text.splitlines()),
        "backwards.txt": "\n".join(reversed(text.splitlines())),
    }.get(name, text).encode()  # fmt: skip
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    state = Classes.learn(NO_TALLY, 3, tmp_path / name)
    assert partition(state) == sorted(map(sorted, GROUPS.values()))
    the, capital, unknown = Classes(state)(["the", "The", "zebra"])
    assert the == capital > unknown == 0


def test_files_are_read_and_clustered_once_until_they_change(tmp_path):
    (file := tmp_path / "text.txt").write_text(plain_text(), "utf-8")
    reads, runs = module._tally_files.cache_info().misses, module._cluster_files.cache_info().misses
    for n in (3, 4, 3, 4):
        Classes.learn(NO_TALLY, n, file)
    assert module._tally_files.cache_info().misses == reads + 1
    assert module._cluster_files.cache_info().misses == runs + 2
    file.write_text('"Yes, no." (yes) no...\n')
    assert set(Classes.learn(NO_TALLY, 3, file)["values"]) == {"yes", "no", '"'}
    assert Classes.learn(NO_TALLY, 3, file, cutoff=9)["values"] == []


def test_unusable_files_are_reported(tmp_path):
    for name, content, message in [("a.txt", " \n", "no words"), ("a.jsonl", '{"text": "a"}\n{}', "jsonl:2")]:
        (tmp_path / name).write_text(content)
        with pytest.raises(DataError, match=message):
            Classes.learn(NO_TALLY, 2, tmp_path / name)
    with pytest.raises(DataError, match="cannot read"):
        Classes.learn(NO_TALLY, 2, tmp_path / "absent.txt")
    (tmp_path / "b.txt").write_text("x y x y\n")
    with pytest.warns(FeaturelangWarning, match="only 0%"):
        Classes.learn(Tally(["z"], np.ones(1, np.int64), np.ones(1, np.int64), 1), 2, tmp_path / "b.txt")
