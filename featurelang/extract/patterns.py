"""Searching many texts with a user's regular expression, which may run away."""

from collections.abc import Iterable, Iterator
from time import perf_counter, thread_time
from typing import Any

_SPARE_SECONDS = 2.0
_SECONDS_PER_TEXT = 200e-6
_SECONDS_PER_CHARACTER = 2e-6
_PLAIN_LENGTH = 50
"""A longer pattern, such as a list of alternatives, gets more time for each character."""


def search_each(pattern: Any, texts: Iterable[str]) -> Iterator[Any]:
    """The first match in each text, or None. `pattern` is one of the `regex` library.

    Raises TimeoutError when one text, or all of them so far, take far longer than their length explains.
    """
    search, deadline = pattern.search, thread_time() + _SPARE_SECONDS
    per_character = _SECONDS_PER_CHARACTER * max(1, len(pattern.pattern) / _PLAIN_LENGTH)
    for text in texts:
        allowance = _SECONDS_PER_TEXT + per_character * len(text)
        deadline += allowance
        began = perf_counter()
        match = search(text, timeout=_SPARE_SECONDS + allowance)
        # The thread's own clock ignores a busy machine, but is too slow to read for every text.
        if perf_counter() - began > allowance and thread_time() > deadline:
            raise TimeoutError
        yield match
