"""Opening files that may be packed, and telling text from what is not."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from featurelang.runtime.errors import DataError

ENCODING_HINT = (
    "Name its encoding, as with --encoding latin-1 or Source.of_path(path, encoding=), or save it as UTF-8."
)
HEAD = 2048
"""How many of its first bytes tell what a file is."""

_PACKINGS = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zst": "Zstandard"}
_UNPACKING_ERROR = re.compile("OSError|EOFError|gzip|zlib|lzma|zstd")
"""Each library that xopen may choose has an error class of its own."""
_UNPACK = "Unpack it first. Only .gz, .bz2, .xz and .zst are read as they are."
_SIGNATURES = (
    (rb"PK\x03\x04.*(\[Content_Types\]|xl/|docProps/|mimetype)", "an Office file, such as .xlsx", None),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
    (rb".{257}ustar(\0| +\0)", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|\x1f[\x8b\x9d]", "a packed file", _UNPACK),
    (rb"\xd0\xcf\x11\xe0", "an old Office file, such as .xls", "Save it as CSV or as text."),
    (rb"PAR1\x15", "a Parquet file", "Read it with data: parquet."),
    (rb"ARROW1\0", "an Arrow file", "Save it as Parquet."),
    (rb"SQLite format 3\0", "an SQLite database", "Export the table as CSV."),
    (rb"%PDF-\d", "a PDF document", "Extract its text first."),
    (rb"\x80[\x04\x05]\x95|\x93NUMPY", "a pickle or a NumPy file", "Load it in Python."),
    (rb"\x89FLM", "a featurelang model", "Check the order of the arguments."),
    (rb"lCRF....FOMC", "a CRFsuite model", "Check the order of the arguments."),
    (rb"mmap lm http", "a binary KenLM model", "Give the ARPA file that it was built from."),
    (rb"\xba\x16\x4f\x2f", "a binary fastText model", "Give its .vec file, or its training data."),
    (rb"\d+ \d+\n\S+ .{0,400}[\0-\x08]", "a binary word2vec file", "Save the vectors as text."),
)
_KINDS = [(re.compile(start, re.DOTALL).match, kind, hint) for start, kind, hint in _SIGNATURES]
_TEXT_BYTES = bytes(range(32, 256)) + b"\t\n\v\f\r"
_MOST_CONTROLS = 10
"""Text may hold a few kinds of control character. Binary data soon has them all."""


def packing_of(name: str) -> str:
    """The extension that says how a file is packed, such as `.gz`, or else an empty string."""
    extension = os.path.splitext(name)[1].lower()
    return extension if extension in _PACKINGS else ""


@contextmanager
def through_packing(file: BinaryIO, name: str, writing: bool = False) -> Iterator[BinaryIO]:
    """The file as it is, or packing or unpacking what passes. It is left open."""
    from xopen import xopen

    stream = xopen(file, "wb" if writing else "rb", threads=0, format=packing_of(name)[1:] or None)
    with ExitStack() as opened:
        yield file if stream is file else opened.enter_context(stream)


@contextmanager
def unpacked(origin: Path | BinaryIO, name: str) -> Iterator[BinaryIO]:
    """The bytes of a file or a stream, unpacked. A failure to read is a DataError."""
    is_packed = False
    try:
        with ExitStack() as opened:
            file = opened.enter_context(open(origin, "rb")) if isinstance(origin, os.PathLike) else origin
            stream = opened.enter_context(through_packing(file, name))
            is_packed = stream is not file
            yield stream
    except Exception as error:
        if isinstance(error, OSError) and (error.errno or not is_packed):
            raise DataError(f"cannot read the file: {error.strerror or error}", name) from None
        if is_packed and _UNPACKING_ERROR.search(repr(type(error))):
            kind = _PACKINGS.get(packing_of(name), "packed")
            hint = "Copy it again, or drop the extension if it is not packed."
            raise DataError(f"the {kind} file is cut short or damaged ({error})", name, hint) from None
        raise


def binary_kind(head: bytes) -> tuple[str, str | None] | None:
    """What a file that starts with these bytes is, and what to do about it, if it is of a known kind."""
    return next(((kind, hint) for matches, kind, hint in _KINDS if matches(head)), None)


def check_encoding(encoding: str) -> None:
    try:
        "\n".encode(encoding)
    except (LookupError, ValueError):
        raise ValueError(f'{encoding} is not a text encoding such as "latin-1" or "utf-16"') from None


def text_encoding(head: bytes, name: str, encoding: str, hint: str = ENCODING_HINT) -> str:
    """The encoding that a byte-order mark states, or else the given one. Refuses a binary file."""
    if (marked := json.detect_encoding(head)) in ("utf-16", "utf-32", "utf-8-sig"):
        return marked.removesuffix("-sig")
    head = head[:HEAD]
    if found := binary_kind(head):
        raise DataError(f"this is {found[0]}, not text", name, found[1])
    if head and codecs.lookup(encoding).name in ("utf-16", "utf-32"):
        hint = f"Name the byte order, as in {encoding}-le."
        raise DataError(
            f"this is not {encoding} text, which starts with a byte-order mark", f"{name}:1", hint
        )
    if len("\n".encode(encoding)) == 1:
        if len(set(head.translate(None, _TEXT_BYTES))) > _MOST_CONTROLS:
            raise DataError("this is binary data, not text, or else UTF-16 with no byte-order mark", name)
        if b"\0" in head[:4]:
            raise DataError(
                f"the file starts with NUL bytes, so it is not {encoding} text", f"{name}:1", hint
            )
    return encoding


def decode(
    content: bytes, name: str, hint: str, encoding: str = "utf-8", first_line: int = 1, errors: str = "strict"
) -> str:
    """`content` as text, or an error that names the line of the first bad byte."""
    try:
        return content.decode(encoding, errors)
    except UnicodeDecodeError as error:
        before = content[: error.start].decode(encoding, "replace")
        raise undecodable(error, encoding, before, name, first_line, hint) from None


def undecodable(
    error: UnicodeDecodeError, encoding: str, before: str, name: str, first_line: int, hint: str
) -> DataError:
    """For a bad byte that follows the text `before`."""
    line = first_line + plain_text(before).count("\n")
    message = f"the byte 0x{error.object[error.start]:02x} is not {encoding} text"
    return DataError(message, f"{name}:{line}", hint)


def plain_text(text: str) -> str:
    """Without a byte-order mark, and with every line end a line feed."""
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(
    path: Path, encoding: str = "utf-8", hint: str = "Save the file as UTF-8.", errors: str = "strict"
) -> str:
    """The whole of a file such as a spec, perhaps packed, as `plain_text`."""
    return plain_text(exact_text(path, encoding, hint, errors))


def exact_text(path: Path, encoding: str, hint: str, errors: str = "strict") -> str:
    """The whole of a file, perhaps packed, with every character where it was."""
    with unpacked(path, name := str(path)) as file:
        content = file.read()
    return decode(content, name, hint, text_encoding(content, name, encoding, hint), errors=errors)
