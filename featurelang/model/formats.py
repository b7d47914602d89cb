"""Which reader reads some data."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from featurelang.plugin import Predictions, Registry, Request, Schema
from featurelang.plugin.contracts.capabilities import extensions_of
from featurelang.runtime import DataError
from featurelang.table import Source, Table


@dataclass(frozen=True)
class PythonData:
    """Stands in for a reader where nothing names one, as records and data frames need none."""

    schema: Schema

    def read(self, source: Source, request: Request) -> Iterator[Table]:
        hint = "Add a data: setting, such as data: csv or data: columns(word, tag)."
        if source.text is not None:
            hint = f"A str is the data itself; to read a file, give a Path. {hint}"
        raise DataError("nothing says which format this data has", source.name, hint)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        raise DataError("Python data has no format to be written back in")


def reader_named_by(data: Any, registry: Registry) -> str | None:
    """The reader that the extension of the data's file settles. Several files must agree."""
    files = data if isinstance(data, list | tuple) else [data]
    if not files or not isinstance(files[0], Source | os.PathLike):
        return None
    readers = {
        extension: entry.name
        for entry in registry.entries("data")
        for extension in extensions_of(entry.factory)
    }
    sources = [Source.of_path(Path(x)) if isinstance(x, os.PathLike) else x for x in files]
    named = {readers.get(x.extension): x.name for x in sources if isinstance(x, Source)}
    named.pop(None, None)
    if len(named) > 1:
        raise DataError(
            f"{' and '.join(named.values())} have different formats", hint="Give files of one format."
        )
    return next(iter(named), None)
