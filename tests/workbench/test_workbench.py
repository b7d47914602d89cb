import random
from collections import Counter
from math import log

import pytest

import featurelang
from featurelang import FeaturelangError, Workbench
from featurelang.comparison import trial
from featurelang.runtime import Listener, listening
from featurelang.workbench import data


@pytest.fixture
def bench(tagger, tagged):
    made = Workbench(tagger)
    made.load(tagged)
    return made


@pytest.fixture
def tokens(tagged):
    return [tuple(line.split()) for line in tagged.read_text().splitlines() if line]


def test_a_template_is_profiled_as_counting_would(bench, tagged, tokens):
    bench.dev(tagged)
    (found,) = bench.state("suffix(word, 3)").profiles
    pairs = Counter((word[-3:], tag) for word, tag in tokens if len(word) >= 3)
    suffixes, tags = (Counter(pair[side] for pair in pairs.elements()) for side in (0, 1))
    gains = Counter()
    for (suffix, tag), count in pairs.items():
        gains[suffix] += count * log(count / suffixes[suffix] / (tags[tag] / pairs.total()))
    assert (found.features, found.coverage) == (len(pairs), pytest.approx(pairs.total() / len(tokens)))
    for telling, (suffix, gain) in zip(found.telling, gains.most_common(5), strict=True):
        assert (telling.value, telling.examples) == (f'suffix(word, 3)="{suffix}"', suffixes[suffix])
        assert telling.information == pytest.approx(gain)
        assert all(pairs[suffix, tag] == count for tag, count in telling.labels)


def test_coverage_counts_an_example_once(bench, tagged, tokens):
    bench.dev(tagged)
    (found,) = bench.state("chars(word) & chars(word) in {a, e}").profiles
    assert found.coverage == pytest.approx(sum(bool({"a", "e"} & set(w)) for w, _ in tokens) / len(tokens))


def test_restating_replaces_and_undo_goes_back(bench, tagger):
    for statement in ("END2 := suffix(word, 2)", "END2", "word", "penalty: l2(2)", "penalty: l2(3)"):
        bench.state(statement)
    assert bench.state("END2 := prefix(word, 2)").profiles[0].template == "prefix(word, 2)"
    assert bench.spec == tagger + "END2 := prefix(word, 2)\nEND2\npenalty: l2(3)\n"
    assert [bench.undo() for _ in range(5)][-1] == "END2 := suffix(word, 2)"
    assert bench.spec == tagger


@pytest.mark.parametrize("statement", ["wrod", "word &", "tag[-2]", "tag=NOUNS", "real(word)", "model: cfr"])
def test_a_wrong_statement_changes_nothing(bench, tagger, statement):
    with pytest.raises(FeaturelangError):
        bench.state(statement)
    assert bench.spec == tagger and bench.undo() == "loading the data"


def test_settings_may_pass_through_a_state_that_cannot_train(bench):
    assert "would ignore" in bench.state("smoother: witten_bell").obstacle.message
    assert bench.state("model: hmm").obstacle is None
    assert bench.evaluate().accuracy > 0.5


@pytest.mark.parametrize(
    ("what", "left"),
    [
        ("2", "N := x\nx[1..3]\nN\n"),
        ("N", "N := x\npenalty: l2(2)\nx[1..3]\n"),
        ("penalty", "N := x\nx[1..3]\nN\n"),
        ("x[ 1..3 ]", "N := x\npenalty: l2(2)\nN\n"),
        ("x[2]", "N := x\npenalty: l2(2)\nN\nx[1]\nx[3]\n"),
    ],
)
def test_drop(what, left):
    bench = Workbench("N := x\npenalty: l2(2)\nx[1..3]\nN\n")
    bench.drop(what)
    assert bench.spec == left


def test_a_try_leaves_the_spec_and_agrees_with_what_keep_gives(bench, tagger, tagged):
    bench.dev(tagged)
    before, tried = bench.evaluate(), bench.attempt("suffix(word, 2)")
    assert bench.spec == tagger and tried.base.score == pytest.approx(before.accuracy)
    bench.keep()
    assert bench.evaluate().accuracy == pytest.approx(tried.variants[0].score)


