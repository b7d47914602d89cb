"""Word classes, learnt from the training data or from unlabelled text."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from featurelang.plugin import Option, Tally, vectorised
from featurelang.runtime import Array, Codes, DataError, State, checked_array, offsets_of, warn
from featurelang.sparse import MOST_CLASSES, Neighbours, exchange_classes
from featurelang.table import Chunk, Chunks, Column, Source, bags_of, compose
from featurelang.table.text import split_lines
from featurelang_functions.learnt import Vocabulary

_TOKEN = re.compile(r"^['@#]\w+$|\w+(?:[-'.,]\w+)*|(\S)\1*")
_CHUNK_SIZE = 1 << 24
_JSON_LINES = (".jsonl", ".ndjson")

_Version = tuple[int, int] | None
_Text = tuple[tuple[tuple[Path, _Version], ...], Any, str]
"""The files, the pattern of a token and the JSON key: all that their tally depends on."""


class Classes:
    """The class, from 1 to n, of words that have like neighbours. It is 0 for a rare or unknown word."""

    takes_neighbours = True

    @staticmethod
    def learn(
        tally: Tally,
        n: int,
        *files: Path,
        cutoff: int = 2,
        tokens: re.Pattern[str] = _TOKEN,
        key: Option[str] = "text",
    ) -> State:
        if not 2 <= n <= MOST_CLASSES:
            raise ValueError(f"n must be from 2 to {MOST_CLASSES}, not {n}")
        if not files:
            pairs = tally.neighbours
            if pairs is None or not ((pairs.left >= 0) & (pairs.right >= 0)).any():
                raise ValueError("x has no neighbours here. Give it sequences, a bag or a text file")
            words, classes = _cluster(tally, n, cutoff)
            return {"values": words, "classes": classes, "lower": False}
        text = (tuple((file, _version(file)) for file in files), tokens, key)
        words, classes = _cluster_files(text, n, cutoff)
        state = {"values": words, "classes": classes, "lower": True}
        known = tally.counts[Classes(state).numbers(list(tally.values)) > 0].sum()
        if known < tally.counts.sum() / 2:
            share = f"only {known / tally.counts.sum():.0%} of the training tokens have a class"
            warn(f"{share}: check the text's language, and classes(…, tokens=)", str(files[0]))
        return state

    def __init__(self, state: State) -> None:
        self._known, self._lower = Vocabulary(state), state["lower"]
        classes = checked_array(state, "classes", np.int32, (len(self._known),), within=(0, MOST_CLASSES))
        self._numbers = np.append(classes + 1.0, 0.0)  # An unknown word finds the last.

    def numbers(self, words: list[str]) -> Array:
        found: Array = self._numbers[self._known.find(list(map(_folded, words)) if self._lower else words)]
        return found

    @vectorised
    def __call__(self, x: list[str]) -> list[float]:
        numbers: list[float] = self.numbers(x).tolist()
        return numbers


def _folded(word: str) -> str:
    return word.lower().replace("\u2019", "'")


def _cluster(tally: Tally, n: int, cutoff: int) -> tuple[list[str], Codes]:
    assert tally.neighbours is not None
    # Ties go by spelling, so that the order of the sequences does not matter.
    order = np.array(sorted(range(len(tally.values)), key=tally.values.__getitem__), np.int64)
    order = order[np.argsort(-tally.counts[order], kind="stable")]
    words = [tally.values[code] for code in order[tally.counts[order] >= cutoff].tolist()]
    return words, exchange_classes(tally.neighbours.recoded(np.argsort(order)), len(words), n)


def _version(file: Path) -> _Version:
    """What changes when the file does. Reading it reports a file that is not there."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=32)
def _cluster_files(text: _Text, n: int, cutoff: int) -> tuple[list[str], Codes]:
    return _cluster(_tally_files(text), n, cutoff)


@lru_cache(maxsize=2)
def _tally_files(text: _Text) -> Tally:
    files, pattern, key = text
    parts: list[Tally] = []
    for file, _ in files:
        tokens = 0
        for lines in _lines(Source.of_path(file), key):
            parts.append(_tally_lines(lines, pattern))
            tokens += parts[-1].counts.sum()
            if len(parts) > 1 and sum(len(part.values) for part in parts) > 4 * len(parts[0].values):
                parts = [Tally.merged(parts)]
        if not tokens:
            raise DataError("the file has no words", str(file))
    return Tally.merged(parts)


def _lines(source: Source, key: str) -> Iterator[bytes]:
    """Blocks of whole lines. A JSON record's text is one line."""
    for chunk in Chunks(source, "utf-8", _CHUNK_SIZE):
        yield b"".join(_record_texts(chunk, key)) if source.extension in _JSON_LINES else chunk.data


def _record_texts(chunk: Chunk, key: str) -> Iterator[bytes]:
    for number, line in enumerate(chunk.data.split(b"\n"), chunk.first_line):
        if line.strip():
            try:
                text = json.loads(line, strict=False)[key] or ""
                yield " ".join(text.split()).encode(errors="replace") + b"\n"
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                message = f'this line is not a JSON object with text under "{key}"'
                hint = 'For another key, write classes(…, key="body").'
                raise DataError(message, f"{chunk.name}:{number}", hint) from None


def _tally_lines(lines: bytes, pattern: Any) -> Tally:
    """The pattern cuts up only the distinct runs between spaces."""
    runs = split_lines(lines)
    pieces = [[x[0] for x in pattern.finditer(_folded(compose(run))) if x[0]] for run in runs.values]
    lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
    words = bags_of(runs.codes, Column.of([x for found in pieces for x in found], offsets_of(lengths)))
    assert words.offsets is not None
    counts = np.bincount(words.codes, minlength=len(words.values))
    neighbours = Neighbours.count(words.codes, words.offsets[runs.offsets])
    return Tally(words.values, counts, counts, len(words.codes), neighbours)
