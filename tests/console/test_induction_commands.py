from pathlib import Path

import pytest

INDUCE = ("train", "tagger.fl", "tagged.txt", "--set", "select: gain(8)")


def test_train_writes_a_spec_that_trains_to_the_same_model(run):
    result = run.json(*INDUCE, "--write-spec", "induced.fl")
    found = result["induction"]
    assert len(found["features"]) == sum(one["features"] for one in found["templates"]) == 8
    assert found["features"][0]["feature"] + "  # gain" in Path("induced.fl").read_text()
    assert run.json("train", "induced.fl", "tagged.txt")["loss"] == pytest.approx(result["loss"], rel=2e-3)
    assert run.json("show", "tagger.flm")["induction"] == found
    for shown in (run("show", "tagger.flm"), run(*INDUCE)):
        assert "induced feature" in shown.stdout and found["features"][0]["feature"] in shown.stdout


def test_write_spec_is_checked_before_training(run):
    before = Path("tagger.flm").read_bytes()
    assert "select: gain" in run("train", "tagger.fl", "tagged.txt", "--write-spec", "x.fl", status=2).stderr
    assert "overwrite" in run.error(*INDUCE, "--write-spec", "tagger.fl")
    assert "of their own" in run(*INDUCE, "--write-spec", "tagger.flm", status=2).stderr
    assert Path("tagger.flm").read_bytes() == before and not Path("x.fl").exists()


def test_the_repl_induces(run):
    script = ":induce 6, order=2 found.fl\n:keep\n:save kept.fl\n"
    assert "induced feature" in run("repl", "tagger.fl", "tagged.txt", input=script).stdout
    assert Path("found.fl").read_text().count("# gain") == 6
    assert "select: gain(6, order=2)" in Path("kept.fl").read_text()


def test_a_name_that_promises_another_format_is_refused(run):
    assert "would hold a spec" in run.error(*INDUCE, "--write-spec", "topics.csv")
    assert "would hold a featurelang model" in run.error("auto", "tagged.txt", "-o", "tagger.crfsuite")
