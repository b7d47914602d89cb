"""Which reader suits a file, going by its name and its first lines."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import regex

from featurelang.language import render_literal
from featurelang.model.formats import reader_named_by
from featurelang.plugin import Registry
from featurelang.runtime import DataError
from featurelang.table import UNSPACED_SCRIPTS, Chunks, Source

UNSPACED = regex.compile(UNSPACED_SCRIPTS)
LABEL_NAME = re.compile(
    r"(?i)(label|class|categor(y|ie)|target|(ner_|pos_)?tag|intent|topic|sentiment|y)(e?s)?"
)
_HEAD_BYTES, _HEAD_ROWS = 1 << 18, 2000
_OFFSETS = re.compile(r'"(start|start_offset)"\s*:\s*"?\d|\[\s*\d+\s*,\s*\d+\s*,\s*"')
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…][\p{P}\s]*$")
_LONGEST_SEGMENT, _LONGEST_SENTENCE = 8, 1000
_FEWEST_LINES = 50
_MOST_NOTES, _LONGEST_NAME = 10, 40
_MORE_WORDS_THAN_LABELS = 3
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
        return ["data: csv", *_label_below_a_title(head.split("\n"))]
    if mostly(lines, lambda line: "__label__" in line, 0.5):
        return ["data: fasttext", *["model: multilabel"] * any(x.count("__label__") > 1 for x in lines)]
    if reader := _columns(lines, in_sequences) or named:
        return [f"data: {reader}"]
    if _opens_with_labels(lines):
        hint = "Put a tab after each label, or __label__ before it. For sentences, --set 'data: boundaries'."
        raise DataError("each line seems to be a label, a space and a text", source.name, hint)
    if reader := _lines(lines):
        return [f"data: {reader}"]
    raise DataError("this does not look like labelled data in a known format", source.name, _HINT)


def _label_below_a_title(lines: Sequence[str]) -> list[str]:
    """The reader passes over notes above the header, once it has a name to look for."""
    rows = [[cell.strip(' "') for cell in re.split("[,;\t]", line)] for line in lines]
    counts = Counter(cell for row in rows for cell in row)
    for at, row in enumerate(rows[:_MOST_NOTES]):
        if names := [cell for cell in row if LABEL_NAME.fullmatch(cell) and counts[cell] == 1]:
            is_header = at and len(names) == 1 and sum(map(bool, rows[0])) < len(row) and '"' not in lines[0]
            return [f"label: {names[0]}"] * bool(is_header and all(len(cell) < _LONGEST_NAME for cell in row))
    return []


def tuple_settings(data: Any) -> list[str]:
    """Names for the items of plain tuples, in a list or in a list of sequences."""
    first = data[:_HEAD_ROWS] if isinstance(data, list) else []
    in_sequences = all(isinstance(item, list) for item in first)
    rows = [row for item in first for row in item] if in_sequences else first
    if not rows or any(type(row) is not tuple or len(row) != len(rows[0]) or len(row) < 2 for row in rows):
        return []
    names = column_names([list(map(str, row)) for row in rows], in_sequences)
    return [f"data: columns({', '.join(names)})"]


def mostly(items: Sequence[str], test: Callable[[str], object], share: float = 0.95) -> bool:
    return sum(bool(test(item)) for item in items) > share * len(items)


def _columns(lines: Sequence[str], in_sequences: bool) -> str | None:
    if mostly(lines, lambda line: re.fullmatch(r"[\d.-]+(\t[^\t]+){9}", line)):
        return "conllu"
    if mostly(lines, lambda line: re.fullmatch(r"[^\t]+(\t[^\t]+)*(\t[^\t]+[=:][^\t]+){2}(\t[^\t]+)*", line)):
        return "crfsuite"
    with_tabs = mostly(lines, lambda line: "\t" in line.strip())
    if not in_sequences and not with_tabs:
        for mark in ",;|":
            if _is_even([line.split(mark) for line in lines if '"' not in line]):
                return "csv"
    rows = [line.strip().split("\t") if with_tabs else re.split("[ \t]+", line.strip()) for line in lines]
    if not _is_even(rows) or mostly(lines, _is_tagged):
        return None
    if with_tabs and not in_sequences:
        return "csv"
    width = Counter(map(len, rows)).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == width]
    options = column_names(rows, in_sequences)
    first, *others = (row[options.index("label") if "label" in options else -1] for row in rows)
    if LABEL_NAME.fullmatch(first) and first not in others:  # A header, which this reader takes for a row.
        options.append(f"missing={render_literal(first)}")
    return f"columns({', '.join(options)})"


def _opens_with_labels(lines: Sequence[str]) -> bool:
    """The first words are few and all recur, unlike those of sentences, and come nowhere else."""
    words = [line.split() for line in lines]
    firsts, others = Counter(x[0] for x in words), {word.lower() for x in words for word in x[1:]}
    labels = {word for word, count in firsts.items() if count > 2 and word.lower() not in others}
    return (
        len(lines) >= _FEWEST_LINES
        and len(labels) > 1
        and mostly([x[0] for x in words], labels.__contains__, 0.8)
    )


def _is_even(rows: Sequence[Sequence[str]]) -> bool:
    """Whether they make a table. The reader reports the few that do not fit."""
    widths = Counter(map(len, rows)).most_common(1)
    return len(rows) > 1 and widths[0][0] > 1 and widths[0][1] >= 0.98 * len(rows)


def column_names(rows: Sequence[Sequence[str]], in_sequences: bool) -> list[str]:
    """For a table with no header. By custom the label is last, which is believed if its values are few."""
    columns = list(zip(*rows, strict=True))
    names, variety = [f"column{n + 1}" for n in range(len(columns))], [len(set(x)) for x in columns]
    if in_sequences:
        if len(columns) == 2 and variety[1] > _MORE_WORDS_THAN_LABELS * variety[0]:
            return ["label", "word"]
        words = (n for n, column in enumerate(columns[:-1]) if not mostly(column, str.isdecimal))
        names[next(words, 0)] = "word"
    if variety[-1] < (max(variety) if in_sequences else min(variety[:-1], default=0)) and (
        variety[-1] > 1 or len(columns) == 2
    ):
        names[-1] = "label"
    return names


def _is_tagged(line: str) -> bool:
    return all(re.fullmatch(r".+/[^/]+", token) for token in line.split())


def _lines(lines: Sequence[str]) -> str | None:
    if mostly(lines, _is_tagged):
        return "tagged"
    tokens = [token for line in lines for token in line.split()]
    unspaced = [token for token in tokens if UNSPACED.search(token)]
    if 2 * len(unspaced) > len(tokens) > 2 * len(lines) and mostly(
        unspaced, lambda x: len(x) <= _LONGEST_SEGMENT
    ):
        return "segments"
    are_sentences = mostly(lines, lambda x: len(x) < _LONGEST_SENTENCE and _SENTENCE_END.search(x), 0.5)
    return "boundaries" if are_sentences else None
