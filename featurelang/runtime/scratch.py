"""Arrays on the scratch disk. Their files have no names, so however a process ends it leaves none."""

import mmap
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from featurelang.runtime.arrays import Array
from featurelang.runtime.errors import FeaturelangError

_maps: "weakref.WeakSet[mmap.mmap]" = weakref.WeakSet()


class Spool:
    """An array that grows at its end, and is read a run at a time."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.size = np.dtype(dtype), 0
        with _failures():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, array: Array) -> None:
        content = np.ascontiguousarray(array, self.dtype).view(np.uint8).data
        with _failures():
            self._file.seek(self.size * self.dtype.itemsize)
            while content:
                content = content[self._file.write(content) :]
        self.size += len(array)

    def read(self, first: int, count: int) -> Array:
        """Fewer than `count` at the end."""
        with _failures():
            self._file.seek(first * self.dtype.itemsize)
            array = np.empty(max(min(count, self.size - first), 0), self.dtype)
            self._file.readinto(array.view(np.uint8).data)
        return array

    def mapped(self) -> Array:
        """All of it, taking memory only for the pages read since `release_pages`."""
        if not self.size:
            return np.empty(0, self.dtype)
        with _failures():
            _maps.add(pages := mmap.mmap(self._file.fileno(), 0))
        return np.frombuffer(pages, self.dtype)


def release_pages() -> None:
    """For a loop over arrays that may be mapped spools."""
    for pages in list(_maps) if hasattr(mmap, "MADV_DONTNEED") else ():
        pages.madvise(mmap.MADV_DONTNEED)


def pieces_of(array: Array, size: int) -> Iterator[Array]:
    """Runs of `size` elements, of which only the latest need be in memory."""
    for first in range(0, len(array), size):
        yield array[first : first + size]
        release_pages()


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "Make room there, or set TMPDIR to another folder."
        raise FeaturelangError(
            f"cannot use the scratch disk: {error.strerror}", tempfile.tempdir, hint
        ) from None
