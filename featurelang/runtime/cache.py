"""Machine code, kept for later processes as Python keeps bytecode."""

import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from xxhash import xxh3_128_hexdigest

from featurelang.runtime.errors import FeaturelangError
from featurelang.runtime.files import replacing


class Kept:
    """A place for one value. The `repr` of `key` must cover all that the value depends on."""

    def __init__(self, source: str, key: object) -> None:
        folder, file = os.path.split(source)
        self._name = f"{file}.{xxh3_128_hexdigest(ascii(key).encode())}.kept"
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        usual = [os.path.join(folder, "__pycache__"), os.path.join(home, "featurelang")]
        self._folders = [chosen] if (chosen := os.environ.get("NUMBA_CACHE_DIR")) else usual

    def read(self) -> Any:
        """None if there is no whole value."""
        for folder in self._folders:
            with suppress(OSError), open(os.path.join(folder, self._name), "rb") as file:
                checksum, content = file.read(32), file.read()
                if checksum == xxh3_128_hexdigest(content).encode():
                    return pickle.loads(content)
        return None

    def write(self, value: Any) -> None:
        """Having nowhere to write costs the next process time, and this one nothing."""
        content = pickle.dumps(value, protocol=5)
        for folder in self._folders:
            with suppress(OSError, FeaturelangError):
                os.makedirs(folder, exist_ok=True)
                with replacing(Path(folder, self._name)) as file:
                    file.write(xxh3_128_hexdigest(content).encode() + content)
                return
