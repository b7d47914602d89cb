"""Reading a file that a function names."""

import unicodedata
from pathlib import Path

from featurelang.runtime import DataError, read_text


def read_composed(file: Path, errors: str = "strict") -> str:
    text = unicodedata.normalize("NFC", read_text(file, errors=errors))
    if not text or text.isspace():
        raise DataError("the file is empty", str(file))
    return text
