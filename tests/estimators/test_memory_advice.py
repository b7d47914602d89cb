"""Advice on too little memory names only options that the model has."""

import pytest
from click.testing import CliRunner

import featurelang
from featurelang.console.commands import cli
from featurelang.runtime import LimitError

SPEC, DATA = "data: columns(w, y)\nlabel: y\nw\n", "a p\nb q\nc q\n\nd q\ne p\n"


@pytest.mark.parametrize("model", ["maxent", "crf(pairs=all)", "maxent(pairs=seen)", "hmm", "knn"])
def test_with_too_many_weights(model, monkeypatch):
    monkeypatch.setattr("featurelang.extract.discover.choosing.memory_limit", lambda: 200)
    with pytest.raises(LimitError, match="memory") as caught:
        featurelang.train(f"{SPEC}model: {model}", DATA)
    assert ("pairs=seen" in caught.value.hint) == (model in ("maxent", "crf(pairs=all)"))


@pytest.mark.parametrize(("model", "has_options"), [("maxent", True), ("hmm", False), ("knn", False)])
def test_when_it_runs_out(model, has_options, monkeypatch, tmp_path):
    monkeypatch.setattr("featurelang.extract.discover.discovery._find", lambda *_: bytearray(1 << 62))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.fl").write_text(f"{SPEC}model: {model}")
    (tmp_path / "data.txt").write_text(DATA)
    said = CliRunner().invoke(cli, ["train", "spec.fl", "data.txt"]).output
    assert "out of memory" in said
    assert ("pairs=seen" in said) == ("select: cutoff" in said) == has_options
