"""What a plugin may declare beside the contract of its kind.

Each is a class attribute or a property. The core tests a plugin, or its class, with `isinstance`.
"""

from collections.abc import Collection, Mapping
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Offering(Protocol):
    """An estimator that takes an optimizer."""

    offers: frozenset[str]
    """What its objective can do beyond a value and a gradient. See `Optimizer.requires`."""


@runtime_checkable
class SequenceReading(Protocol):
    """An estimator that may need whole sequences even where no template has a shift."""

    reads_sequences: bool


@runtime_checkable
class DocumentReading(Protocol):
    """A language model that may look back past the start of a line. See `Request.documents`."""

    reads_documents: bool


@runtime_checkable
class SpanThresholding(Protocol):
    """An estimator with the option `threshold`, which changes how spans are decoded and nothing else."""

    span_threshold: float | None


@runtime_checkable
class ListLabelling(Protocol):
    """An estimator whose label may be a list. It gets a bag for labels, and fits a `MultilabelPredictor`."""

    label_lists: bool


@runtime_checkable
class Shardable(Protocol):
    """An estimator or a selector that may work on a task whose rows are on a cluster. See `reduce_task`."""

    shardable: bool


@runtime_checkable
class Inducing(Protocol):
    """A selector that may set `gains` on its result."""

    induces: bool


@runtime_checkable
class ProbabilityReading(Protocol):
    """A selector that may call `events` or `hold_out`, which not every model and optimizer allow."""

    reads_probabilities: bool


@runtime_checkable
class Tolerant(Protocol):
    """An optimizer that stops within a share of the least loss."""

    tolerance: float | None
    """None for its tightest."""


@runtime_checkable
class Limited(Protocol):
    """An optimizer that stops after so many steps. With 0, the model has the weights that it starts from."""

    iterations: int


@runtime_checkable
class HasExtensions(Protocol):
    """A reader that file names can choose."""

    extensions: Collection[str]
    """Such as `(".csv", ".tsv")`."""


@runtime_checkable
class PinsDefaults(Protocol):
    """A reader or an estimator whose models store some of its defaults, which a later release may change."""

    pinned_defaults: Mapping[str, Any]


def is_shardable(plugin: object) -> bool:
    return isinstance(plugin, Shardable) and plugin.shardable


def reads_probabilities(selector: object) -> bool:
    return isinstance(selector, ProbabilityReading) and selector.reads_probabilities


def is_idle(optimizer: object) -> bool:
    return isinstance(optimizer, Limited) and optimizer.iterations == 0


def extensions_of(reader: object) -> Collection[str]:
    return reader.extensions if isinstance(reader, HasExtensions) else ()
