"""Sentence splitting in scripts other than English."""

import json
import random
from pathlib import Path

import pytest

import featurelang
from featurelang.plugin import Request
from featurelang.table import Source
from featurelang_readers import Boundaries
from reader_support import read, written

EXAMPLE = Path(__file__).parents[2] / "examples/sentences/any_script.fl"
CONTEXT = ("token", "sign", "pref", "suff", "prev", "next")


def split(text, method="write", **options):
    return written(Boundaries(**options), text, ("sign",), "b", ("yes",), method).splitlines()


@pytest.mark.parametrize(
    ("space", "sentences"),
    [
        (" ", ["वह गया।", "क्या?", "ठीक॥", "ماذا؟", "ہاں۔", "ሰላም።", "Well…", "so"]),
        (
            "",
            [
                "他说：“好。”",
                "“走吗？！”",
                "真的!",
                '"对。"',
                '"是。"',
                "值3.5元。",
                "「はい。」",
                "𑀓𑁇",
                "完",
            ],
        ),
        (" ", ["« Il part. »", "« Où ?\u00a0»", "Ici !", "„Ja…“", "»Nein.«", "Fin"]),
    ],
)
def test_raw_text_is_cut_where_training_had_its_lines(space, sentences):
    raw = space.join(sentences)
    assert split(raw) == sentences
    assert [raw[x["start"] : x["end"]] for x in map(json.loads, split(raw, "write_json"))] == sentences
    assert read(Boundaries(), raw, CONTEXT, labelled=False) == read(Boundaries(), sentences, CONTEXT)


def test_the_signs_and_the_cutting_can_be_chosen():
    assert split("α; β. γ", signs=";") == ["α;", "β. γ"]
    assert split("好。走。 « a. » b", at_whitespace=True) == ["好。走。", "« a.", "» b"]
    with pytest.raises(ValueError, match="signs must"):
        Boundaries(signs=". !")


def test_only_whitespace_changes_in_any_text():
    chance = random.Random(0)
    for _ in range(500):
        text = "".join(chance.choices('。….!好a»”“") \n\u00a0😀𑁇', k=chance.randrange(25)))
        spans = [
            text[x["start"] : x["end"]] for x in map(json.loads, filter(None, split(text, "write_json")))
        ]
        assert (
            "".join("".join(spans).split()) == "".join(text.split()) == "".join("".join(split(text)).split())
        )


@pytest.mark.parametrize("chunk", [8, 1 << 20])
def test_an_end_with_no_sign_counts_as_missed(chunk, monkeypatch):
    model = featurelang.train("data: boundaries\npref", "好。\nMr. Li left.\n" * 9)
    monkeypatch.setattr("featurelang_readers.text.boundaries._CHUNK", chunk)
    text = "Title\nNo sign\n\n好。\nHeading\nHe left. Mr. Li left.\n好。\n\nNone\nhere\n"
    found = model.evaluate(text)
    assert (found.precision, found.recall) == pytest.approx((2 / 3, 2 / 5))
    compared = featurelang.compare(model.spec, "好。\nMr. Li left.\n" * 9, dev=text)
    assert (compared.metric, compared.base.score) == ("f1", pytest.approx(found.f1))


@pytest.mark.parametrize("language", ["hi", "zh"])
def test_hindi_and_chinese(corpora, language):
    model = featurelang.train(EXAMPLE, corpora / f"sentences/{language}.train.txt")
    assert model.evaluate(corpora / f"sentences/{language}.test.txt").f1 >= 0.97


def test_notes_for_scoring_are_no_fields():
    (table,) = Boundaries().read(Source.of_text("It is No. 1.\nSo it is.\n"), Request(label="b"))
    assert table.notes and table.field_names == Boundaries.schema.fields
