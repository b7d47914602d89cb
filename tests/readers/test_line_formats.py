"""The formats of CRFsuite, fastText and word/TAG text."""

import pytest

import featurelang
from featurelang.plugin import Request, read_all
from featurelang.runtime import DataError
from featurelang_readers import Crfsuite, FastText, Tagged
from reader_support import read, written

ITEMS = "B\tw=Ana\tcap\nO\tw=10\\:30\tlen:5\tcap\tcap:0.5\n\n\\:\tw=é\tlen:-1.5\nO\tw=Ana\n"


def test_values_and_escapes_of_attributes():
    text = "X\ta\\:b\tc:2\tc\td:x\nX\tc:-1\te\\\\:3\tf:0\nX\n"
    (table,) = read_all(Crfsuite(), text, Request())
    found = table.columns["attribute"]
    assert found.decode() == ["a:b", "c", "d:x", "c", "e\\"]
    assert (found.amounts.tolist(), found.offsets.tolist()) == ([1, 3, 1, -1, 3], [0, 3, 5, 5])


def test_crfsuite_data_gives_the_model_of_crfsuite(tmp_path):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    sequences = [
        ([{"w=Ana": 1, "cap": 1}, {"w=10:30": 1, "len": 5, "cap": 1.5}], ["B", "O"]),
        ([{"w=é": 1, "len": -1.5}, {"w=Ana": 1}], [":", "O"]),
    ]
    options = {"c2": 0.5, "feature.possible_states": True, "feature.minfreq": -99, "epsilon": 1e-9}
    trainer, tagger = pycrfsuite.Trainer(params=options, verbose=False), pycrfsuite.Tagger()
    for items, labels in sequences:
        for item, label in zip(items, labels, strict=True):
            trainer.append([item], [label])
    trainer.train(str(tmp_path / "model.crfsuite"))
    tagger.open(str(tmp_path / "model.crfsuite"))
    spec = "data: crfsuite\nmodel: maxent(pairs=all)\npenalty: l2(0.5)\nattribute"
    ours = featurelang.train(spec, ITEMS).predict_proba(ITEMS)
    for item, found in zip(sequences[0][0] + sequences[1][0], ours, strict=True):
        tagger.set([item])
        assert found == pytest.approx({label: tagger.marginal(label, 0) for label in "BO:"}, abs=5e-3)


@pytest.mark.parametrize("model", ["maxent", "crf\nlabel[-1]"])
def test_a_weight_counts_as_that_many_copies_of_its_sequence(model):
    first, second = (part.strip() + "\n\n" for part in ITEMS.split("\n\n"))
    spec, weighted = (
        f"data: crfsuite\npenalty: l2(1)\nattribute\nmodel: {model}\n",
        f"@weight:3\n{first}{second}",
    )
    ours = featurelang.train(spec + "weight: weight", weighted)
    assert ours.weights() == pytest.approx(featurelang.train(spec, 3 * first + second).weights(), abs=0.02)
    assert written(Crfsuite(), weighted, ("attribute",), "label").startswith("@weight:3\nP\tw=Ana")
    with pytest.raises(DataError, match=r"(?s)<text>:2: .*weight: weight"):
        featurelang.train(spec, weighted)


def test_fasttext_has_an_example_for_each_label():
    text = "__label__a __label__b two labels\nlast x__label__y __label__c\nnone\n"
    assert read(FastText(), text) == [
        ("a", "two labels"),
        ("b", "two labels"),
        ("c", "last x__label__y"),
        (None, "none"),
    ]
    assert read(FastText(prefix="#"), "#a b\n") == [("a", "b")]


def test_the_last_separator_starts_the_tag():
    assert read(Tagged(), "\t1/2/cd //sym\n\n./.\n") == [[("1/2", "cd"), ("/", "sym")], [(".", ".")]]
    assert read(Tagged(separator="_"), "a_b_X\n") == [[("a_b", "X")]]
    assert read(Tagged(), "add 1/2\n", ("word",), labelled=False) == [[("add",), ("1/2",)]]


@pytest.mark.parametrize(
    ("reader", "text", "expected"),
    [
        (Crfsuite(), "O\ta\tb:2\n\n\tc\n", "P\ta\tb:2\n\n\\:\tc\n"),
        (
            FastText(),
            "a\n\n__label__x __label__y b\n",
            "__label__P a\n\n__label__: __label__x __label__y b\n",
        ),
        (Tagged(), " a  1/2\n\nb/X\n", " a/P  1/2/:\n\nb/X/P\n"),
    ],
)
def test_predictions_are_written_in_the_format(reader, text, expected):
    assert written(reader, text, None, reader.schema.label, ("P", ":")) == expected


@pytest.mark.parametrize(
    ("reader", "line", "cause"),
    [
        (Crfsuite(), "O a b", "tabs must part"),
        (FastText(), "__label__ a b", "a label must follow"),
        (Tagged(), "a/X b", "'b' is not of the form word/TAG"),
    ],
)
def test_errors_name_the_line_and_the_cause(reader, line, cause):
    with pytest.raises(DataError, match=f"<text>:2: .*{cause}"):
        read(reader, f"\n{line}\n")


def test_independent_items_stream_without_blank_lines():
    text = f"O\t{'a' * 1000}\n" * 4000
    sizes = [table.size for table in read_all(Crfsuite(), text, Request(None, "label", False, False))]
    assert sum(sizes) == 4000 and max(sizes) < 2000
