import csv
import gzip
import math
import re
from pathlib import Path

import pytest

import featurelang
from featurelang.console.commands import cli


def test_train_saves_in_the_current_folder_and_says_so(run):
    Path("specs").mkdir()
    Path("topics.fl").rename("specs/news.v2.fl")
    shown = run("train", "specs/news.v2.fl", "topics.csv", "--test", "topics.csv").stdout
    assert re.search(r"saved to +news\.v2\.flm", shown) and "accuracy" in shown
    assert featurelang.load("news.v2.flm").predict({"text": "soup"}) == "food"


def test_train_json_has_the_loss_of_the_saved_weights(run):
    found = run.json("train", "topics.fl", "topics.csv", "--test", "topics.csv", "--set", "penalty: l2(0.5)")
    assert found["test"] == run.json("eval", "topics.flm", "topics.csv")
    weights = run.json("show", "topics.flm")["weights"]
    penalty = 0.5 * sum(weight**2 for weight in weights.values())
    assert found["loss"] == pytest.approx(60 * found["test"]["log_loss"] + penalty, rel=1e-4)
    assert found["features"] == 7 * 2
    assert len(found["trace"]) == found["iterations"]
    assert found["trace"][-1]["loss"] == pytest.approx(found["loss"], rel=1e-4)


def test_a_warm_start_begins_at_the_old_loss_and_may_replace_its_model(run):
    cold = run.json("train", "tagger.fl", "tagged.txt")
    warm = run.json("train", "tagger.fl", "tagged.txt", "--start", "tagger.flm", "-o", "tagger.flm")
    assert warm["iterations"] < cold["iterations"]
    assert warm["loss"] == pytest.approx(cold["loss"], rel=2e-3)
    assert featurelang.load("tagger.flm").summary.iterations == warm["iterations"]


def test_check_counts_features_only_with_data(run):
    assert "2 templates" in run("check", "tagger.fl").stdout
    assert run.json("check", "tagger.fl")["features"] is None
    found = run.json("check", "topics.fl", "topics.csv")
    assert found["templates"] == [{"template": "words(text)", "line": 2, "features": 14}]


def test_eval_by_an_expression(run):
    found = run.json("eval", "tagger.flm", "tagged.txt", "--by", "word = walk")
    assert found["by"]["yes"]["examples"] == Path("tagged.txt").read_text().count("walk")
    assert found["by"]["yes"]["examples"] + found["by"]["no"]["examples"] == found["examples"]


def test_an_infinite_perplexity_is_null(run):
    run("train", "words.fl", "text.txt", "--set", "smoother: mle")
    assert run.json("eval", "words.flm", "-", input="cat the\n")["perplexity"] is None


def test_another_format_and_encoding(run):
    Path("other.txt").write_bytes("x thé D\nx cat N\n".encode("latin-1"))
    assert "encoding=" in run.error("eval", "tagger.flm", "other.txt")
    reader = ("--set", 'data: columns(_, word, tag, encoding="latin-1")')
    assert run.json("eval", "tagger.flm", "other.txt", *reader)["examples"] == 2
    assert run("predict", "tagger.flm", "other.txt", *reader).stdout == "x thé D D\nx cat N N\n"
    assert run.json_lines("explain", "tagger.flm", "other.txt", *reader)[0]["fields"] == {"word": "thé"}
    assert "only data:" in run.error("eval", "tagger.flm", "tagged.txt", "--set", "penalty: none")


def test_classifier_predictions_keep_the_rows(run):
    text = 'id,text\n1,soup\n2,""\n3,"goal, team"\n'
    rows = list(csv.DictReader(run("predict", "topics.flm", input=text).stdout.splitlines()))
    assert [(row["id"], row["topic"]) for row in rows[::2]] == [("1", "food"), ("3", "sport")]
    found = run.json_lines("predict", "topics.flm", "-", input=text)
    assert [one["label"] for one in found] == [row["topic"] for row in rows]
    assert found[1]["probabilities"] == pytest.approx({"food": 0.5, "sport": 0.5})
    ranked = run.json_lines("predict", "topics.flm", "--best", 5, input=text)
    shares = {path["labels"][0]: path["probability"] for path in ranked[0]["paths"]}
    assert shares == pytest.approx(found[0]["probabilities"], abs=1e-5)


def test_a_gz_output_is_packed(run):
    run("predict", "tagger.flm", "-o", "out.txt.gz", input="the\n")
    assert gzip.decompress(Path("out.txt.gz").read_bytes()) == b"the D\n"


