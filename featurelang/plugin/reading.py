"""The contract of a reader."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TextIO

from featurelang.runtime import Array, Codes
from featurelang.table import Source, Table


@dataclass(frozen=True)
class Schema:
    """What is known of the data before any is read."""

    fields: tuple[str, ...] | None = None
    """None when the data names its own fields."""
    label: str | None = None
    """The obvious label, if there is one."""
    sequences: bool = False
    text_separator: str | None = None
    """For running text, whose label is the text itself: what stands between two of its tokens."""


@dataclass(frozen=True)
class Request:
    """What the data is read for."""

    fields: tuple[str, ...] | None = None
    """The fields that will be used, the label's included. None asks for all."""
    label: str | None = None
    """The field that holds the label."""
    labelled: bool = True
    """True for training and scoring. False for prediction, where the input may be raw or lack the label."""
    whole_sequences: bool = True
    """False when rows are independent, so that a chunk may end anywhere."""


@dataclass(slots=True, eq=False)
class Predictions:
    """One result for each row of a table."""

    labels: Sequence[str]
    best: Codes
    """Indices into `labels`."""
    probabilities: Array | None = None
    """Rows by labels, when they were asked for."""


class Reader(Protocol):
    @property
    def schema(self) -> Schema: ...

    def read(self, source: Source, request: Request) -> Iterator[Table]:
        """The examples in order, in chunks of bounded size."""

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        """Writes a chunk that was read for prediction back in its own format, with the predictions."""
