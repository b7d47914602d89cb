import gzip
import re

import numpy as np
import pytest

from count_helpers import SMOOTHERS, S, after, arpa_of, fit, random_lines, scores
from featurelang.plugin import Importer
from featurelang.runtime import FeaturelangError, FeaturelangWarning, ModelFileError
from featurelang_estimators.ngram.arpa_reading import read_arpa
from featurelang_estimators.ngram.estimator import Ngram

SMALL = """Some text may come first.
\\data\\
ngram 1=4
ngram 2=1
ngram 3=2

\\1-grams:
-99\t<s>\t-0.5
-0.5\ta\t-2.5e-1
-1\tb\t+0.125
-.75\t</s>

\\2-grams:
-0.25\t<s> a\t-1

\\3-grams:
-0.125\t<s> a b
-0.0625\tb a </s>

\\end\\
"""


def opened(tmp_path, content, name="model.arpa"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Ngram.import_model(path)[1]


def log10s(model, line):
    return list(scores(model, [line]) / np.log(10))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_pruned_file_may_lack_shorter_forms(tmp_path, newline):
    model = opened(tmp_path, SMALL.replace("\n", newline))
    assert log10s(model, "a b") == pytest.approx([-0.25, -0.125, 0.125 - 0.75])
    assert log10s(model, "b a") == pytest.approx([-0.5 - 1, 0.125 - 0.5, -0.0625])
    assert log10s(model, "z")[0] == pytest.approx(-100.5)


def test_files_are_recognised_by_content_and_may_be_compressed(tmp_path):
    assert isinstance(Ngram(), Importer)
    assert log10s(opened(tmp_path, gzip.compress(SMALL.encode()), "lm.gz"), "a")[0] == pytest.approx(-0.25)
    assert Ngram.recognises(tmp_path / "lm.gz")
    assert Ngram.import_model(tmp_path / "lm.gz")[0] == "data: tokens\nmodel: ngram(3)\n"
    (tmp_path / "text").write_text("a b c")
    assert not Ngram.recognises(tmp_path / "text")
    with pytest.raises(ModelFileError, match="cut short"):
        opened(tmp_path, gzip.compress(SMALL.encode())[:-20], "cut.arpa.gz")


def test_words_are_spelt_as_text_is_read(tmp_path):
    model = opened(
        tmp_path, SMALL.replace("b", "e\u0301").replace("\ta\t", "\t<UNK>\t").replace(" a", " <UNK>")
    )
    assert model.labels == ["</s>", "<unk>", "\u00e9"]


@pytest.mark.parametrize("smoother", SMOOTHERS)
def test_every_smoother_survives_a_round_trip(tmp_path, smoother):
    long = "x" * 40 + "語\u00a0\\"
    model = fit([*random_lines(0, 100, 30), [long, "w1"]], 4, SMOOTHERS[smoother], prune=len(smoother) % 2)
    test = [*random_lines(1, 30, 40), [long, "w1"]]
    copy = opened(tmp_path, arpa_of(model.predictor))
    assert scores(copy, test) == pytest.approx(scores(model.predictor, test), abs=1e-5)


@pytest.mark.parametrize("order", [1, 6])
def test_a_round_trip_with_one_order_or_empty_ones(tmp_path, order):
    model = fit(["a", "b"], order).predictor
    assert after(opened(tmp_path, arpa_of(model)), ["a"]) == pytest.approx(after(model, ["a"]), rel=1e-5)


def test_a_round_trip_in_many_parts(tmp_path):
    lines = [[word * 12 for word in line] for line in random_lines(2, 30_000, 3000)]
    model = fit(lines, 4).predictor
    assert np.allclose(scores(opened(tmp_path, arpa_of(model)), lines), scores(model, lines), atol=1e-5)


@pytest.mark.parametrize("smoother", ["kneser_ney", "laplace", "backoff", "interpolate"])
@pytest.mark.parametrize("prune", [0, 1])
def test_kenlm_agrees(tmp_path, smoother, prune):
    kenlm = pytest.importorskip("kenlm")
    model = fit(random_lines(3, 300, 50), 4, SMOOTHERS[smoother], prune=prune).predictor
    (tmp_path / "model.arpa").write_bytes(arpa_of(model))
    peer = kenlm.Model(str(tmp_path / "model.arpa"))
    for line in random_lines(4, 50, 70):
        wanted = [score for score, _, _ in peer.full_scores(" ".join(line))]
        assert log10s(model, line) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("token", ["a b", "a\tb", "a\n", "", "<UNK>"])
def test_a_token_that_arpa_cannot_hold(token):
    with pytest.raises(FeaturelangError, match="cannot hold"):
        arpa_of(fit([["x", token]], 2).predictor)


def test_a_smoother_that_arpa_cannot_express():
    with pytest.raises(FeaturelangError, match="cannot express"):
        arpa_of(fit(["a b"], 2, S.mle()).predictor)


def test_the_scores_of_kenlms_own_tests(corpora):
    folder = corpora / "formats/arpa"
    model, vocabulary = read_arpa(folder / "test.arpa")
    number = {word: i for i, word in enumerate([*vocabulary, "<s>"])}
    checked = 0
    for section, opening in zip(
        (folder / "EXPECTED.md").read_text().split("\n## ")[1:], (["<s>"], []), strict=False
    ):
        for line in re.findall(r"(?m)^    (?:\[(.*)\] )?(.*)", section):
            events = re.findall(r"(\S+) (-?\d[\d.]*)", line[1])
            words = [*opening, *line[0].split(), *(word for word, _ in events)]
            found = model.score(np.array([number.get(word, number["<unk>"]) for word in words], np.int32))
            assert found[-len(events) :] / np.log(10) == pytest.approx(
                [float(p) for _, p in events], rel=1e-5
            )
            checked += len(events)
    assert checked > 40
    model, vocabulary = read_arpa(folder / "test_nounk.arpa")
    assert model.score(np.array([vocabulary.index("<unk>")] * 2, np.int32))[1] / np.log(10) == pytest.approx(
        -100
    )


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("ngram 2=1", "ngram 2=2", 16, "promises 2"),
        ("ngram 2=1", "ngram 4=1", 4, "expected ngram 2"),
        ("-0.5\ta", "oops\ta", 9, "log probability"),
        ("-0.5\ta", "nan\ta", 9, "log probability"),
        ("-0.5\ta", "0.5\ta", 9, "above 0"),
        ("+0.125", "1e999", 10, "finite"),
        ("+0.125", "1 2", 10, "goes on"),
        ("-1\tb", "-1\ta", 10, "twice"),
        ("b a </s>", "<s> a b", 18, "twice"),
        ("b a </s>", "b a", 18, "too few"),
        ("b a </s>", "b c </s>", 18, "not among"),
        ("\\2-grams:", "\\3-grams:", 13, "expected .2-grams"),
        ("\n\\end\\\n", "", 18, "ends before"),
        ("\\data\\", "data", 1, "no .data"),
    ],
)
def test_damage_names_its_line(tmp_path, old, new, line, cause):
    with pytest.raises(ModelFileError, match=rf"model\.arpa:{line}: .*{cause}"):
        opened(tmp_path, SMALL.replace(old, new))


