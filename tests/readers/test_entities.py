"""Documents with offsets: each tool's export, bad annotations, and entities in any text."""

import json
import random
import unicodedata
import warnings
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import featurelang
from featurelang.console.commands import cli
from featurelang.model import Recipe, load_bytes, read_labelled
from featurelang.table import Source

SPEC = "data: entities\nmodel: crf\npenalty: l2(0.01)\nword\nshape(word)\nspace\nentity[-1]\n"
DOCUMENTS = [
    ("😀 Zoë Obi joined Acme.", [(2, 9, "PER"), (17, 21, "ORG")]),
    ("nothing\r\nhere", []),
    ("Acme, Zoë", [(0, 4, "ORG"), (6, 9, "PER")]),
]
WORDS = ["😀", "Zoë", "Obi", "joined", "Acme", ".", "nothing", "here", "Acme", ",", "Zoë"]
LABELS = ["O", "B-PER", "I-PER", "O", "B-ORG", "O", "O", "O", "B-ORG", "O", "B-PER"]


def objects(spans, keys=("start", "end", "label")):
    return [dict(zip(keys, span, strict=True)) for span in spans]


def task(text, spans):
    values = [{"start": a, "end": b, "text": text[a:b], "labels": [kind]} for a, b, kind in spans]
    results = [{"type": "labels", "value": value} for value in values]
    results.append({"type": "choices", "value": {"choices": ["news"]}})
    cancelled = {"was_cancelled": True, "result": [{"value": {"start": 0, "end": 1, "labels": ["X"]}}]}
    return {"id": 1, "data": {"text": text}, "annotations": [cancelled, {"result": results}]}


EXPORTS = {
    "prodigy": lambda text, spans: (
        {"text": text, "answer": "accept"} | ({"spans": objects(spans)} if spans else {})
    ),
    "spacy": lambda text, spans: {"text": text, "ents": objects(spans), "spans": {}},
    "old spacy": lambda text, spans: [text, {"entities": spans}],
    "doccano": lambda text, spans: {"id": 1, "text": text, "label": spans},
    "doccano labels": lambda text, spans: {"text": text, "labels": spans},
    "doccano relations": lambda text, spans: {
        "text": text,
        "label": ["news"],
        "entities": objects(spans, ("start_offset", "end_offset", "label")),
    },
    "as typed": lambda text, spans: {"text": text, "label": [[str(a), b / 1, f" {x}"] for a, b, x in spans]},
    "label studio": task,
}


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def prodigy(documents):
    return lines({"text": text, "spans": objects(spans)} for text, spans in documents)


def read(data, spec=SPEC):
    table = read_labelled(Recipe.of(spec), data, training=True)
    return {name: column.decode() for name, column in table.columns.items()} | {
        "starts": table.starts.tolist()
    }


def predicted(model, folder, *arguments, given=None):
    model.save(folder / "m.flm")
    done = CliRunner().invoke(cli, ["predict", str(folder / "m.flm"), *map(str, arguments)], input=given)
    assert done.exit_code == 0, done.output
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


@pytest.fixture(scope="module")
def model():
    return load_bytes(bytes(featurelang.train(SPEC, prodigy(DOCUMENTS))))


@pytest.mark.parametrize("tool", EXPORTS)
@pytest.mark.parametrize("form", [lines, json.dumps, lambda x: json.dumps(x, indent=1), list])
def test_each_export_gives_the_same_examples(tool, form):
    found = read(form([EXPORTS[tool](*document) for document in DOCUMENTS]))
    assert (found["word"], found["entity"], found["starts"]) == (WORDS, LABELS, [0, 6, 8, 11])
    assert "".join(value[0] for value in found["space"]) == "yyyynnynnyn"


def test_a_frame_and_a_large_file_give_the_same_examples(monkeypatch):
    frame = pd.DataFrame([{"text": text, "spans": objects(spans)} for text, spans in DOCUMENTS])
    assert read(frame)["entity"] == LABELS
    monkeypatch.setattr("featurelang_readers.spans.entities.chunk_size", lambda request: 16)
    assert read(json.dumps([EXPORTS["old spacy"](*x) for x in DOCUMENTS], indent=1))["entity"] == LABELS


