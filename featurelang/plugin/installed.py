"""The entry points of the installed plugins."""

import os
import sys
from contextlib import suppress

from featurelang.runtime.cache import Kept

PROJECT = "featurelang"


def _declarations() -> list[tuple[str, int, int]]:
    """Each file that may declare entry points, with when it changed and its size."""
    found = []
    for place in sys.path:
        try:
            about = [name for name in os.listdir(place or ".") if name.lower().endswith("-info")]
            files = [os.path.join(place, name, "entry_points.txt") for name in about]
        except OSError:
            files = [place]  # An archive.
        for file in files:
            with suppress(OSError):
                status = os.stat(file)
                found.append((os.path.abspath(file), status.st_mtime_ns, status.st_size))
    return found


def entry_points() -> list[tuple[str, str]]:
    """The distribution and the `module:object` of each, the built-in ones first.

    The answer is kept, since importing the library that finds it takes a tenth of a small command.
    """
    finders = [type(one).__name__ for one in sys.meta_path if hasattr(one, "find_distributions")]
    # Only the standard finder's distributions are known to lie on the path.
    kept = Kept(__file__, _declarations()) if len(finders) == 1 else None
    found: list[tuple[str, str]] | None = kept.read() if kept else None
    if found is None:
        from importlib import metadata

        points = metadata.entry_points(group=PROJECT)
        named = [(x.dist.name if x.dist else x.name, x.name, f"{x.module}:{x.attr or ''}") for x in points]
        named.sort(key=lambda point: (point[0] != PROJECT, point))
        found = [(provider, target.removesuffix(":")) for provider, _, target in named]
        if kept:
            kept.write(found)
    return found
