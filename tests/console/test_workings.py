from pathlib import Path


def test_a_table_of_weights_starts_training_and_explain_shows_the_normaliser(run):
    Path("mine.csv").write_text("feature,weight\nwords(text)=goal & topic=sport,1\n")
    Path("hand.fl").write_text("label: topic\nwords(text)\noptimizer: lbfgs(iterations=0)\n")
    Path("one.csv").write_text("text\ngoal\n")
    run("train", "hand.fl", "topics.csv", "--start", "mine.csv")
    assert "normaliser 1.3133 3.7183 1.0000" in " ".join(run("explain", "hand.flm", "one.csv").stdout.split())
    assert run.json("explain", "hand.flm", "one.csv")["scores"] == {"food": 0, "sport": 1}


def test_explain_shows_an_ngram_models_steps(run):
    Path("new.txt").write_text("zzz\n")
    shown = run("explain", "words.flm", "new.txt").stdout
    assert "back-off(<s>)" in shown and "P(<unk>)" in shown


def test_show_gives_the_mutual_information_of_two_fields(run):
    Path("two.fl").write_text(
        "model: joint\ndomain: x in {a, b} & y in {u, v}\nP(x=a, y=u) = .5\nP(x=b, y=v) = .5"
    )
    assert "run to infinity" in run("train", "two.fl").stderr
    assert "I(x; y) 0.693147 nats (1.000000 bits)" in " ".join(run("show", "two.flm").stdout.split())
