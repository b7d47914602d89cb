"""A model's weights by name, and as a table."""

import csv
import gzip
import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from featurelang.plugin import Ranked, Weighted
from featurelang.table import Source

_NAMED_AT_ONCE = 200_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def strongest(model: Weighted, count: int | None = None) -> Iterator[tuple[str, float]]:
    weakness = -(model.strengths() if isinstance(model, Ranked) else np.abs(model.weights))
    order = np.arange(len(weakness))
    if count is not None and count < len(order):
        order = np.sort(np.argpartition(weakness, max(count, 0))[: max(count, 0)])
    order = order[np.argsort(weakness[order], kind="stable")]
    for first in range(0, len(order), _NAMED_AT_ONCE):
        chosen = order[first : first + _NAMED_AT_ONCE]
        yield from zip(model.feature_names(chosen), model.weights[chosen].tolist(), strict=True)


def packed(file: BinaryIO, path: Path) -> AbstractContextManager[BinaryIO]:
    """The file as it is or, for a .gz name, compressing what is written to it."""
    if not Source.of_path(path).compressed:
        return nullcontext(file)
    return cast(BinaryIO, gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0))


def write_table(model: Weighted, file: BinaryIO, path: Path) -> None:
    """Comma-separated, or tab-separated for a .tsv name."""
    text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
    table = csv.writer(
        text, delimiter="\t" if Source.of_path(path).extension == ".tsv" else ",", lineterminator="\n"
    )
    table.writerow(("feature", "weight"))
    # Brackets keep a spreadsheet from running a name as a formula, and it still parses as that feature.
    table.writerows(
        (f"({name})" if name.startswith(_FORMULA_STARTS) else name, f"{weight:.9g}")
        for name, weight in strongest(model)
    )
    text.detach()
