"""A model's weights by name, and as a table."""

from collections.abc import Iterator
from itertools import chain, starmap
from pathlib import Path
from typing import BinaryIO

import numpy as np

from featurelang.plugin import Ranked, Weighted
from featurelang.table import Source, delimited_text, is_formula

_NAMED_AT_ONCE = 200_000


def strongest(model: Weighted, count: int | None = None) -> Iterator[tuple[str, float]]:
    return chain.from_iterable(starmap(zip, _strongest(model, count)))


def _strongest(model: Weighted, count: int | None) -> Iterator[tuple[list[str], list[float]]]:
    weakness = -(model.strengths() if isinstance(model, Ranked) else np.abs(model.weights))
    order = np.arange(len(weakness))
    if count is not None and count < len(order):
        order = np.sort(np.argpartition(weakness, max(count, 0))[: max(count, 0)])
    order = order[np.argsort(weakness[order], kind="stable")]
    for first in range(0, len(order), _NAMED_AT_ONCE):
        chosen = order[first : first + _NAMED_AT_ONCE]
        yield model.feature_names(chosen), model.weights[chosen].tolist()


def write_table(model: Weighted, file: BinaryIO, path: Path) -> None:
    """Comma-separated, or tab-separated for a .tsv name."""
    delimiter = "\t" if Source.of_path(path).extension == ".tsv" else ","
    file.write(f"feature{delimiter}weight\n".encode())
    for names, weights in _strongest(model, None):
        # Brackets keep a spreadsheet from running a name as a formula, and it still parses as that feature.
        cells = [f"({name})" if is_formula(name) else name for name in names]
        rows = zip(cells, map("{:.9g}".format, weights), strict=True)
        file.write(delimited_text(rows, delimiter).encode("utf-8", "backslashreplace"))
