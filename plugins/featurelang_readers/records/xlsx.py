"""Excel workbooks, through calamine."""

from collections.abc import Iterator
from io import BytesIO

import numpy as np

from featurelang.plugin import Request
from featurelang.runtime import DataError, nearest, warn
from featurelang.table import Source, Table, text_of
from featurelang_readers.records.decimals import is_unclear
from featurelang_readers.records.sheet import HEADER_WITHIN, Row, Sheet, SheetReader, find_header

_ROWS_AT_ONCE = 1 << 14


class _Text(str):
    """A cell that the workbook stores as text, so that a point in it may mark thousands."""

    __slots__ = ()


def _cell(value: object) -> str:
    text = (text_of(value) or "").replace("\r\n", "\n")
    return _Text(text) if isinstance(value, str) and is_unclear(text.strip()) else text


def _refuse_unclear_number(name: str, cells: Row, sheet: Sheet) -> None:
    for line, cell in enumerate(cells, sheet.line + 1):
        if isinstance(cell, _Text):
            message = f"{name} is the text {cell}, and nothing shows whether that marks thousands or decimals"
            raise DataError(message, f"{sheet.name}:{line}", "In the workbook, convert the cells to numbers.")


class Xlsx(SheetReader):
    """A sheet of an Excel workbook. `names` are its columns, if it has no header."""

    extensions = (".xlsx",)

    def __init__(
        self, *names: str, sheet: str | None = None, by: str | None = None, limit: int | None = None
    ) -> None:
        super().__init__(names, by, limit)
        self.title = sheet

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        sheets = self._sheets(source)
        headers = {title: find_header(rows[:HEADER_WITHIN], request) for title, rows in sheets.items()}
        if not (named := {title: header[0] for title, header in headers.items() if header}):
            return
        title, *others = [title for title in named if named[title] == max(named.values())]
        rows = sheets[title]
        sheet = self.sheet(rows[:HEADER_WITHIN], source.name, request)
        if others:
            hint = f'To read another, name it: data: xlsx(sheet="{others[0]}")'
            warn(f"only the sheet {title} is read, and not {', '.join(others)}", source.name, hint)
        for name, place in sheet.places.items():
            if name in request.numbers:
                _refuse_unclear_number(name, [row[place] for row in rows[sheet.line :]], sheet)
        lines = np.arange(1, len(rows) + 1)
        parts = (slice(at, at + _ROWS_AT_ONCE) for at in range(sheet.line, len(rows) + 1, _ROWS_AT_ONCE))
        batches = (sheet.batch(rows[part], lines[part]) for part in parts)
        yield from self.batch_tables(batches, sheet.table, source, request, sheet)

    def _sheets(self, source: Source) -> dict[str, list[Row]]:
        """The cells of the sheet that the spec names, or else of every sheet."""
        try:
            from python_calamine import CalamineError, CalamineWorkbook
        except ImportError:
            hint = "Install it: pip install 'featurelang[xlsx]'"
            raise DataError("reading a workbook needs python-calamine", source.name, hint) from None
        with source.open() as stream:
            content = BytesIO(stream.read())
        try:
            book = CalamineWorkbook.from_filelike(content)
            if self.title not in (None, *book.sheet_names):
                known = nearest(str(self.title), book.sheet_names)
                raise DataError(f"there is no sheet {self.title}", source.name, known)
            titles = [self.title] if self.title else book.sheet_names
            sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
            return {
                sheet.name: [list(map(_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
                for sheet in sheets
            }
        except CalamineError as error:
            raise DataError(f"cannot read this as a workbook: {error}", source.name) from None
