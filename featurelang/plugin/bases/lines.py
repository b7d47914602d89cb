"""The base class of readers whose formats are read one line at a time."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TextIO, cast

import numpy as np

from featurelang.plugin.bases.reader import BaseReader, chunk_size
from featurelang.plugin.contracts.label_lists import label_as_json
from featurelang.plugin.contracts.readers import Predictions, Request
from featurelang.runtime import DataError
from featurelang.table import Chunk, Chunks, Source, Table, after_line, after_sequence, record_columns

Example = Mapping[str, Any]
"""A value for each field: text, a number, a list for a bag, or None."""


class LineReader(BaseReader):
    """Give it a `schema`, `parse` and `format`. It opens, decodes and streams files, and places errors."""

    line_is_sequence = False
    """In a schema with sequences: whether each line is one. Otherwise blank lines part them."""

    def __init__(self, *, limit: int | None = None, encoding: str = "utf-8") -> None:
        super().__init__(limit, encoding)

    @abstractmethod
    def parse(self, line: str, labelled: bool) -> Sequence[Example]:
        """The examples on a line that is not blank. A ValueError says what is wrong with it."""

    def parse_lists(self, line: str, labelled: bool) -> Sequence[Example]:
        """As `parse`, for a model that takes a list as the label."""
        return self.parse(line, labelled)

    @abstractmethod
    def format(self, line: str, labels: Sequence[str]) -> str:
        """The line with the predictions for its examples."""

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        spans_lines = self.schema.sequences and not self.line_is_sequence
        cut = partial(after_sequence, request.whole_sequences) if spans_lines else after_line
        for chunk in Chunks(source, self.encoding, chunk_size(request), cut):
            yield self.chunk_table(chunk, request)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        names = ["_" if label_as_json(label) is None else label for label in predictions.labels]
        labels, done = [names[code] for code in predictions.best.tolist()], 0
        for line, count in cast(list[tuple[str, int]], table.original):
            sink.write((self.format(line, labels[done : done + count]) if count else line) + "\n")
            done += count

    def chunk_table(self, chunk: Chunk, request: Request) -> Table:
        """The examples on some whole lines."""
        lines = chunk.lines()
        examples: list[Example] = []
        counts, starts = [], [0]
        parse = self.parse_lists if request.label_lists else self.parse
        for number, line in enumerate(lines, chunk.first_line):
            is_blank = not line.strip(" \t")
            try:
                found = () if is_blank else parse(line, request.labelled)
            except ValueError as error:
                raise DataError(str(error), f"{chunk.name}:{number}") from None
            examples += found
            counts.append(len(found))
            if is_blank or self.line_is_sequence:
                starts.append(len(examples))
        locate = chunk.locator(np.arange(len(lines)).repeat(counts))
        columns, fields = record_columns(examples, request.fields, locate)
        sequences = np.unique([*starts, len(examples)]) if self.schema.sequences else None
        original = None if request.labelled else list(zip(lines, counts, strict=True))
        return Table(columns, len(examples), sequences, locate, self.schema.fields or fields, original)
