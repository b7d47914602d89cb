"""A batch of examples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from featurelang.runtime import Array, Codes, Offsets, offsets_of, take_runs
from featurelang.table.column import Column, Value, missing_column
from featurelang.table.numbers import NumberColumn, Numerals, as_numerals


def by_number(row: int) -> str:
    return f"example {row + 1}"


@dataclass(slots=True, eq=False)
class Table:
    """Examples as columns of NFC text. Never changed once made."""

    columns: Mapping[str, Column]
    size: int
    starts: Offsets | None = None
    """Sequence i is the rows `starts[i]:starts[i + 1]`, which may be none. None: independent rows."""
    locate: Callable[[int], str] = by_number
    """Where a row came from, such as `train.csv:12`."""
    fields: tuple[str, ...] = ()
    """Every field of the source, where a reader left unused ones out of `columns`."""
    original: object = None
    """Whatever the reader needs to write these examples back."""
    single: bool = False
    """The user gave one record or one flat sequence, and expects one answer, not a list of them."""
    decimal_marks: Mapping[str, str] = field(default_factory=dict)
    """For fields whose numbers the file wrote otherwise than Python does: "," or "."."""
    notes: Mapping[str, Column] = field(default_factory=dict)
    """What the reader knows of each row for scoring. They are no fields."""
    tag_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For fields whose numbers have been replaced by names that the file itself lists: those, from 0."""

    @property
    def field_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.columns, *self.fields)))

    def take_rows(self, rows: Array, starts: Offsets | None = None) -> "Table":
        """The given rows, as independent examples or cut into sequences at `starts`."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(
            self,
            columns=columns,
            size=len(rows),
            starts=starts,
            locate=lambda row: self.locate(int(rows[row])),
            original=None,
            single=False,
            notes={name: note.take(rows) for name, note in self.notes.items()},
        )

    def take_sequences(self, sequences: Array) -> "Table":
        assert self.starts is not None
        return self.take_rows(*take_runs(self.starts, sequences))

    @staticmethod
    def concatenate(tables: Sequence["Table"]) -> "Table":
        """One table of all the rows. A column that a part lacks is missing there."""
        if len(tables) == 1:
            return tables[0]
        firsts = offsets_of(np.array([table.size for table in tables]))
        names = dict.fromkeys(name for table in tables for name in table.columns)
        columns = {name: concatenate_columns([_column_or_missing(t, name) for t in tables]) for name in names}
        starts = None
        if any(table.starts is not None for table in tables):
            starts = offsets_of(np.concatenate([_run_lengths(t.starts, t.size) for t in tables]))
        locators = [table.locate for table in tables]

        def locate(row: int) -> str:
            part = int(np.searchsorted(firsts, row, side="right")) - 1
            return locators[part](row - int(firsts[part]))

        fields = tuple(dict.fromkeys(name for table in tables for name in table.fields))
        marks = {name: mark for table in tables for name, mark in table.decimal_marks.items()}
        noted = [name for name in tables[0].notes if all(name in table.notes for table in tables)]
        notes = {name: concatenate_columns([table.notes[name] for table in tables]) for name in noted}
        tag_names = {name: own for table in tables for name, own in table.tag_names.items()}
        whole = Table(columns, int(firsts[-1]), starts, locate, fields)
        return replace(whole, decimal_marks=marks, notes=notes, tag_names=tag_names)


def _column_or_missing(table: Table, name: str) -> Column:
    return table.columns[name] if name in table.columns else missing_column(table.size)


def _run_lengths(offsets: Offsets | None, size: int) -> Array:
    return np.ones(size, np.int64) if offsets is None else np.diff(offsets)


def merge_values(vocabularies: Sequence[Sequence[Value]]) -> tuple[Sequence[Value], list[Codes]]:
    """The distinct values in order of first appearance, and the new codes of each vocabulary."""
    numbers = [values.numbers for values in vocabularies if isinstance(values, Numerals)]
    if numbers and sum(map(len, numbers)) == sum(map(len, vocabularies)):
        merged = as_numerals(np.concatenate(numbers))
    else:
        merged = Column.of([value for values in vocabularies for value in values])
    return merged.values, np.split(merged.codes, np.cumsum([len(values) for values in vocabularies])[:-1])


def concatenate_columns(parts: list[Column]) -> Column:
    numbers = [part for part in parts if isinstance(part, NumberColumn)]
    if len(numbers) == len(parts):
        return NumberColumn.joined(numbers, lambda: _concatenate_codes(parts))
    return _concatenate_codes(parts)


def _concatenate_codes(parts: list[Column]) -> Column:
    values, new_codes = merge_values([part.values for part in parts])
    codes = [part.translate(new) for part, new in zip(parts, new_codes, strict=True)]
    offsets = None
    if any(part.offsets is not None for part in parts):
        offsets = offsets_of(np.concatenate([_run_lengths(part.offsets, len(part)) for part in parts]))
    amounts = None
    if any(part.amounts is not None for part in parts):
        amounts = np.concatenate([np.ones(len(x.codes)) if x.amounts is None else x.amounts for x in parts])
    return Column(np.concatenate(codes), values, offsets, amounts)
