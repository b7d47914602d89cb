"""Every built-in plugin keeps its contract. They come from the registry, so a new one joins by itself."""

import json

import pytest

from featurelang import testing
from featurelang.plugin import default_registry


def built_in(kind):
    return [entry.name for entry in default_registry().entries(kind) if entry.provider == "featurelang"]


# What a plugin needs beyond its name.
CALLS = {
    "replace": 'replace(text, "a", "b")',
    "stem": 'stem(text, "english")',
    "classes": 'classes(text, 2, "table.tsv", cutoff=1)',
    "extract": 'extract(text, "[aeiou]+")',
    "lookup": 'lookup(text, "table.tsv")',
    "vector": 'vector(text, "vectors.txt")',
}
PENALTIES = {
    "l1": "l1(0.5)",
    "gaussian": "gaussian(2)",
    "laplace": "laplace(2)",
    "exponential": "exponential(0.5)",
    "relaxed": "relaxed(0.5, 1)",
}
JOBS = {
    "crf": ["tagging"],
    "hmm": ["tagging"],
    "joint": ["classifying"],
    "knn": ["classifying"],
    "maxent": ["classifying", "tagging"],
    "naive_bayes": ["classifying"],
    "ngram": ["language modelling"],
}
RECORDS = [{"text": "café au lait", "kind": "drink"}, {"text": "bread", "kind": "food"}] * 2
CONLLU = "1\tcafé\tcafé\tNOUN\tNN\t_\t0\troot\t_\t_\n2\topens\topen\tVERB\tVBZ\t_\t1\tdep\t_\t_\n\n"
READERS = {
    "crfsuite": ("crfsuite", "B\tw=é\tcap\nO\tw=10\\:30\tlen:5\n\nO\tw=a\n"),
    "entities": ("entities", '{"text": "Ada opened the café", "label": [[0, 3, "PER"]]}\n' * 2),
    "segments": ("segments", "le café est\nà moi\n"),
    "fasttext": ("fasttext", "__label__a café\n__label__b tea\n"),
    "tagged": ("tagged", "Le/D café/N\nest/V\n"),
    "boundaries": ("boundaries", "Dr. Lé left.\nShe came back at 3 p.m. today.\nWe met.\n\nThe end.\n", None),
    "characters": ("characters", "café\nthe end\n", None),
    "columns": ("columns(word, tag)", "the D\ncafé N\n\nbread N\n", "tag"),
    "conllu": ("conllu", CONLLU * 2, None),
    "csv": ("csv", "text,kind\ncafé,drink\nbread,food\ntea,drink\n", "kind"),
    "jsonl": ("jsonl", "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in RECORDS), "kind"),
    "tokens": ("tokens", "the café opens\nthe end\n", None),
}


@pytest.mark.parametrize("name", built_in("function"))
def test_function(name, tmp_path, monkeypatch):
    (tmp_path / "table.tsv").write_text("cat\tanimal\nmat\tthing\n")
    (tmp_path / "vectors.txt").write_text("cat 0.5 1\nmat -1 2\n")
    monkeypatch.chdir(tmp_path)
    testing.check_function(name, CALLS.get(name))


@pytest.mark.parametrize("name", built_in("data"))
def test_reader(name, tmp_path):
    if name == "parquet":
        import pyarrow as pa
        import pyarrow.parquet

        pyarrow.parquet.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "sample")
        testing.check_reader(name, tmp_path / "sample", "kind")
    elif name == "xlsx":
        import pandas as pd

        pd.DataFrame(RECORDS).to_excel(tmp_path / "sample.xlsx", index=False)
        testing.check_reader(name, tmp_path / "sample.xlsx", "kind")
    elif name == "folders":
        for number, record in enumerate(RECORDS):
            (tmp_path / record["kind"]).mkdir(exist_ok=True)
            (tmp_path / record["kind"] / f"{number}.txt").write_text(record["text"], "utf-8")
        testing.check_reader(name, tmp_path)
    else:
        testing.check_reader(*READERS[name])


@pytest.mark.parametrize("name", built_in("penalty"))
def test_penalty(name):
    testing.check_penalty(PENALTIES.get(name, name))


@pytest.mark.parametrize("name", built_in("optimizer"))
def test_optimizer(name):
    testing.check_optimizer(name)


@pytest.mark.parametrize("name", [*built_in("smoother"), "interpolate(discount=absolute)", "backoff(linear)"])
def test_smoother(name):
    testing.check_smoother(name)


@pytest.mark.parametrize("name", built_in("select"))
def test_selector(name):
    testing.check_selector(name)


@pytest.mark.parametrize("name", built_in("model"))
def test_estimator(name):
    own_job = ("data: tokens\nbias\nword[-1]", ["the cat sat", "a cat ran"]) if name == "loglinear" else ()
    accepted = testing.check_estimator(name, *own_job)
    assert accepted == JOBS.get(name, accepted)


def test_the_log_linear_language_model():
    text = ["the cat sat", "a cat ran", "the dog sat"]
    assert testing.check_estimator("maxent", "data: characters\nbias\nchar[-1]", text) == ["this spec"]
