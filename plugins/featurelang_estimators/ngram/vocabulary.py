"""Which words a language model predicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from pathlib import Path

import numpy as np

from featurelang.plugin import END_OF_TEXT, UNKNOWN_WORD
from featurelang.runtime import Array, Codes, DataError, read_text
from featurelang.table import compose
from featurelang_estimators.ngram.arpa_writing import START_OF_TEXT


@dataclass(frozen=True)
class Vocabulary:
    cutoff: int
    closed: bool
    fixed: int | Path | None
    """How many of the commonest words, or a file of them."""

    def __post_init__(self) -> None:
        if self.fixed is not None and self.cutoff > 1:
            raise ValueError("give a cutoff or a vocabulary, not both")
        if isinstance(self.fixed, int) and self.fixed < 1:
            raise ValueError("vocabulary must be a file, or a number of at least 1")
        if self.closed and (self.cutoff > 1 or isinstance(self.fixed, int)):
            raise ValueError("a cutoff turns rare words into the unknown word, which closed=true leaves out")

    def listed(self) -> list[str]:
        """The words of its file. A line of one space is that character."""
        if not isinstance(self.fixed, Path):
            return []
        lines = compose(read_text(self.fixed)).split("\n")
        words = [line.strip(" \t") or line for line in lines]
        for number, word in enumerate(words, 1):
            if word.strip(" \t") and (" " in word or "\t" in word):
                raise DataError("a vocabulary has one word on each line", f"{self.fixed}:{number}")
        if not (words := [word for word in words if word not in ("", START_OF_TEXT)]):
            raise DataError("the vocabulary has no words", str(self.fixed))
        return words

    def choose(self, values: Sequence[str], count: Callable[[], Array]) -> tuple[list[str], Codes]:
        """The events that can be predicted, and which of them each value is. `count` counts the values."""
        special = [END_OF_TEXT] if self.closed else [END_OF_TEXT, UNKNOWN_WORD]
        if isinstance(self.fixed, Path):
            numbers = {word: n for n, word in enumerate(dict.fromkeys([*special, *self.listed()]))}
            words = np.fromiter(map(numbers.get, values, repeat(numbers.get(UNKNOWN_WORD, -1))), np.int32)
            for code in np.flatnonzero(words < 0)[:1]:
                message = f"the data has the word {values[code]!r}, which this closed vocabulary lacks"
                raise DataError(message, str(self.fixed), "Add it, or leave out closed=true.")
            return list(numbers), words
        kept = count() >= self.cutoff if self.cutoff > 1 else np.ones(len(values), np.bool_)
        literal = {values.index(word): number for number, word in enumerate(special) if word in values}
        kept[list(literal)] = False
        if self.fixed is not None:
            kept[np.argsort(-count() * kept, kind="stable")[self.fixed :]] = False
        words = np.where(kept, kept.cumsum() + (len(special) - 1), len(special) - 1).astype(np.int32)
        words[list(literal)] = list(literal.values())
        return [*special, *compress(values, kept.tolist())], words
