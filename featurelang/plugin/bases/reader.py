"""The base class of readers: their common options, and Python data."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np

from featurelang.plugin.bases.user_data import python_table
from featurelang.plugin.contracts.readers import Request, Schema
from featurelang.runtime.text_files import check_encoding
from featurelang.table import Source, Table


class BaseReader(ABC):
    extensions: ClassVar[tuple[str, ...]] = ()
    schema: Schema
    by: str | None = None

    def __init__(self, limit: int | None, encoding: str = "utf-8") -> None:
        if limit is not None and limit < 1:
            raise ValueError("limit must be at least 1")
        check_encoding(encoding)
        self.limit = limit
        self.encoding = encoding

    @abstractmethod
    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        """All the examples, whatever the limit."""

    def read(self, source: Source, request: Request) -> Iterator[Table]:
        return self.limited(self.tables(source, request), request)

    def table_of(self, data: Any, request: Request) -> Table:
        table = python_table(self.schema, data, request, self.by)
        return table if self.limit is None else next(self.limited([table], request))

    def limit_for(self, request: Request) -> int | None:
        return self.limit if request.labelled and request.training else None

    def limited(self, tables: Iterable[Table], request: Request) -> Iterator[Table]:
        """The first sequences, or the first examples where they are independent."""
        left = self.limit_for(request)
        if left is None:
            yield from tables
            return
        for table in tables:
            starts = table.starts if request.whole_sequences else None
            units = table.size if starts is None else len(starts) - 1
            if units > left:
                rows = left if starts is None else int(starts[left])
                kept = None if table.starts is None else np.append(table.starts[table.starts < rows], rows)
                table = table.take_rows(np.arange(rows), kept)
            yield table
            left -= units
            if left <= 0:
                return


def chunk_size(request: Request) -> int:
    """Prediction keeps a score for every row and label of a chunk, so its chunks are smaller."""
    return 8 << 20 if request.labelled else 1 << 20
