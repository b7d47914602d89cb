"""Where data comes from."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, cast

from featurelang.runtime import DataError


@dataclass(frozen=True, eq=False)
class Source:
    """A file, a stream or text in memory."""

    name: str
    path: Path | None = None
    text: str | None = None
    stream: BinaryIO | None = None

    @staticmethod
    def of_path(path: str | os.PathLike[str]) -> "Source":
        return Source(os.fspath(path), path=Path(path))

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
            with self._open_raw() as raw:
                if self.compressed:
                    from gzip import GzipFile

                    with GzipFile(fileobj=raw, mode="rb") as unpacked:
                        yield cast(BinaryIO, unpacked)
                else:
                    yield raw
        except (OSError, EOFError, zlib.error) as error:
            if reason := getattr(error, "strerror", None):
                raise DataError(f"cannot read the file: {reason}", self.name) from None
            if not self.compressed:
                raise DataError(f"cannot read the file: {error}", self.name) from None
            message = f"the gzip file is cut short or damaged ({error})"
            raise DataError(message, self.name, "Copy it again, or drop .gz if it is not packed.") from None

    @contextmanager
    def _open_raw(self) -> Iterator[BinaryIO]:
        if self.path is not None:
            with self.path.open("rb") as file:
                yield file
        else:
            yield self.stream or BytesIO((self.text or "").encode("utf-8", "surrogatepass"))