def test_a_brat_folder_keeps_its_line_ends(tmp_path, model):
    folder = tmp_path / "brat"
    folder.mkdir()
    (folder / "a.txt").write_bytes("here\r\nZoë Obi\r\njoined Acme".encode())
    notes = "T1\tPER 6 13\tZoë Obi\r\nR1\tAt Arg1:T1 Arg2:T2\r\n"
    notes += "T2\tORG 22 26\tAcme\r\nT3\tX 0 4;15 21\there joined\r\n"
    (folder / "a.ann").write_bytes(notes.encode())
    (folder / "b.txt").write_text("not annotated yet")
    with pytest.warns(featurelang.FeaturelangWarning, match=r"(?s)a\.ann:4.*several parts"):
        assert read(folder)["entity"] == ["O", "B-PER", "I-PER", "O", "B-ORG"]
    first, second = predicted(model, tmp_path, folder)
    assert [(x["start"], x["end"]) for x in first["entities"]] == [(6, 13), (22, 26)]
    assert second["name"] == "b.txt"


@pytest.mark.parametrize(("mark", "line_end"), [("\ufeff", "\n"), ("", "\r\n"), ("\ufeff", "\r\n")])
def test_a_brat_text_may_be_saved_again_on_windows(tmp_path, mark, line_end):
    (tmp_path / "a.txt").write_bytes(f"{mark}Zoë joined{line_end}Acme".encode())
    (tmp_path / "a.ann").write_bytes("T1\tPER 0 3\tZoë\n T2\tORG 11 15\tAcme\n".encode())
    assert read(tmp_path)["entity"] == ["B-PER", "O", "B-ORG"]


def test_a_strange_brat_line_is_not_passed_over(tmp_path):
    (tmp_path / "a.txt").write_text("Acme")
    (tmp_path / "a.ann").write_text("1\tORG 0 4\tAcme\n")
    with pytest.raises(featurelang.FeaturelangError, match="no brat annotation"):
        read(tmp_path)


def test_only_accepted_documents_are_learnt():
    records = [
        {"text": "Acme", "spans": objects([(0, 4, "ORG")]), "answer": x}
        for x in ("reject", "accept", "ignore")
    ]
    assert read(lines([*records, {"data": {"text": "later"}, "annotations": []}]))["word"] == ["Acme"]


@pytest.mark.parametrize(
    ("span", "fault"),
    [
        ({"start": 1, "end": 4}, "cuts the token 'Acme'"),
        ({"start": 0, "end": 3}, "cuts the token 'Acme'"),
        ({"start": 5, "end": 9}, "between tokens"),
        ({"start": 6, "end": 9}, "overlaps another"),
        ({"start": 6, "end": 99}, "outside the text"),
        ({"start": -1, "end": 4}, "outside the text"),
        ({"start": 4, "end": 4}, "is empty"),
        ({"start": 4, "end": 5, "text": "Zoë"}, "should be 'Zoë'"),
    ],
)
def test_a_bad_annotation_is_reported_and_missed(model, span, fault):
    bad = {
        "text": "Acme, Zoë Obi",
        "spans": [span | {"label": "NEW"}, *objects([(0, 4, "ORG"), (6, 13, "PER")])],
    }
    with pytest.warns(featurelang.FeaturelangWarning, match=f"(?s)<text>:4.*{fault}"):
        scores = model.evaluate(prodigy(DOCUMENTS) + lines([bad]))
    assert (scores.precision, scores.recall, scores.span_types["NEW"].support) == (1, 6 / 7, 1)


def test_a_miss_counts_in_the_slice_of_its_first_token(model):
    bad = [("Acme, Zoë Obi", [(0, 4, "ORG"), (7, 13, "PER")])]
    with pytest.warns(featurelang.FeaturelangWarning, match="cuts the token"):
        scores = model.evaluate(prodigy(bad), by="word")
    assert {word: x.spans for word, x in scores.by.items()} == {"Acme": 1, ",": 0, "Zoë": 1, "Obi": 0}
    assert scores.by["Zoë"].recall == 0


