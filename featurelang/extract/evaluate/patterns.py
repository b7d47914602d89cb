"""Searching many texts with a user's regular expression, which may run away."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from time import perf_counter, thread_time
from typing import Any

from featurelang.extract.evaluate.calls import blamed
from featurelang.language.expressions import Match

_SPARE_SECONDS = 2.0
_SECONDS_PER_TEXT = 200e-6
_SECONDS_PER_CHARACTER = 2e-6
_PLAIN_LENGTH = 50
"""A longer pattern, such as a list of alternatives, gets more time for each character."""
_TEXTS_AT_ONCE = 512
_HARMLESS_STEPS = 200_000
_PLAIN_ESCAPE = re.compile(r"\\[pP]\{\w+\}|\\[dDsSwWbBAZnt\W]", re.ASCII)
_SMALL_COUNT = re.compile(r"\{\d\d?(,\d?\d?)?\}", re.ASCII)
_INTRICATE = re.compile(r"[\\{]|\(\?(?!:)|\(\*|\)[*+]")
"""Other escapes, counts and kinds of group, and a group that repeats."""


def search_each(pattern: Any, texts: Sequence[str]) -> Iterator[Any]:
    """The first match in each text, or None. `pattern` is one of the `regex` library.

    Raises TimeoutError when one text, or all of them so far, take far longer than their length explains.
    """
    if len(texts) <= _TEXTS_AT_ONCE and max(map(len, texts), default=0) <= _harmless_length(pattern.pattern):
        return map(pattern.search, texts)  # They cannot use up the spare time, so they need no clock.
    return chain.from_iterable(_batches_of_matches(pattern, texts))


def match_test(node: Match) -> Callable[[Sequence[str]], list[bool]]:
    """The operator `~`, from texts to whether each has a match."""
    import regex

    pattern = regex.compile(node.pattern)

    def truths(texts: Sequence[str]) -> list[bool]:
        try:
            return [match is not None for match in search_each(pattern, texts)]
        except Exception as error:
            raise blamed(error, "~", node)  # noqa: B904

    return truths


def _batches_of_matches(pattern: Any, texts: Sequence[str]) -> Iterator[list[Any]]:
    search, deadline = pattern.search, thread_time() + _SPARE_SECONDS
    per_character = _SECONDS_PER_CHARACTER * max(1, len(pattern.pattern) / _PLAIN_LENGTH)
    harmless = _harmless_length(pattern.pattern)
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        batch, matches = texts[first : first + _TEXTS_AT_ONCE], []
        # A timeout reads the process's clock, which costs more than searching a word.
        lengths = list(map(len, batch))
        if max(lengths) <= harmless:
            matches = list(map(search, batch))
            deadline += _SECONDS_PER_TEXT * len(batch) + per_character * sum(lengths)
            if thread_time() > deadline:
                raise TimeoutError
        for text in batch[len(matches) :]:
            allowance = _SECONDS_PER_TEXT + per_character * len(text)
            deadline += allowance
            began = perf_counter()
            matches.append(search(text, timeout=_SPARE_SECONDS + allowance))
            # The thread's own clock ignores a busy machine, but is too slow to read for every text.
            if perf_counter() - began > allowance and thread_time() > deadline:
                raise TimeoutError
        yield matches


@lru_cache(256)
def _harmless_length(pattern: str) -> int:
    """The length of text up to which even trying every way to match is quick. It errs on the short side.

    Where only single characters repeat, a way is a start, each repeat's length and each choice's side.
    """
    plain = _SMALL_COUNT.sub("*", _PLAIN_ESCAPE.sub("x", pattern))
    choices = plain.count("|") + plain.count("?") - plain.count("(?:")
    if _INTRICATE.search(plain) or choices > 20:
        return -1
    ways = _HARMLESS_STEPS / (len(plain) + 1) / 2**choices
    return int(ways ** (1 / (1 + plain.count("*") + plain.count("+")))) - 1
