"""A model file is read into memory, unless mapping is asked for."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import featurelang
from featurelang.console.commands import cli
from featurelang.model.file.container import read_state, write_state
from small_models import CASES

MAPS = Path("/proc/self/maps")


def test_writing_over_a_large_file_leaves_what_was_read_alone(tmp_path):
    def write(value):
        with (tmp_path / "large.flm").open("wb") as file:
            write_state({"weights": np.full(5_000_000, value)}, file)

    write(1.0)
    state = read_state(tmp_path / "large.flm")
    write(2.0)
    assert (state["weights"] == 1).all()


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_mapped_model_answers_alike_even_after_another_is_saved_over_it(case, tmp_path):
    model = case.train()
    model.save(tmp_path / "model.flm")
    mapped = featurelang.load(tmp_path / "model.flm", mmap=True)
    CASES["crf"].train().save(tmp_path / "model.flm")
    assert case.answers(mapped) == case.answers(model)


@pytest.mark.skipif(not MAPS.exists(), reason="needs /proc")
@pytest.mark.parametrize("command", ["eval", "predict", "explain", "show", "sample"])
@pytest.mark.parametrize("options", [[], ["--mmap"]])
def test_a_command_maps_the_file_only_if_asked(command, options, tmp_path, monkeypatch):
    path, text, mapped = tmp_path / "model.flm", tmp_path / "text.txt", []
    text.write_text("a b\nb a\n")
    featurelang.train("data: tokens\nword[-1]", text).save(path)

    def noting(*arguments):
        state = read_state(*arguments)
        mapped.append(str(path) in MAPS.read_text())
        return state

    monkeypatch.setattr("featurelang.model.loading.read_state", noting)
    data = [] if command in ("show", "sample") else [str(text), "--threads", "-1"]
    result = CliRunner().invoke(cli, [command, str(path), *data, *options])
    assert (result.exit_code, mapped) == (0, [bool(options)]), result.output
