import json
import math
from pathlib import Path

import pytest

import featurelang


def test_mix_and_prune(run):
    Path("other.txt").write_text("the bird sings\na bird sees the cat\n")
    run("train", "words.fl", "other.txt", "-o", "other.arpa")
    mixed = run.json("mix", "words.flm", "other.arpa", "--dev", "text.txt", "-o", "mixed.arpa")
    assert (
        mixed["details"]["weights"][0] > 0.9 and run.json("eval", "mixed.arpa", "other.txt")["unknown"] == 0
    )
    assert "0.25" in run("mix", "words.flm", "other.arpa", "--weights", "0.75,0.25", "-o", "mixed.flm").stdout
    assert run.json("prune", "mixed.arpa", "--size", 20, "-o", "small.flm")["features"] == 20
    assert run.json("prune", "mixed.flm", "--threshold", "1", "-o", "small.flm")["details"]["ngrams"][1] == 0
    assert "overwrite" in run.error("prune", "mixed.flm", "--size", 20, "-o", "mixed.flm")
    assert "only an n-gram" in run.error("mix", "words.flm", "tagger.flm", "--dev", "text.txt", "-o", "x.flm")
    assert "commas" in run("mix", "words.flm", "other.arpa", "--weights", "a", "-o", "x", status=2).stderr


RECORDS = [
    {"id": 1, "body": "the cat sees a dog\r\n\nthe bird\n", "tokens": [1]},
    {"id": 2, "body": None, "tokens": []},
    {"id": 3, "body": "a caf\u00e9", "tokens": []},
]


def test_each_line_has_what_filtering_needs(run):
    first, blank = run.json_lines("predict", "words.flm", input="the bird sees a dog\n\n")
    whole = run.json("eval", "words.flm", "-", input="the bird sees a dog\n")
    assert (first["text"], first["tokens"], first["unknown"]) == ("the bird sees a dog", 5, 1)
    assert first["perplexity"] == pytest.approx(whole["perplexity"])
    assert blank == {"text": "", "log_probability": None, "tokens": 0, "unknown": 0, "perplexity": None}


@pytest.mark.parametrize("name", ["pages.jsonl", "pages.parquet"])
def test_a_field_of_records_is_trained_on_and_scored_as_its_lines_are(run, name):
    Path("pages.jsonl").write_text(content := "".join(json.dumps(record) + "\n" for record in RECORDS))
    if name.endswith(".parquet"):
        table = pytest.importorskip("pyarrow").Table.from_pylist(RECORDS)
        pytest.importorskip("pyarrow.parquet").write_table(table, name)
    Path("pages.txt").write_text("the cat sees a dog\nthe bird\na caf\u00e9\n", "utf-8")
    body = "--set", "data: tokens(field=body)"
    for data in (name, "pages.txt"):
        run("train", "words.fl", data, *body, "-o", f"{data}.arpa")
    assert Path(f"{name}.arpa").read_bytes() == Path("pages.txt.arpa").read_bytes()
    model = featurelang.load("words.flm")
    one, two, three = model.score(Path("pages.txt"))
    assert model.reading("tokens(field=body)").score(Path(name)) == pytest.approx([one + two, 0, three])
    scored = run.json_lines("predict", "words.flm", name, *body)
    assert scored == run.json_lines("predict", "words.flm", *body, input=content)
    assert [{key: row[key] for key in RECORDS[0]} for row in scored] == RECORDS
    assert [(row["lm_tokens"], row["unknown"]) for row in scored] == [(7, 1), (0, 0), (2, 1)]
    assert scored[0]["perplexity"] == pytest.approx(math.exp(-(one + two) / 9))
    assert "no field text" in run.error("predict", "words.flm", name)


@pytest.mark.parametrize(
    ("name", "form", "bad"),
    [
        ("lines.txt", b"%s", [b"caf\xe9 dog", b"a <s> dog", b"a </s> dog </s>"]),
        (
            "lines.jsonl",
            b'{"text": "%s"}',
            [b'{"text": "caf\xe9"}', b'{"text": "cut', b'{"text":', b"[1]", b"{}", b'{"text": 3}', b"oops"],
        ),
    ],
)
def test_a_bad_line_stops_the_job_or_is_reported_and_skipped(run, name, form, bad):
    good, skip = (
        [form % b"the cat", form % "a caf\u00e9".encode()],
        ("--set", "data: tokens(skip_bad_lines=true)"),
    )
    Path(name).write_bytes(b"\n".join(good))
    expected = run.json_lines("predict", "words.flm", name), run.json("eval", "words.flm", name)
    for line in bad:
        Path(name).write_bytes(b"\n".join([good[0], line, good[1], line]))
        assert f"{name}:2" in run("predict", "words.flm", name, status=2).stderr
        messages = run("predict", "words.flm", name, *skip).stderr
        assert f"{name}:2: skipped" in messages and f"{name}:4: skipped" in messages
        scored = [row for row in run.json_lines("predict", "words.flm", name, *skip) if row["tokens"]]
        assert (scored, run.json("eval", "words.flm", name, *skip)) == expected
