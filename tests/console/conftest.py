import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from featurelang.console.commands import cli

WORDS = {"D": ["the", "a"], "N": ["cat", "dog", "walk", "park"], "V": ["sees", "walk", "likes"]}
SPECS = {
    "topics": "label: topic\nwords(text)\n",
    "tagger": 'data: columns(word, tag, missing="_")\nlabel: tag\nmodel: crf\nword\ntag[-1]\n',
    "words": "data: tokens\nmodel: ngram(2)\nsmoother: witten_bell\n",
    "splitter": "data: boundaries\npref\nnext\n",
}
DATA = {"topics": "topics.csv", "tagger": "tagged.txt", "words": "text.txt", "splitter": "sentences.txt"}


def write_inputs(folder):
    chance = random.Random(0)
    tagged = [
        [(chance.choice(WORDS[tag]), tag) for tag in "DNVDN"[: chance.choice((3, 5))]] for _ in range(60)
    ]
    topics = {"sport": ["goal", "team", "match", "the"], "food": ["soup", "bread", "salt", "the"]}
    rows = [f"{' '.join(chance.choices(topics[topic], k=3))},{topic}\n" for topic in [*topics] * 30]
    texts = {
        "topics.csv": "text,topic\n" + "".join(rows),
        "tagged.txt": "".join("".join(f"{word} {tag}\n" for word, tag in one) + "\n" for one in tagged),
        "text.txt": "".join(" ".join(word for word, _ in one) + "\n" for one in tagged),
        "sentences.txt": "Mr. Smith came.\nHe left.\nWe met Mr. Jones.\n" * 20,
    }
    for name, text in (texts | {f"{name}.fl": text for name, text in SPECS.items()}).items():
        (folder / name).write_text(text, encoding="utf-8")


class Commands:
    """Runs commands in this process, in the current folder."""

    def __call__(self, *arguments, input=None, status=0):
        result = CliRunner(env={"COLUMNS": "80"}).invoke(
            cli, list(map(str, arguments)), input, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, input=None):
        (document,) = self.json_lines(*arguments, input=input)
        return document

    def json_lines(self, *arguments, input=None):
        lines = self(*arguments, "--json", input=input).stdout.split("\n")[:-1]
        return [json.loads(line, parse_constant=pytest.fail) for line in lines]

    def error(self, *arguments, input=None):
        result = self(*arguments, input=input, status=2)
        assert result.stdout == "" and "error: " in result.stderr
        return result.stderr

    def process(self, *arguments, python=(), **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, *python, "-m", "featurelang", *arguments], **pipes | options)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    write_inputs(folder)
    for name, data in DATA.items():
        Commands()("train", folder / f"{name}.fl", folder / data, "-o", folder / f"{name}.flm")
    return folder


@pytest.fixture
def run(trained, tmp_path, monkeypatch):
    """The current folder has a copy of each spec, its data and its model."""
    monkeypatch.chdir(tmp_path)
    for path in trained.iterdir():
        Path(path.name).write_bytes(path.read_bytes())
    return Commands()
