import json
import os
import re
from pathlib import Path

import pytest

from featurelang.console.text import safe_text, to_json

AWKWARD = "[/red]\x1b[2J\x9b\u202e%s:smile:"
SPELLED = r"[/red]\u001b[2J\u009b\u202e%s:smile:"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ("a D\nb N\n", ("--set", "wrod[-1]"), r"<statement>:1: .*wrod.*\n.*\n +\^{4}\n.*Did you mean word"),
        ("a D\nb N x\n", (), r"bad\.txt:2: 3 columns"),
        ("", (), r"bad\.txt: .*empty"),
        ("a D\nb D\n", (), r"label"),
        ("a D\nb N\n", ("--set", "select: cutoff(100)"), r"<statement>:1: .*cutoff"),
        ("a D\nb N\n", ("--test", "absent.txt"), r"absent\.txt: cannot read"),
        ("a D\nb N\n", ("--test", "text.txt"), r"text\.txt:1: \d columns"),
        ("a D\nb N\n", ("--start", "words.flm"), r"log-linear"),
        ("a D\nb N\n", ("--plugin", "absent.py"), r"absent\.py"),
        ("a D\nb N\n", ("--threads", "0"), r"--threads"),
    ],
)
def test_bad_input_is_named_and_leaves_the_old_model(run, data, options, expected):
    Path("bad.txt").write_text(data)
    before = contents()
    assert re.search(expected, run.error("train", "tagger.fl", "bad.txt", *options))
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("eval tagger.fl tagged.txt", "featurelang train"),
        ("eval absent.flm tagged.txt", "absent.flm"),
        ("eval tagger.flm .", "cannot read"),
        ("train tagger.fl", "needs training data"),
        ("train tagger.flm tagged.txt -o new.flm", "tagger.flm: this is a featurelang model"),
        ("train tagger.fl tagged.txt -o tagger.arpa", "arpa files hold ngram models"),
        ("export tagger.flm tagger.arpa", "arpa files hold ngram models"),
        ("train tagger.fl tagged.txt -o topics.csv", "would hold a model"),
        ("export words.flm weights.csv", "would hold ARPA"),
        ("export tagger.flm weights.json", "ends in .json"),
        ("predict topics.flm topics.csv -o out.jsonl", "the input's own format"),
        ("predict topics.flm topics.csv --json -o out.csv.gz", "JSON Lines"),
        ("train topics.csv topics.fl", "The spec comes first"),
        ("sample topics.flm", "cannot generate text"),
        ("predict words.flm --best 2", "language model"),
        ("predict tagger.flm --next 2", "language model"),
        ("predict topics.flm --forbid food food", "sequences"),
    ],
)
def test_the_wrong_file_or_model(run, command, expected):
    assert expected in run.error(*command.split())


def test_running_out_of_memory(run, monkeypatch):
    monkeypatch.setattr("featurelang.training.train", lambda *_, **__: bytearray(1 << 62))
    assert "out of memory" in run.error("train", "topics.fl", "topics.csv")


@pytest.mark.parametrize("output", ["absent/model.flm", ".", "topics.csv/model.flm", "x" * 300, "-", "loop"])
def test_an_unwritable_output_is_found_before_training(run, monkeypatch, output):
    Path("loop").symlink_to("loop")
    monkeypatch.setattr("featurelang.training.train", lambda *_, **__: pytest.fail("training began"))
    assert "cannot" in run.error("train", "topics.fl", "topics.csv", "-o", output)


@pytest.mark.parametrize(
    "command",
    [
        "train topics.fl topics.csv -o topics.fl",
        "train topics.fl topics.csv -o ./topics.csv",
        "train topics.fl topics.csv -o soft.csv",
        "train topics.fl soft.csv -o hard.csv",
        "train words.fl text.txt --test sentences.txt -o sentences.txt",
        "train listed.fl topics.csv -o text.txt",
        "train folders.fl corpus -o corpus/food/one.txt",
        "predict topics.flm topics.csv -o hard.csv",
        "predict topics.flm topics.csv -o topics.flm",
        "export topics.flm topics.flm",
        "sample words.flm -o words.flm",
        "convert template -o template",
    ],
)
def test_an_output_may_not_overwrite_an_input(run, command):
    Path("soft.csv").symlink_to("topics.csv")
    os.link("topics.csv", "hard.csv")
    Path("listed.fl").write_text('label: topic\ntext in lines("text.txt")\n')
    Path("folders.fl").write_text("data: folders\nwords(text)\n")
    Path("template").write_text("B\n")
    Path("corpus/food").mkdir(parents=True)
    Path("corpus/food/one.txt").write_text("soup")
    before = contents()
    assert "would overwrite" in run.error(*command.split())
    assert contents() == before


def test_a_failed_prediction_leaves_the_old_output(run):
    run("predict", "tagger.flm", "-o", "out.txt", input="the\n")
    Path("bad.txt").write_text("a b c d\n")
    before = contents()
    run.error("predict", "tagger.flm", "tagged.txt", "bad.txt", "-o", "out.txt")
    assert contents() == before and before[Path("out.txt")] == b"the D\n"


def test_markup_and_controls_stay_text(run):
    rows = [{"text": AWKWARD, "topic": AWKWARD}, {"text": "x", "topic": "y"}] * 3
    name = "[bold]\x1b.jsonl"
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("odd.fl").write_text("# [/red] \x1b[2J\nlabel: topic\ntext\n")
    results = [
        run("train", "odd.fl", name, "--test", name),
        run("eval", "odd.flm", name, "--by", "text"),
        run("explain", "odd.flm", name),
        run("show", "odd.flm"),
        run("eval", "odd.flm", AWKWARD, status=2),
        run("eval", f"--{AWKWARD}", status=2),
        run(f"--{AWKWARD}", status=2),
        run("eval", "topics.flm", name),
    ]
    for result in results:
        assert not re.search("[\x1b\x9b\u202e]", result.output)
        assert "[/red]" in result.output or "[bold]" in result.output
    assert results[1].stdout.count(SPELLED) == 2
    assert AWKWARD in run.json("eval", "odd.flm", name)["labels"]
    assert list(run.json_lines("predict", "odd.flm", name)[0]["probabilities"]) == [AWKWARD, "y"]


def test_predict_gives_a_pipe_the_text_unchanged(run):
    assert run("predict", "tagger.flm", input=f"{AWKWARD}\n").stdout.startswith(f"{AWKWARD} ")


def test_spelling_out_controls_keeps_the_meaning_of_json():
    text = "".join(map(chr, range(0x2100))) + "\udcff"
    assert json.loads(safe_text(to_json([text, float("nan")])).encode()) == [text, None]


def test_input_in_another_format_names_the_setting(run):
    assert "data: jsonl" in run.error("predict", "topics.flm", input='{"text": "soup"}\n')


def test_a_file_name_as_the_reader(run):
    assert "names a format" in run.error("check", "topics.fl", "--set", "data: topics.csv")
