"""Tables with a header, parted by commas, semicolons or tabs."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import TextIO, cast

import numpy as np

from featurelang.plugin import Predictions, Request
from featurelang.plugin.bases.reader import chunk_size
from featurelang.plugin.bases.records import RecordReader, result_name
from featurelang.runtime import Array, DataError, nearest
from featurelang.table import Chunk, Chunks, Source, Table, fold_name, match_fields, without_blanks
from featurelang.table.text import code_spans, splice
from featurelang_readers.decimals import Decimals
from featurelang_readers.rows import Rows, Slots, split_on, unquoted

_JSON_HINT = "This looks like JSON Lines. To read that, add --set 'data: jsonl'."
_BEFORE_HEADER = re.compile(rb'(?:[ \t,;"]*+\n)*+(?:"?sep=([,;\t|])"?[ ,;]*\n(?:[ \t,;"]*+\n)*+)?', re.I)
_FORMULA = re.compile(r"=.|[-+@].*[(|!]", re.DOTALL)


@dataclass(frozen=True)
class _Header:
    names: list[str]
    """Less any unnamed columns at the end."""
    width: int
    text: bytes
    places: dict[str, int]


class Csv(RecordReader):
    """A table with a header, parted by commas, semicolons or tabs. The field `by` marks sequences."""

    extensions = (".csv", ".tsv")

    def __init__(
        self,
        *,
        by: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        limit: int | None = None,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__(by, limit, encoding)
        self.delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
        if self.delimiter is not None and not re.fullmatch(r"[\t !#-~]", self.delimiter):
            raise ValueError('delimiter must be tab or one ASCII character, such as "|"')
        if decimal not in (None, ".", ","):
            raise ValueError('decimal must be "." or ","')
        self.decimal = decimal

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        chunks = Chunks(source, self.encoding, chunk_size(request))
        wanted = self.wanted(request)
        known: _Header | None = None
        delimiter, quotes = ",", False
        decimals = Decimals(self.decimal, request)
        for chunk in chunks:
            start = 0
            if known is None:
                start, delimiter = self._find_header(chunk.data, source, wanted)
            rows, quotes = _split(chunk, start, delimiter, known, quotes)
            examples = _filled_rows(rows, start)
            if known is None and not len(examples):
                chunks.put_back(chunk.data)
                continue
            header = known or _read_header(chunk, rows, int(examples[0]), wanted)
            headers, examples = examples[: known is None], examples[known is None :]
            if len(repeats := _repeats_of(header, rows, examples)):
                headers, examples = np.append(headers, repeats), np.setdiff1d(examples, repeats, True)
            has_commas = delimiter == ";" or self.decimal == ","
            numbers = () if has_commas else request.numbers
            table = _table(chunk, rows, examples, header, delimiter, request.label, numbers)
            if has_commas:
                columns = {x: decimals.with_points(x, own, table.locate) for x, own in table.columns.items()}
                table = replace(table, columns=columns)
            starts = self.sequence_starts(table)
            end = int(rows.extents[-1, 1]) + 1 if len(rows.extents) else 0
            if starts is not None and len(starts) > 1 and not chunk.last:  # The last sequence may go on.
                starts = starts[:-1]
                end = int(rows.extents[examples[starts[-1]], 0])
                examples = examples[: starts[-1]]
                table = table.take_rows(np.arange(len(examples)))
            chunks.put_back(chunk.data[end:])
            original = None
            if not request.labelled:
                name = _quoted(result_name(request.label, header.names), delimiter)
                is_continued = known is None and table.fields == request.follows
                extent = (int(rows.extents[headers[0], 1]) + 1 if is_continued else 0, end)
                original = _slots(rows, extent, headers, examples, len(header.names) - 1, delimiter + name)
            known = header
            if len(examples) or (end and original):
                yield replace(table, starts=starts, original=original)

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        slots = cast(Slots, table.original)
        texts = ["'" * bool(_FORMULA.match(label)) + label for label in predictions.labels]
        sink.write(slots.fill(predictions, [_quoted(text, slots.before) for text in texts]))

    def _find_header(self, data: bytes, source: Source, wanted: tuple[str, ...] | None) -> tuple[int, str]:
        """Where the header starts, and the delimiter that finds most wanted fields or most cells in it."""
        before = _BEFORE_HEADER.match(data)
        assert before is not None
        if stated := self.delimiter or (before[1] or b"").decode():
            return before.end(), stated
        line = data[before.end() : data.find(b"\n", before.end())].decode()
        keys = set(map(fold_name, wanted or ()))

        def merit(delimiter: str) -> tuple[int, int]:
            names = {fold_name(_bare(name.strip())) for name in line.split(delimiter)}
            return len(keys & names), re.sub(r'"[^"]*"', "", line).count(delimiter)

        return before.end(), max("\t,;" if source.extension == ".tsv" else ",;\t", key=merit)


def _split(
    chunk: Chunk, start: int, delimiter: str, header: _Header | None, quotes: bool
) -> tuple[Rows, bool]:
    """The rows, and whether quotes have been seen to hide delimiters or line breaks.

    Most tab-separated files quote nothing, and a quote mark in them is plain text. So quotes count there
    only once the lines do not make a table without them.
    """
    literal = None
    if delimiter == "\t" and not quotes:
        literal = split_on(chunk.data, delimiter)
        rows = _filled_rows(literal, start)
        if not len(rows) or b'"' not in chunk.data:
            return literal, False
        least, most = (len(header.names), header.width) if header else _widths(literal, rows[0])
        if least > 1 and literal.first_ragged(rows, least, most) is None:
            last = literal.texts(rows[-1])[least - 1]
            if (
                not chunk.last and last.startswith('"') and last.count('"') % 2
            ):  # Only the next line can tell.
                literal = split_on(chunk.data[: literal.extents[rows[-1], 0]], delimiter)
            return literal, False
    found = split_on(chunk.data, delimiter, quotes=True)
    if found.stray_text < 0 and (found.open_quote < 0 or not chunk.last):
        return found, True
    if literal is not None:
        return literal, False
    hint = 'Inside a quoted cell, write each quote mark twice: "He said ""no"" to it".'
    if chunk.data.startswith(b'{"'):
        hint = _JSON_HINT
    if found.stray_text >= 0:
        raise DataError("text follows the closing quote of a cell", chunk.place(found.stray_text), hint)
    raise DataError("a quoted cell is never closed", chunk.place(found.open_quote), hint)


def _filled_rows(rows: Rows, start: int) -> Array:
    """Those from a position of the text on."""
    found = np.flatnonzero(rows.filled > 0)
    return found[rows.extents[found, 0] >= start] if start else found


def _widths(rows: Rows, row: int) -> tuple[int, int]:
    return int(rows.filled[row]), int(rows.counts[row])


def _read_header(chunk: Chunk, rows: Rows, row: int, wanted: tuple[str, ...] | None) -> _Header:
    start, end = rows.extents[row]
    named, width = _widths(rows, row)
    names = rows.texts(row)[:named]
    if b'"' in chunk.data[start:end]:
        cells = unquoted(chunk.data, rows.cells, rows.offsets[row] + np.arange(named))
        names = cast(list[str], code_spans(*cells).decode())
    places = match_fields(names, wanted, chunk.place(start))
    if wanted and not places:
        message = f"this line should be the header, but it names none of the fields {', '.join(wanted)}"
        hint = f"Remove any title above the header. {nearest(wanted[0], (n[:40] for n in names)) or ''}"
        if chunk.data.startswith(b'{"', start):
            hint = _JSON_HINT
        elif len(names) == 1 and "|" in names[0]:
            hint = 'If | parts the columns, say so: data: csv(delimiter="|")'
        raise DataError(message, chunk.place(start), hint)
    return _Header(names, width, chunk.data[start:end], places)


def _repeats_of(header: _Header, rows: Rows, examples: Array) -> Array:
    """Files that were joined end to end repeat their header, which is no example."""
    if len(header.names) == 1:
        return examples[:0]
    is_as_long = rows.extents[:, 1] - rows.extents[:, 0] == len(header.text)
    alike = examples[np.flatnonzero(is_as_long.take(examples))]
    return rows.starting_with(header.text.lstrip(b" "), alike) if len(alike) else alike


def _table(
    chunk: Chunk,
    rows: Rows,
    examples: Array,
    header: _Header,
    delimiter: str,
    label: str | None,
    numbers: Collection[str],
) -> Table:
    if (ragged := rows.first_ragged(examples, len(header.names), header.width)) is not None:
        found = int(rows.counts[ragged])
        message = f"{found} cell{'s' * (found != 1)}, where the header has {len(header.names)}"
        hint = f"Give every row a cell for each column, and quote text that holds {delimiter!r}."
        raise DataError(message, chunk.place(rows.extents[ragged, 0]), hint)
    columns = rows.columns(examples, header.places, {}, numbers, quotes=b'"' in chunk.data)
    if label in columns:
        columns[label] = without_blanks(columns[label])
    fields = tuple(filter(None, header.names))
    return Table(columns, len(examples), None, chunk.locator(rows.lines.take(examples)), fields)


def _slots(
    rows: Rows, extent: tuple[int, int], headers: Array, examples: Array, column: int, name: str
) -> Slots:
    """A new column after `column` in an extent of the text. The headers have its name already."""
    start, end = extent
    in_headers = rows.gaps(headers, column, after=True) - start
    in_headers = in_headers[(in_headers[:, 0] >= 0) & (in_headers[:, 0] < end - start)]
    data = splice(rows.data[start:end], in_headers, np.zeros(len(in_headers), np.int32), [name]).encode()
    spans = rows.gaps(examples, column, after=True) - start
    spans += len(name.encode()) * np.searchsorted(in_headers[:, 0], spans).astype(np.int32)
    return Slots(data, spans, before=name[0])


def _bare(name: str) -> str:
    return name[1:-1] if name.startswith('"') and name.endswith('"') else name


def _quoted(text: str, delimiter: str) -> str:
    needs_quotes = any(char in text for char in f'{delimiter}"\r\n')
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
