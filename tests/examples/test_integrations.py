import math
import runpy
from pathlib import Path

import pytest

import featurelang

EXAMPLES = Path(__file__).parents[2] / "examples"
TEXT = EXAMPLES / "language_model"


@pytest.fixture(scope="module")
def characters():
    return featurelang.train(TEXT / "characters.fl", TEXT / "train.txt")


def test_perplexity_is_that_of_the_next_characters(characters):
    line = "the ferry leaves"
    events = [*line, "</s>"]
    logs = [math.log(dict(characters.next_words(line[:at], 1000))[event]) for at, event in enumerate(events)]
    assert characters.evaluate([line]).perplexity == pytest.approx(math.exp(-sum(logs) / len(logs)), 1e-4)


def test_the_character_model_beats_a_trigram(characters):
    trigram = featurelang.train("data: characters\nmodel: ngram(3)", TEXT / "train.txt")
    found, baseline = (model.evaluate(TEXT / "test.txt") for model in (characters, trigram))
    assert found.examples == baseline.examples and found.perplexity < baseline.perplexity


def test_samples_look_like_the_text(characters):
    lines = characters.sample(10, seed=1)
    assert lines == characters.sample(10, seed=1) != characters.sample(10, seed=2)
    known, words = set((TEXT / "train.txt").read_text().split()), " ".join(lines).split()
    assert sum(word in known for word in words) > len(words) / 2


def test_the_twins_share_their_templates_and_both_learn(capsys):
    hmm, crf = (featurelang.check(EXAMPLES / "hmm" / f"{name}.fl").templates for name in ("hmm", "crf"))
    assert [one.template for one in hmm] == [one.template for one in crf]
    runpy.run_path(str(EXAMPLES / "hmm" / "twins.py"))
    rows = [list(map(float, line.split()[2:])) for line in capsys.readouterr().out.splitlines()[1:]]
    for (_, first_loss), (accuracy, loss) in zip(rows[:2], rows[2:], strict=True):
        assert accuracy > 0.85 and loss < first_loss


def test_clusters_follow_the_topics(capsys):
    runpy.run_path(str(EXAMPLES / "clustering" / "cluster.py"))
    output = capsys.readouterr().out
    assert '"dough"' in output and float(output.split()[-1]) > 0.8
