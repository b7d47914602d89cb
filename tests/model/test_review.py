import pytest

import featurelang
from featurelang import FeaturelangError

HEAD = "data: columns(word, tag)\nlabel: tag\n"


def mistakes(spec, data=None, settings=()):
    with pytest.raises(FeaturelangError) as raised:
        featurelang.check(spec, data, settings=settings)
    return [raised.value, *raised.value.others]


def test_each_mistake_is_reported_as_it_would_be_alone():
    lines = ["sufix(word, 2)", "word == 3", "wrod", 'word = "a', "penalty: l3", "smoother: witten_bell"]
    lines += ["word)", "prefix(word, 2", "word &", 'word in lines("absent.txt")', "tag[1]"]
    alone = [mistakes(HEAD + "word\n" * (n + 1) + line) for n, line in enumerate(lines)]
    together = mistakes(HEAD + "word\n" + "\n".join(lines))
    assert [str(x) for x in together] == [str(x) for (x,) in alone]
    assert together[0].__notes__ == list(map(str, together[1:]))


@pytest.mark.parametrize(
    "spec",
    [
        HEAD + "W := lowr(word)\nS(n) := suffix(W, n)\nW[-1]\nS(2)",
        HEAD + "W := lower(word\nW[-1]",
        HEAD + "f(x) := sufix(x, 2)\nf(word)\nf(word[1])",
        HEAD + "S := {a, b,\n  c2, d\nword in S\nword",
        HEAD + "S := {a, b *\nc2, d}\nword in S\nword",
        HEAD + "model: hmmm\nsmoother: witten_bell\nword",
        HEAD + "modle: hmm\nsmoother: witten_bell\nword",
        HEAD + "model: hmm\nwrod",
        HEAD + "penalty: l1(\noptimizer: gis\nword",
        "data: columns(word, tag)\nlabel: tga\nword\ntag[-1]",
        "model: joint\ndomain: x in {a, b\nP(x=a) = 0.5",
    ],
)
def test_one_mistake_has_no_echoes(spec):
    assert len(mistakes(spec)) == 1


def test_data_that_can_be_read_once_shows_all_its_mistakes():
    rows = iter([{"text": "a", "y": "p"}, {"text": "b", "y": "q"}])
    found = mistakes("label: y\ntxet\nlowr(text)\ntext & y=r\ntext\ntitle", rows)
    assert [x.where.line for x in found] == [2, 3, 4, 6]


def test_added_statements_come_last():
    found = mistakes(HEAD + "wrod", settings=["word &", "sufix(word, 2)"])
    assert [x.where.written_line for x in found] == [3, None, None]


def test_the_list_has_an_end(tmp_path):
    assert len(mistakes("a b\n" * 150)) == 100
    (tmp_path / "train.txt").write_text("a b\n" * 150)
    assert len(mistakes(tmp_path / "train.txt")) == 1
