"""Cutting texts into tokens, each with its place in its text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featurelang.runtime import Array, DataError, Offsets, offsets_of
from featurelang.table import Column, well_formed

_SPARE_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 50e-6


@dataclass(frozen=True, eq=False)
class Tokens:
    """Token i is `text[begins[i]:ends[i]]` of its text, and text t has those at `starts[t]:starts[t + 1]`."""

    words: Column
    begins: Array
    ends: Array
    starts: Offsets

    @staticmethod
    def of(texts: Sequence[str], pattern: Any, may_run_away: bool = False) -> "Tokens":
        """The matches of a pattern of the `regex` library, but for empty ones. Only `words` is normalised."""
        words: list[str] = []
        places: list[int] = []
        counts = [0]
        for text in texts:
            timeout = _SPARE_SECONDS + _SECONDS_PER_CHARACTER * len(text) if may_run_away else None
            try:
                for match in pattern.finditer(text, concurrent=False, timeout=timeout):
                    words.append(match[0])
                    places += match.span()
            except TimeoutError:
                message = f"the pattern of tokens takes too long on {text[:40]!r}"
                raise DataError(message, hint="Write it without one repeat inside another.") from None
            counts.append(len(words))
        begins, ends = np.fromiter(places, np.int64, len(places)).reshape(-1, 2).T
        column, starts = Column.of(words), np.array(counts, np.int64)
        if not (filled := begins < ends).all():
            column, starts = column.take(np.flatnonzero(filled)), offsets_of(filled)[starts]
        return Tokens(well_formed(column), begins[filled], ends[filled], starts)
