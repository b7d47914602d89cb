"""pandas, Polars and Arrow tables. None of those libraries is imported unless the user's data needs it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from featurelang.runtime import MISSING, DataError, offsets_of
from featurelang.table.column import Column
from featurelang.table.field_names import match_fields
from featurelang.table.python.values import column_of_values


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") and (hasattr(data, "iloc") or hasattr(data, "__arrow_c_stream__"))


def header_of(frame: Any) -> list[Any]:
    return list(frame.column_names if hasattr(frame, "column_names") else frame.columns)


def frame_columns(
    frame: Any, wanted: Sequence[str] | None, locate: Callable[[int], str]
) -> tuple[dict[str, Column], tuple[str, ...]]:
    """The wanted fields that the frame has, and the names of all its fields."""
    header = header_of(frame)
    convert, columns = _pandas_column if hasattr(frame, "iloc") else _arrow_column, {}
    for name, index in match_fields(header, wanted).items():
        try:
            columns[name] = convert(frame[header[index]], name, locate)
        except DataError:
            if wanted is not None:
                raise
    return columns, tuple(str(name).strip() for name in header)


def _recode(codes: Any, values: list[Any], name: str, locate: Callable[[int], str]) -> Column | None:
    """A library's own coding as a column. None when its values are lists."""
    distinct = column_of_values(values, name, lambda value: locate(int(np.argmax(codes == value))))
    if distinct.offsets is not None:
        return None
    return Column(Column(codes.astype(np.int32), values).translate(distinct.codes), distinct.values)


def _pandas_column(series: Any, name: str, locate: Callable[[int], str]) -> Column:
    dtype = series.dtype
    if dtype.kind == "f":
        return column_of_values(series.to_numpy(f"f{dtype.itemsize}", na_value=np.nan), name, locate)
    if isinstance(dtype, np.dtype) and dtype.kind in "iuO":
        return column_of_values(series.to_numpy(), name, locate)
    if dtype.kind != "O" or dtype.name in ("str", "string", "category"):
        codes, values = series.factorize()
        if (column := _recode(codes, values.tolist(), name, locate)) is not None:
            return column
    return column_of_values(series.tolist(), name, locate)


def _arrow_column(series: Any, name: str, locate: Callable[[int], str]) -> Column:
    import pyarrow as pa

    array = pa.chunked_array([series] if isinstance(series, pa.Array) else series)
    if pa.types.is_floating(array.type):
        return column_of_values(array.to_numpy(), name, locate)
    if array.type in (pa.string(), pa.string_view()):  # Its chunks may not fit in one array of that type.
        array = array.cast(pa.large_string())
    if pa.types.is_dictionary(array.type):
        parts = [part.dictionary.to_pylist() for part in array.chunks]
        bases = offsets_of(np.array([len(part) for part in parts], np.int64))
        indices = [part.indices.cast(pa.int32()).fill_null(MISSING).to_numpy() for part in array.chunks]
        moved = [np.where(own < 0, own, own + base) for own, base in zip(indices, bases, strict=False)]
        codes = np.concatenate([np.empty(0, np.int32), *moved])
        if (column := _recode(codes, [value for part in parts for value in part], name, locate)) is not None:
            return column
    elif not pa.types.is_nested(array.type) and not pa.types.is_null(array.type):
        return _arrow_column(array.combine_chunks().dictionary_encode(), name, locate)
    elif isinstance(
        array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType
    ) and pa.types.is_floating(array.type.value_type):
        return column_of_values(array.to_numpy(), name, locate)  # Arrays, which keep their precision.
    return column_of_values(array.to_pylist(), name, locate)
