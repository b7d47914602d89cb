"""Where data comes from."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from featurelang.runtime import DataError
from featurelang.runtime.text_files import check_encoding, packing_of, unpacked


@dataclass(frozen=True, eq=False)
class Source:
    """A file, a stream or text in memory."""

    name: str
    path: Path | None = None
    text: str | None = None
    stream: BinaryIO | None = None
    encoding: str | None = None
    """Of this file, whatever the reader would assume."""

    def __post_init__(self) -> None:
        try:
            if self.encoding is not None:
                check_encoding(self.encoding)
        except ValueError as error:
            raise DataError(str(error), self.name) from None

    @staticmethod
    def of_path(path: str | os.PathLike[str], encoding: str | None = None) -> "Source":
        return Source(os.fspath(path), path if isinstance(path, Path) else Path(path), encoding=encoding)

    @staticmethod
    def of_text(text: str, name: str = "<text>") -> "Source":
        return Source(name, text=text, encoding="utf-8")

    @staticmethod
    def of_stream(stream: BinaryIO, name: str, encoding: str | None = None) -> "Source":
        """It can be read once, and is left open."""
        return Source(name, stream=stream, encoding=encoding)

    @property
    def is_rereadable(self) -> bool:
        return self.stream is None and (self.path is None or not self.path.is_fifo())

    @property
    def compressed(self) -> bool:
        return self.text is None and bool(packing_of(self.name))

    @property
    def extension(self) -> str:
        """Such as `.csv`: in lower case, and looking past `.gz` and its like."""
        return os.path.splitext(self.name.lower().removesuffix(packing_of(self.name)))[1]

    def open(self) -> AbstractContextManager[BinaryIO]:
        """The bytes, unpacked. Text in memory comes as UTF-8. A failure to read is a DataError."""
        if origin := self.path or self.stream:
            return unpacked(origin, self.name)
        return nullcontext(BytesIO((self.text or "").encode("utf-8", "surrogatepass")))