def test_fuzzed_files_open_or_raise_our_error(tmp_path, fuzz_seed):
    random = np.random.default_rng(fuzz_seed)
    pieces = [
        b"",
        b"\n",
        b" ",
        b"\t",
        b"\\",
        b"-",
        b"e",
        b"9" * 400,
        b"\xff",
        b"\0",
        b"a",
        b"<s>",
        b"-inf",
        b".",
    ]
    outcomes = set()
    for _ in range(1000):
        content = bytearray(SMALL.encode())
        for at in random.integers(len(content), size=random.integers(1, 4)):
            content[at : at + random.integers(3)] = pieces[random.integers(len(pieces))]
        try:
            model = opened(tmp_path, bytes(content))
        except ModelFileError:
            outcomes.add("refused")
        else:
            assert not np.isnan(scores(model, ["a b a z"])).any()
            outcomes.add("opened")
    assert outcomes == {"refused", "opened"}


@pytest.mark.parametrize("first", ["<s>", "</s>"])
def test_ngrams_that_no_sentence_reaches_change_nothing(tmp_path, first):
    text = SMALL.replace("2=1", "2=2").replace("3=2", "3=3")
    text = text.replace("2-grams:", f"2-grams:\n-0.9\t{first} <s>\t-0.1")
    text = text.replace("3-grams:", f"3-grams:\n-0.1\t{first} <s> a")
    for line in ("a b", "b a"):
        assert log10s(opened(tmp_path, text), line) == log10s(opened(tmp_path, SMALL), line)


def test_the_first_of_two_ends_is_used_as_in_kenlm(tmp_path):
    unigrams = "-2\t<unk>\n-99\t<s>\t-0.5\n0\t</s>\t-0.5\n-0.6\t</s>\n-0.5\ta\t-0.2\n-0.7\tb\t-0.1\n"
    text = f"\\data\\\nngram 1=6\nngram 2=1\n\n\\1-grams:\n{unigrams}\n\\2-grams:\n-0.2\tb </s>\n\n\\end\\\n"
    with pytest.warns(FeaturelangWarning, match="the 1-gram </s> is repeated"):
        model = opened(tmp_path, text)
    assert sum(log10s(model, "a")) == pytest.approx(-1.2)
    peer = pytest.importorskip("kenlm").Model(str(tmp_path / "model.arpa"))
    for line in ("a b", "b a", "a", "b"):
        assert sum(log10s(model, line)) == pytest.approx(peer.score(line), abs=1e-4)


@pytest.mark.parametrize("name", ["iARPA", "qARPA"])
def test_the_formats_of_irstlm_are_refused_by_name(tmp_path, name):
    with pytest.raises(ModelFileError, match=f"(?s){name}.*compile-lm"):
        opened(tmp_path, f"{name}\n\n{SMALL}", "model.ilm")


def test_every_history_is_written_with_its_backoff(tmp_path):
    text = arpa_of(opened(tmp_path, SMALL.replace("<s> a\t-1", "<s> a").replace("\t+0.125", "")))
    text = text.decode() if isinstance(text, bytes) else text
    entries = {cells[1]: cells[2:] for line in text.split("\n") if len(cells := line.split("\t")) > 1}
    histories = {gram.rpartition(" ")[0] for gram in entries} - {""}
    assert histories == {"<s>", "b", "<s> a", "b a"}
    assert [float(entries[gram][0]) for gram in sorted(histories)] == [-0.5, 0, 0, 0]
    assert entries["</s>"] == []