def test_marginals_are_sums_over_the_best_paths(run):
    text = "the\nwalk\n\nsees\n"
    assert run("predict", "tagger.flm", input=text).stdout.startswith("the D\nwalk N\n\nsees ")
    marginals = run.json_lines("predict", "tagger.flm", input=text)
    assert [one["sequence"] for one in marginals] == [0, 0, 1]
    paths = run.json_lines("predict", "tagger.flm", "--best", 100, input=text)[0]["paths"]
    assert len(paths) == 9
    for label, share in marginals[1]["probabilities"].items():
        assert sum(x["probability"] for x in paths if x["labels"][1] == label) == pytest.approx(
            share, abs=1e-5
        )
    first = run("predict", "tagger.flm", "--best", 2, input=text).stdout.splitlines()[0].split("\t")
    assert first[1:] == ["D", "N"] and float(first[0]) == pytest.approx(paths[0]["probability"], abs=1e-5)


def test_fixed_and_forbidden_labels(run):
    def labels(*options, text):
        return [one["label"] for one in run.json_lines("predict", "tagger.flm", *options, input=text)]

    assert labels(text="the N\nwalk _\n") == ["D", "N"]
    assert labels("--fixed", text="the N\nwalk _\n") == ["N", "V"]
    assert labels("--forbid", "D", "N", text="the\nwalk\n") != ["D", "N"]
    assert "<stdin>:2" in run.error("predict", "tagger.flm", "--fixed", input="the D\nwalk X\n")
    assert "no tag field" in run.error("predict", "tagger.flm", "--fixed", input="the\n")
    assert "no label 'X'" in run.error("predict", "tagger.flm", "--forbid", "D", "X", input="the\n")


def test_sentences_and_their_offsets(run):
    text = "We met Mr. Smith é came.  He left."
    assert run("predict", "splitter.flm", input=text).stdout == "We met Mr. Smith é came.\nHe left.\n"
    found = run.json_lines("predict", "splitter.flm", input=text)
    assert [text[one["start"] : one["end"]] for one in found] == ["We met Mr. Smith é came.", "He left."]


def test_sentence_scores_give_the_perplexity(run):
    text = "the cat sees\n\na  dog\n"
    lines = [line.split("\t") for line in run("predict", "words.flm", input=text).stdout.splitlines()]
    assert [line[0] for line in lines] == text.splitlines() and lines[1] == [""]
    scores = [one["log_probability"] for one in run.json_lines("predict", "words.flm", input=text)]
    assert scores[1] is None and float(lines[0][1]) == pytest.approx(scores[0], abs=1e-4)
    perplexity = run.json("eval", "words.flm", "-", input=text)["perplexity"]
    assert math.exp(-(scores[0] + scores[2]) / 7) == pytest.approx(perplexity, rel=1e-5)


def test_next_words_and_samples(run):
    assert set(run.json("predict", "words.flm", "--next", 2, input="\n")["next"]) == {"the", "a"}
    options = ("sample", "words.flm", "--count", 8, "--prefix", "the cat", "--seed")
    sampled = run(*options, 1).stdout.splitlines()
    assert len(sampled) == 8 and all(line.startswith("the cat") for line in sampled)
    assert [one["text"] for one in run.json_lines(*options, 1)] == sampled
    assert run(*options, 2).stdout.splitlines() != sampled


def test_a_prefix_of_characters_keeps_its_last_space(run):
    run("train", "words.fl", "text.txt", "--set", "data: characters", "--set", "smoother: mle")
    assert run("sample", "words.flm", "--prefix", "a ", "--length", 1).stdout[:2] == "a "
    assert " " not in run.json("predict", "words.flm", "--next", 3, input="a \n")["next"]


@pytest.mark.parametrize("model", ["topics", "tagger", "words", "splitter"])
@pytest.mark.parametrize("options", [(), ("--json",)])
def test_no_input_gives_no_output(run, model, options):
    assert run("predict", f"{model}.flm", *options, input="").stdout == ""


def test_margins_add_up_to_the_log_odds(run):
    text = "text,topic\nsoup salt,food\nsoup goal bread,sport\ngoal,food\n"
    found = run.json("explain", "topics.flm", "-", "--errors", "--limit", 1, input=text)
    assert (found["where"], found["label"], found["true"]) == ("<stdin>:3", "food", "sport")
    odds = math.log(found["probability"] / found["rival_probability"])
    assert sum(reason["margin"] for reason in found["reasons"]) == pytest.approx(odds, abs=1e-4)
    assert "first 20" in run("explain", "topics.flm", "topics.csv").stderr


