"""What a labelling must satisfy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featurelang.runtime import Bools, Codes, DataError, Offsets, Singles


class NoPathError(DataError):
    """A sequence for which every labelling is ruled out."""


def _by_number(row: int) -> str:
    return f"token {row + 1}"


@dataclass(slots=True, eq=False)
class Constraints:
    fixed: Codes | None = None
    """For each row the label that it must get, even if `allowed` lacks it, or -1."""
    allowed: Bools | None = None
    """Rows by labels."""
    forbidden: Bools | None = None
    """Previous label by next label. One more row is a sequence's start, and one more column its end."""
    locate: Callable[[int], str] = _by_number
    """Where a row came from."""

    @property
    def by_row(self) -> bool:
        return self.fixed is not None or self.allowed is not None

    def check(self, rows: int, labels: int) -> None:
        """Kernels do not check their indices."""
        if (
            (self.fixed is not None and self.fixed.shape != (rows,))
            or (self.allowed is not None and self.allowed.shape != (rows, labels))
            or (self.forbidden is not None and self.forbidden.shape != (labels + 1, labels + 1))
        ):
            raise ValueError(f"a constraint has the wrong shape for {rows} rows and {labels} labels")

    def restrict(self, states: Singles, first: int) -> None:
        """Scores -inf for the labels that are ruled out, in the rows from `first` on."""
        rows = slice(first, first + len(states))
        if self.fixed is not None:
            places = np.flatnonzero(self.fixed[rows] >= 0)
            labels = self.fixed[rows][places]
            kept = states[places, labels]
        if self.allowed is not None:
            np.copyto(states[:, : self.allowed.shape[1]], -np.inf, where=~self.allowed[rows])
        if self.fixed is not None:
            states[places] = -np.inf
            states[places, labels] = kept

    def no_path(self, row: int) -> NoPathError:
        message = "every labelling of this sequence is ruled out"
        if self.by_row or self.forbidden is not None:
            hint = "Check the labels fixed or allowed here against the forbidden transitions."
        else:
            hint = "The model gives them all probability 0. Train it with smoothing."
        return NoPathError(message, self.locate(row), hint)


FREE = Constraints()


class Barriers:
    """Forbidden pairs of labels, as scores of -inf in rows of `width`."""

    def __init__(self, forbidden: Bools, width: int) -> None:
        self.forbidden, labels = forbidden, len(forbidden) - 1
        self.edges = np.zeros((labels + 1, width), np.float32)
        self.edges[:, :labels][forbidden[:, :labels]] = -np.inf
        self._never_last = forbidden[:labels, labels].nonzero()[0]

    def bar(self, states: Singles, tables: Singles, starts: Offsets) -> Singles:
        """Rules out forbidden last labels in `states`, and forbidden transitions in a copy of `tables`."""
        if len(self._never_last):
            states[starts[1:][starts[1:] > starts[:-1], None] - 1, self._never_last] = -np.inf
        return tables + self.edges
