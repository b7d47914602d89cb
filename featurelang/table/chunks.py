"""The one way from a source to text: every text reader takes its input from here."""

import codecs
import io
import os
import re
import select
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from stat import S_ISREG
from typing import Any, BinaryIO, Protocol

from featurelang.runtime import DataError, LimitError
from featurelang.runtime.text_files import ENCODING_HINT, text_encoding, undecodable
from featurelang.table.source import Source
from featurelang.table.text import MOST_BYTES

_BLOCK = 1 << 20
_LARGEST_READ = 9 << 20
_PATIENCE = 0.02
"""Seconds to wait for more from a pipe before handing on what has come."""
_UP_TO_LAST_BLANK_LINE = re.compile(rb".*\n[ \t]*\n", re.DOTALL)


def after_line(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def after_blank_line(data: bytes) -> int:
    found = _UP_TO_LAST_BLANK_LINE.match(data)
    return found.end() if found else 0


def after_sequence(whole_sequences: bool, data: bytes) -> int:
    """Where to end a chunk of sequences that blank lines part."""
    return after_blank_line(data) or (0 if whole_sequences else after_line(data))


class LineNumbers(Protocol):
    def __getitem__(self, row: int, /) -> Any: ...


@dataclass(slots=True, frozen=True)
class Chunk:
    """Valid UTF-8 with no byte-order mark, whose lines end in a bare line feed."""

    data: bytes
    name: str
    first_line: int
    last: bool
    """Nothing follows it. Such a chunk ends in a line feed, whether or not the source did."""

    def lines(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]

    def place(self, position: int) -> str:
        """The file and line of a byte."""
        line = self.first_line + self.data.count(b"\n", 0, position)
        return f"{self.name}:{line}"

    def locator(self, lines: LineNumbers) -> Callable[[int], str]:
        """A `Table.locate`, from each row's line counted from 0 in this chunk. It holds no text."""
        name, first_line = self.name, self.first_line
        return lambda row: f"{name}:{first_line + int(lines[row])}"


class Chunks:
    """A source's text in chunks of about `size` bytes, or of what has come when a pipe goes quiet.

    `encoding` holds unless the source or a byte-order mark states another.
    `cut` gives the last safe place to end a chunk, or 0 to read on. With `keep_positions`, a
    byte-order mark and the CR of a CRLF become spaces, so that every character stays where it was.
    Given `skip`, a line that cannot be decoded is reported to it and left blank.
    """

    def __init__(
        self,
        source: Source,
        encoding: str,
        size: int,
        cut: Callable[[bytes], int] = after_line,
        keep_positions: bool = False,
        skip: Callable[[DataError], None] | None = None,
    ) -> None:
        self._source = source
        self._encoding = source.encoding or encoding
        self._size = size
        self._cut = cut
        self._skip = skip
        self._errors = "surrogateescape" if skip else "strict"
        self._filler = b" " if keep_positions else b""
        self._pending: list[bytes] = []
        self._line = 1
        """The number of the first line that is pending."""

    def put_back(self, rest: bytes) -> None:
        """Makes the end of the chunk just given the start of the next one."""
        self._pending.insert(0, rest)
        self._line -= rest.count(b"\n")

    def __iter__(self) -> Iterator[Chunk]:
        held = left_over = 0
        with self._source.open() as stream:
            is_pipe = _is_pipe(stream)
            for block in self._blocks(stream, is_pipe):
                self._pending.append(block)
                held += len(block)
                if held > MOST_BYTES:
                    where = f"{self._source.name}:{self._line}"
                    raise LimitError("one line, record or sequence is longer than 1 GB", where)
                # Text with no place to cut is looked at again only once it has doubled: linear time.
                if left_over > _BLOCK and held < 2 * left_over:
                    continue
                if held >= self._size or (is_pipe and _is_quiet(stream)):
                    data = b"".join(self._pending)
                    end = self._cut(data)
                    self._pending = [data[end:]]
                    if end:
                        data = data[:end]
                        yield self._chunk(data, last=False)
                    held = left_over = sum(map(len, self._pending))
        if held:
            if not next(filter(None, reversed(self._pending))).endswith(b"\n"):
                self._pending.append(b"\n")
            data, self._pending = b"".join(self._pending), []
            yield self._chunk(data, last=True)

    def _chunk(self, data: bytes, last: bool) -> Chunk:
        if self._skip and not data.isascii():
            lines = data.split(b"\n")
            for number, line in enumerate(lines):
                try:
                    line.decode()
                except UnicodeDecodeError:
                    lines[number], where = b"", f"{self._source.name}:{self._line + number}"
                    self._skip(DataError(f"this is not {self._encoding} text", where))
            data = b"\n".join(lines)
        chunk = Chunk(data, self._source.name, self._line, last)
        self._line += data.count(b"\n")
        return chunk

    def _blocks(self, stream: BinaryIO, is_pipe: bool) -> Iterator[bytes]:
        """UTF-8 with plain line ends."""
        read = stream.read1 if is_pipe and isinstance(stream, io.BufferedIOBase) else stream.read
        # A chunk that comes in one piece need not be joined. It may lose some CRs yet.
        size = min(self._size * 9 // 8, _BLOCK if is_pipe else _LARGEST_READ)
        raw = read(size)
        while len(raw) < 4 and (not raw.isascii() or b"\0" in raw) and (more := read(size)):
            raw += more  # It may be part of a byte-order mark.
        if self._source.text is None:
            self._encoding = text_encoding(raw, self._source.name, self._encoding)
        decoder = codecs.getincrementaldecoder(self._encoding)(self._errors)
        is_utf8 = codecs.lookup(self._encoding).name == "utf-8"
        carried, starts_line = b"", True
        while True:
            block = raw
            if not (is_utf8 and raw.isascii() and not decoder.getstate()[0]):
                # Files that were joined have a mark wherever one of them starts.
                text = "\n" * starts_line + self._decoded(raw, decoder, carried)
                text = text.replace("\n\ufeff", "\n" + self._filler.decode())
                block = text.encode("utf-8", self._errors)[starts_line:]
            starts_line = block.endswith(b"\n") if block else starts_line
            block, carried = carried + block, b""
            if b"\r" in block:
                if raw and block.endswith(b"\r"):
                    block, carried = block[:-1], b"\r"
                block = block.replace(b"\r\n", self._filler + b"\n").replace(b"\r", b"\n")
            if block:
                yield block
            if not raw:
                return
            raw = read(size)

    def _decoded(self, raw: bytes, decoder: codecs.IncrementalDecoder, carried: bytes) -> str:
        """The whole characters that have come. An empty `raw` is the end."""
        state, name = decoder.getstate(), self._source.name
        try:
            return decoder.decode(raw, not raw)
        except UnicodeError as error:
            line = self._line + sum(part.count(b"\n") for part in self._pending)
            hint = (
                ENCODING_HINT if self._source.text is None else "Remove the lone surrogate from the string."
            )
            with suppress(UnicodeError):
                if isinstance(error, UnicodeDecodeError):
                    decoder.setstate(state)
                    before = decoder.decode(raw[: max(error.start + len(raw) - len(error.object), 0)])
                    raise undecodable(
                        error, self._encoding, carried.decode() + before, name, line, hint
                    ) from None
            raise DataError(f"this is not {self._encoding} text ({error})", f"{name}:{line}", hint) from None


def _is_pipe(stream: BinaryIO) -> bool:
    """Asks the system where it can, because on Windows a pipe claims to be seekable."""
    try:
        return not S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return not stream.seekable()


def _is_quiet(stream: BinaryIO) -> bool:
    """A stream that cannot be asked, as no pipe can on Windows, may have paused after any read."""
    try:
        return not select.select([stream], [], [], _PATIENCE)[0]
    except (OSError, ValueError, TypeError):
        return True
