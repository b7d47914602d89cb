"""What `--set` adds has no line in the spec, and does not move the spec's own."""

from pathlib import Path


def test_the_table_of_templates(run):
    Path("long.fl").write_text("label: topic\nmodel: maxent(\n  pairs=all\n)\nwords(text)\n")
    arguments = "check", "long.fl", "topics.csv", "--set", "model: maxent", "--set", "bias"
    assert [one["line"] for one in run.json(*arguments)["templates"]] == [5, None]
    assert ["--set", "bias", "2"] in map(str.split, run(*arguments).stdout.splitlines())


def test_constraints_that_contradict_each_other(run):
    Path("joint.fl").write_text("model: joint\ndomain: x in {a, b}\nP(x=a) = 0.7\n")
    error = run.error("train", "joint.fl", "--set", "P(x=b) = 0.6")
    assert "line 3: P(x=a) = 0.7" in error and "added: P(x=b) = 0.6" in error
