"""Results that are kept from one prediction to the next."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, filterfalse
from operator import length_hint
from typing import Any

MOST_BYTES = 16 << 20
"""About what one memo holds. Beyond that it starts afresh."""
_BYTES_PER_ENTRY = 200


class Memo:
    """A function from a list of keys to their results, which is only ever given the new keys.

    Threads may share it with no lock: its dict only grows, until another takes its place.
    """

    def __init__(self, compute: Callable[[list[Any]], Sequence[Any]]) -> None:
        self._compute = compute
        self._known: dict[Any, Any] = {}
        self._bytes = 0

    def __call__(self, keys: Sequence[Any]) -> Iterator[Any]:
        known = self._known
        if new := list(filterfalse(known.__contains__, keys)):
            results = self._compute(new)
            known.update(zip(new, results, strict=True))
            self._bytes += _BYTES_PER_ENTRY * len(new) + sum(map(length_hint, chain(new, results)))
            if self._bytes > MOST_BYTES:
                self._known, self._bytes = {}, 0
        return map(known.__getitem__, keys)
