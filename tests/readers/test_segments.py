"""Word segmentation."""

import json
import random

import pytest
from click.testing import CliRunner

import featurelang
from featurelang.console.commands import cli
from featurelang.model import Recipe, read_labelled

SPEC = "data: segments\nmodel: crf\npenalty: l2(0.01)\nchar[-1..1]\nplace[-1]\n"
TEXT = "我们 在 图书馆  看 书\n\n他们\u3000在 学校 看 cafe\u0301\n"


@pytest.fixture(scope="module")
def model():
    return featurelang.train(SPEC, TEXT)


@pytest.mark.parametrize("data", [TEXT, TEXT.splitlines(), [line.split() for line in TEXT.splitlines()]])
def test_each_character_has_its_place_in_its_word(data):
    table = read_labelled(Recipe.of(SPEC), data, training=True)
    assert table.columns["char"].decode() == list("我们在图书馆看书他们在学校看café")
    assert "".join(table.columns["place"].decode()) == "BESBMESSBESBESBMME"
    assert table.starts.tolist() == [0, 8, 18]


def test_scores_are_over_words(model):
    scores = model.evaluate("我们 在 图书 馆 看 书\n")
    assert (scores.precision, scores.recall) == (4 / 5, 4 / 6)


def test_predict_writes_words_line_for_line(model, tmp_path):
    model.save(tmp_path / "m.flm")
    given, command = "他们在图书馆看书\n\n我们在学校\n", ["predict", str(tmp_path / "m.flm")]
    assert CliRunner().invoke(cli, command, input=given).stdout == "他们 在 图书馆 看 书\n\n我们 在 学校\n"
    last = CliRunner().invoke(cli, [*command, "--json"], input=given).stdout.splitlines()[-1]
    assert json.loads(last) == {"words": ["我们", "在", "学校"]}
    assert model.words("我们在学校") == ["我们", "在", "学校"]
    bench = featurelang.Workbench(SPEC)
    bench.load(TEXT)
    bench.dev(TEXT)
    assert bench.predict("我们在学校") == ["我们 在 学校"]


@pytest.mark.parametrize("spec", [SPEC, "data: segments\nchar\n"])
def test_words_hold_every_character_and_no_space(spec):
    chance, pieces = random.Random(15), [*"我们在图书馆看a \r\n😀", "e\u0301", "\u0301", "\u200d"]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(12))) for _ in range(200)]
    for text, words in zip(texts, featurelang.train(spec, TEXT).words(texts), strict=True):
        assert "".join(words) == "".join(text.split())
        assert all(word and word.split() == [word] for word in words)