def test_small_data_is_compared_in_folds_as_compare_would(bench, tagger, tagged, tokens):
    lines = "suffix(word, 2)\nshape(word)"
    found, direct = bench.attempt(lines), featurelang.compare(tagger, tagged, folds=5, tries=[lines])
    assert (found.folds, found.examples) == (5, len(tokens))
    assert found.variants[0].log_loss == pytest.approx(direct.variants[0].log_loss, rel=0.01)
    assert found.variants[0].change.low == pytest.approx(direct.variants[0].change.low, abs=0.005)


def test_more_data_is_compared_on_one_split(bench, monkeypatch):
    monkeypatch.setattr(data, "_ENOUGH_TO_SCORE", 100)
    found = bench.attempt("shape(word)")
    assert (found.folds, found.examples) == (None, bench.evaluate().examples)


def test_tuning_on_noise_keeps_the_penalty():
    chance, bench = random.Random(1), Workbench("label: y\nx\npenalty: l2(1000)")
    bench.load([{"x": f"v{chance.randrange(20)}", "y": chance.choice("ab")} for _ in range(300)])
    found = bench.tune()
    bench.keep()
    assert found.best is not found.base and found.clear_best is found.base and "l2(1000)" in bench.spec


def test_a_quick_try_says_so_and_can_be_confirmed(bench, tagged, monkeypatch):
    monkeypatch.setattr(trial, "_MANY_EXAMPLES", 100)
    assert not bench.attempt("word[1]").variants[0].quick  # Folds are fitted in full.
    monkeypatch.setattr(data, "_ENOUGH_TO_SCORE", 100)
    bench.load(tagged)
    quick, full = bench.attempt("suffix(word, 2)").variants[0], bench.confirm().variants[0]
    assert quick.quick and not full.quick and not bench.attempt("penalty: l2(2)").variants[0].quick
    assert quick.change.low < full.change.low < full.change.high < quick.change.high
    bench.state("suffix(word, 2)")
    assert "tolerance" not in bench.train().spec


def test_an_interrupted_job_changes_nothing(bench, tagger):
    class Impatient(Listener):
        def progress(self, stage, done, total, detail):
            if stage.lower() == "training":
                raise KeyboardInterrupt

    with listening(Impatient()), pytest.raises(KeyboardInterrupt):
        bench.attempt("shape(word)")
    assert bench.spec == tagger and bench.train().summary.converged


def test_a_saved_model_has_seen_all_the_data(bench, tagger, tagged, tokens, tmp_path):
    assert bench.train().summary.examples + bench.evaluate().examples == len(tokens)
    bench.save_model(tmp_path / "model")
    saved, direct = featurelang.load(tmp_path / "model").summary, featurelang.train(tagger, tagged).summary
    assert (saved.examples, saved.loss) == (len(tokens), pytest.approx(direct.loss, rel=2e-3))


def test_another_label_reads_the_data_again(bench):
    bench.drop("tag[-1]")
    bench.train()
    bench.state("label: prefix(tag, 1)")
    assert set(bench.train().labels) == set("ACDNPV")


def test_errors_agree_with_the_scores_and_explanations(bench):
    scores, found = bench.evaluate(), bench.errors(1000)
    assert found.total == len(found.worst) == round(scores.examples * (1 - scores.accuracy))
    assert sorted(found.worst, key=lambda one: -one.probability) == found.worst
    third, explained = found.worst[2], bench.explain_error(3)
    assert (explained.where, explained.label, explained.true) == (third.where, third.predicted, third.true)
    assert explained.fields["word"] == third.text


def test_count(bench, tokens):
    words, found = Counter(word.lower() for word, _ in tokens), bench.count("lower(word)")
    assert found.commonest[:3] == words.most_common(3)
    assert found.counts_of_counts[:4] == sorted(Counter(words.values()).items())[:4]