def test_misses_count_in_folds_and_every_line_is_named():
    documents = [(f"{text} {n}", [*spans, (0, 99, "PER")]) for n in range(5) for text, spans in DOCUMENTS]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = featurelang.compare(SPEC, prodigy([*documents, ("", [(0, 1, "PER")])]), folds=3)
    assert found.base.score == pytest.approx(2 * 20 / (20 + 36))
    assert any("<text>:11, 12, 13, 14, 15, 16" in str(one.message) for one in caught)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('{"body": "Acme", "spans": []}', "has no text"),
        ('{"text": "Acme", "spans": [{"start": 0.5, "end": 4, "label": "ORG"}]}', "whole numbers"),
        ('{"text": "Acme", "spans": [{"start": 0, "end": 4}]}', "and a label"),
        ('{"text": "Acme", "names": [[0, 4, "ORG"]]}', "no document has annotations"),
        ("Acme hires", "not a JSON object"),
    ],
)
def test_what_is_no_annotated_document_is_refused(data, message):
    with pytest.raises(featurelang.FeaturelangError, match=message):
        read(data)


def test_the_model_keeps_its_own_pattern():
    spec = SPEC.replace("entities", r'entities(pattern="(\w+)(-\w+)*|")')
    own = load_bytes(bytes(featurelang.train(spec, [("at Jean-Luc!", [[3, 11, "PER"]])])))
    assert own.predict(["at, Jean-Luc"]) == [["O", "B-PER"]]
    with pytest.raises(featurelang.FeaturelangError, match="no regular expression"):
        featurelang.check(SPEC.replace("entities", 'entities(pattern="(")'))


def test_the_model_keeps_the_default_pattern_too(model, monkeypatch):
    monkeypatch.setattr("featurelang_readers.spans.entities._PATTERN", r"\S+")
    assert len(read(prodigy([("Acme, Zoë", [])]))["word"]) == 2
    assert load_bytes(bytes(model)).predict(["Acme, Zoë"]) == [["B-ORG", "O", "B-PER"]]


def test_a_pattern_that_runs_away_is_stopped(monkeypatch):
    monkeypatch.setattr("featurelang_readers.spans.tokens._SPARE_SECONDS", 0.01)
    with pytest.raises(featurelang.FeaturelangError, match="takes too long"):
        read(prodigy([("a" * 60 + "!b", [])]), SPEC.replace("entities", 'entities(pattern="(a|aa)+b")'))


def test_predict_takes_lines_or_records(model, tmp_path):
    raw = predicted(model, tmp_path, given="[1] Zoë Obi joined Acme.\r\n\r\nhere")
    assert [x["text"] for x in raw] == ["[1] Zoë Obi joined Acme.", "", "here"]
    assert [x["line"] for x in raw] == [1, 2, 3]
    assert raw[0]["entities"] == [entity._asdict() for entity in model.entities(raw[0]["text"])]
    records = predicted(model, tmp_path, "--json", given=prodigy(DOCUMENTS))
    for record, (text, spans) in zip(records, DOCUMENTS, strict=True):
        assert (record["text"], record["spans"]) == (text, objects(spans))
        assert [(x["start"], x["end"], x["type"]) for x in record["entities"]] == spans
    assert read(lines({"text": x["text"], "entities": x["entities"]} for x in records))["entity"] == LABELS


def test_a_table_is_not_taken_for_raw_text(model, tmp_path):
    (tmp_path / "texts.csv").write_text('id,text\n1,"Zoë Obi joined Acme."\n', "utf-8")
    with pytest.raises(featurelang.FeaturelangError, match=r"reads no \.csv files"):
        model.entities(tmp_path / "texts.csv")


