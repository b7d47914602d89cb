"""What auto finds, and how it keeps to its budget. The clock counts examples fitted, so nothing is timed."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import featurelang
from featurelang import FeaturelangWarning
from featurelang.automatic import Stopped, budget, running
from featurelang.automatic.evidence import Evidence
from featurelang.automatic.proposing import first_draft
from featurelang.automatic.survey import survey
from featurelang.comparison import trial
from featurelang.console.commands import cli
from featurelang.model import Recipe
from featurelang.plugin import Proposal, default_registry, hookimpl

EXAMPLES = Path(__file__).parents[2] / "examples"
INTENTS = EXAMPLES / "categories/intents-train.csv"


def parity(size, noise_fields=1, shuffled=False):
    """The label is whether a and b agree, nine times in ten. Neither says anything alone."""
    chance, rows = random.Random(0), []
    for _ in range(size):
        row = {name: chance.choice("xy") for name in ["a", "b", *(f"n{n}" for n in range(noise_fields))]}
        agree = chance.random() < 0.5 if shuffled else (row["a"] == row["b"]) != (chance.random() < 0.1)
        rows.append(row | {"label": "same" if agree else "differ"})
    return rows


@pytest.fixture
def clock(monkeypatch):
    """Each example that is fitted takes `rate` seconds. Ctrl-C comes in the fits numbered in `interrupts`."""

    class Clock:
        now, rate, fits, interrupts = 0.0, 1e-3, 0, ()

    def timed(fit):
        def run(corpus, *start):
            Clock.fits += 1
            if Clock.fits in Clock.interrupts:
                raise KeyboardInterrupt
            Clock.now += Clock.rate * corpus.task.examples.size
            return fit(corpus, *start)

        return run

    for module in (trial, running):
        monkeypatch.setattr(module, "fit", timed(module.fit))
    monkeypatch.setattr(budget, "monotonic", lambda: Clock.now)
    monkeypatch.setattr(budget, "compiling_seconds", lambda: 0)
    return Clock


@pytest.mark.filterwarnings("ignore::featurelang.FeaturelangWarning")
@pytest.mark.parametrize(
    "name",
    [
        "categories/intents-train.csv",
        "entities/train.jsonl",
        "induction/train.txt",
        "intents/train.jsonl",
        "segments/train.txt",
        "sentences/train.txt",
        "tagging/train.conllu",
    ],
)
def test_the_written_spec_trains_to_the_same_model(name, tmp_path):
    found = featurelang.auto(EXAMPLES / name, steps=3)
    found.save_spec(tmp_path / "found.fl")
    again = featurelang.train(tmp_path / "found.fl", EXAMPLES / name)
    assert again.weights() == found.model.weights()
    assert again.evaluate(EXAMPLES / name) == found.model.evaluate(EXAMPLES / name)
    assert found.score > found.chance and not found.partial


@pytest.mark.parametrize("name", ["chunking/train.txt", "names/train.txt", "segments/train.txt", INTENTS])
def test_every_built_in_proposal_can_be_trained(name, tmp_path):
    draft, proposals = first_draft(survey(Recipe.of(""), EXAMPLES / name, None, [EXAMPLES / name]), ())
    for proposal in proposals:
        draft = draft.adding(proposal)
    report = featurelang.check(draft.recipe, EXAMPLES / name)
    assert "classes(" in draft.recipe.document.source.text and report.features > 1000


def test_it_finds_a_conjunction_and_says_what_it_gained():
    found = featurelang.auto(parity(400), steps=200)
    assert found.score > 0.85 and not found.found_nothing
    assert re.search(r"accuracy \+\d\d.*\na & b\n", found.spec)
    assert len(found.steps) < 100, "it ends when nothing more helps"


def test_among_many_fields_induction_finds_the_conjunction():
    rows = parity(1500, noise_fields=8)
    for row in rows[::3]:
        row["label"] = "same" if row["a"] == "x" else "differ"
    found = featurelang.auto(rows, steps=40)
    assert "a & b" in found.spec.splitlines() and found.score > 0.7


def test_steps_and_a_seed_settle_the_result_whatever_the_clock(clock):
    def run(seed):
        found = featurelang.auto(INTENTS, steps=5, seed=seed)
        return found.spec, [(step.title, step.log_loss) for step in found.steps], found.model.weights()

    first, clock.rate = run(1), 10
    assert first == run(1) != run(2)
    assert sum(not title.endswith("examples") for title, _ in first[1]) == 5


def test_shuffled_labels_report_chance():
    with pytest.warns(FeaturelangWarning, match="found nothing"):
        found = featurelang.auto(parity(600, noise_fields=3, shuffled=True), steps=40)
    assert found.found_nothing and found.score == found.chance == pytest.approx(0.5, abs=0.06)
    assert [x.span.text for x in found.model.recipe.document.templates] == ["bias"]


def test_a_low_threshold_does_not_pass_for_skill():
    chance = random.Random(0)
    texts = (" ".join(f"w{chance.randrange(50)}" for _ in range(6)) for _ in range(300))
    rows = [{"text": text, "labels": chance.sample("abcde", 2)} for text in texts]
    with pytest.warns(FeaturelangWarning, match="found nothing"):
        found = featurelang.auto(rows, steps=15)
    assert found.chance == pytest.approx(2 * 0.4 / 1.4, abs=0.01), "the F1 of always giving every label"


def test_nothing_is_added_once_too_few_mistakes_are_left_to_judge_by():
    rows = [{"a": "xy"[n % 2], "b": "pqr"[n % 3], "label": "-+"[n % 2 != (n < 5)]} for n in range(200)]
    found = featurelang.auto(rows, steps=100)
    assert {step.action for step in found.steps} == {"start", "set", "drop"} and found.score == 0.975
    assert "# The field a: accuracy +" in found.spec and "The field b" not in found.spec


def test_gains_that_are_noise_apart_are_tried_together():
    class Plugin:
        @hookimpl
        def featurelang_proposals(self, outline):
            return [Proposal(f"Vote {n}", [f'text(votes ~ "^.{{{n}}}1")']) for n in range(12)]

    chance, rows = random.Random(0), []
    for label in "01" * 200:
        votes = "".join(label if chance.random() < 0.56 else "10"[int(label)] for _ in range(12))
        rows.append({"votes": votes, "label": label})
    registry = default_registry().copy()
    registry.add_plugin(Plugin())
    found = featurelang.auto(rows, spec=Recipe.of("bias", registry=registry), steps=60)
    assert any(step.title.count("Vote") > 1 for step in found.steps)


def test_a_stronger_penalty_needs_more_than_a_slightly_lower_log_loss():
    assert Evidence(0.0001, 0.04, 0.1, 9).is_gain and not Evidence(0.0001, 0.04, 0.1, 9).is_more_than_caution
    assert Evidence(0.002, 0.04, 1.5, 9).is_more_than_caution and Evidence(0, 0.2, 0, 9).is_more_than_caution


def test_a_tie_within_wide_noise_is_not_surely_harmless():
    wide, narrow = (Evidence(0.0001, 0.01, 0.0001 / spread, 1, spread) for spread in (0.003, 0.0002))
    assert wide.is_harmless and not wide.is_surely_harmless and narrow.is_surely_harmless


def test_test_data_is_scored_and_a_faulty_one_loses_no_model():
    found = featurelang.auto(INTENTS, steps=0, test=INTENTS)
    assert found.test == found.model.evaluate(INTENTS) and found.as_json()["test"]["accuracy"] == 1
    with pytest.warns(FeaturelangWarning, match="test data was not scored"):
        assert featurelang.auto(INTENTS, steps=0, test=Path("nonesuch.csv")).test is None


def test_copies_of_a_text_do_not_pass_for_skill():
    chance = random.Random(0)
    texts = [" ".join(f"w{chance.randrange(300)}" for _ in range(6)) for _ in range(150)]
    rows = [{"text": text, "label": chance.choice("ab")} for text in texts] * 3
    with pytest.warns(FeaturelangWarning, match="found nothing"):
        assert featurelang.auto(rows, steps=2).score < 0.65


@pytest.mark.parametrize("seconds", [12, 30])
def test_it_keeps_to_its_budget_and_has_a_model_early(clock, seconds):
    found = featurelang.auto(parity(6000, noise_fields=3), seconds=seconds)
    assert clock.now <= 1.1 * seconds and found.steps[0].seconds <= seconds / 10
    assert found.model.summary.examples == 6000


def test_data_too_large_for_the_budget_is_sampled_and_that_is_said(clock):
    random = np.random.default_rng(0)
    x = random.integers(5, size=1_000_000)
    rows = {"x": x, "z": random.integers(3, size=len(x)), "label": (x > 2) ^ (random.random(len(x)) < 0.1)}
    with pytest.warns(FeaturelangWarning, match="trained on only .* of the 1,000,000"):
        found = featurelang.auto(rows, seconds=60)
    assert clock.now <= 66 and found.partial and found.model.evaluate(rows).accuracy > 0.89
    assert found.chance < 0.6


@pytest.mark.filterwarnings("ignore::featurelang.FeaturelangWarning")
def test_clustering_unlabelled_text_is_not_taken_for_the_cost_of_every_fit(clock, monkeypatch):
    def first_with_files_is_slow(corpus, *start, fit=trial.fit):
        if corpus.recipe.files and clock.now < 30:
            clock.now += 30
        return fit(corpus, *start)

    monkeypatch.setattr(trial, "fit", first_with_files_is_slow)
    data = [[(f"w{n % 7}", "pq"[n % 2], "AB"[n % 7 > 2]), (f"v{n % 5}", "p", "C")] * 3 for n in range(1000)]
    found = featurelang.auto(data, seconds=60, unlabelled=EXAMPLES / "language_model/train.txt")
    assert clock.now <= 66 and found.model.summary.examples == 6000 and found.steps[0].seconds < 6


def test_a_last_fit_that_runs_out_of_time_is_still_the_specs_model(clock, monkeypatch):
    def late(corpus, fit=running.fit):
        clock.now += 100
        return fit(corpus)

    monkeypatch.setattr(running, "fit", late)
    found = featurelang.auto(INTENTS, seconds=2)
    assert "lbfgs(iterations=1)" in found.spec
    with pytest.warns(FeaturelangWarning, match="without converging"):
        assert featurelang.train(found.spec, INTENTS).weights() == found.model.weights()


@pytest.mark.filterwarnings("ignore:.*trained on only")
@pytest.mark.parametrize("twice", [False, True])
def test_ctrl_c_keeps_the_best_so_far(clock, twice):
    rows = parity(400)
    whole = featurelang.auto(rows, steps=30)
    clock.fits, clock.interrupts = 0, (clock.fits - 2, clock.fits - 1)[: 1 + twice]
    with pytest.raises(Stopped) as stop:
        featurelang.auto(rows, steps=30)
    found = stop.value.found
    assert "a & b" in found.spec and len(found.steps) < len(whole.steps) and found.partial == twice
    assert found.model.evaluate(rows).accuracy > 0.85


@pytest.mark.filterwarnings("ignore:.*found nothing")
@pytest.mark.parametrize("size", [2, 3, 10])
def test_a_few_rows_get_a_model(size):
    rows = [
        {"text": f"a {'good' if n % 2 else 'bad'} film, no. {n}", "label": "-+"[n % 2]} for n in range(size)
    ]
    assert featurelang.auto(rows, steps=3).model.predict(["so good", "so bad"]) == ["+", "-"]


def test_the_users_statements_stay():
    start = "# Mine\nW := chars(text)\nlength(text)\n"
    found = featurelang.auto(INTENTS, spec=start, settings=["penalty: l2(0.3)"], steps=25)
    assert start in found.spec and "penalty: l2(0.3)" in found.spec and found.score > 0.7
    assert not any(step.title.startswith("penalty") for step in found.steps)


def test_a_plugin_can_propose_templates_and_a_faulty_proposal_is_left_out():
    class Plugin:
        @hookimpl
        def featurelang_proposals(self, outline):
            first, second = (one.name for one in outline.fields[:2])
            yield Proposal("Agreement", [outline.define("a", f"{first} = {second}(c)")])
            yield Proposal("Faulty", ["nonesuch(a)"])

    registry = default_registry().copy()
    registry.add_plugin(Plugin())
    pairs = np.random.default_rng(0).integers(25, size=(200, 2))  # Too many for a & b to learn.
    pairs[::2, 0] = pairs[::2, 1]
    rows = [{"a": f"v{a}", "b": f"v{b}", "label": "-+"[a == b]} for a, b in pairs.tolist()]
    with pytest.warns(FeaturelangWarning, match="Faulty of the plugin Plugin"):
        found = featurelang.auto(rows, spec=Recipe.of("", registry=registry), steps=30)
    assert "a2 := a = b(c)" in found.spec and "# Agreement: accuracy +" in found.spec


def test_a_cluster_finds_the_same(tmp_path, clock):
    distributed = pytest.importorskip("distributed")
    alone, fits = featurelang.auto(parity(300), steps=30), clock.fits
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # Its status pages, on any free port.
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, local_directory=str(tmp_path), **options
    ) as up:
        spread = featurelang.auto(parity(300), steps=30, cluster=up.scheduler_address)
    assert spread.spec == alone.spec and clock.fits - fits < fits


def test_suggestions_can_be_kept():
    bench = featurelang.Workbench("label: label\na\nb")
    bench.load(parity(300))
    assert "a & b" in bench.suggest(steps=20) and "a & b" not in bench.spec
    bench.keep()
    assert bench.evaluate().accuracy > 0.8


def test_the_command_saves_both_before_it_reads_the_test_data_and_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("broken.csv").write_text("no,such\nfields,here\n")
    command = ["auto", str(INTENTS), "--steps", "1", "--test"]
    assert CliRunner().invoke(cli, [*command, "broken.csv"]).exit_code == 2
    Path("intents-train.auto.fl").write_text("edited")
    assert featurelang.load("intents-train.auto.flm").labels
    result = json.loads(CliRunner().invoke(cli, [*command, str(INTENTS), "--json"]).stdout)
    assert Path("intents-train.auto.fl").read_text() == "edited"
    assert Path(result["spec_file"]).read_text() == result["spec"]
    assert result["test"]["accuracy"] == 1 and result["steps"][-1]["action"] == "set" and result["trace"]
