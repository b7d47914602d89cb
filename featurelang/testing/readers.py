"""The contract of a reader."""

import gzip
import io
import tempfile
import unicodedata
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from featurelang.plugin import Predictions, Reader, Request
from featurelang.plugin.bases.table_checks import check_table
from featurelang.runtime import FeaturelangError, PluginError
from featurelang.table import Column, Source, Table
from featurelang.testing.subject import Subject

_OPEN = "Read the bytes of source.open(), which also serves text, streams and packed files."


def check_reader(reader: Reader | str, sample: str | Path, label: str | None = None) -> None:
    """Checks a reader on labelled data in its format: text, or the Path of a binary file or a folder.

    Give it several examples, two labels and an accented letter. `label` is the label's field, if the
    reader's schema names none.
    """
    subject = Subject.of("data", reader, ("schema", "read", "write"))
    built: Reader = subject.built()
    label = label or built.schema.label
    if label is None:
        raise TypeError(f"{subject.name} has no obvious label, so give label= as well")
    request = Request(label=label)
    source = Source.of_text(sample) if isinstance(sample, str) else Source.of_path(sample)

    def read(source: Source, request: Request = request) -> Table:
        tables = list(built.read(source, request))
        for table in tables:
            _check_table(subject, built, table)
        subject.require(tables, f"it found no examples in {source.name}")
        return Table.concatenate(tables)

    with subject.doing("on the sample"):
        whole = read(source)
        subject.require(whole.size > 1 and label in whole.columns, f"it found no two examples with {label}")
        subject.require(_content(read(source)) == _content(whole), "a second reading gave other examples")
    for name in whole.columns:
        with subject.doing(f"when asked only for {name} and the label"):
            part = read(source, replace(request, fields=tuple(dict.fromkeys((name, label)))))
            same = name in part.columns and _items(part.columns[name]) == _items(whole.columns[name])
            subject.require(same, f"{name} differs when fewer fields are asked for")
    with tempfile.TemporaryDirectory() as folder:
        for form, variant, hint in _variants(sample, Path(folder)) if isinstance(sample, str) else ():
            with subject.doing(f"on the sample {form}"):
                same = _content(read(variant)) == _content(whole)
                subject.require(same, f"the sample {form} gave other examples", hint)
        for form, damaged, refused in _damaged(sample, Path(folder)):
            with subject.doing(f"to raise a DataError for {form}"), suppress(FeaturelangError):
                list(built.read(damaged, request))
                subject.require(not refused, f"it accepted {form}", "Raise a DataError with the place.")
    with subject.doing("to write predictions"):
        _check_writing(subject, built, source, replace(request, labelled=False), whole.columns[label])


def _items(column: Column) -> tuple[Any, ...]:
    return column.decode(), None if column.offsets is None else column.offsets.tolist()


def _content(table: Table) -> tuple[Any, ...]:
    starts = None if table.starts is None else np.unique(table.starts).tolist()
    return {name: _items(column) for name, column in table.columns.items()}, starts


def _check_table(subject: Subject, reader: Reader, table: Table) -> None:
    try:
        check_table(table, reader)
    except PluginError as error:
        subject.require(False, error.message, error.hint or "")
    for name, column in table.columns.items():
        values = column.values
        subject.require(
            all(isinstance(value, str) for value in values), f"{name} has values that are not text"
        )
        subject.require(len(set(values)) == len(values), f"{name} lists a value twice", "Use Column.of().")
        known = reader.schema.fields is None or name in reader.schema.fields
        subject.require(known, f"its schema does not list the field {name}")
    if table.starts is None:
        subject.require(not reader.schema.sequences, "its schema has sequences, and a table has no starts")
    subject.require(not table.size or table.locate(table.size - 1), "it cannot say where a row came from")


def _variants(text: str, folder: Path) -> list[tuple[str, Source, str]]:
    """Other forms of the same data."""

    def saved(name: str, content: bytes) -> Source:
        (folder / name).write_bytes(content)
        return Source.of_path(folder / name)

    plain, nfd = text.encode(), unicodedata.normalize("NFD", text).encode()
    return [
        ("in a file", saved("plain", plain), _OPEN),
        ("in a .gz file", saved("packed.gz", gzip.compress(plain)), _OPEN),
        ("as a stream", Source.of_stream(io.BytesIO(plain), "<stream>"), _OPEN),
        (
            "with CR LF line ends",
            saved("crlf", plain.replace(b"\n", b"\r\n")),
            "Strip the CR from each line.",
        ),
        ("with a byte-order mark", saved("marked", b"\xef\xbb\xbf" + plain), "Decode as utf-8-sig."),
        (
            "with no final line end",
            saved("open", plain.rstrip(b"\n")),
            "The last example may end with the file.",
        ),
        ("with separate accents", saved("nfd", nfd), "Pass each column through table.normalised()."),
    ]


def _damaged(sample: str | Path, folder: Path) -> list[tuple[str, Source, bool]]:
    """Bad input, and whether it must be refused."""
    found = [("a file that does not exist", Source.of_path(folder / "absent"), True)]
    if isinstance(sample, str) or sample.is_file():
        content = sample.encode() if isinstance(sample, str) else sample.read_bytes()
        cuts = np.unique(np.linspace(0, len(content) - 1, 12, dtype=int)).tolist()
        contents = {f"the sample's first {cut} bytes": (content[:cut], False) for cut in cuts}
        if isinstance(sample, str):
            contents["bytes that are not UTF-8"] = content.replace(b"e", b"\xff") + b"\xff\n", True
        for number, (form, (damaged, refused)) in enumerate(contents.items()):
            (folder / str(number)).write_bytes(damaged)
            found.append((form, Source.of_path(folder / str(number)), refused))
    return found


def _check_writing(
    subject: Subject, reader: Reader, source: Source, request: Request, labels: Column
) -> None:
    names = list(labels.values)[:2]
    subject.require(len(names) == 2, "the sample needs two different labels")
    outputs = set()
    for pattern in np.array([[0, 0], [1, 1], [0, 1], [1, 0]], np.int32):
        sink = io.StringIO()
        for table in reader.read(source, request):
            _check_table(subject, reader, table)
            reader.write(table, Predictions(names, np.resize(pattern, table.size)), request, sink)
        outputs.add(sink.getvalue())
    subject.require(len(outputs) > 2, "what it writes does not show each example's own prediction")
