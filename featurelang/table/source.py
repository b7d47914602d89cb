"""Where data comes from."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, cast

from featurelang.runtime import DataError
from featurelang.runtime.files import damaged_gzip


@dataclass(frozen=True, eq=False)
class Source:
    """A file, a stream or text in memory."""

    name: str
    path: Path | None = None
    text: str | None = None
    stream: BinaryIO | None = None

    @staticmethod
    def of_path(path: str | os.PathLike[str]) -> "Source":
        return Source(os.fspath(path), path if isinstance(path, Path) else Path(path))

    @staticmethod
    def of_text(text: str, name: str = "<text>") -> "Source":
        return Source(name, text=text)

    @staticmethod
    def of_stream(stream: BinaryIO, name: str) -> "Source":
        """It can be read once, and is left open."""
        return Source(name, stream=stream)

    @property
    def compressed(self) -> bool:
        return self.text is None and self.name.lower().endswith(".gz")

    @property
    def extension(self) -> str:
        """Such as `.csv`: in lower case, and looking past `.gz`."""
        return os.path.splitext(self.name.lower().removesuffix(".gz"))[1]

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The bytes, decompressed. Text in memory comes as UTF-8. A failure to read is a DataError."""
        try:
            with ExitStack() as opened:
                if self.path is not None:
                    stream: BinaryIO = opened.enter_context(self.path.open("rb"))
                else:
                    stream = self.stream or BytesIO((self.text or "").encode("utf-8", "surrogatepass"))
                yield opened.enter_context(_unpacked(stream, self.name)) if self.compressed else stream
        except OSError as error:
            raise DataError(f"cannot read the file: {error.strerror or error}", self.name) from None


@contextmanager
def _unpacked(stream: BinaryIO, name: str) -> Iterator[BinaryIO]:
    from isal import igzip, isal_zlib  # Over three times as fast as zlib.

    try:
        with igzip.IGzipFile(fileobj=stream, mode="rb") as unpacked:  # type: ignore[no-untyped-call]
            yield cast(BinaryIO, unpacked)
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise damaged_gzip(error, name) from None
