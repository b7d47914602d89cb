"""Cutting JSON text into records, for every reader that takes them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from featurelang.plugin import Batch
from featurelang.runtime import DataError, collector_paused
from featurelang.table import (
    Chunk,
)

_parse = json.JSONDecoder(strict=False).raw_decode
_PAIR = re.compile(r'\[\s*("|\Z)')
_HINT = 'Write one whole object on each line, such as {"text": "Hello", "label": "greeting"}.'


def raise_error(error: DataError) -> None:
    raise error from None


def json_batches(
    chunks: Iterable[Chunk],
    put_back: Callable[[bytes], None],
    pairs: bool = False,
    refuse: Callable[[DataError], None] = raise_error,
) -> Iterator[Batch]:
    """Each row is a record and its text. A blank line has no record.

    With `pairs`, an array that starts with a string is a record too. If `refuse` returns, a line is skipped.
    """
    array_line, name = 0, ""  # Where the array that is being read opens.
    for chunk in chunks:
        text, name, line, at = chunk.data.decode(), chunk.name, chunk.first_line, 0
        rows: list[tuple[Any, str]] = []
        lines: list[int] = []
        with collector_paused():
            while at < len(text):
                start, end = at, at + 1
                if text[at] == "{" or (pairs and _PAIR.match(text, at)):
                    try:
                        record, end = _parse(text, at)
                    except (ValueError, RecursionError) as error:
                        if chunk.last or not _is_cut_short(error):
                            refuse(_refusal(error, f"{name}:{line}", line, text, at))
                            line, at = line + 1, text.index("\n", at) + 1
                            continue
                        put_back(text[at:].encode())
                        break
                    rows.append((record, text[at:end]))
                    lines.append(line)
                    end += text[end] == "\n"
                elif text[at] == ("]" if array_line else "["):
                    array_line = 0 if array_line else line
                    end += text[end] == "\n"
                elif (
                    text[at] == "\n" and not array_line and not text[text.rfind("\n", 0, at) + 1 : at].strip()
                ):
                    rows.append((None, ""))
                    lines.append(0)
                elif text[at] not in " \t\n,":
                    cause = "a code fence, not JSON" if text[at] == "`" else "not a JSON object"
                    refuse(DataError(f"this line is {cause}", f"{name}:{line}", _HINT))
                    array_line, end = array_line * (array_line != line), text.index("\n", at) + 1
                line, at = line + text.count("\n", start, end), end
        yield Batch(rows, np.array(lines, np.int64))
    if array_line:
        refuse(DataError("this array is never closed, so the file is cut short", f"{name}:{array_line}"))


def _is_cut_short(error: Exception) -> bool:
    """Whether the lines that follow may complete the record."""
    return isinstance(error, json.JSONDecodeError) and error.pos == len(error.doc)


def _refusal(error: Exception, where: str, line: int, text: str, start: int) -> DataError:
    cause = str(error)
    if isinstance(error, json.JSONDecodeError):
        later = text.count("\n", start, error.pos)
        cause = f"{error.msg} ({f'line {line + later}, ' * bool(later)}column {error.colno})"
    return DataError(f"this line is not JSON: {cause}", where, _HINT)
