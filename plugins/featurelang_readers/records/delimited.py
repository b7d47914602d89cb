"""Tables parted by commas, semicolons or tabs, through the `csv` module."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np

from featurelang.plugin import Batch, Request
from featurelang.runtime import Array, DataError, collector_paused, fork_safe_lock
from featurelang.table import MOST_BYTES, Chunks, Source, Table
from featurelang_readers.records.decimals import Decimals
from featurelang_readers.records.sheet import HEADER_WITHIN, Row, Sheet, SheetReader, filled, find_header

_CHUNK_SIZE = 1 << 16
"""Small enough for the cells of a chunk to stay in the processor's cache."""
_HEADER_HEIGHT = 10
_STATED_DELIMITER = re.compile(r'[ \t\n,;"]*?sep=([,;\t|])"?[ ,;]*\n', re.IGNORECASE)
_QUOTED = r'"((?:[^"]|"")*+)"'
_OPEN_AT_END = r'(?:.*\t)? *"(?:[^"\t\n]|"")*+\s*'
_QUOTE_HINT = 'Inside a quoted cell, write each quote mark twice: "He said ""no"" to it".'
_OPTION_HINT = "If quote marks are plain text here, say so: data: csv(quotes=false)"
_LIMIT_LOCK = fork_safe_lock()


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lifts the `csv` module's limit on a cell. It is one for the whole process, so it is put back."""
    with _LIMIT_LOCK:
        limit = csv.field_size_limit(MOST_BYTES)
        try:
            yield
        finally:
            csv.field_size_limit(limit)


