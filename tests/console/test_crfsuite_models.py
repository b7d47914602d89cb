"""CRFsuite's models and data files at the command line."""

from pathlib import Path

import pycrfsuite
import pytest

from featurelang.sklearn import Tagger

X = [[{"w": "the", "n": 0.5}, {"w": "dog"}], [{"w": "dog"}, {"w": "runs", "n": 2}]]
Y = [["D", "N"], ["N", "V"]]
ITEMS = "D\tw\\:the\tn:0.5\nN\tw\\:dog\n\nN\tw\\:dog\nV\tw\\:runs\tn:2\n"


@pytest.mark.parametrize("name", ["dicts.flm", "dicts.crfsuite"])
def test_a_model_of_dicts_reads_data_files(run, name):
    Tagger(c2=0.01, model_filename=name).fit(X, Y)
    Path("items.txt").write_text(ITEMS)
    Path("new.txt").write_text(ITEMS.replace("N\t", "\t"))
    assert run("predict", name, "new.txt").stdout == ITEMS
    assert run.json("eval", name, "items.txt")["accuracy"] == 1
    assert 'attribute="w:dog"' in run("explain", name, "items.txt").stdout
    assert 'attribute="w:dog" & label=N' in run.json("show", name)["weights"]


def test_train_and_export_write_for_crfsuite(run):
    Path("items.txt").write_text(ITEMS)
    Path("items.fl").write_text("data: crfsuite\nmodel: crf\nattribute\nlabel[-1] & label[-1] != START(1)\n")
    run("train", "items.fl", "items.txt", "-o", "trained.crfsuite")
    run("train", "items.fl", "items.txt")
    run("export", "items.flm", "exported.crfsuite")
    assert Path("trained.crfsuite").read_bytes() == Path("exported.crfsuite").read_bytes()
    tagger = pycrfsuite.Tagger()
    tagger.open("exported.crfsuite")
    assert list(map(tagger.tag, X)) == Y