def test_pairs_of_words_are_counted_though_the_word_is_the_label():
    bench = Workbench("data: tokens\nW := lower(word)")
    bench.load("A b a b\na b\n")
    assert bench.count("W & W[1]").commonest[:2] == [("a & b", 3), ("b & END(1)", 2)]


def test_the_curve_doubles_the_data_and_ends_at_the_model(bench):
    with pytest.warns(featurelang.FeaturelangWarning, match="never saw"):
        points = bench.curve().points
    assert len(points) == 5 and points[0].examples * 10 < points[-1].examples
    assert points[0].score < points[-1].score == pytest.approx(bench.evaluate().accuracy)


def test_typed_examples_for_a_classifier():
    bench = Workbench("label: y\na\nb")
    bench.load([{"a": f"{y} {y}", "b": "0", "y": y} for y in "pq" * 10])
    assert [bench.predict(text)[0].label for text in ('"q q" 0', 'a="p p"')] == ["q", "p"]
    with pytest.raises(FeaturelangError, match="reads 2 fields, not 3"):
        bench.predict("q q 0")


def test_joint_constraints_need_no_data():
    bench = Workbench("model: joint")
    bench.state("domain: x in {a, b, d}")
    bench.state("P(x=a) = 0.8")
    assert [row["p"] for row in bench.state("P(x=a) = 0.5").model.table()] == pytest.approx([0.5, 0.25, 0.25])
    with pytest.raises(FeaturelangError):
        bench.state("P(x=b) = 0.7")
    assert bench.predict("x=b given x!=d").probability == pytest.approx(1 / 3)


def test_a_language_model_shows_its_least_likely_token():
    bench = Workbench("data: tokens\nmodel: ngram(2)\nsmoother: witten_bell")
    bench.load("a b c\n" * 30)
    bench.dev("a b c\na b a b c\n")
    (worst,) = bench.errors(1).worst
    assert (worst.before, worst.text, worst.after) == ("a b", "a", "b c")
    assert worst.probability == pytest.approx(dict(bench.predict("a b").next_words)["a"], rel=1e-4)


@pytest.mark.parametrize("write", [lambda x: str(x or "NA"), lambda x: f'"{x:,}.0"' if x else ""])
def test_a_field_that_becomes_a_number_is_read_as_training_reads_it(tmp_path, write):
    chance, spec = random.Random(0), "label: label\nkind\n"
    sizes = [None if row % 10 == 0 else chance.randrange(1, 2000) for row in range(200)]
    rows = [(chance.choice("ab"), x, "ny"[(x or 0) + chance.gauss(0, 200) > 1000]) for x in sizes]
    saved, clean = tmp_path / "saved.csv", tmp_path / "clean.csv"
    for path, spelt in ((saved, write), (clean, lambda x: str(x or ""))):
        lines = [("kind", "size", "label"), *((kind, spelt(x), label) for kind, x, label in rows)]
        path.write_text("".join(",".join(line) + "\n" for line in lines))

    def losses(path):
        compared = featurelang.compare(spec, path, dev=path, tries=["standard(size)"])
        bench = Workbench(spec)
        bench.load(path)
        tried = bench.attempt("standard(size)")
        bench.keep()
        assert list(bench.labels) == ["n", "y"]
        models = bench.train(), bench.save_model(tmp_path / "model")
        return [x.variants[0].log_loss for x in (compared, tried)] + [x.summary.loss for x in models]

    assert losses(saved) == pytest.approx(losses(clean), rel=1e-3)


def test_a_point_that_may_mark_thousands_is_refused_as_in_training(tmp_path):
    (path := tmp_path / "sizes.csv").write_text("size;label\n" + "1.200;y\n800;n\n" * 10)
    bench = Workbench("label: label\nbias")
    bench.load(path)
    with pytest.raises(FeaturelangError, match="marks thousands"):
        bench.state("standard(size)")


def test_data_that_comes_once_still_takes_a_number():
    bench = Workbench("label: y\nbias")
    bench.load({"x": str(n), "y": "ab"[n > 20]} for n in range(40))
    assert bench.attempt("standard(x)").variants[0].score > 0.9
