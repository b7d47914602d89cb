"""Word segmentation: an example for each character, labelled with its place in its word."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TextIO, cast

import numpy as np

from featurelang.plugin import BaseReader, Predictions, Request, Schema, chunk_size
from featurelang.runtime import DataError
from featurelang.table import Chunks, Column, Source, Table, Unpacker, run_locator
from featurelang_readers.spans.tokens import Tokens

_PLACES = ["M", "B", "E", "S"]
"""By 1 for a word's first character, plus 2 for its last."""


class Segments(BaseReader):
    """Words parted by spaces, a sentence a line: char, and place (B, M or E in a word, or S for all of one).

    It predicts on text with no spaces, or too few, and writes the words.
    """

    schema = Schema(("char", "place"), label="place", sequences=True)

    def __init__(self, *, limit: int | None = None, encoding: str = "utf-8") -> None:
        super().__init__(limit, encoding)

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        for chunk in Chunks(source, self.encoding, chunk_size(request)):
            lines = chunk.lines()
            yield _table(lines, chunk.locator(range(len(lines))), request)

    def table_of(self, data: Any, request: Request) -> Table:
        """Strings are lines. To learn from, a line may also be a list of its words."""
        lines = list(data) if isinstance(data, tuple) else Unpacker((), frozenset())(data)
        if request.labelled and isinstance(lines, list):
            lines = [" ".join(x) if isinstance(x, list) and set(map(type, x)) <= {str} else x for x in lines]
        if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
            return super().table_of(lines, request)
        return next(self.limited([_table(lines, lambda line: f"text {line + 1}", request)], request))

    def words(self, table: Table, predictions: Predictions) -> list[list[str]]:
        """Those of each line. Whatever the labels are, every character is in one word."""
        if table.original is None or table.starts is None:
            raise DataError("only text can be split into words", hint="Give a string or a list of strings.")
        lines, characters = cast(tuple[Sequence[str], Tokens], table.original)
        opens = np.append(np.isin(predictions.labels, ["B", "S"])[predictions.best], True)
        opens[table.starts] = True
        cuts = np.flatnonzero(opens)
        places = list(
            zip(characters.begins[cuts[:-1]].tolist(), characters.ends[cuts[1:] - 1].tolist(), strict=True)
        )
        bounds = pairwise(cuts.searchsorted(characters.starts).tolist())
        return [
            [line[a:b] for a, b in places[first:last]]
            for line, (first, last) in zip(lines, bounds, strict=True)
        ]

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        sink.writelines(" ".join(words) + "\n" for words in self.words(table, predictions))

    def write_json(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        for words in self.words(table, predictions):
            sink.write(json.dumps({"words": words}, ensure_ascii=False) + "\n")


def _table(lines: Sequence[str], place_of_line: Callable[[int], str], request: Request) -> Table:
    import regex

    # A letter keeps its marks, unless a space has parted them.
    characters = Tokens.of(
        lines, regex.compile(r"\S(?:[\p{M}\p{Emoji_Modifier}\u200c]|\u200d\p{Extended_Pictographic}?)*")
    )
    size, line_starts = len(characters.begins), characters.starts
    parted = np.ones(size + 1, bool)
    parted[1:-1] = characters.begins[1:] != characters.ends[:-1]
    parted[line_starts] = True
    columns = {"char": characters.words}
    locate = run_locator(line_starts, place_of_line)
    if not request.labelled:  # No word goes on over a space, so each run is a sequence of its own.
        return Table(columns, size, np.flatnonzero(parted), locate, original=(lines, characters))
    columns["place"] = Column((parted[:-1] + 2 * parted[1:]).astype(np.int32), _PLACES)
    return Table(columns, size, np.unique(line_starts), locate)
