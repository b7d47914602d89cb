"""Which reader suits a file, going by its name and its first lines."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import regex

from featurelang.model.formats import reader_named_by
from featurelang.plugin import Registry
from featurelang.runtime import DataError
from featurelang.table import Chunks, Source

UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_HEAD_BYTES, _HEAD_ROWS = 1 << 18, 2000
_OFFSETS = re.compile(r'"(start|start_offset)"\s*:\s*"?\d|\[\s*\d+\s*,\s*\d+\s*,\s*"')
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…][\p{P}\s]*$")
_LONGEST_SEGMENT = 8
_HINT = (
    "Name its reader, as with --set 'data: columns(word, tag)' or --set 'data: boundaries'. "
    "featurelang plugins lists them all."
)


def format_settings(source: Source, registry: Registry) -> list[str]:
    """The `data:` setting, and any other that the format implies."""
    named = reader_named_by(source, registry)
    if source.path is not None and source.path.is_dir() and named is None:
        held = (("entities", "*.ann"), ("parquet", "*.parquet"))
        return [f"data: {next((name for name, files in held if any(source.path.rglob(files))), 'folders')}"]
    if named not in (None, "csv", "jsonl"):
        return [f"data: {named}"]
    head = next((chunk.data.decode() for chunk in Chunks(source, "utf-8", _HEAD_BYTES)), "")
    lines = [line for line in head.split("\n") if line.strip() and not line.startswith(("#", "-DOCSTART-"))]
    if not head.strip():
        raise DataError("the data is empty: it has no examples", source.name)
    if named == "jsonl" or re.match(r'[\s\[]*\{\s*"', head):
        return [f"data: {'entities' if _OFFSETS.search(head) else 'jsonl'}"]
    in_sequences = len(re.findall(r"\S\s*\n[ \t]*\n\s*\S", head[:_HEAD_BYTES])) > 0
    if named == "csv" and not (in_sequences and source.extension == ".tsv"):
        return ["data: csv"]
    if _most(lines, lambda line: "__label__" in line, 0.5):
        return ["data: fasttext", *["model: multilabel"] * any(x.count("__label__") > 1 for x in lines)]
    if reader := _columns(lines, in_sequences) or named or _lines(lines):
        return [f"data: {reader}"]
    raise DataError("this does not look like labelled data in a known format", source.name, _HINT)


def tuple_settings(data: Any) -> list[str]:
    """Names for the items of plain tuples, in a list or in a list of sequences."""
    first = data[:_HEAD_ROWS] if isinstance(data, list) else []
    in_sequences = all(isinstance(item, list) for item in first)
    rows = [row for item in first for row in item] if in_sequences else first
    if not rows or any(type(row) is not tuple or len(row) != len(rows[0]) or len(row) < 2 for row in rows):
        return []
    names = column_names([list(map(str, row)) for row in rows], in_sequences)
    return [f"data: columns({', '.join(names)})"]


def _most(items: Sequence[str], test: Callable[[str], object], share: float = 0.95) -> bool:
    return sum(bool(test(item)) for item in items) > share * len(items)


def _columns(lines: Sequence[str], in_sequences: bool) -> str | None:
    if _most(lines, lambda line: re.fullmatch(r"[\d.-]+(\t[^\t]+){9}", line)):
        return "conllu"
    if _most(lines, lambda line: re.fullmatch(r"[^\t]+(\t[^\t]+)*(\t[^\t]+[=:][^\t]+){2}(\t[^\t]+)*", line)):
        return "crfsuite"
    with_tabs = _most(lines, lambda line: "\t" in line.strip())
    if not in_sequences and not with_tabs:
        for mark in ",;|":
            if _is_even([line.split(mark) for line in lines if '"' not in line]):
                return "csv"
    rows = [line.strip().split("\t") if with_tabs else re.split("[ \t]+", line.strip()) for line in lines]
    if not _is_even(rows) or _most(lines, _is_tagged):
        return None
    if with_tabs and not in_sequences:
        return "csv"
    width = Counter(map(len, rows)).most_common(1)[0][0]
    return f"columns({', '.join(column_names([row for row in rows if len(row) == width], in_sequences))})"


def _is_even(rows: Sequence[Sequence[str]]) -> bool:
    """Whether they make a table. The reader reports the few that do not fit."""
    widths = Counter(map(len, rows)).most_common(1)
    return bool(widths) and widths[0][0] > 1 and widths[0][1] >= 0.98 * len(rows)


def column_names(rows: Sequence[Sequence[str]], in_sequences: bool) -> list[str]:
    """For a table with no header. By custom the label is last, which is believed if its values are few."""
    columns = list(zip(*rows, strict=True))
    names, variety = [f"column{n + 1}" for n in range(len(columns))], [len(set(x)) for x in columns]
    if in_sequences:
        words = (n for n, column in enumerate(columns[:-1]) if not _most(column, str.isdecimal))
        names[next(words, 0)] = "word"
    if variety[-1] < max(variety) if in_sequences else variety[-1] < min(variety[:-1], default=0):
        names[-1] = "label"
    return names


def _is_tagged(line: str) -> bool:
    return all(re.fullmatch(r".+/[^/]+", token) for token in line.split())


def _lines(lines: Sequence[str]) -> str | None:
    if _most(lines, _is_tagged):
        return "tagged"
    tokens = [token for line in lines for token in line.split()]
    unspaced = [token for token in tokens if UNSPACED.search(token)]
    if 2 * len(unspaced) > len(tokens) > 2 * len(lines) and _most(
        unspaced, lambda x: len(x) <= _LONGEST_SEGMENT
    ):
        return "segments"
    return "boundaries" if _most(lines, _SENTENCE_END.search, 0.5) else None
