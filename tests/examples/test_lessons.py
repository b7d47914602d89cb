import runpy
import sys
from pathlib import Path

import pytest

import featurelang

EXAMPLES = Path(__file__).parents[2] / "examples"


def rows_printed(script, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [script])
    runpy.run_path(str(EXAMPLES / script))
    return [line.split() for line in capsys.readouterr().out.splitlines()[1:]]


def test_translations():
    assert featurelang.train(EXAMPLES / "translations/in.fl").probability("y=en") == pytest.approx(
        0.185857, abs=1e-6
    )
    assert featurelang.train(EXAMPLES / "translations/in_and_on.fl").entropy() == pytest.approx(2.339518)


def test_infinity():
    with pytest.warns(featurelang.FeaturelangWarning, match="infinity"):
        model = featurelang.train(EXAMPLES / "infinity/letters.fl", EXAMPLES / "infinity/letters.csv")
    assert model.summary.details["infinite"] == ['letter="q" & next=u']


def test_the_race_ends_level(capsys, monkeypatch):
    losses = [float(row[2]) for row in rows_printed("optimizers/race.py", capsys, monkeypatch)]
    assert len(losses) >= 5 and max(losses) < 1.01 * min(losses)


def test_a_weaker_l1_penalty_uses_more_weights(capsys, monkeypatch):
    sizes = [int(row[1]) for row in rows_printed("sparsity/path.py", capsys, monkeypatch)]
    assert sizes == sorted(sizes) and sizes[0] < sizes[-1] / 2
