"""A table file as a function. The model keeps its entries."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from featurelang.plugin import vectorised
from featurelang.runtime import (
    DataError,
    State,
    checked_array,
    require,
    warn,
)
from featurelang.table import Column, Source
from featurelang_functions.files import read_composed
from featurelang_functions.learnt import Vocabulary
from featurelang_functions.text import at_least_one


def _rows(file: Path, cells: int) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row of a table. Those past `cells` may be left in one."""
    text = read_composed(file)
    if Source.of_path(file).extension == ".csv":
        return _quoted_rows(text, file)
    if "\t" in text:
        return enumerate((line.split("\t") for line in text.split("\n")), 1)
    lines = (re.sub("  +", " ", text) if "  " in text else text).split("\n")
    return enumerate((line.strip(" ").split(" ", cells) for line in lines), 1)


def _quoted_rows(text: str, file: Path) -> Iterator[tuple[int, list[str]]]:
    first_line = re.sub(r'"[^"]*"', "", text.lstrip().partition("\n")[0])
    delimiter = next((sign for sign in "\t;" if sign in first_line), ",")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise DataError(str(error), f"{file}:{reader.line_num}", "Check the quotes.") from None


class Lookup:
    """What a table file gives for the text. Keys come first in a row, and column 1 follows them."""

    @staticmethod
    def learn(file: Path, column: int = 1) -> State:
        at_least_one("column", column)
        entries: dict[str, str] = {}
        conflicts = []
        for number, row in _rows(file, column + 1):
            if len(row) <= column:
                if not "".join(row).strip(" "):
                    continue
                hint = "Put tabs or spaces between the columns, or commas in a .csv file."
                raise DataError(f"the row has no column {column} after its key", f"{file}:{number}", hint)
            value = row[column].strip(" ")
            if value and entries.setdefault(row[0].strip(" "), value) != value:
                conflicts.append(number)
        if conflicts:
            message = f"{len(conflicts)} row(s) give an earlier key another value; the first value is used"
            warn(message, f"{file}:{conflicts[0]}")
        results = Column.of(entries.values())
        return {"values": list(entries), "results": results.values, "codes": results.codes}

    def __init__(self, state: State) -> None:
        self._keys = Vocabulary(state)
        results = state["results"]
        require(isinstance(results, list) and set(map(type, results)) <= {str}, "table entries")
        codes = checked_array(state, "codes", np.int32, (len(self._keys),), within=(0, len(results)))
        self._results = np.array([*results, None], object)[np.append(codes, -1)]  # None for an unknown key.

    @vectorised
    def __call__(self, text: list[str]) -> list[str | None]:
        found: list[str | None] = self._results[self._keys.find(text)].tolist()
        return found
