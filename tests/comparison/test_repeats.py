"""Examples that occur twice, and folds by group."""

import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

from featurelang import FeaturelangError, compare
from featurelang.console.commands import cli
from featurelang.console.repl.commands import COMMANDS
from featurelang.workbench import Workbench

SPEC = "label: y\nwords(text)\n"


def coin_flips(size, seed=0):
    chance = random.Random(seed)
    return [
        {"text": " ".join(f"w{chance.randrange(3000)}" for _ in range(8)), "y": chance.choice("ab")}
        for _ in range(size)
    ]


def twice(rows):
    return [row | {"id": str(number), "by": f"u{number % 7}"} for number, row in enumerate(rows * 2)]


def held_out_parts(*arguments, **options):
    parts = []

    def noting(function, jobs):
        parts.extend(job.held_out for job in jobs)
        return map(function, jobs)

    return compare(*arguments, **options, map_jobs=noting), parts


@pytest.mark.parametrize(
    ("spec", "options"),
    [(SPEC, {}), (SPEC + "by", {}), ("label: y\nbias", {"tries": ["words(text)"]})],
)
def test_copies_of_a_text_cannot_predict_a_coin(spec, options):
    found = compare(spec, twice(coin_flips(300)), folds=5, **options)
    assert found.best.score < 0.6 and (found.examples, found.repeated) == (600, 0)


def test_copied_rows_of_numbers_and_copied_sequences_share_a_fold():
    chance = random.Random(0)
    numbers = [{x: f"{chance.random():.4f}" for x in "pqrs"} | {"y": chance.choice("ab")} for _ in range(100)]
    texts = [row["text"] for row in coin_flips(100)]
    tagged = [[{"word": x, "y": chance.choice("ab")} for x in text.split()] for text in texts]
    for spec, data in [
        ("label: y\n" + "".join(f"real({x})\n" for x in "pqrs"), numbers * 2),
        ("label: y\nmodel: crf\nword\ny[-1]", tagged * 2),
        ("data: tokens\nmodel: ngram(2)\nsmoother: witten_bell", "\n".join(texts * 2)),
    ]:
        found, parts = held_out_parts(spec, data, folds=4)
        assert found.repeated == 0 and all((x[:100] == x[100:]).all() and x.sum() == 50 for x in parts)


@pytest.mark.parametrize("values", [3, 100])
def test_inputs_that_repeat_by_nature_are_dealt_singly_and_counted(values):
    chance = random.Random(0)
    kinds = [chance.randrange(values) for _ in range(400)]
    rows = [{"kind": f"k{kind}", "y": "ab"[kind % 2]} for kind in kinds]
    found, parts = held_out_parts("label: y\nkind", rows, folds=4)
    trained_on = [{kind for kind, held in zip(kinds, part, strict=True) if not held} for part in parts]
    pairs = zip(parts, trained_on, strict=True)
    assert found.repeated == sum(kinds[at] in seen for part, seen in pairs for at in part.nonzero()[0])
    assert found.base.score > 0.9


def test_development_examples_that_training_has_are_counted_whatever_their_label_or_id():
    rows = coin_flips(50)
    dev = [row | {"y": "a", "id": "new"} for row in rows[:7]] + coin_flips(20, seed=1)
    assert compare(SPEC, twice(rows), dev=dev).repeated == 7


def test_a_group_stays_in_one_fold_and_is_resampled_whole():
    rows = twice(coin_flips(100))
    found, parts = held_out_parts(SPEC, rows, folds=3, group="by", tries=["bias"])
    authors = [{rows[at]["by"] for at in part.nonzero()[0]} for part in parts]
    assert sorted(map(len, authors)) == [2, 2, 3] and len(set().union(*authors)) == 7
    assert found.repeated > 0 and found.variants[0].change.low is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 2, "group": "txt"}, "Did you mean text"),
        ({"folds": 8, "group": "by"}, "8 folds need as many values of by, and it has 7"),
        ({"dev": coin_flips(3), "group": "by"}, "needs a number"),
    ],
)
def test_a_group_that_cannot_make_the_folds_is_refused(options, message):
    with pytest.raises(FeaturelangError, match=message):
        compare(SPEC, twice(coin_flips(20)), **options)


def test_the_workbench_holds_copies_out_together_before_it_knows_the_templates():
    bench = Workbench("label: y\nbias")
    bench.load(twice(coin_flips(500)))
    bench.train()
    bench.state("words(text)")
    assert bench.evaluate().accuracy < 0.62 and bench.attempt("by").repeated == 0


def test_the_commands_give_the_count(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.fl").write_text(SPEC)
    Path("data.jsonl").write_text("\n".join(map(json.dumps, twice(coin_flips(20)))))

    def output(command, script=None):
        result = CliRunner().invoke(cli, command.split(), script)
        assert result.exit_code == 0, result.output
        return result

    leaking = "spec.fl data.jsonl --dev data.jsonl"
    assert "same inputs as 40 of them" in output(f"compare {leaking}").output
    assert output(f"repl {leaking}", ":eval\n:try bias\n").output.count("same inputs as 40 of") == 2
    assert json.loads(output(f"compare {leaking} --json").stdout)["repeated"] == 40
    by_id = json.loads(output("compare spec.fl data.jsonl --folds 4 --group id --json").stdout)
    assert 0 < by_id["repeated"] < 40


def test_the_repl_holds_out_whole_groups():
    rows = [{"by": f"u{n % 40}", "y": "ab"[n % 40 % 3 == 0], "text": f"w{n}"} for n in range(400)]
    bench = Workbench("label: y\nby")
    bench.load(rows)
    assert bench.evaluate().accuracy == 1
    COMMANDS["group"](bench, "by")
    bench.state("words(text)")
    assert bench.evaluate().accuracy < 0.8
    with pytest.raises(FeaturelangError, match="no field author"):
        bench.group_by("author")
    COMMANDS["group"](bench, "")
    assert bench.evaluate().accuracy == 1
