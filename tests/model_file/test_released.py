"""Model files that a release wrote must open for ever. Never write released/VERSION again: add a folder."""

import json
from pathlib import Path

import pytest

import featurelang
from featurelang.model.file.container import VERSION
from small_models import CASES

RELEASED = Path(__file__).parent / "released"
FILES = sorted(RELEASED.glob("*/*.flm"))


def test_the_current_format_has_a_file_of_every_case():
    assert {path.stem for path in (RELEASED / str(VERSION)).glob("*.flm")} == CASES.keys()


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_file_opens_whole_and_gives_its_answers(path):
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    model = featurelang.load(path)
    assert CASES[path.stem].answers(model) == pytest.approx(expected["answers"], abs=1e-5)
    assert model.spec == expected["spec"]
    if "weights" in expected:
        assert model.weights() == pytest.approx(expected["weights"], abs=1e-5)
