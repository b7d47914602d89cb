"""CoNLL-U, the format of Universal Dependencies."""

import re
from collections.abc import Iterator
from typing import TextIO, cast

import numpy as np

from featurelang.plugin import BaseReader, Predictions, Request, Schema, chunk_size
from featurelang.runtime import Array, Bools, DataError
from featurelang.table import Chunk, Chunks, Source, Table, after_blank_line
from featurelang.table.text import code_spans
from featurelang_readers.columns.rows import Rows, Slots, split_on, starts_after

_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_FIELDS = tuple(name for name in _COLUMNS if name not in ("id", "deps"))
_UNDERSCORE_IS_TEXT = ("form", "lemma", "feats", "head", "misc")
_DECLARED = re.compile(rb"(?m)^# *global\.columns *=(.*)")
_ID = re.compile(r"[0-9]+([-.][0-9]+)?")


class Conllu(BaseReader):
    """CoNLL-U: the words of each sentence, with form, lemma, upos, xpos, feats, head, deprel and misc.

    Further columns of CoNLL-U Plus are named in lower case, as in conllu(parseme_mwe).
    """

    extensions = (".conllu", ".conllup", ".cupt")

    def __init__(self, *more: str, limit: int | None = None, encoding: str = "utf-8") -> None:
        super().__init__(limit, encoding)
        self.fields = tuple(dict.fromkeys((*_FIELDS, *more)))
        self.schema = Schema(self.fields, label="upos", sequences=True)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        names: tuple[str, ...] = ()
        for chunk in Chunks(source, self.encoding, 4 * chunk_size(request), after_blank_line):
            for declared in _DECLARED.finditer(chunk.data) if b"global.columns" in chunk.data else ():
                listed = tuple(declared[1].decode().lower().replace(":", "_").split())
                if listed != (names := names or listed):
                    hint = "Give the parts as separate files."
                    raise DataError("the columns change here", chunk.place(declared.start()), hint)
            names = names or _COLUMNS
            yield _table(chunk, names, tuple(name for name in self.fields if name in names), request)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        if table.original is None:
            raise DataError("CoNLL-U has no column for this label", hint="Ask for JSON instead.")
        sink.write(cast(Slots, table.original).fill(predictions))


def _table(chunk: Chunk, names: tuple[str, ...], fields: tuple[str, ...], request: Request) -> Table:
    wanted = [x for x in request.fields or fields if x in names or x != request.label or request.labelled]
    if absent := [name for name in wanted if name not in names]:
        raise DataError(f"the file has no column {absent[0]}", chunk.place(0), f"It has: {', '.join(names)}.")
    rows = split_on(chunk.data, "\t")
    breaks = rows.filled == 0
    is_node = ~breaks
    hashed = rows.starting_with(b"#", np.flatnonzero(is_node))
    # Where no id comes first, # may be a token.
    is_node[hashed] = (rows.counts[hashed] == len(names)) & (names[0] != "id" and len(names) > 1)
    nodes = np.flatnonzero(is_node)
    if (ragged := rows.first_ragged(nodes, len(names), len(names))) is not None:
        found = int(rows.counts[ragged])
        layout = "CoNLL-U" if names == _COLUMNS else "global.columns"
        message = f"{found} column{'s' * (found != 1)}, where {layout} has {len(names)}"
        hint = "Part the columns with tabs, and write _ in an empty one."
        raise DataError(message, chunk.place(rows.extents[ragged, 0]), hint)
    words = _words(chunk, rows, nodes, names.index("id"), breaks) if "id" in names else nodes
    missing = {name: ("_",) for name in wanted if name not in _UNDERSCORE_IS_TEXT}
    columns = rows.columns(words, {name: names.index(name) for name in wanted}, missing)
    slots = None
    if not request.labelled and request.label in names:
        slots = Slots(chunk.data, rows.column(words, names.index(request.label)))
    locate = chunk.locator(words)
    return Table(columns, len(words), starts_after(breaks, words), locate, fields, slots)


def _words(chunk: Chunk, rows: Rows, nodes: Array, id_column: int, breaks: Bools) -> Array:
    """The nodes that are neither ranges nor empty. It marks a break before each sentence's first."""
    ids = code_spans(chunk.data, rows.column(nodes, id_column))
    for code, value in enumerate(ids.values):
        if not _ID.fullmatch(value):
            where = chunk.place(rows.extents[nodes[np.argmax(ids.codes == code)], 0])
            raise DataError(f"{value[:40]!r} is not an id such as 3, 3-4 or 5.1", where)
    if "1" in ids.values:  # A sentence starts there even if the blank line was lost.
        breaks[nodes[ids.codes == ids.values.index("1")]] = True
    return np.asarray(nodes[np.array([value.isdigit() for value in ids.values], np.bool_)[ids.codes]])
