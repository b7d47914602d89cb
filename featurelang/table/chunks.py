"""The one way from a source to text: every text reader takes its input from here."""

import codecs
import os
import re
import select
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from featurelang.runtime import DataError, LimitError
from featurelang.runtime.files import plain_text
from featurelang.table.source import Source
from featurelang.table.text.byte_spans import MOST_BYTES, beyond_ascii

_BLOCK = 1 << 20
_SMALL_BLOCK = 1 << 16
_LARGEST_READ = 9 << 20
_LINE_FEED, _RETURN = b"\n\r"
_PATIENCE = 0.02
"""Seconds to wait for more from a pipe before handing on what has come."""
_UP_TO_LAST_BLANK_LINE = re.compile(rb".*\n[ \t]*\n", re.DOTALL)
_ENCODING_HINT = (
    'Name its encoding with the reader\'s encoding= option, such as encoding="latin-1" or "utf-16", '
    "or save it as UTF-8."
)


def after_line(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def after_blank_line(data: bytes) -> int:
    found = _UP_TO_LAST_BLANK_LINE.match(data)
    return found.end() if found else 0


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

    `cut` gives the last safe place to end a chunk, or 0 to read on. With `keep_positions`, a
    byte-order mark and the CR of a CRLF become spaces, so that every character stays where it was.
    """

    def __init__(
        self,
        source: Source,
        encoding: str,
        size: int,
        cut: Callable[[bytes], int] = after_line,
        keep_positions: bool = False,
    ) -> None:
        self._source = source
        self._encoding = "utf-8" if source.text is not None else encoding
        self._size = size
        self._cut = cut
        self._filler = b" " if keep_positions else b""
        self._pending: list[bytes] = []
        self._line = 1
        self._uncounted = b""
        """The chunk just given. Its lines are counted only if the number of a later one is needed."""

    def put_back(self, rest: bytes) -> None:
        """Makes the end of the chunk just given the start of the next one."""
        self._pending.insert(0, rest)
        self._line -= _count_lines(rest)

    def __iter__(self) -> Iterator[Chunk]:
        held = left_over = 0
        with self._source.open() as stream:
            is_pipe = not stream.seekable()
            for block in self._blocks(stream):
                self._pending.append(block)
                held += len(block)
                if held > _BLOCK:
                    _keep_freed_memory()
                if held > MOST_BYTES:
                    where = f"{self._source.name}:{self._next_line()}"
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
        chunk = Chunk(data, self._source.name, self._next_line(), last)
        self._uncounted = data
        return chunk

    def _next_line(self) -> int:
        """The number of the first line that is pending."""
        self._line += _count_lines(self._uncounted)
        self._uncounted = b""
        return self._line

    def _blocks(self, stream: BinaryIO) -> Iterator[bytes]:
        """UTF-8 with plain line ends."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        is_utf8 = codecs.lookup(self._encoding).name == "utf-8"
        read = stream.read if stream.seekable() else getattr(stream, "read1", stream.read)
        # A chunk that comes in one piece need not be joined. It may lose some CRs yet.
        size = min(self._size * 9 // 8, _LARGEST_READ if stream.seekable() and is_utf8 else _BLOCK)
        started = ended = False
        carried = b""
        while not ended:
            raw = read(size)
            ended = not raw
            block = self._as_utf8(raw, decoder, is_utf8, carried)
            if block and not started:
                started = True
                if block.startswith(codecs.BOM_UTF8):
                    block = self._filler + block.removeprefix(codecs.BOM_UTF8)
                if b"\0" in block[:4] and self._source.text is None:
                    message = f"the file starts with NUL bytes, so it is not {self._encoding} text"
                    raise DataError(message, f"{self._source.name}:1", _ENCODING_HINT)
            block, carried = carried + block, b""
            if b"\r" in block:
                if block.endswith(b"\r") and not ended:
                    block, carried = block[:-1], b"\r"
                block = _with_line_feeds(block, self._filler)
            if block:
                yield block

    def _as_utf8(
        self, raw: bytes, decoder: codecs.IncrementalDecoder, is_utf8: bool, carried: bytes
    ) -> bytes:
        """The whole characters that have come. An empty `raw` is the end."""
        state = decoder.getstate()
        if is_utf8:
            if not state[0] and raw.isascii():
                return raw
            with suppress(UnicodeError):
                decoder.decode(beyond_ascii(raw), not raw)
                return (state[0] + raw)[: -len(decoder.getstate()[0]) or None]
        try:
            return decoder.decode(raw, not raw).encode()
        except UnicodeError as error:
            decoder.setstate(state)
            raise self._undecodable(error, decoder, raw, carried) from None

    def _undecodable(
        self, error: UnicodeError, decoder: codecs.IncrementalDecoder, raw: bytes, carried: bytes
    ) -> DataError:
        line = self._next_line() + sum(map(_count_lines, self._pending))
        message = f"this is not {self._encoding} text ({error})"
        if isinstance(error, UnicodeDecodeError):
            message = f"the byte 0x{error.object[error.start]:02x} is not {self._encoding} text"
            good = raw[: max(error.start + len(raw) - len(error.object), 0)]
            try:
                line += len((carried + decoder.decode(good).encode() + b".").splitlines()) - 1
            except UnicodeError as earlier:
                message = f"this is not {self._encoding} text ({earlier})"
        hint = _ENCODING_HINT if self._source.text is None else "Remove the lone surrogate from the string."
        return DataError(message, f"{self._source.name}:{line}", hint)


def whole_text(path: str, encoding: str) -> str:
    """What the chunks of a file hold, but for an added last line feed. A sound file skips their set-up."""
    if not path.lower().endswith(".gz"):
        try:
            descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
            try:
                content = b"".join(iter(lambda: os.read(descriptor, _SMALL_BLOCK), b""))
            finally:
                os.close(descriptor)
            # Unlike `bytes.decode`, this refuses to guess the byte order of UTF-16.
            text = codecs.getincrementaldecoder(encoding)().decode(content, True)
            if "\0" not in text[:4]:
                return plain_text(text)
        except (OSError, UnicodeError):
            pass  # The chunks will say what is wrong.
    return b"".join(chunk.data for chunk in Chunks(Source(path, Path(path)), encoding, _BLOCK)).decode()


def _with_line_feeds(block: bytes, filler: bytes) -> bytes:
    text = np.frombuffer(block, np.uint8)
    if block.endswith(b"\r") or ((text[:-1] == _RETURN) > (text[1:] == _LINE_FEED)).any():
        return block.replace(b"\r\n", filler + b"\n").replace(b"\r", b"\n")
    return block.replace(b"\r", filler)  # Python finds one byte many times as fast as two.


def _count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == _LINE_FEED)) if data else 0


@cache
def _keep_freed_memory() -> None:
    """glibc hands back to the system what exceeds the largest block that it has seen freed, up to 32 MB.

    Once it has seen this one, which is never touched, each chunk reuses the pages of the one before. The
    second time the block lies in the heap, where NumPy asks for huge pages, which are quicker to get.
    """
    for _ in range(2):
        np.empty(30 * _BLOCK, np.uint8)


def _is_quiet(stream: BinaryIO) -> bool:
    try:
        return not select.select([stream], [], [], _PATIENCE)[0]
    except (OSError, ValueError, TypeError):  # Not every stream can be asked.
        return False