def test_show_and_export_list_the_same_weights(run, monkeypatch):
    monkeypatch.setattr("featurelang.console.commands.inspecting._WEIGHTS_AT_ONCE", 4)
    weights = run.json("show", "tagger.flm")["weights"]
    run("export", "tagger.flm", "weights.csv")
    rows = csv.DictReader(Path("weights.csv").read_text().splitlines())
    assert {row["feature"]: float(row["weight"]) for row in rows} == pytest.approx(weights)
    assert list(run.json("show", "tagger.flm", "--top", 3)["weights"]) == list(weights)[:3]
    assert next(iter(weights)) in run("show", "tagger.flm", "--top", 1).stdout


def test_an_exported_arpa_file_is_a_model(run):
    assert run.json("export", "words.flm", "words.arpa")["bytes"] == Path("words.arpa").stat().st_size
    ours, arpa = (run.json("eval", name, "text.txt")["perplexity"] for name in ("words.flm", "words.arpa"))
    assert arpa == pytest.approx(ours, rel=1e-4)
    run("train", "words.fl", "text.txt", "-o", "direct.arpa.gz")
    assert gzip.decompress(Path("direct.arpa.gz").read_bytes()) == Path("words.arpa").read_bytes()
    assert run.json("show", "words.flm")["details"]["vocabulary"] == 8 + 2
    assert "ngram" in run("show", "words.arpa").stdout


def test_a_converted_template_trains(run):
    run("convert", "-", "--columns", "word,tag", "-o", "crfpp.fl", input="U0:%x[0,0]\nU1:%x[1,0]\nB\n")
    assert "word[0..1]" in Path("crfpp.fl").read_text()
    assert run.json("train", "crfpp.fl", "tagged.txt", "--test", "tagged.txt")["test"]["accuracy"] == 1
    assert "columns(col0, col1, label)" in run.json("convert", "-", "--columns", 3, input="B\n")["spec"]


def test_compare(run):
    options = ("compare", "tagger.fl", "tagged.txt", "--folds", 3, "--ablate", "--try", "word[-1]")
    found = run.json(*options)
    assert [one["statement"] for one in found["variants"]] == ["word[-1]", "word", "tag[-1]"]
    assert re.search(r"without tag\[-1\] +\d+\.\d\d +-\d+\.\d\d\*", run(*options).stdout)
    assert "--folds" in run.error("compare", "tagger.fl", "tagged.txt")


def test_plugins_lists_options(run):
    (found,) = run.json("plugins", "ngram")["plugins"]
    assert (found["kind"], found["options"][0]["name"]) == ("model", "n")
    assert "Did you mean lbfgs?" in run.error("plugins", "lbgfs")


@pytest.mark.parametrize(
    "command",
    [
        "train words.fl text.txt --test text.txt",
        "check tagger.fl tagged.txt",
        "eval tagger.flm tagged.txt --by word",
        "explain tagger.flm tagged.txt",
        "show tagger.flm",
        "show words.flm",
        "plugins",
        *(f"{name} --help" for name in cli.commands),
    ],
)
def test_output_fits_80_columns(run, command):
    lines = run(*command.split()).stdout.splitlines()
    assert lines and all(len(line) <= 80 and line == line.rstrip() for line in lines)


def test_the_manual_has_every_command_and_option():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    for name, command in cli.commands.items():
        assert f"`{name}" in manual
        for option in command.params:
            assert option.param_type_name == "argument" or any(f"`{x}" in manual for x in option.opts), option


def test_the_repl_starts_with_or_without_a_command(run):
    assert "words(text)" in run("repl", "topics.fl", "topics.csv", input=":spec\n").stdout
    assert "words(text)" in run(input=":load topics.fl\n:spec\n").stdout
    run(input=":nonsense\n", status=2)


def test_scores_by_what_the_model_never_learnt(run):
    Path("new.txt").write_text("the D\nemu N\nsees V\n")
    Path("birds.txt").write_text("emu\n")
    unknown = ("eval", "tagger.flm", "new.txt", "--by", "frequency(word) = 0")
    assert "--training" in run.error(*unknown)
    listed = (*unknown[:-1], 'word in lines("birds.txt")')
    for found in (run.json(*unknown, "--training", "tagged.txt"), run.json(*listed)):
        assert {value: own["examples"] for value, own in found["by"].items()} == {"no": 2, "yes": 1}


def test_a_language_model_has_the_key_accuracy_and_no_value(run):
    assert run.json("eval", "words.flm", "text.txt")["accuracy"] is None


def test_show_keeps_long_lines_of_the_spec_whole(run):
    members = ", ".join(f"word{number}" for number in range(30))
    spec = f"# {'a long comment ' * 12}ends\nlabel: topic\nwords(text) & !(words(text) in {{{members}}})\n"
    Path("long.fl").write_text(spec)
    run("train", "long.fl", "topics.csv")
    assert run("show", "long.flm").stdout.startswith(spec)
