"""What auto takes a file and its fields for."""

import gzip
import json
import random
from pathlib import Path

import pytest

from featurelang import FeaturelangError
from featurelang.automatic.survey import survey
from featurelang.model import Recipe

EXAMPLES = Path(__file__).parents[2] / "examples"


def looked_at(data, *settings):
    return survey(Recipe.of("", settings), data, None)


def kinds(found):
    return {one.name: one.kind for one in found.outline.fields}


def written(folder, name, text):
    (folder / name).write_text(text, "utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("name", "reader", "label", "job"),
    [
        ("categories/intents-train.csv", "csv", "category", "classify"),
        ("categories/documents-train.jsonl", "jsonl", "label", "classify"),
        ("chunking/train.txt", "columns(word, column2, label)", "label", "tag"),
        ("entities/train.jsonl", "entities", "entity", "tag"),
        ("induction/train.txt", "columns(column1, column2, column3, column4, label)", "label", "classify"),
        ("intents/train.jsonl", "jsonl", "intents", "multilabel"),
        ("segments/train.txt", "segments", "place", "tag"),
        ("sentences/train.txt", "boundaries", "b", "boundaries"),
        ("tagging/train.conllu", "conllu", "upos", "tag"),
    ],
)
def test_each_kind_of_example_is_recognised_however_it_was_saved(name, reader, label, job, tmp_path):
    resaved = tmp_path / f"{Path(name).name}.gz"
    text = (EXAMPLES / name).read_text("utf-8")
    resaved.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    for path in (EXAMPLES / name, resaved):
        found = looked_at(path)
        assert (found.settings["data"], found.outline.label, found.outline.job) == (reader, label, job)


LISTS = [{"tokens": ["Ana", "left"][:n] * 2, "ner_tags": ["B-PER", "O"][:n] * 2} for n in (1, 2, 2)]
MESSAGES = "".join(f"{'ham' if n % 2 else 'spam'}\tthis is message number {n}\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "text", "reader", "job"),
    [
        ("a.txt", "__label__a good film\n__label__b bad film\n", "fasttext", "classify"),
        ("a.txt", "__label__a __label__c good film\n__label__b bad film\n", "fasttext", "multilabel"),
        ("a.txt", "The/D dog/N ran/V\nA/D cat/N sat/V\n", "tagged", "tag"),
        ("a.txt", "N\tw=dog\tp=the\nV\tw=ran\tp=dog\n\nN\tw=cat\tp=a\n", "crfsuite", "tag"),
        ("a.tsv", "Ana\tB-PER\nleft\tO\nus\tO\n\nLi\tB-PER\n", "columns(word, label)", "tag"),
        ("a.jsonl", "\n".join(map(json.dumps, LISTS)), "jsonl(lists=true)", "tag"),
        ("a.data", "x,label\n1,a\n2,b\n3,a\n", "csv", "classify"),
        ("no-header", MESSAGES, "csv(column1, column2)", "classify"),
    ],
)
def test_other_formats(name, text, reader, job, tmp_path):
    found = looked_at(written(tmp_path, name, text))
    assert (found.settings["data"], found.outline.job) == (reader, job)


def test_a_treebank_is_tagged_from_its_words_alone():
    assert kinds(looked_at(EXAMPLES / "tagging/train.conllu")) == {"form": "token"}


def test_python_tuples_need_no_names():
    assert looked_at([("a good film", "+"), ("a bad film", "-"), ("so good", "+")]).outline.job == "classify"
    assert looked_at([[("Ana", "N"), ("left", "V")], [("Li", "N"), ("ran", "V")]]).outline.job == "tag"


def customers(size=300):
    chance = random.Random(0)
    for number in range(size):
        label = chance.choice(["stays", "leaves"])
        yield {
            "row": number,
            "code": f"{chance.getrandbits(64):x}",
            "customer_id": chance.getrandbits(20),
            "age": chance.randint(18, 90),
            "income": chance.choice([chance.randint(1, 10**6)] * 30 + ["?"]),
            "zip": chance.choice(["01234", "04321", "09876"]),
            "note": " ".join(chance.choices(["slow", "dear", "kind", "late", "fine", "new"], k=6)),
            "town": "".join(chance.choices("abcdefgh", k=6)),
            "products": chance.sample(["tv", "web", "phone"], 2),
            "embedding": [chance.random(), chance.random()],
            "country": "NL",
            "status": label.upper()[:2],
            "refund": chance.random() + (label == "leaves"),
            "left_on": f"day {chance.randrange(10**6)}" if label == "leaves" else None,
            "label": label,
        }


def test_fields_get_their_kinds_and_identifiers_and_leaks_are_left_out():
    found = looked_at(list(customers()))
    assert list(kinds(found).values()) == ["number", "number", "category", "text", "token", "list", "vector"]
    assert found.left_out == {
        **dict.fromkeys(["row", "code", "customer_id"], "identifiers"),
        "country": "the same in every example",
        **dict.fromkeys(["status", "refund", "left_on"], "giving the label away"),
    }
    assert "Left out, as giving the label away: status, refund, left_on." in found.description


def test_a_file_that_is_sorted_by_label_has_no_leak_for_that():
    rows = [{"size": n % 12 + 0.5, "shade": n % 3, "label": "ab"[n >= 120]} for n in range(240)]
    assert not looked_at(rows).left_out


def test_an_unclear_label_is_asked_for():
    rows = [{"sky": "ab"[n % 2], "wind": "cde"[n % 3], "rain": "fg"[n % 5 > 1]} for n in range(60)]
    with pytest.raises(FeaturelangError, match=r"(?s)not clear which field.*--set 'label: .*sky, wind, rain"):
        looked_at(rows)
    assert list(kinds(looked_at(rows, "label: rain"))) == ["sky", "wind"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%PDF-1.4\n...", "a PDF document"),
        (bytes(range(256)) * 4, "binary data"),
        (b"", "empty"),
        (b"def main():\n    return 1 + 2 + 3\nimport os, sys, re\n", "does not look like labelled data"),
        (b"text,label\nso good,yes\nvery good,yes\nall good,yes\n", "label"),
        (b"label\nyes\nno\nyes\n", "does not look like labelled data"),
    ],
)
def test_data_that_cannot_be_learnt_from_gets_a_clear_error(content, message, tmp_path):
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(FeaturelangError, match=message):
        looked_at(tmp_path / "data")
