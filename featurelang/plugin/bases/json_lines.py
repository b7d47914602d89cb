"""Writing records back as JSON Lines."""

import json
import math
from collections.abc import Iterable
from typing import Any, TextIO

from featurelang.plugin.bases.records import RecordReader
from featurelang.plugin.contracts.readers import Predictions
from featurelang.runtime import Offsets

_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


def write_records(
    records: Iterable[dict[str, Any]],
    name: str,
    predictions: Predictions,
    sink: TextIO,
    starts: Offsets | None = None,
) -> None:
    """JSON Lines, with the predictions in the field `name`. With `starts`, each record is a sequence."""
    for record, result in zip(records, RecordReader.results_of(predictions, starts), strict=True):
        sink.write(json_line(record | {name: result}))


def json_line(record: dict[str, Any]) -> str:
    return _encode(_for_json(record)) + "\n"


def _for_json(value: Any) -> Any:
    """JSON has no NaN, no infinity and no bytes."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    return list(map(_for_json, value)) if isinstance(value, list | tuple) else value
