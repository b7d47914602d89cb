"""Text files sorted into one folder for each label."""

import os
from collections.abc import Iterator
from itertools import chain, zip_longest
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
        for path, files in shown_files(root):
            folders = Path(path).relative_to(root).parts
            label = {"label": _decoded(folders[0])} if folders else {}
            prefix = "".join(f"{part}/" for part in folders[1:])
            group = groups.setdefault(label.get("label", ""), [])
            group += [(os.path.join(path, x), {**label, "name": _decoded(prefix + x)}) for x in files]
        documents = list(chain.from_iterable(groups.values()))
        if self.limit_for(request):  # Taking turns gives every label its share of the limit.
            documents = list(filter(None, chain.from_iterable(zip_longest(*groups.values()))))
        if any("label" in record for _, record in documents):
            return [(document, {"label": None} | record) for document, record in documents]
        return documents


def _decoded(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="replace")


def shown_files(root: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder from `root` down, with its files, in order of name, but for hidden ones."""

    def refuse(error: OSError) -> None:
        raise DataError(f"cannot read the folder: {error.strerror}", error.filename)

    def shown(names: list[str]) -> list[str]:
        return sorted(x for x in names if x[0] != "." and x.lower() not in _NOT_DOCUMENTS)

    visited = set()  # A link may lead back.
    for path, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        visited.add(os.path.realpath(path))
        folders[:] = [x for x in shown(folders) if os.path.realpath(os.path.join(path, x)) not in visited]
        yield path, shown(files)


def _table(records: list[_Record], places: list[str], request: Request) -> Table:
    columns, fields = record_columns(records, request.fields, places.__getitem__)
    original = None if request.labelled else (records, result_name(request.label, fields))
    return Table(columns, len(records), None, places.__getitem__, fields, original)
