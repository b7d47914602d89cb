from pathlib import Path


def test_mix_and_prune(run):
    Path("other.txt").write_text("the bird sings\na bird sees the cat\n")
    run("train", "words.fl", "other.txt", "-o", "other.arpa")
    mixed = run.json("mix", "words.flm", "other.arpa", "--dev", "text.txt", "-o", "mixed.arpa")
    assert (
        mixed["details"]["weights"][0] > 0.9 and run.json("eval", "mixed.arpa", "other.txt")["unknown"] == 0
    )
    assert "0.25" in run("mix", "words.flm", "other.arpa", "--weights", "0.75,0.25", "-o", "mixed.flm").stdout
    assert run.json("prune", "mixed.arpa", "--size", 20, "-o", "small.flm")["features"] == 20
    assert run.json("prune", "mixed.flm", "--threshold", "1", "-o", "small.flm")["details"]["ngrams"][1] == 0
    assert "overwrite" in run.error("prune", "mixed.flm", "--size", 20, "-o", "mixed.flm")
    assert "only an n-gram" in run.error("mix", "words.flm", "tagger.flm", "--dev", "text.txt", "-o", "x.flm")
    assert "commas" in run("mix", "words.flm", "other.arpa", "--weights", "a", "-o", "x", status=2).stderr
