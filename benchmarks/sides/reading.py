"""Each reader beside a library or a plain loop. Both give columns of codes with their distinct values."""

import csv
import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from benchmarks.harness import Place
from benchmarks.sides import Race, inputs
from featurelang.model.corpus import read_labelled
from featurelang.model.recipe import Recipe

Coded = dict[str, tuple[Any, list[str]]]
_FIELDS = ("word", "pos", "chunk")


def _coded(**columns: Iterable[str]) -> Coded:
    coded = {}
    for name, values in columns.items():
        seen: dict[str, int] = {}
        coded[name] = [seen.setdefault(value, len(seen)) for value in values], list(seen)
    return coded


def _from_arrow(table: Any) -> Coded:
    encoded = {name: table[name].dictionary_encode().combine_chunks() for name in table.column_names}
    return {name: (x.indices.to_numpy(), x.dictionary.to_pylist()) for name, x in encoded.items()}


def _from_frame(frame: Any) -> Coded:
    return {name: (x[0], x[1].tolist()) for name in frame for x in [pd.factorize(frame[name])]}


def _conllu(path: Path) -> Coded:
    rows = [line.split("\t") for line in path.read_text("utf-8").split("\n") if line[:1].isdigit()]
    return _coded(form=[x[1] for x in rows if x[0].isdigit()], upos=[x[3] for x in rows if x[0].isdigit()])


def _boundaries(path: Path) -> Coded:
    rows = []
    for paragraph in path.read_text("utf-8").split("\n\n"):
        tokens = ["", *paragraph.split(), ""]
        for at, token in enumerate(tokens):
            if "." in token or "!" in token or "?" in token:
                rows += [(token[: x.start()], tokens[at + 1]) for x in re.finditer("[.!?]", token)]
    return _coded(pref=[row[0][-64:] for row in rows], next=[row[1] for row in rows])


def _folders(path: Path) -> Coded:
    files = sorted(path.glob("*/*"))
    return _coded(
        text=[x.read_text("utf-8").rstrip("\n") for x in files], label=[x.parent.name for x in files]
    )


def _arrow_csv(path: Path, **options: Any) -> Coded:
    names = pa.csv.ReadOptions(column_names=options.pop("names", None))
    return _from_arrow(pa.csv.read_csv(path, names, pa.csv.ParseOptions(**options)))


def _written(place: Place, kind: str, small: bool) -> tuple[str, Any, Callable[[Any], Coded]]:
    """The spec, the data and the peer's way to read it."""
    sentences = inputs.tagged(place)[: 40 if small else None]
    rows, name = list(chain.from_iterable(sentences)), f"read-{'small' if small else 'large'}.{kind}"
    texts, labels = (x[: 40 if small else 3000] for x in inputs.examples(place, "news"))
    lines = inputs.lines(place)[: 40 if small else 20_000]
    table = "label: chunk\nword\npos"

    def file(text: Callable[[], str]) -> Path:
        return place.made(name, lambda path: path.write_text(text(), "utf-8"))

    def frame() -> Any:
        return pd.DataFrame(rows, columns=list(_FIELDS))

    def folders(path: Path) -> None:
        for number, (text, label) in enumerate(zip(texts, labels, strict=True)):
            (path / label).mkdir(parents=True, exist_ok=True)
            (path / label / f"{number:05}.txt").write_text(text.replace("\r", ""))

    def documents(path: Path) -> None:
        with path.open("w", newline="") as sink:
            stripped = (text.strip().replace("\r", "") for text in texts)
            csv.writer(sink).writerows([("text", "label"), *zip(stripped, labels, strict=True)])

    match kind:
        case "csv":
            return table, place.made(name, lambda path: frame().to_csv(path, index=False)), _arrow_csv
        case "documents.csv":
            peer = partial(_arrow_csv, newlines_in_values=True)
            return "label: label\ntext", place.made(name, documents), peer
        case "jsonl":
            data = file(lambda: "".join(json.dumps(row) + "\n" for row in frame().to_dict("records")))
            return table, data, lambda path: _from_arrow(pa.json.read_json(path))
        case "documents.jsonl":
            records = ({"text": x, "label": y} for x, y in zip(texts, labels, strict=True))
            data = file(lambda: "".join(json.dumps(record) + "\n" for record in records))
            return "label: label\ntext", data, lambda path: _from_arrow(pa.json.read_json(path))
        case "parquet":
            data = place.made(name, lambda path: frame().to_parquet(path))
            return table, data, lambda path: _from_arrow(pa.parquet.read_table(path))
        case "folders":
            return "data: folders\nlabel: label\ntext", place.made(name, folders), _folders
        case "columns":
            data = file(lambda: "\n".join("".join(" ".join(x) + "\n" for x in own) for own in sentences))
            peer = partial(_arrow_csv, names=_FIELDS, delimiter=" ", quote_char=False)
            return "data: columns(word, pos, chunk)\n" + table, data, peer
        case "conllu":
            row = "{0}\t{1}\t{1}\t{2}\t{2}\t_\t0\tdep\t_\t_\n"
            blocks = ("".join(row.format(at, *x) for at, x in enumerate(own, 1)) for own in sentences)
            return "form", file(lambda: "\n".join(blocks)), _conllu
        case "tokens":
            data = file(lambda: "\n".join(lines))
            return "data: tokens\nword[-1]", data, lambda path: _coded(word=path.read_text("utf-8").split())
        case "characters":
            data = file(
                lambda: "\n".join("".join(map(inputs.in_chinese_characters, x.split())) for x in lines)
            )
            spec = "data: characters\nchar[-1]"
            return spec, data, lambda path: _coded(char=path.read_text("utf-8").replace("\n", ""))
        case "boundaries":
            source = place.corpora / "sentences/ewt.train.txt"
            data = file(lambda: source.read_text("utf-8")[: 5000 if small else None])
            return "data: boundaries\npref\nnext", data, _boundaries
        case "pandas":
            return table, frame(), _from_frame
    return table, frame().to_dict("records"), lambda x: _coded(**{f: [y[f] for y in x] for f in _FIELDS})


def read(place: Place, kind: str, small: bool) -> Race:
    spec, data, peer = _written(place, kind, small)
    recipe = Recipe.of(spec).reading(data)

    def agree(table: Any, coded: Coded) -> bool:
        return all(
            table.columns[x].decode() == [values[y] for y in codes] for x, (codes, values) in coded.items()
        )

    return Race(lambda: read_labelled(recipe, data, training=True), lambda: peer(data), agree)
