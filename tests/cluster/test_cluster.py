"""A real cluster of three processes on loopback, against training in one process."""

import json
import os
import random
import signal
import socket
import sys
import tracemalloc
from pathlib import Path

import pytest
from click.testing import CliRunner

import featurelang
from featurelang.console.commands import cli
from featurelang.model import Recipe, load_bytes
from featurelang.plugin import default_registry, vectorised
from featurelang.runtime import ClusterError, DataError, Listener, PluginError, SpecError, listening
from featurelang.table import Source

distributed = pytest.importorskip("distributed")

WORKERS = 3
TAGGED = 'data: columns(word, tag, missing="_")\nlabel: tag\n'
CRF = f"""{TAGGED}model: crf
select: cutoff(2, spare=bias)
NAMES := {{word where tag=B-N}}
bias
word[-1..1]
word in NAMES
suffix(word, 2) & frequency(word) < 5
frequency(frequency(word)) > 40
tfidf(chars(word))
tag[-1]
tag[-1] & word[1] in NAMES
"""
MAXENT = """label: topic
weight: trust
select: cutoff(2, by=value)
W := words(text)
SPORTY := {W where topic=sport}
bias
tfidf(W)
W in SPORTY
share(W in lines("stop.txt"))
bins(frequency(W), 4)
standard(length(text))
count(W="w3") & topic=food
note
"""
OTHERS = {
    "memm": f"{TAGGED}model: maxent(dictionary=lower(word))\nword\ntag[-1]\ntag[-2] & prefix(tag, 1)",
    "label among the inputs": f"{TAGGED}model: maxent(pairs=all)\nword\ntag[-2] & concat(word, tag)\n",
    "word classes": f"{TAGGED}classes(word, 4)[-1..0]\n",
    "l1": f"{TAGGED}model: crf\npenalty: l1(0.5) + l2(0.5)\nword[0..1]\ntag[-1]\n",
    "language model": "data: tokens\nK := {word where word[-1]=w1}\nword[-1]\nword[-1] in K\nbias\n",
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            local_directory=str(tmp_path_factory.mktemp("workers")),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Five files of each kind, which end within a round of folds. The last has a label of its own."""
    folder, chance = tmp_path_factory.mktemp("data"), random.Random(0)

    def word(first):
        return f"w{first + int(chance.paretovariate(0.5)) % 150}"

    for part in range(5):
        sentences, records = [], []
        for _ in range(61 + part % 2):
            tags = chance.choice(["O B-N I-N O", "B-N O O B-N", "O O" if part < 4 else "B-X O"]).split()
            sentences.append([(word(3 * (tag != "O")), tag) for tag in tags])
            topic = chance.choice(["sport", "food", "art" if part == 4 else "food"])
            text = " ".join(word(len(topic)) for _ in range(chance.randrange(2, 9)))
            records.append({"text": text, "topic": topic, "trust": chance.choice([1, 2]) * (part > 1)})
            records[-1] |= {"note": chance.choice("ab")} if part == 3 else {}
        (folder / f"{part}.tagged").write_text(
            "\n".join("".join(f"{w} {t}\n" for w, t in s) for s in sentences)
        )
        (folder / f"{part}.txt").write_text("".join(" ".join(w[:2] for w, _ in s) + "\n" for s in sentences))
        (folder / f"{part}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "stop.txt").write_text("w5\nw6\n")
    (folder / "topics.fl").write_text(MAXENT)
    (folder / "tagger.fl").write_text(CRF)
    return folder


def files(folder, extension):
    return [folder / f"{part}.{extension}" for part in range(5)]


class Heard(Listener):
    def __init__(self):
        self.messages = []

    def warning(self, message):
        self.messages.append(message)

    def notice(self, message):
        if not message.startswith("Compiling"):  # That depends on the workers' caches.
            self.messages.append(message)


def assert_same_training(spec, data, client, **options):
    """Returns the cluster's model, and what both runs said."""
    here, there = Heard(), Heard()
    with listening(here):
        alone = featurelang.train(spec, data, **options)
    with listening(there):
        spread = featurelang.train(spec, data, cluster=client, **options)
    assert spread.summary.loss == pytest.approx(alone.summary.loss, rel=1e-3)
    assert (spread.summary.examples, spread.summary.features) == (
        alone.summary.examples,
        alone.summary.features,
    )
    assert (spread.labels, spread.scheme, there.messages) == (alone.labels, alone.scheme, here.messages)
    ours, theirs = spread.weights(), alone.weights()
    assert max(abs(ours.get(name, 0) - theirs.get(name, 0)) for name in ours | theirs) < 0.05
    assert plain(spread.learnt.used_states()) == plain(alone.learnt.used_states())
    assert plain(spread.predictor.state()["dictionary"]) == plain(alone.predictor.state()["dictionary"])
    return spread, there.messages


def plain(state):
    return json.dumps(state, default=lambda array: array.tolist())


def command(*arguments, status=0):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_a_classifier_is_that_of_one_process(client, folder):
    model, _ = assert_same_training(folder / "topics.fl", files(folder, "jsonl"), client)
    assert "art" in model.labels and any(name.startswith("note") for name in model.weights())
    record = {"text": "w5 w6 w9"}
    assert load_bytes(bytes(model)).predict_proba(record) == pytest.approx(model.predict_proba(record))


def test_a_crf_is_that_of_one_process(client, folder, monkeypatch):
    monkeypatch.setattr("featurelang.cluster.futures._MERGED_AT_ONCE", 2)  # A tree of two levels.
    model, _ = assert_same_training(CRF, files(folder, "tagged"), client)
    assert model.scheme == "BIO"
    again = featurelang.train(CRF, files(folder, "tagged"), cluster=client, start=model)
    assert again.trace[0][1] == pytest.approx(model.summary.loss, rel=1e-3)
    assert model.trace[0][1] > 1.1 * model.summary.loss


@pytest.mark.parametrize("name", OTHERS)
def test_other_models_are_those_of_one_process(client, folder, name):
    assert_same_training(OTHERS[name], files(folder, "txt" if name == "language model" else "tagged"), client)


def test_lists_of_labels_and_of_numbers_are_those_of_one_process(client, tmp_path):
    chance = random.Random(0)
    for part in range(5):  # Each file has a label of its own.
        rows = (
            (chance.sample(["a", "b", f"c{part}"], chance.randrange(3)), chance.random()) for _ in range(30)
        )
        lines = (f"{';'.join(tags)},{len(tags)} {number:.2f}\n" for tags, number in rows)
        (tmp_path / f"{part}.csv").write_text("tags,vector\n" + "".join(lines))
    spec = 'model: multilabel(pairs=seen)\nlabel: split(tags, ";")\nbias\ndense(split(vector, " "))\n'
    spread, alone = (
        featurelang.train(spec, files(tmp_path, "csv"), cluster=where) for where in (client, None)
    )
    assert spread.summary.loss == pytest.approx(alone.summary.loss, rel=2e-3)
    assert spread.weights().keys() == alone.weights().keys()


def test_numbers_are_centred_over_all_the_shards(client, tmp_path):
    chance = random.Random(0)
    for part in range(5):  # Each file has years of its own.
        years = [2000 + 4 * part + chance.randrange(8) for _ in range(60)]
        rows = "".join(f"{year},{year > chance.gauss(2012, 3)}\n" for year in years)
        (tmp_path / f"{part}.csv").write_text("year,late\n" + rows)
    spec, data = "label: late\nreal(year)\noptimizer: lbfgs(tolerance=1e-7)\n", files(tmp_path, "csv")
    spread, alone = (featurelang.train(spec + "bias", data, cluster=where) for where in (client, None))
    assert spread.summary.loss == pytest.approx(alone.summary.loss, rel=1e-5)
    assert spread.weights() == pytest.approx(alone.weights(), rel=1e-2)
    assert spread.evaluate(data).accuracy > 0.8


def test_stochastic_descent_nears_the_optimum(client, folder):
    spec, data = f"{TAGGED}word\nbias\n", files(folder, "tagged")
    with listening(Heard()):
        model = featurelang.train(spec + "optimizer: sgd", data, cluster=client)
    assert model.summary.loss == pytest.approx(featurelang.train(spec, data).summary.loss, rel=0.01)


def test_warnings_count_all_the_data(client, tmp_path):
    texts = ["a,x\nb,y\n" * 4, "a,\n" * 8, "".join(f"{n % 2},{'xy'[n % 2]}\n" for n in range(7)) + "b,\n"]
    data = [tmp_path / f"{number}.csv" for number in range(3)]
    for path, text in zip(data, texts, strict=True):
        path.write_text("word,kind\n" + text)
    _, said = assert_same_training("label: kind\nword\nfrequency(word) > 4\n", data, client)
    assert f"{data[1]}:2: 9 of 24 examples have no label" in said[0] and "never fires" in said[1]


def test_a_broken_scheme_and_partial_labels_are_placed(client, folder, tmp_path):
    last = tmp_path / "last.tagged"
    last.write_text("w1 O\nw2 I-N\n\nw3 _\nw4 O\n")
    data = [*files(folder, "tagged"), last]
    _, said = assert_same_training(f"{TAGGED}model: crf\nword\ntag[-1]\n", data, client)
    assert f"{last}:4" in said[0] and f"once, first at {last}:2" in said[1]
    with listening(Heard()), pytest.raises(DataError, match=r"last\.tagged:4: this label is missing"):
        featurelang.train(f"{TAGGED}word\ntag[-1]\n", data, cluster=client)


def test_a_stray_label_in_one_shard_is_placed(client, folder, tmp_path):
    last = tmp_path / "last.tagged"
    last.write_text("w1 O\nw2 0\n")
    model, said = assert_same_training(
        f"{TAGGED}model: crf\nword\n", [*files(folder, "tagged"), last], client
    )
    assert model.scheme == "BIO" and f'{last}:2: the label "0"' in said[0]


def test_every_shard_takes_the_spelling_of_the_spec(client, tmp_path):
    data = [tmp_path / "a.csv", tmp_path / "b.csv"]
    data[0].write_text("flag,y\n" + "True,a\nFalse,b\n" * 5)
    data[1].write_text("flag,y\n" + "TRUE,a\nFALSE,b\n" * 9)
    model, _ = assert_same_training("label: y\nbias\nflag=true\n", data * 2, client)
    assert model.predict([{"flag": True}, {"flag": "TRUE"}, {"flag": False}]) == ["a", "a", "b"]


def test_the_driver_never_holds_the_corpus(client, folder, tmp_path, monkeypatch):
    data = [tmp_path / f"{number}.tagged" for number in range(WORKERS)]
    for path in data:
        path.write_text(((folder / "4.tagged").read_text() + "\n") * 2500)
    spec = f"{TAGGED}model: crf\noptimizer: gradient(iterations=1)\nselect: cutoff(2)\n"
    spec += "word in {word where tag=O}\nfrequency(word) > 9000\ntag[-1]\n"
    with listening(Heard()):
        featurelang.train(spec, folder / "4.tagged", cluster=client)  # For the imports.
        monkeypatch.setattr(Source, "open", lambda source: pytest.fail(f"the driver read {source.name}"))
        tracemalloc.start()
        try:
            model = featurelang.train(spec, data, cluster=client)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    # This process has the scheduler too. One column of codes would take four bytes a token.
    assert model.summary.examples > 1_400_000 and peak < 2 * model.summary.examples


def test_a_plugin_file_reaches_the_workers(client, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("featurelang.plugin.loading.registry._default", default_registry().copy())
    monkeypatch.chdir(folder)
    plugin = tmp_path / "digits.py"
    plugin.write_text(
        "import os\nfrom featurelang import register_function\nfrom featurelang.runtime import warn\n"
        "@register_function\ndef digits(word: str) -> str:\n"
        f"    if os.getpid() != {os.getpid()}:\n        warn('said by a worker')\n    return word[1:]\n"
    )
    arguments = ["train", "tagger.fl", *files(Path(), "tagged"), "-o", tmp_path / "model.flm", "--json"]
    arguments += ["--plugin", plugin, "--set", "digits(word)", "--test", "4.tagged"]
    alone = json.loads(command(*arguments).stdout)
    result = command(*arguments, "--cluster", client.scheduler.address, "--start", tmp_path / "model.flm")
    spread = json.loads(result.stdout)
    assert (
        spread["loss"] == pytest.approx(alone["loss"], rel=1e-3) and spread["features"] == alone["features"]
    )
    assert spread["test"]["log_loss"] == pytest.approx(alone["test"]["log_loss"], rel=0.01)
    assert result.stderr.count("warning: said by a worker") == 1


def test_a_function_from_python_reaches_the_workers_or_is_missed(client, folder, tmp_path, monkeypatch):
    def last(word: str) -> str:
        return word[-1]

    (tmp_path / "only_here.py").write_text("def first(word: str) -> str:\n    return word[:1]\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry = default_registry().copy()
    registry.add("function", "last", last)
    registry.add("function", "first", __import__("only_here").first)
    assert_same_training(Recipe.of(f"{TAGGED}last(word)", registry=registry), files(folder, "tagged"), client)
    with pytest.raises(
        PluginError, match=r"first, from the plugin only_here, cannot be loaded.*on the worker"
    ):
        featurelang.train(
            Recipe.of(f"{TAGGED}first(word)", registry=registry), folder / "0.tagged", cluster=client
        )


def test_bad_files_are_named(client, folder, tmp_path):
    data = [*files(folder, "tagged"), tmp_path / "bad.tagged"]
    with pytest.raises(DataError, match=r"bad\.tagged: cannot read the file.*on the worker tcp:"):
        featurelang.train(CRF, data, cluster=client)
    data[-1].write_text("w1 O\nw2 O\nw3 O and more\n")
    with pytest.raises(DataError, match=r"bad\.tagged:3"):
        featurelang.train(CRF, data, cluster=client)


def test_a_file_may_not_change(client, tmp_path):
    path = tmp_path / "one.tagged"
    path.write_text("w1 O\nw2 B-N\n")

    class Meddler(Listener):
        def notice(self, message):
            if message.startswith(f"Only 1 of {WORKERS} workers have data"):
                path.write_text("w1 O\n")

    with listening(Meddler()), pytest.raises(DataError, match="not the size it was"):
        featurelang.train(CRF, path, cluster=client)


def test_a_cluster_needs_workers(client, folder, monkeypatch):
    monkeypatch.setattr("featurelang.cluster.connection.SECONDS_WITHOUT_WORKERS", 0.1)
    monkeypatch.setattr(client, "nthreads", dict)
    with pytest.raises(ClusterError, match="has no workers"):
        featurelang.train(CRF, folder / "0.tagged", cluster=client)


@pytest.mark.parametrize("options", [{"folds": 2}, {"folds": 4}, {"dev": "4.tagged", "search_penalty": True}])
def test_a_comparison_is_that_of_one_process(client, folder, options):
    options = options | ({"dev": folder / options["dev"]} if "dev" in options else {})
    arguments = f"{TAGGED}word\nbias\n", files(folder, "tagged")[:4]
    with listening(Heard()):
        alone = featurelang.compare(*arguments, tries=["word[-1]", "word[1]"], **options)
        spread = featurelang.compare(*arguments, tries=["word[-1]", "word[1]"], cluster=client, **options)
    for ours, theirs in zip([spread.base, *spread.variants], [alone.base, *alone.variants], strict=True):
        assert (ours.statement, ours.features) == (theirs.statement, theirs.features)
        assert (ours.score, ours.log_loss) == pytest.approx((theirs.score, theirs.log_loss), rel=1e-3)


def test_a_worker_may_die_in_training(client, folder, tmp_path):
    def noted(words: list[str]) -> list[str]:
        if words:  # The driver has none.
            with (tmp_path / "extractions").open("a") as log:
                log.write("+")
        return words

    registry = default_registry().copy()
    registry.add("function", "noted", vectorised(noted))
    recipe, data = Recipe.of(CRF + "noted(word)", registry=registry), files(folder, "tagged")
    whole = featurelang.train(recipe, data, cluster=client)
    once = len((tmp_path / "extractions").read_text())
    victim = min(client.run(os.getpid).items())[1]  # The first worker also passes the weights on.

    class Killer(Listener):
        def progress(self, stage, done, total, detail):
            if (stage, done) == ("training", 3):
                os.kill(victim, signal.SIGKILL)

    with listening(Killer()):
        survived = featurelang.train(recipe, data, cluster=client)
    client.wait_for_workers(WORKERS, timeout=30)
    assert victim not in client.run(os.getpid).values()
    assert survived.weights() == whole.weights()
    # The lost shard is made again, perhaps also on the worker that replaces the dead one, and then kept.
    assert 2 * once < len((tmp_path / "extractions").read_text()) <= 3 * once


@pytest.fixture
def closed_address(monkeypatch):
    monkeypatch.setattr("featurelang.cluster.connection.SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as reserved:  # Bound, so that nobody else gets the port, but not listening.
        reserved.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.mark.parametrize("arguments", [["train"], ["compare", "--folds", 2]])
def test_an_unreachable_cluster_is_an_error(folder, closed_address, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command(
        *arguments, folder / "tagger.fl", folder / "0.tagged", "--cluster", closed_address, status=2
    )
    assert f"{closed_address}: cannot reach the cluster" in result.stderr


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("select: gain(5)", r"gain\(5\) needs all the examples in one process(.|\n)*These can: cutoff"),
        ("model: naive_bayes", r"naive_bayes needs all the examples(.|\n)*These can: crf, maxent"),
        ("optimizer: iis", "iis needs feature sums, which a cluster cannot give"),
    ],
)
def test_what_a_cluster_cannot_do_is_refused_first(folder, closed_address, statement, reason):
    with pytest.raises(SpecError, match=reason):
        featurelang.train(f"{TAGGED}word\n{statement}", folder / "0.tagged", cluster=closed_address)


def test_a_cluster_needs_files_and_the_extra(folder, closed_address, monkeypatch):
    with pytest.raises(DataError, match="only from files"):
        featurelang.train(CRF, "w1 O\nw2 B-N\n", cluster=closed_address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ClusterError, match=r"featurelang\[cluster\]"):
        featurelang.train(CRF, folder / "0.tagged", cluster=closed_address)


def test_an_ngram_model_is_built_in_parts_also_when_a_worker_dies(client, folder, tmp_path):
    plugin, mark = tmp_path / "fatal.py", tmp_path / "alive"
    plugin.write_text(f"""
import contextlib, os
from featurelang.plugin import hookimpl
from featurelang_smoothers.kneser_ney import KneserNey

class Fatal(KneserNey):
    def fit(self, counts):
        fitted = Fatal()
        vars(fitted).update(vars(super().fit(counts)))
        return fitted

    def discount(self, table):
        if os.getpid() != {os.getpid()}:
            with contextlib.suppress(FileNotFoundError):
                os.rmdir({str(mark)!r})
                os.kill(os.getpid(), 9)
        return super().discount(table)

@hookimpl
def featurelang_smoothers():
    return {{"fatal": Fatal}}
""")
    registry = default_registry().copy()
    registry.load_file(plugin)
    recipe = Recipe.of("data: tokens\nmodel: ngram(4, prune=[0, 0, 1])\nsmoother: fatal", registry=registry)
    data = files(folder, "txt")
    whole = bytes(featurelang.train(recipe, data))
    assert bytes(featurelang.train(recipe, data, cluster=client, memory="1G")) == whole
    mark.mkdir()
    assert bytes(featurelang.train(recipe, data, cluster=client)) == whole and not mark.exists()
    client.wait_for_workers(WORKERS, timeout=30)
