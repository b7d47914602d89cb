"""The codes of attributes, found from a feature dict's keys and values with no name being built."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any


def name_text(name: Any) -> str:
    if isinstance(name, str):
        return str.__str__(name)
    if not isinstance(name, bytes):
        raise TypeError(f"the name {name!r} is not text")
    return name.decode("utf-8", "backslashreplace")


class Scope:
    """The attributes whose names begin with one prefix, such as `before:word:`."""

    __slots__ = ("below", "codes", "prefix")

    def __init__(self, prefix: str, codes: dict[str, int]) -> None:
        self.prefix = prefix
        self.codes = codes
        """By the rest of the name."""
        self.below: dict[Any, Scope] = {}
        """By the key that lengthens the prefix, as far as those have been asked for."""


class AttributeCodes:
    """Numbers attributes in order of first appearance or, given a model's `names`, knows only those.

    Threads may share one that has `names`.
    """

    def __init__(self, names: Sequence[str] | None = None) -> None:
        self.grows, self._names = names is None, names or ()
        self.root = Scope("", dict(zip(self._names, range(len(self._names)), strict=True)))
        self._sorted = sorted(self._names)

    @property
    def names(self) -> Sequence[str]:
        return list(self.root.codes) if self.grows else self._names

    def add(self, scope: Scope, rest: str) -> int:
        every = self.root.codes
        scope.codes[rest] = code = every.setdefault(scope.prefix + rest, len(every))
        return code

    def under(self, scope: Scope, key: Any) -> Scope:
        """The scope for a key that is not yet `below` this one."""
        stem = scope.prefix + name_text(key)
        # The semicolon is the character after the colon.
        names = self._sorted[bisect_left(self._sorted, stem + ":") : bisect_left(self._sorted, stem + ";")]
        every, skipped = self.root.codes, len(stem) + 1
        found = Scope(stem + ":", {name[skipped:]: every[name] for name in names})
        if names or self.grows:  # Keys that the model lacks would fill the memory.
            scope.below[key] = found
        return found
