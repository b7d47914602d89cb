import json
from pathlib import Path

import pytest

import featurelang

ROWS = [
    {"x": x, "y": y}
    for x, labels in (("sure", "a" * 19 + "b"), ("unsure", "b" * 13 + "a" * 7))
    for y in labels
]
SPEC = "label: y\npenalty: l2(0.0001)\nx"


def test_abstaining_and_its_coverage_agree():
    model = featurelang.train(SPEC, ROWS)
    assert model.predict([{"x": "sure"}, {"x": "unsure"}], min_probability=0.7) == ["a", None]
    curve = {x.min_probability: (x.coverage, x.precision) for x in model.evaluate(ROWS).coverage}
    assert (curve[0.6], curve[0.7], curve[0.99]) == ((1, 32 / 40), (0.5, 19 / 20), (0, None))
    with pytest.raises(featurelang.FeaturelangError, match="from 0 to 1"):
        model.predict(ROWS, min_probability=70)


def test_each_format_has_its_mark(run):
    featurelang.train(SPEC, ROWS).save("m.flm")
    Path("in.csv").write_text("x\nsure\nunsure\n")
    Path("in.jsonl").write_text('{"x": "unsure"}\n')
    Path("all.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    command = "predict", "m.flm", "--min-probability", "0.7"
    assert run(*command, "in.csv").stdout == "x,y\nsure,a\nunsure,\n"
    assert run(*command, "in.jsonl").stdout == '{"x": "unsure", "y": null}\n'
    assert (
        run(*command, "--set", "data: columns(x, y)", input="sure\nunsure\n").stdout == "sure a\nunsure _\n"
    )
    found = run.json(*command, "in.jsonl")
    assert found == {"label": None, "probabilities": pytest.approx({"a": 0.35, "b": 0.65}, abs=0.01)}
    assert ["0.70", "50.00%", "95.00%"] in map(
        str.split, run("eval", "m.flm", "all.jsonl").stdout.splitlines()
    )
