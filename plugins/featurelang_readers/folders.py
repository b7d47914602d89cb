"""Text files sorted into one folder for each label."""

import os
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import NoReturn, TextIO, cast

from featurelang.plugin import Predictions, Request, Schema
from featurelang.runtime import DataError
from featurelang.table import Chunks, Source, Table, record_columns
from featurelang_readers.base import MEGABYTE, BaseReader, chunk_size, result_name, write_records

_FIELDS = ("label", "text", "name")
_NOT_DOCUMENTS = ("thumbs.db", "desktop.ini", "__macosx")
_Record = dict[str, str | None]
_Document = tuple[Source, _Record]


class Folders(BaseReader):
    """A folder for each label, with a text file for each example: label, text and name."""

    schema = Schema(_FIELDS, label="label")

    def __init__(self, *, limit: int | None = None, encoding: str = "utf-8") -> None:
        super().__init__(limit, encoding)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        records: list[_Record] = []
        places: list[str] = []
        size = 0
        for document, record in self._documents(source, request):
            content = b"".join(chunk.data for chunk in Chunks(document, self.encoding, MEGABYTE))
            records.append(record | {"text": content.decode().rstrip("\n")})
            places.append(document.name)
            size += len(content) + len(document.name)
            if size >= 4 * chunk_size(request):
                yield _table(records, places, request)
                records, places, size = [], [], 0
        if records:
            yield _table(records, places, request)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        records, name = cast(tuple[list[_Record], str], table.original)
        write_records(records, name, predictions, sink)

    def _documents(self, source: Source, request: Request) -> list[_Document]:
        if source.path is None or not source.path.is_dir():
            if request.labelled and (source.path is None or source.path.exists()):
                message = "this is not a folder"
                raise DataError(message, source.name, "Give the folder that holds one folder for each label.")
            return [(source, {"name": source.name})]
        groups: dict[str, list[_Document]] = {}
        for folder, files in _files(source.path):
            folders = folder.relative_to(source.path).parts
            label = {"label": _decoded(folders[0])} if folders else {}
            prefix = "".join(f"{part}/" for part in folders[1:])
            for file in files:
                path = folder / file
                record: _Record = {**label, "name": _decoded(prefix + file)}
                groups.setdefault(label.get("label", ""), []).append((Source(str(path), path), record))
        documents = list(chain.from_iterable(groups.values()))
        if self.limit_for(request):  # Taking turns gives every label its share of the limit.
            documents = list(filter(None, chain.from_iterable(zip_longest(*groups.values()))))
        if any("label" in record for _, record in documents):
            return [(document, {"label": None} | record) for document, record in documents]
        return documents


def _decoded(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _files(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder below `root` with its files, in order of name, but for hidden ones."""

    def refuse(error: OSError) -> NoReturn:
        raise DataError(f"cannot read the folder: {error.strerror}", error.filename)

    def visible(names: list[str]) -> list[str]:
        return sorted(name for name in names if name[0] != "." and name.lower() not in _NOT_DOCUMENTS)

    visited = set()
    for folder, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        visited.add(os.path.realpath(folder))  # A link may lead back.
        folders[:] = [n for n in visible(folders) if os.path.realpath(Path(folder, n)) not in visited]
        yield Path(folder), visible(files)


def _table(records: list[_Record], places: list[str], request: Request) -> Table:
    columns, fields = record_columns(records, request.fields, places.__getitem__)
    original = None if request.labelled else (records, result_name(request.label, fields))
    return Table(columns, len(records), None, places.__getitem__, fields, original)
