import json

import pytest
from click.testing import CliRunner

from featurelang.console.commands import cli

SPEC = "model: joint\ndomain: x in {in, on} & y in {en, sur}\nP(x=in & y=en) = 0.4\nP(x=in & y=sur) = 0\n"


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.fl").write_text(SPEC)
    (tmp_path / "pairs.csv").write_text("x,y\nin,en\non,sur\non,en\non,sur\n")
    run("train", "in.fl")


def test_the_table_with_marginals_and_entropy():
    found = run("show", "in.flm", "--json")
    assert found["table"][:2] == [
        {"x": "in", "y": "en", "p": pytest.approx(0.4)},
        {"x": "in", "y": "sur", "p": 0},
    ]
    assert found["marginals"]["y"] == pytest.approx({"en": 0.7, "sur": 0.3})
    shown = run("show", "in.flm")
    assert all(part in shown for part in ("0.300000", "0.700000", f"{found['entropy']:.6f} nats"))


def test_queries():
    assert run("show", "in.flm", "--query", "x=in", "--given", "y=en").strip() == f"{4 / 7:.6f}"
    assert run("show", "in.flm", "--query", "y", "--given", "x=in", "--json")["p"] == {"en": 1, "sur": 0}
    assert "0.500000" in run("show", "in.flm", "--given", "x=on")
    assert "Did you mean sur" in run("show", "in.flm", "--query", "y=surr", status=2)


def test_expectations():
    first = run("show", "in.flm", "--expectations", "pairs.csv", "--json")["expectations"][0]
    assert (first["observed"], first["expected"]) == pytest.approx((1, 1.6))
    assert "-0.6000" in run("show", "in.flm", "--expectations", "pairs.csv")


def test_a_check_counts_no_labels_where_there_is_no_label(tmp_path):
    (tmp_path / "fields.fl").write_text("model: joint\nx\ny\n")
    counted = run("check", "fields.fl", "pairs.csv")
    assert "4 examples" in counted and "label" not in counted