@pytest.mark.filterwarnings("ignore:.*training never saw")
def test_a_tagger_of_columns_finds_entities_if_it_reads_only_words(tmp_path):
    spec = "data: columns(word, pos, tag)\nlabel: tag\nmodel: crf\npenalty: l2(0.01)\nword\ntag[-1]\n"
    rows = "Zoë N B-PER\nObi N L-PER\njoined V O\nAcme N U-ORG\n"
    tagger = featurelang.train(spec, rows)
    assert [x[:4] for x in tagger.entities("Zoë  Obi joined Acme")] == [
        ("Zoë  Obi", 0, 8, "PER"),
        ("Acme", 16, 20, "ORG"),
    ]
    (record,) = predicted(tagger, tmp_path, "--set", "data: entities", given="joined Acme")
    assert record["entities"][0]["start"] == 7
    assert tagger.reading("entities").evaluate([("Zoë Obi joined", [[0, 7, "PER"]])]).f1 == 1
    with pytest.raises(featurelang.FeaturelangError, match="the model reads pos"):
        featurelang.train(spec + "pos\n", rows).entities("Acme")


@pytest.mark.parametrize(
    "setting", ["model: crf", "model: crf(threshold=0.05)", "model: hmm", "model: maxent"]
)
def test_offsets_give_the_entity_in_any_text(setting, tmp_path):
    spec = f"data: entities\n{setting}\nword\nshape(word)\nentity[-1]\n"
    own, chance = featurelang.train(spec, prodigy(DOCUMENTS * 9)), random.Random(15)
    pieces = [
        *WORDS,
        "Zoe\u0308",
        "\u0301",
        "👩‍👩‍👧",
        "🇳🇬",
        "\r\n",
        "\r",
        "\n",
        "\0",
        "\ufeff",
        "\u2028",
        "\ud83d",
    ]
    pieces += ["北京", "हिन्दी", "İ", "ﬁ", "\u212b", "\u00a0", "\t", *" " * 12]
    texts = ["", " ", *("".join(chance.choices(pieces, k=chance.randrange(20))) for _ in range(300))]
    found = own.entities(texts)
    assert len(found) == len(texts) and sum(map(len, found)) > 300
    for text, entities in zip(texts, found, strict=True):
        assert all(text[x.start : x.end] == x.text and x.text == x.text.strip() for x in entities)
        assert all(0 < x.probability <= 1 for x in entities)
        assert all(a.end <= b.start for a, b in pairwise(entities))
    assert [own.entities(text) for text in texts[:30]] == found[:30]
    written = predicted(own, tmp_path, given="".join(json.dumps({"text": text}) + "\n" for text in texts))
    assert [[tuple(x.values()) for x in record["entities"]] for record in written] == found
    # The same names are found however their accents are typed.
    for text, entities in zip(
        own.entities([unicodedata.normalize("NFD", x) for x in texts]), found, strict=True
    ):
        assert [x.text for x in text] == [unicodedata.normalize("NFD", x.text) for x in entities]


def test_no_texts_have_no_entities(model):
    assert model.entities([]) == [] and model.entities("") == []
    assert model.entities(Source.of_text("Acme\nhere\n"))[1] == []


def test_texts_may_come_in_any_container(model):
    texts = ["Acme", "here"]
    assert model.entities(tuple(texts)) == model.entities(pd.Series(texts)) == model.entities(texts)
    with pytest.raises(featurelang.FeaturelangError, match="document 2: this document has no text"):
        model.entities(["Acme", None])


def test_the_repl_shows_entities(tmp_path):
    (tmp_path / "s.fl").write_text(SPEC)
    Path(data := tmp_path / "d.jsonl").write_text(prodigy(DOCUMENTS), "utf-8")
    typed = f":dev {data}\n:predict Zoë Obi joined Acme.\n:predict here\n:explain Acme.\n"
    done = CliRunner().invoke(cli, ["repl", str(tmp_path / "s.fl"), str(data)], input=typed)
    assert done.exit_code == 0 and all(x in done.stdout for x in ("0:7", "15:19", "no entities", "B-ORG"))
