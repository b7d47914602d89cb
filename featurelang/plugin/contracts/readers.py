"""The contract of a reader."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TextIO, runtime_checkable

from featurelang.labels import LabelSpans
from featurelang.runtime import Array, Codes
from featurelang.table import Column, Source, Table
from featurelang.table.python.attributes import AttributeCodes

DOCUMENT = "document"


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
    splits_at_blanks: bool = False
    """Whether a line's tokens are just what ASCII blanks part, so that a model may score it unread."""

    @property
    def is_text(self) -> bool:
        return self.text_separator is not None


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
    training: bool = True
    """False when labelled data is read for scoring. A reader's `limit=` shortens only training data."""
    follows: tuple[str, ...] | None = None
    """Set by `read_all` to the fields of the source before this one, so that a header is written once."""
    numbers: frozenset[str] = frozenset()
    """The fields that the spec uses as numbers."""
    texts: frozenset[str] = frozenset()
    """The fields that it uses as text alone."""
    single_valued: frozenset[str] = frozenset()
    """The fields that held no lists in training, so that a list under such a key is a column."""
    decimal_marks: Mapping[str, str] = field(default_factory=dict)
    """The `Table.decimal_marks` of the data that the model was trained on."""
    label_lists: bool = False
    """Whether the model takes a list as the label."""
    documents: bool = False
    """For running text: asks for the column `DOCUMENT`, and in prediction for chunks of whole documents."""
    attributes: AttributeCodes | None = None
    """For feature dicts: the only attributes that can matter, so that `attribute_table` may skip the rest."""


@dataclass(slots=True, eq=False)
class Predictions:
    """One result for each row of a table."""

    labels: Sequence[str]
    best: Codes
    """Indices into `labels`."""
    probabilities: Array | None = None
    """Rows by labels, when they were asked for."""
    spans: LabelSpans | None = None
    """Those that `best` marks, when they were asked for."""


class Reader(Protocol):
    """Reads one format, and writes it back."""

    @property
    def schema(self) -> Schema: ...

    def read(self, source: Source, request: Request) -> Iterator[Table]:
        """The examples in order, in chunks of bounded size."""

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        """Writes a chunk that was read for prediction back in its own format, with the predictions."""


@runtime_checkable
class PythonReader(Protocol):
    """A reader with its own reading of Python data."""

    def table_of(self, data: Any, request: Request) -> Table: ...


@runtime_checkable
class JsonWriter(Protocol):
    """A reader with its own form of `predict --json`, in place of one line for each example."""

    def write_json(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None: ...


@runtime_checkable
class SentenceSplitter(Protocol):
    """A reader whose predictions cut raw text into sentences."""

    def sentences(self, table: Table, predictions: Predictions) -> Sequence[Any]:
        """Those that end in this chunk, each with its `text`, `start` and `end`."""


@runtime_checkable
class EndCounter(Protocol):
    """A sentence splitter that knows the true ends, those that are no example included."""

    def count_ends(self, table: Table, true: Column, predicted: Column) -> Array | None:
        """For each row, how many correct, predicted and true ends it stands for. None if not from text."""


@runtime_checkable
class LineKeeper(Protocol):
    """A reader of running text that can give a sequence back as the user wrote it."""

    def lines(self, table: Table) -> list[str]: ...


@runtime_checkable
class RecordKeeper(Protocol):
    """A reader of running text that may take it from a field of records."""

    def records(self, table: Table) -> tuple[list[dict[str, Any]], Array] | None:
        """Those of a table that was read for prediction, and where each one's sequences start."""