class Csv(SheetReader):
    """A table parted by commas, semicolons or tabs. `names` are its columns, if it has no header."""

    extensions = (".csv", ".tsv")

    def __init__(
        self,
        *names: str,
        by: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        quotes: bool | None = None,
        limit: int | None = None,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__(names, by, limit, encoding)
        self.delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
        if self.delimiter is not None and not re.fullmatch(r"[\t !#-~]", self.delimiter):
            raise ValueError('delimiter must be tab or one ASCII character, such as "|"')
        if decimal not in (None, ".", ","):
            raise ValueError('decimal must be "." or ","')
        self.decimal, self.quotes = decimal, quotes

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        chunks = Chunks(source, self.encoding, _CHUNK_SIZE)
        later = iter(chunks)
        found = None
        for first in later:
            lines = io.StringIO(first.data.decode()).readlines()
            with _long_cells():
                delimiter, top = self._top(lines, source, request)
            found = find_header(top, request)
            is_settled = self.names or not request.fields or first.last or len(top) >= HEADER_WITHIN
            if found and (found[0] or is_settled):
                break
            chunks.put_back(first.data)
        if not found:
            return
        if not found[0] and lines[found[1]].lstrip("[ ").startswith('{"'):
            raise DataError("this looks like JSON, not a table", source.name, "Add --set 'data: jsonl'.")
        sheet = self.sheet(top, source.name, request)
        sheet.decimals = Decimals(self.decimal, delimiter if sheet.width > 1 else None, request)
        sheet.delimiter, sheet.has_bare_quotes = delimiter, self.quotes is False
        if (
            sheet.width == 1
            and delimiter == ","
            and not all(map(sheet.decimals.expects_point, request.numbers))
        ):
            delimiter = ";"  # A spreadsheet does not quote 1,5 in its only column.
        splitter = _Splitter(sheet, delimiter, self.quotes)

        def batches() -> Iterator[Batch]:
            start = sheet.line and sheet.line + "".join(sheet.header).count("\n")
            for chunk in chain([first], later):
                lines = io.StringIO(chunk.data.decode()).readlines()[start:]
                with collector_paused(), _long_cells():
                    rows, numbers = splitter.split(lines, chunk.first_line + start, chunk.last)
                chunks.put_back("".join(lines[numbers[-1] - numbers[0] :]).encode())
                start = 0
                yield sheet.batch(rows, numbers[:-1])

        yield from self.batch_tables(batches(), sheet.table, source, request, sheet)

    def _top(self, lines: list[str], source: Source, request: Request) -> tuple[str, list[Row]]:
        """The delimiter that best fits the first lines, and the row that starts on each of them."""

        def rows(delimiter: str) -> list[Row]:
            starts = range(min(len(lines), HEADER_WITHIN))
            dialect = _dialect(delimiter, self.quotes is not False)
            return [next(csv.reader(lines[at : at + _HEADER_HEIGHT], **dialect)) for at in starts]

        def merit(candidate: tuple[str, list[Row]]) -> tuple[float, int]:
            delimiter, top = candidate
            if self.names:  # Most lines should fit. At a tie, the one that text is least likely to hold wins.
                widths = [len(row) for row in top if filled(row)] or [0]
                fit = max(widths.count(len(self.names) - less) for less in (0, not request.labelled))
                return fit / len(widths), ("|,;\t".find(delimiter) + 1) * (max(widths) > 1)
            named, index = find_header(top, request) or (0, 0)
            return named, len(top[index]) * (delimiter != "|")

        stated = _STATED_DELIMITER.match("".join(lines[:_HEADER_HEIGHT]))
        known = self.delimiter or (stated and stated[1])
        delimiters = known or ("\t,;|" if source.extension == ".tsv" else ",;\t|")
        return max(((delimiter, rows(delimiter)) for delimiter in delimiters), key=merit)


class _Splitter:
    """Turns the lines of one file into rows.

    Most tab-separated files quote nothing, and a quote mark in them is plain text. So unless the user says
    otherwise, quotes hide tabs and line breaks only once the lines do not make a table without them.
    """

    def __init__(self, sheet: Sheet, delimiter: str, quotes: bool | None) -> None:
        self.delimiter, self.sheet = delimiter, sheet
        self._quotes = True if quotes is None and delimiter != "\t" else quotes

    def split(self, lines: list[str], first: int, last: bool) -> tuple[list[Row], Array]:
        """The whole rows, and the numbers of their lines and of the next line."""
        if self._quotes:
            return self._quoted(lines, first, last)
        rows = list(csv.reader(lines, **_dialect(self.delimiter, False)))
        marked = [at for at, line in enumerate(lines) if '"' in line] if self._quotes is None else []
        width = self.sheet.width
        if marked and (width == 1 or any(map(self.sheet.is_ragged, rows))):
            try:
                quoted, numbers = self._quoted(lines, first, last)
            except DataError:
                pass  # So the marks are plain text.
            else:
                if width > 1 and len(lines) == numbers[-1] - first:
                    self._quotes, self.sheet.has_bare_quotes = True, False
                elif width == 1 and len(tall := np.flatnonzero(np.diff(numbers) > 1)):
                    start, end = numbers[tall[0] : tall[0] + 2]
                    message = f"a quote opens here and closes on line {end - 1}, so it may hide examples"
                    hint = f"{_OPTION_HINT}. If they hold one cell together, write quotes=true."
                    raise DataError(message, f"{self.sheet.name}:{start}", hint)
                return quoted, numbers
        if marked and not last and re.fullmatch(_OPEN_AT_END, "".join(lines[marked[-1] :])):
            del rows[marked.pop() :]  # Only the next line can tell whether this quote holds a line break.
        for at in marked:
            rows[at] = list(map(self._unquoted, rows[at]))
        return _blanked(rows, lines, np.arange(len(rows) + 1), width), first + np.arange(len(rows) + 1)

    def _unquoted(self, cell: str) -> str:
        if quoted := re.fullmatch(_QUOTED, cell.rstrip()):
            return quoted[1].replace('""', '"')
        self.sheet.has_bare_quotes |= '"' in cell
        return cell

    def _quoted(self, lines: list[str], first: int, last: bool) -> tuple[list[Row], Array]:
        text, mark = "".join(lines), re.escape(self.delimiter)
        if re.search(rf'"[^\S\n{mark}]+[{mark}\n]', text):  # The module refuses blanks after a closing quote.
            cell = rf"(?<![^{mark}\n]) *({_QUOTED})[^\S\n{mark}]*(?=[{mark}\n])"
            lines = io.StringIO(re.sub(cell, r"\1", text)).readlines()
        reader = csv.reader(lines, strict=True, **_dialect(self.delimiter, True))
        rows: list[Row] = []
        starts = [0]
        try:
            for row in reader:
                rows.append(row)
                starts.append(reader.line_num)
        except csv.Error as error:
            where, hint = f"{self.sheet.name}:{first + starts[-1]}", f"{_QUOTE_HINT} {_OPTION_HINT}"
            if "end of data" not in str(error):
                raise DataError("text follows the closing quote of a cell", where, hint) from None
            if last:
                raise DataError("a quoted cell is never closed", where, hint) from None
        return _blanked(rows, lines, np.array(starts), self.sheet.width), first + np.array(starts)


def _blanked(rows: list[Row], lines: list[str], starts: Array, width: int) -> list[Row]:
    """In a table of one column, a line of blanks must not pass for the example that "" spells."""
    if width > 1:
        return rows
    return [row if lines[start].strip() else [] for row, start in zip(rows, starts.tolist(), strict=False)]


def _dialect(delimiter: str, quotes: bool) -> dict[str, Any]:
    quoting = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": delimiter != " "}
