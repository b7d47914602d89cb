"""Writing rows of cells, and keeping a spreadsheet from running them."""

import csv
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

_HARMLESS = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?%?|[-+]+|[=@]|-[A-Z]+-", re.ASCII)


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would evaluate this cell. Numbers, bare signs and tags such as -LRB- are safe."""
    return text.lstrip().startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(text)


def delimited_text(rows: Iterable[Sequence[str]], delimiter: str, **dialect: Any) -> str:
    """A line for each row. `dialect` goes to `csv.writer`."""
    lines: list[str] = []
    # Before Python 3.13, a cell with a CR is quoted only if lines end in CR LF.
    csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter, **dialect).writerows(rows)
    return "".join([line[:-2] + "\n" for line in lines])
