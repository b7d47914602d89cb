from pathlib import Path

import pytest
from click.testing import CliRunner

from featurelang.console.commands import cli

ROOT = Path(__file__).parents[1]


@pytest.fixture
def tagged():
    return ROOT / "examples/tutorial/tagged.txt"


@pytest.fixture
def tagger():
    return "data: columns(word, tag)\nlabel: tag\nmodel: crf\nword\ntag[-1]\n"


@pytest.fixture
def run_in_tutorial(tmp_path, monkeypatch):
    """Runs a command in a folder that has a copy of the tutorial's corpus."""
    monkeypatch.chdir(tmp_path)
    corpus = Path("examples/tutorial/tagged.txt")
    corpus.parent.mkdir(parents=True)
    corpus.write_bytes((ROOT / corpus).read_bytes())

    def invoke(*arguments, script="", status=0):
        runner = CliRunner(env={"COLUMNS": "80"})
        result = runner.invoke(cli, list(map(str, arguments)), script, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
