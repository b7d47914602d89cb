"""Word embeddings from a file. The model keeps them."""

import re
from collections.abc import Iterator
from pathlib import Path
from statistics import mode
from typing import cast

import numpy as np

from featurelang.plugin import RealNumbers, Texts
from featurelang.runtime import (
    Array,
    DataError,
    Floats,
    Offsets,
    Singles,
    State,
    checked_array,
    kernel,
    offsets_of,
    require,
    warn,
)
from featurelang.table import Column
from featurelang_functions.files import read_composed
from featurelang_functions.learnt import Vocabulary

_LINES_AT_ONCE = 256
_UNDECODED = re.compile("[\udc80-\udcff]")
_HEADER = re.compile(r"([0-9]{1,18}) +([0-9]{1,18})")


def _fields(line: str) -> list[str]:
    """Splits at ASCII spaces only: other white space may be part of a word."""
    return list(filter(None, line.split(" ")))


def _parse_numbers(lines: list[str], size: int = 1) -> Singles | None:
    """A row for each line, if all of them are `size` finite numbers."""
    if not all(map(str.strip, lines)):
        return None
    try:
        rows = np.loadtxt(lines, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    return rows if rows.shape == (len(lines), size) and np.isfinite(rows).all() else None


def _split_entry(line: str, size: int) -> tuple[str, str]:
    """The word and the numbers of a line with irregular spacing, or with spaces inside its word."""
    fields = _fields(line)
    spaced_word = len(fields) > size + 1 and _parse_numbers([fields[-size - 1]]) is None
    if len(fields) != size + 1 and not spaced_word:
        return "", ""
    return " ".join(fields[:-size]), " ".join(fields[-size:])


def _unusable(numbers: list[str], size: int) -> Iterator[int]:
    """The lines that are not `size` finite numbers. Only a block that has one is parsed line by line."""
    for first in range(0, len(numbers), _LINES_AT_ONCE):
        block = numbers[first : first + _LINES_AT_ONCE]
        if _parse_numbers(block, size) is None:
            yield from (i for i, line in enumerate(block, first) if _parse_numbers([line], size) is None)


def _read_vectors(file: Path) -> tuple[list[str], Singles]:
    # word2vec cuts long words short, at times inside a character.
    lines = read_composed(file, "surrogateescape").replace("\t", " ").split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip(" ")]
    size = mode(len(_fields(lines[number])) - 1 for number in filled[:9])
    header = _HEADER.fullmatch(lines[filled[0]].strip(" "))
    if header and (len(filled) == 1 or header[2] == "1" or len(_fields(lines[filled[1]])) != 2):
        size, filled = int(header[2]), filled[1:]
        if filled and int(header[1]) != len(filled):
            warn(f"the header announces {header[1]} words, but {len(filled)} follow", f"{file}:1")
    if size < 1 or not filled:
        raise DataError("found no vectors", f"{file}:1", "Each line must be a word and its numbers.")
    words, numbers = [], []
    for number in filled:
        word, _, rest = lines[number].strip(" ").partition(" ")
        if not rest or rest.count(" ") != size - 1 or "  " in rest or rest[0] == " ":
            word, rest = _split_entry(lines[number], size)
        words.append(word)
        numbers.append("" if _UNDECODED.search(word) else rest)
        lines[number] = ""
    if (vectors := _parse_numbers(numbers, size)) is None:
        bad = list(_unusable(numbers, size))
        message, place = (
            f"this line is not a UTF-8 word and {size} finite numbers",
            f"{file}:{filled[bad[0]] + 1}",
        )
        if len(bad) > max(len(words) // 100, 1) or len(bad) == len(words):
            raise DataError(message, place, f"{len(bad):,} of the {len(words):,} lines are not.")
        warn(f"{message}, so it is skipped" + f", like {len(bad) - 1:,} more" * (len(bad) > 1), place)
        for row in reversed(bad):
            del words[row], numbers[row]
        vectors = cast(Singles, _parse_numbers(numbers, size))
    return words, vectors


class Vector:
    """A word's embedding from a word2vec or GloVe text file. For a bag, the mean over its known words."""

    @staticmethod
    def learn(file: Path) -> State:
        words, vectors = _read_vectors(file)
        distinct = Column.of(words)
        if len(distinct.values) < len(words):
            vectors = vectors[np.unique(distinct.codes, return_index=True)[1]]
        return {"values": distinct.values, "vectors": vectors}

    def __init__(self, state: State) -> None:
        self._words = Vocabulary(state)
        self._vectors = checked_array(state, "vectors", np.float32, (len(self._words), None))
        require(len(self._vectors), "vectors")
        self._dimensions = np.arange(1.0, self._vectors.shape[1] + 1).tolist()

    def __call__(self, text: Texts) -> RealNumbers:
        rows = text.translate(self._words.find(text.values))
        known = rows >= 0
        if text.offsets is None:
            fires, vectors = known, self._vectors[rows[known]].astype(np.float64)
        else:
            offsets = offsets_of(known)[text.offsets]
            fires = np.diff(offsets) > 0
            vectors = _average_rows(self._vectors, rows[known], np.unique(offsets))
        # Checking here leaves the vectors that are never used unread.
        require(np.isfinite(vectors).all(), "vectors")
        size = len(self._dimensions)
        codes = np.tile(np.arange(size, dtype=np.int32), len(vectors))
        return Column(codes, self._dimensions, offsets_of(fires * size), vectors.ravel())


@kernel
def _average_rows(vectors: Singles, rows: Array, offsets: Offsets) -> Floats:
    means = np.zeros((len(offsets) - 1, vectors.shape[1]))
    for group in range(len(means)):
        part = 1 / (offsets[group + 1] - offsets[group])
        for i in range(offsets[group], offsets[group + 1]):
            for dimension in range(vectors.shape[1]):
                means[group, dimension] += part * vectors[rows[i], dimension]
    return means
