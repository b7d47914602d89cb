"""Records whose fields are lists of one length, each read as a sequence. Hugging Face data sets come so."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from featurelang.plugin import RecordReader, Request, Schema
from featurelang.runtime import DataError, offsets_of
from featurelang.table import (
    Column,
    Locate,
    Table,
    Unpacker,
    fold_name,
    is_frame,
    missing_column,
    record_columns,
    tag_number,
    with_tag_names,
    without_blanks,
)


class ListReader(RecordReader):
    """For formats whose cells may be lists. `names` are those of the label's numbers, from 0."""

    def __init__(
        self,
        by: str | None,
        lists: bool,
        names: Sequence[str] | None,
        limit: int | None,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__(by, limit, encoding)
        if lists and by is not None:
            raise ValueError("with lists=true each record is a sequence, so leave out by")
        if names is not None and not lists:
            raise ValueError("names is for lists of tags, so it needs lists=true")
        self.lists, self.names = lists, names
        self.schema = Schema(sequences=lists or by is not None)

    def table_of(self, data: Any, request: Request) -> Table:
        """Records of lists may come from Python too, or be the rows of a data frame."""
        single = isinstance(data, Mapping)
        records = Unpacker((), None)(data) if self.lists and is_frame(data) else [data] if single else data
        if not (self.lists and isinstance(records, list) and records and all(map(_lists_in, records))):
            return super().table_of(data, request)
        table = token_table(records, request, lambda number: f"record {number + 1}", self.names)
        return next(self.limited([replace(table, single=single)], request))


def token_table(
    records: Sequence[Mapping[str, Any]], request: Request, locate: Locate, names: Sequence[str] | None
) -> Table:
    """A row for each token. `locate` says where each record came from."""
    used = set(map(fold_name, [*request.texts, *request.numbers, *(request.fields or ())]))
    sequences = [_tokens(record, used, locate, number) for number, record in enumerate(records)]
    starts = offsets_of(np.array(list(map(len, sequences)), np.int64))

    def locate_token(row: int) -> str:
        number = min(int(starts.searchsorted(row, side="right")), len(records)) - 1
        return f"{locate(number)}, token {row - starts[number] + 1}"

    tokens = [token for sequence in sequences for token in sequence]
    columns, fields = record_columns(tokens, request.fields, locate_token)
    if not tokens:
        columns = {name: missing_column(0) for name in request.fields or ()}
    if request.label in columns:
        tags = without_blanks(columns[request.label])
        columns[request.label] = tags if names is None else _named(tags, names, locate_token)
    return Table(columns, len(tokens), starts, locate_token, fields)


def _lists_in(record: Any) -> dict[str, Any]:
    items = record.items() if isinstance(record, Mapping) else ()
    return {key: value for key, value in items if isinstance(value, list | tuple | np.ndarray)}


def _tokens(record: Mapping[str, Any], used: set[str], locate: Locate, number: int) -> list[dict[str, Any]]:
    """A field that is no list holds for every token. An unused list of another length is left out."""
    if not (lists := _lists_in(record)):
        raise DataError(
            "this record has no list", locate(number), "For one token a record, remove lists=true."
        )
    first, *others = [key for key in lists if fold_name(key) in used] or list(lists)[:1]
    size = len(lists[first])
    for key in others:
        if len(lists[key]) != size:
            raise DataError(f"{first} has {size:,} items, and {key} has {len(lists[key]):,}", locate(number))
    shared = {key: value for key, value in record.items() if key not in lists}
    lists = {key: value for key, value in lists.items() if len(value) == size}
    return [dict(zip(lists, values, strict=True)) | shared for values in zip(*lists.values(), strict=True)]


def _named(tags: Column, names: Sequence[str], locate: Locate) -> Column:
    for code, tag in enumerate(tags.values):
        if (number := tag_number(tag)) is not None and number >= len(names):
            message = f"the tag {tag} has no name: those given are for 0 to {len(names) - 1}"
            raise DataError(message, locate(int(np.argmax(tags.codes == code))))
    return with_tag_names(tags, names)
