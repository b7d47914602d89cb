"""CoNLL-U, the format of Universal Dependencies."""

import re
from collections.abc import Iterator
from typing import TextIO, cast

import numpy as np

from featurelang.plugin import Predictions, Request, Schema
from featurelang.plugin.bases.reader import BaseReader, chunk_size
from featurelang.runtime import DataError
from featurelang.table import Chunk, Chunks, Source, Table, after_blank_line
from featurelang.table.text import code_spans
from featurelang_readers.rows import Slots, split_on, starts_after

_WIDTH = 10
_PLACES = {"form": 1, "lemma": 2, "upos": 3, "xpos": 4, "feats": 5, "head": 6, "deprel": 7, "misc": 9}
_UNANNOTATED = dict.fromkeys(("upos", "xpos", "deprel"), ("_",))
_ID = re.compile(r"[0-9]+([-.][0-9]+)?")


class Conllu(BaseReader):
    """CoNLL-U: the words of each sentence, with form, lemma, upos, xpos, feats, head, deprel and misc."""

    extensions = (".conllu",)
    schema = Schema(tuple(_PLACES), label="upos", sequences=True)

    def __init__(self, *, limit: int | None = None, encoding: str = "utf-8") -> None:
        super().__init__(limit, encoding)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        for chunk in Chunks(source, self.encoding, 4 * chunk_size(request), after_blank_line):
            yield _table(chunk, request)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        if table.original is None:
            raise DataError("CoNLL-U has no column for this label", hint="Ask for JSON instead.")
        sink.write(cast(Slots, table.original).fill(predictions))


def _table(chunk: Chunk, request: Request) -> Table:
    rows = split_on(chunk.data, "\t")
    breaks = rows.filled == 0
    is_node = ~breaks
    is_node[rows.starting_with(b"#", np.flatnonzero(is_node))] = False
    nodes = np.flatnonzero(is_node)
    if (ragged := rows.first_ragged(nodes, _WIDTH, _WIDTH)) is not None:
        found = int(rows.counts[ragged])
        message = f"{found} column{'s' * (found != 1)}, where CoNLL-U has {_WIDTH}"
        hint = "Part the columns with tabs, and write _ in an empty one."
        raise DataError(message, chunk.place(rows.extents[ragged, 0]), hint)
    ids = code_spans(chunk.data, rows.cells, rows.offsets[nodes])
    for code, value in enumerate(ids.values):
        if not _ID.fullmatch(value):
            where = chunk.place(rows.extents[nodes[np.argmax(ids.codes == code)], 0])
            raise DataError(f"{value[:40]!r} is not an id such as 3, 3-4 or 5.1", where)
    words = nodes[np.array([value.isdigit() for value in ids.values], np.bool_)[ids.codes]]
    if "1" in ids.values:  # A sentence starts there even if the blank line was lost.
        breaks[nodes[ids.codes == ids.values.index("1")]] = True
    wanted = _PLACES if request.fields is None else request.fields
    columns = rows.columns(words, {name: _PLACES[name] for name in wanted if name in _PLACES}, _UNANNOTATED)
    slots = None
    if not request.labelled and request.label in _PLACES:
        slots = Slots(chunk.data, rows.column(words, _PLACES[request.label]))
    locate = chunk.locator(rows.lines[words])
    return Table(columns, len(words), starts_after(breaks, words), locate, tuple(_PLACES), slots)
