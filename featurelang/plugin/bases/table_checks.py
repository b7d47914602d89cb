"""Refusing a reader's table that would be misread."""

import numpy as np

from featurelang.plugin.contracts.readers import Reader
from featurelang.runtime import Array, PluginError
from featurelang.table import NumberColumn, Table

_OFFSETS = "Give an array of integers: where each run starts, in order, and then where the last one ends."


def check_table(table: Table, reader: Reader) -> None:
    """Refuses a table that would be misread. Nothing after `read_all` looks for such faults."""
    check_shape(table, reader)
    for name, column in table.columns.items():
        if isinstance(column, NumberColumn):  # Its codes are made only on demand.
            continue
        codes = column.codes
        if (
            codes.dtype != np.int32
            or codes.min(initial=0) < -1
            or codes.max(initial=-1) >= len(column.values)
        ):
            raise _faulty(reader, f"{name} has bad codes", "Use Column.of().")
        if column.offsets is not None and not _divides(column.offsets, len(codes)):
            raise _faulty(reader, f"the offsets of {name} must run from 0 to its number of codes", _OFFSETS)


def check_shape(table: Table, reader: Reader) -> None:
    for name, column in table.columns.items():
        if len(column) != table.size:
            raise _faulty(reader, f"{name} has {len(column)} of the {table.size} rows")
    if table.starts is not None and not _divides(table.starts, table.size):
        raise _faulty(reader, f"starts must run from 0 to size, which is {table.size}", _OFFSETS)


def _divides(offsets: Array, size: int) -> bool:
    if not isinstance(offsets, np.ndarray) or offsets.dtype.kind != "i" or not len(offsets):
        return False
    rising = len(offsets) < 3 or (offsets[:-1] <= offsets[1:]).all()
    return bool(offsets.item(0) == 0 and offsets.item(-1) == size and rising)


def _faulty(reader: Reader, fault: str, hint: str | None = None) -> PluginError:
    return PluginError(f"the reader {type(reader).__name__} made a faulty table: {fault}", hint=hint)
