"""A function as the evaluator calls it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Protocol, runtime_checkable

import numpy as np

from featurelang.language.signatures import Signature
from featurelang.runtime import Offsets
from featurelang.sparse import Neighbours
from featurelang.table import Value, merge_values


class Mode(Enum):
    """How much of the data one call sees."""

    VALUE = auto()
    BATCH = auto()
    SEQUENCE = auto()
    COLUMNS = auto()
    SEQUENCE_COLUMNS = auto()


@runtime_checkable
class TakesRepeats(Protocol):
    """A learnt function's class whose tally may list a number more than once, in an array."""

    takes_repeats: bool


@runtime_checkable
class TakesNeighbours(Protocol):
    """A learnt function's class whose tally may have to say which values follow which."""

    takes_neighbours: bool


@dataclass(frozen=True, eq=False)
class Tally:
    """All that a learnt function sees of its first argument in the training data."""

    values: Sequence[Value]
    """The distinct values that occur."""
    counts: Offsets
    """How often each occurs."""
    example_counts: Offsets
    """In how many examples each occurs."""
    examples: int
    neighbours: Neighbours | None = None
    """For a function that `takes_neighbours`: the pairs of adjacent values, by their places in `values`."""
    sizes: Counter[int] = field(default_factory=Counter)
    """How many examples have each number of values."""

    @staticmethod
    def merged(parts: list["Tally"]) -> "Tally":
        values, new_codes = merge_values([part.values for part in parts])
        counts = np.zeros((2, len(values)), np.int64)
        for part, codes in zip(parts, new_codes, strict=True):
            counts[:, codes] += part.counts, part.example_counts
        pairs = [x.neighbours.recoded(new) for x, new in zip(parts, new_codes, strict=True) if x.neighbours]
        neighbours = Neighbours.merged(pairs) if pairs else None
        sizes = sum((part.sizes for part in parts), Counter[int]())
        return Tally(values, counts[0], counts[1], sum(part.examples for part in parts), neighbours, sizes)


@dataclass(frozen=True, eq=False)
class Function:
    signature: Signature
    implementation: Callable[..., Any]
    """The Python function, or the class of a learnt one."""
    mode: Mode
    returns_bag: bool = False
    """Each result of a VALUE, BATCH or SEQUENCE call is a list."""
    takes_table: bool = False
    """It has a keyword parameter `table`."""
    learning_options: tuple[str, ...] | None = None
    """For a class: the parameters that go to `learn` and not to `__call__`."""
    returns_column: bool = False
    tells_bags: bool = False
    """To it, a text as the first argument differs from a bag of that one text."""
    sees_missing: bool = False
    """A BATCH call gets None for a missing argument, where another that is no constant has a value."""
