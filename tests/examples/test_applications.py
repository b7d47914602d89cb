"""The application examples, on their own samples and on the public corpora."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import featurelang

EXAMPLES = Path(__file__).parents[2] / "examples"
SAMPLES = [
    ("sentences/classic.fl", "{}.txt", 0.8),
    ("sentences/rich.fl", "{}.txt", 0.9),
    ("categories/share.fl", "documents-{}.jsonl", 0.8),
    ("categories/tfidf.fl", "documents-{}.jsonl", 0.9),
    ("categories/intents.fl", "intents-{}.csv", 0.9),
    ("intents/intents.fl", "{}.jsonl", 0.8),
    ("chunking/chunks.fl", "{}.txt", 0.9),
    ("names/names.fl", "{}.txt", 0.8),
    ("names/plain.fl", "{}.txt", 0.8),
    ("entities/brands.fl", "{}.jsonl", 0.8),
    ("segments/chinese.fl", "{}.txt", 0.8),
    ("tagging/memm.fl", "{}.conllu", 0.75),
    ("tagging/crf.fl", "{}.conllu", 0.75),
    ("tagging/rich.fl", "{}.conllu", 0.85),
]
FOLDERS = sorted({Path(spec).parent.name for spec, _, _ in SAMPLES})


@pytest.fixture(scope="module")
def scorer():
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / "sentences/score.py")))


def score(spec, folder, files):
    """Span F1 where the labels mark spans, and accuracy otherwise."""
    model = featurelang.train(EXAMPLES / spec, folder / files.format("train"))
    evaluation = model.evaluate(folder / files.format("test"))
    return evaluation.accuracy if evaluation.f1 is None else evaluation.f1


@pytest.mark.parametrize(("spec", "files", "least"), SAMPLES)
def test_a_spec_learns_from_its_sample(spec, files, least):
    assert score(spec, (EXAMPLES / spec).parent, files) >= least


@pytest.mark.parametrize("name", FOLDERS)
def test_the_commands_of_a_readme_run(name, tmp_path):
    folder = shutil.copytree(EXAMPLES / name, tmp_path / name)
    commands = re.findall(r"^\$ (featurelang .*)", (folder / "README.md").read_text("utf-8"), re.MULTILINE)
    assert commands
    for command in commands:
        done = subprocess.run([sys.executable, "-m", *shlex.split(command)], cwd=folder, capture_output=True)
        assert done.returncode == 0, done.stderr
        assert done.stdout


def test_the_index_lists_every_folder():
    listed = re.findall(r"^\| \[\w+\]\((\w+)\)", (EXAMPLES / "README.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(readme.parent.name for readme in EXAMPLES.glob("*/README.md"))


def test_the_sample_splitter_splits_the_raw_sample():
    folder = EXAMPLES / "sentences"
    model = featurelang.train(folder / "rich.fl", folder / "train.txt")
    assert [sentence.text for sentence in model.split(folder / "raw.txt")] == [
        "Dr. Moreau joined Alder Inc. in May.",
        "She had spent 2.5 years in the U.S.",
        'The move surprised Mr. Quill, who asked, "Why now?"',
        "Nobody knew.",
        "Her first meeting is at 9 a.m. on Monday.",
    ]


def test_the_scorer_judges_signed_tokens_but_not_a_paragraphs_last(scorer):
    def after_every_period(raw):
        return [SimpleNamespace(end=found.end()) for found in re.finditer(r"\.(?= |$)", raw)]

    paragraphs = scorer.paragraphs_of("Dr. Núñez  paid 4.25 euros.\nWhy?\nNo idea.\n\nAlone.\n")
    found = scorer.decisions(SimpleNamespace(split=after_every_period), paragraphs)
    assert list(found) == [False, True, True, False]


@pytest.mark.parametrize(
    ("spec", "corpus", "tokens", "least"),
    [("classic", "wsj", 1304, 0.970), ("rich", "wsj", 1304, 0.992), ("rich", "ewt", 1166, 0.955)],
)
def test_splitting_real_text(corpora, scorer, spec, corpus, tokens, least):
    model = featurelang.train(EXAMPLES / f"sentences/{spec}.fl", corpora / f"sentences/{corpus}.train.txt")
    text = (corpora / f"sentences/{corpus}.test.txt").read_text("utf-8")
    right = list(scorer.decisions(model, scorer.paragraphs_of(text)))
    assert len(right) == tokens
    assert sum(right) / tokens >= least


@pytest.mark.parametrize(
    ("spec", "files", "least"),
    [
        ("categories/tfidf.fl", "20news/{}.jsonl.gz", 0.851),
        ("categories/intents.fl", "banking77/{}.csv", 0.915),
        ("tagging/rich.fl", "ewt/{}.conllu.gz", 0.9516),
        ("entities/brands.fl", "fashion/{}.jsonl.gz", 0.63),
        ("segments/chinese.fl", "pku/{}.txt", 0.885),
    ],
)
def test_scores_on_real_text(corpora, spec, files, least):
    assert score(spec, corpora, files) > least
