"""What auto takes a file and its fields for."""

import gzip
import json
import random
from pathlib import Path

import pytest

import featurelang
from featurelang import FeaturelangError, FeaturelangWarning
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
TOKENS = [(n // 3, f"w{n % 11}", ["B-PER", "O", "O"][n % 3]) for n in range(30)]


def rows_of(form, between=""):
    return "".join(form.format(*row) + "\n" + between * (n % 3 == 2) for n, row in enumerate(TOKENS))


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
        ("a.csv", "sentence_id,word,tag\n" + rows_of("{},{},{}"), "csv(by=sentence_id)", "tag"),
        ("a.bio", rows_of("{2}\t{1}", "\n"), "columns(label, word)", "tag"),
        ("a.tsv", "token\ttag\n" + rows_of("{1}\t{2}", "\n"), 'columns(word, label, missing="tag")', "tag"),
        ("a.csv", "Monthly report\n\nx,label\n1,a\n2,b\n3,a\n", "csv", "classify"),
    ],
)
def test_other_formats(name, text, reader, job, tmp_path):
    found = looked_at(written(tmp_path, name, text))
    assert (found.settings["data"], found.outline.job) == (reader, job)


def test_a_sentence_number_on_first_words_only_is_no_input(tmp_path):
    lines = (f"{f'Sentence: {at}' * (tag != 'O')},{word},{tag}\n" for at, word, tag in TOKENS)
    found = looked_at(written(tmp_path, "a.csv", "Sentence #,Word,Tag\n" + "".join(lines)))
    assert len(found.table.starts) == 11 and kinds(found) == {"Word": "token"}


def test_spans_without_sequences_draw_a_warning(tmp_path):
    with pytest.warns(FeaturelangWarning, match="no sequences"):
        looked_at(written(tmp_path, "a.csv", "word,tag\n" + rows_of("{1},{2}")))


@pytest.mark.parametrize(
    ("cells", "label"),
    [
        (["a|b", "b|c", "c|a", "a", "b"], 'split(label, "|")'),
        (["a, b", "b, c", "c, a", "a"], "split(label)"),
        (["sport|golf", "sport|polo", "news|home", "news|golf"], "label"),
    ],
)
def test_several_labels_in_a_cell_are_told_from_a_hierarchy(cells, label):
    rows = [{"text": f"some more text {n}", "label": cell} for n, cell in enumerate(cells * 10)]
    assert looked_at(rows).outline.label == label


@pytest.mark.parametrize("form", ["${:,}.50", "{}%", "{},5", "{:,}.5"])
def test_amounts_are_numbers_however_they_are_written(form, tmp_path):
    sizes = [n * 37 % 100 * 20 for n in range(100)]
    lines = "".join(f"{form.format(size)};{'high' if size >= 1000 else 'low'}\n" for size in sizes)
    found = featurelang.auto(written(tmp_path, "a.csv", f"size;label\n?;low\n{lines}"), steps=0)
    assert found.fields == {"size_number": "number"} and found.score > 0.9


def test_the_parts_of_a_date_are_learnt_from():
    days = [(2000 + n % 23, n % 12 + 1, n % 25 + 1) for n in range(200)]
    for form in ("{}-{:02}-{:02}", "{2}/{1}/{0} 09:30"):
        found = featurelang.auto([{"on": form.format(*x), "label": "ab"[x[1] > 6]} for x in days], steps=0)
        assert found.fields == {"on": "date"} and found.score > 0.9


@pytest.mark.parametrize(("text", "label"), [("text", "bias"), ("bias", "label"), ("position", "label")])
def test_a_field_may_have_the_name_of_a_function(text, label, tmp_path):
    lines = "".join(f"a {'good' if n % 2 else 'bad'} film no. {n},{'-+'[n % 2]}\n" for n in range(40))
    data = written(tmp_path, "a.csv", f"{text},{label}\n{lines}")
    found = featurelang.auto(data, steps=0)
    assert found.score == 1 and featurelang.train(found.spec, data).weights() == found.model.weights()


def test_a_label_that_never_recurs_is_refused():
    with pytest.raises(FeaturelangError, match="price has 50 different values in 50 examples"):
        looked_at([{"rooms": n % 4, "price": n * 1.5} for n in range(50)], "label: price")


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
        (b"Some prose, in one long line. " * 99, "does not look like labelled data"),
        (b"HUM who is that man ?\nLOC where is it ?\n" * 30, "a label, a space and a text"),
        (b"label\nyes\nno\nyes\n", "does not look like labelled data"),
    ],
)
def test_data_that_cannot_be_learnt_from_gets_a_clear_error(content, message, tmp_path):
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(FeaturelangError, match=message):
        looked_at(tmp_path / "data")
