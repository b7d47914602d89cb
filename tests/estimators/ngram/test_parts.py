"""A model built in parts is, to the bit, the one built in memory."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import featurelang
from count_helpers import arpa_of, random_lines
from featurelang import FeaturelangError
from featurelang.model import Recipe
from featurelang.model.chunked_training import fit_in_parts
from featurelang.plugin import Resources, Smoother, default_registry

TEXT = "".join(" ".join(line) + "\n" for line in random_lines(0, 400, 60)) + "\n<unk> w1\n"
SPEC = "data: tokens\nmodel: ngram(3)\n"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("featurelang_estimators.ngram.parts._BLOCK", 301)
    monkeypatch.setattr("featurelang_estimators.ngram.parts._LARGEST_PART", 1)
    monkeypatch.setattr("featurelang.sparse.counts.trie_writer._BLOCK", 97)
    monkeypatch.setattr("featurelang_readers.text.running_text.chunk_size", lambda request: 900)


@pytest.mark.parametrize(
    "smoother",
    ["kneser_ney", "witten_bell", "backoff(k=1)", "good_turing", "mle", "interpolate(discount=absolute)"],
)
@pytest.mark.parametrize(
    "options", ["1", "2", "12", "4, prune=1", "5, prune=[0, 0, 1, 3], cutoff=3", "3, vocabulary=5"]
)
def test_it_is_the_same_model(options, smoother):
    spec = f"data: tokens\nmodel: ngram({options})\nsmoother: {smoother}\n"
    assert bytes(featurelang.train(spec, TEXT, memory="1G")) == bytes(featurelang.train(spec, TEXT))


def test_other_data_labels_and_vocabularies(tmp_path):
    (tmp_path / "words.txt").write_text("never\nw2\nw1\nnor\n")
    for spec, data in [
        (f'data: tokens\nmodel: ngram(3, vocabulary="{tmp_path / "words.txt"}")', TEXT),
        (
            "data: characters\nlabel: lower(char)\nmodel: ngram(2)\nsmoother: interpolate(0.4, 0.6)",
            "Abc\nab\n",
        ),
        ("data: columns(word, tag)\nlabel: tag\nmodel: ngram(3, closed=true)", "a D\nb N\n\nc D\n"),
        (SPEC, [["a"]]),
    ]:
        whole, parts = featurelang.train(spec, data), featurelang.train(spec, data, memory=2**30)
        assert bytes(parts) == bytes(whole) and arpa_of(parts.predictor) == arpa_of(whole.predictor)


def test_less_memory_makes_more_parts_and_the_least_is_named(monkeypatch):
    monkeypatch.setattr("featurelang_estimators.ngram.parts._LARGEST_PART", 10**9)
    monkeypatch.setattr("featurelang_estimators.ngram.parts._RESERVE", 0)

    def jobs_within(memory):
        results = []
        run = lambda jobs: (results.append(0) or job() for job in jobs)  # noqa: E731
        fit_in_parts(Recipe.of(SPEC), TEXT, Resources(memory, run=run))
        return len(results)

    assert jobs_within(10**6) == 2 and jobs_within(10**5) > 4
    with pytest.raises(FeaturelangError, match="less than 1M"):
        jobs_within(30_000)


class Nosy(Smoother):
    def fit(self, counts):
        return counts.tables[1]


@pytest.mark.parametrize(
    ("setting", "memory", "reason"),
    [
        ("model: maxent\nbias", "1G", "takes no limit"),
        ("model: ngram(2, joint=true)", "1G", "joint model"),
        ("smoother: interpolate", "1G", "give it the weights"),
        ("smoother: nosy", "1G", "whole tables"),
        ("", "500", "no amount of memory"),
        ("", "1.5mb", "less than 201M"),
    ],
)
def test_what_cannot_be_built_in_parts_says_why(setting, memory, reason):
    registry = default_registry().copy()
    registry.add("smoother", "nosy", Nosy)
    with pytest.raises(FeaturelangError, match=reason):
        featurelang.train(Recipe.of(SPEC, filter(None, [setting]), registry), TEXT, memory=memory)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs files without names")
@pytest.mark.parametrize(
    ("sabotage", "status"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))", 2),
        ("TrieWriter.merged = lambda *_: os.kill(os.getpid(), 9)", -signal.SIGKILL),
        ("os.fsync = lambda _: os.kill(os.getpid(), 9)", -signal.SIGKILL),
    ],
)
def test_a_full_disk_or_a_kill_leaves_the_old_model_and_nothing_else(sabotage, status, tmp_path):
    featurelang.train(SPEC, TEXT, memory="1G")  # The child then has no kernels to save.
    before = {"words.fl": SPEC, "text.txt": TEXT, "words.flm": "the old model"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    code = f"import os, resource, runpy; from featurelang.sparse import TrieWriter; {sabotage}; "
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            code + "runpy.run_module('featurelang', run_name='__main__')",
            "train",
            "words.fl",
            "text.txt",
            "--memory",
            "1G",
        ],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status and (status < 0 or "scratch disk" in done.stderr), done.stderr
    assert {path.name: path.read_text() for path in Path(tmp_path).iterdir()} == before
