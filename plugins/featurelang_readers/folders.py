"""Text files sorted into one folder for each label."""

import os
from collections.abc import Iterator
from itertools import chain, zip_longest
from operator import attrgetter
from pathlib import Path
from typing import TextIO, cast

from featurelang.plugin import (
    BaseReader,
    Predictions,
    Request,
    Schema,
    chunk_size,
    result_name,
    write_records,
)
from featurelang.runtime import ENCODING_HINT, DataError, read_text
from featurelang.table import Chunks, Source, Table, record_columns

_FIELDS = ("label", "text", "name")
_NOT_DOCUMENTS = ("thumbs.db", "desktop.ini", "__macosx")
_Record = dict[str, str | None]
_Document = tuple[str, _Record]
"""A path, and the fields that it gives."""


class Folders(BaseReader):
    """A folder for each label, with a text file for each example: label, text and name."""

    schema = Schema(_FIELDS, label="label")

    def __init__(self, *, limit: int | None = None, encoding: str = "utf-8") -> None:
        super().__init__(limit, encoding)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        if source.path is None or not source.path.is_dir():
            yield self._lone_file(source, request)
            return
        records: list[_Record] = []
        places: list[str] = []
        size = 0
        for path, record in self._documents(str(source.path), request):
            text = read_text(Path(path), source.encoding or self.encoding, ENCODING_HINT)
            records.append(record | {"text": text.rstrip("\n")})
            places.append(path)
            size += len(text) + len(path)
            if size >= 4 * chunk_size(request):
                yield _table(records, places, request)
                records, places, size = [], [], 0
        if records:
            yield _table(records, places, request)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        records, name = cast(tuple[list[_Record], str], table.original)
        write_records(records, name, predictions, sink)

    def _lone_file(self, source: Source, request: Request) -> Table:
        if request.labelled and (source.path is None or source.path.exists()):
            message = "this is not a folder"
            raise DataError(message, source.name, "Give the folder that holds one folder for each label.")
        text = b"".join(chunk.data for chunk in Chunks(source, self.encoding, chunk_size(request))).decode()
        return _table([{"name": source.name, "text": text.rstrip("\n")}], [source.name], request)

    def _documents(self, root: str, request: Request) -> list[_Document]:
        groups: dict[str, list[_Document]] = {}
        for folders, files in _files(root):
            label = {"label": _decoded(folders[0])} if folders else {}
            prefix = "".join(f"{part}/" for part in folders[1:])
            group = groups.setdefault(label.get("label", ""), [])
            group += [(file.path, {**label, "name": _decoded(prefix + file.name)}) for file in files]
        documents = list(chain.from_iterable(groups.values()))
        if self.limit_for(request):  # Taking turns gives every label its share of the limit.
            documents = list(filter(None, chain.from_iterable(zip_longest(*groups.values()))))
        if any("label" in record for _, record in documents):
            return [(document, {"label": None} | record) for document, record in documents]
        return documents


def _decoded(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="replace")


def _files(root: str) -> Iterator[tuple[tuple[str, ...], list[os.DirEntry[str]]]]:
    """The way to each folder below `root`, with its files, in order of name, but for hidden ones."""
    visited = set()  # A link may lead back.
    try:
        pending: list[tuple[str, tuple[str, ...], str]] = [(root, (), os.path.realpath(root))]
        while pending:
            path, way, real = pending.pop()
            visited.add(real)
            with os.scandir(path) as listing:
                entries = [x for x in listing if x.name[0] != "." and x.name.lower() not in _NOT_DOCUMENTS]
            entries.sort(key=attrgetter("name"))
            below = [(x.path, (*way, x.name), _real_path(x, real)) for x in entries if x.is_dir()]
            pending += [folder for folder in reversed(below) if folder[2] not in visited]
            yield way, [entry for entry in entries if not entry.is_dir()]
    except OSError as error:
        raise DataError(f"cannot read the folder: {error.strerror}", error.filename) from None


def _real_path(entry: os.DirEntry[str], real_parent: str) -> str:
    return os.path.realpath(entry) if entry.is_symlink() else os.path.join(real_parent, entry.name)


def _table(records: list[_Record], places: list[str], request: Request) -> Table:
    columns, fields = record_columns(records, request.fields, places.__getitem__)
    original = None if request.labelled else (records, result_name(request.label, fields))
    return Table(columns, len(records), None, places.__getitem__, fields, original)
