"""What a family's label factors mean for every label and history, worked out once as small tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from featurelang.extract.evaluate.examples import Examples
from featurelang.extract.evaluate.learning import Learnt
from featurelang.extract.families import Family
from featurelang.extract.match.factors import line_up
from featurelang.language.expressions import Expr, Label, Marker, Scalar
from featurelang.runtime import Array, Codes, LimitError, Offsets, cached_property, owners_of
from featurelang.sparse import history_symbols, index_rows
from featurelang.table import Column, Table, Value

MOST_LABEL_COMBINATIONS = 20_000_000
MOST_VARIANTS = 10_000
LONGEST_HISTORY = 100

Truth = tuple[Offsets, Array, Array, Array | None]
"""Each row's context, outcome and variant under its true labels. An outcome of -1 is none.

Where labels are lists there is one of each for every label in them, and the last array gives its row.
"""


@dataclass(frozen=True, eq=False)
class Axis:
    """The distinct value tuples of some factors. A weight has one place on each axis of its family."""

    parts: tuple[Expr, ...]
    vocabularies: tuple[Sequence[Value], ...]
    keys: Codes
    """Places by parts."""

    def __len__(self) -> int:
        return len(self.keys)

    def columns(self, places: Array) -> dict[Expr, Column]:
        listed = enumerate(zip(self.parts, self.vocabularies, strict=True))
        return {part: Column(self.keys[places, number], values) for number, (part, values) in listed}


@dataclass(frozen=True, eq=False)
class HistoryAxis:
    """The factors that read one earlier label and nothing else."""

    offset: int
    axis: Axis
    places: Codes
    """The place of each symbol, or -1. The symbols are the labels, then START(1), START(2), …"""
    stride: int


def _label_examples(symbols: dict[int, Array], labels: Sequence[str], learnt: Learnt) -> Examples:
    """Examples that have nothing but these labels, by offset."""
    examples = Examples(Table({}, len(next(iter(symbols.values())))), learnt)
    for offset, chosen in symbols.items():
        codes = np.where(chosen < len(labels), chosen, 2 * (len(labels) - 1 - chosen))
        examples.assume(Label(offset, Expr()), Column(codes.astype(np.int32), labels))
    return examples


def with_bags_as_inputs(family: Family, labels: Sequence[str], learnt: Learnt) -> Family:
    """An outcome is one value for each label, so a factor such as `words(label)` counts as an input."""
    bags = []
    for part in family.outputs:
        if not isinstance(part, Label):
            symbols = {offset: np.arange(len(labels))[:1] for offset in part.label_offsets}
            if _label_examples(symbols, labels, learnt).evaluate(part).frame is not None:
                bags.append(part)
    return family.with_inputs(bags) if bags else family


class LabelSide:
    """The history axes of a family, and its outcomes.

    An outcome is a value of the factors that read the current label. Earlier labels that a factor
    reads together with something else are tied to it: all their combinations with it are listed.
    An input factor that reads labels is extracted once for each variant, a choice of those labels.
    """

    def __init__(self, family: Family, labels: Sequence[str], learnt: Learnt) -> None:
        self._labels, self._learnt = labels, learnt
        self.depth = family.depth
        joint = [part.label_offsets for part in family.outputs if len(part.label_offsets) > 1]
        self._tied = sorted({0, *family.mixed_offsets}.union(*joint))
        self._shape = [self._symbol_count(offset) for offset in self._tied]
        span = next((part.span for part in family.outputs + family.inputs if part.span), None)
        if self.depth > LONGEST_HISTORY:
            raise LimitError(f"this reads further back than the limit of {LONGEST_HISTORY} labels", span)
        variant_shape = [self._symbol_count(offset) for offset in family.mixed_offsets]
        if prod(self._shape) > MOST_LABEL_COMBINATIONS or prod(variant_shape) > MOST_VARIANTS:
            hint = "Give each label a factor of its own, as in `tag[-2] & tag[-1] & word`."
            raise LimitError("this template ties together too many combinations of labels", span, hint)

        symbols = dict(zip(self._tied, np.indices(self._shape).reshape(len(self._tied), -1), strict=True))
        tied_parts = [part for part in family.outputs if part.label_offsets <= set(self._tied)]
        self.outcome_of, self.outcomes = self._axis(tied_parts, symbols)
        """The outcome of each combination. The label varies fastest."""
        self.variant_of: Array = np.zeros(len(self.outcome_of), np.int64)
        if family.mixed_offsets:
            self.variant_of = np.ravel_multi_index(
                [symbols[at] for at in family.mixed_offsets], variant_shape
            )
        self.variants: list[dict[int, Scalar]] = [
            {at: self._symbol(symbol) for at, symbol in zip(family.mixed_offsets, choice, strict=True)}
            for choice in product(*map(range, variant_shape))
        ]

        self.history: list[HistoryAxis] = []
        """Most significant first, so that contexts sort as their places do."""
        stride = prod(self._shape[:-1])
        free = [part for part in family.outputs if part not in tied_parts]
        for offset in sorted({min(part.label_offsets) for part in free}):
            parts = [part for part in free if offset in part.label_offsets]
            places, axis = self._axis(parts, {offset: np.arange(self._symbol_count(offset))})
            self.history.insert(0, HistoryAxis(offset, axis, places, stride))
            stride *= len(axis) + 1  # One more for the symbols under which nothing fires.
        if stride >= 2**62:
            raise LimitError(f"a history this long is too much for {len(labels):,} labels", span)
        self.context_count = stride

    def __getstate__(self) -> dict[str, object]:
        # Only building the tables takes `_learnt`, which does not pickle.
        return {name: value for name, value in vars(self).items() if name != "_learnt"}

    @property
    def label_count(self) -> int:
        return len(self._labels)

    @cached_property
    def is_direct(self) -> bool:
        """Whether the outcomes are simply the labels."""
        return len(self.variants) == 1 and np.array_equal(self.outcome_of, np.arange(self.label_count))

    def context_codes(self, depth: int) -> Offsets:
        """Its scheme, as a layout of this depth holds it."""
        codes = np.zeros((depth, self.label_count + depth), np.int64)
        for number, offset in enumerate(self._tied[:-1]):
            codes[-offset - 1, : self._shape[number]] = np.arange(self._shape[number]) * prod(
                self._shape[number + 1 : -1]
            )
        for earlier in self.history:
            places = np.where(earlier.places < 0, len(earlier.axis), earlier.places).astype(np.int64)
            codes[-earlier.offset - 1, : len(places)] = places * earlier.stride
        return codes

    def places_in(self, contexts: Array) -> list[Array]:
        """Each context's place on each history axis."""
        return [contexts // earlier.stride % (len(earlier.axis) + 1) for earlier in self.history]

    def contexts_at(self, places: Sequence[Array], size: int) -> Offsets:
        contexts = np.zeros(size, np.int64)
        for earlier, place in zip(self.history, places, strict=True):
            contexts += place.astype(np.int64) * earlier.stride
        return contexts

    def truth(self, labels: Codes, starts: Offsets, lists: Offsets | None = None) -> Truth:
        """`lists` has the offsets of each row's labels, if it may have several."""
        if lists is not None:
            return *self.truth(labels, np.arange(len(labels) + 1))[:3], owners_of(lists)
        combination = np.zeros(len(labels), np.int64)
        known = np.ones(len(labels), bool)
        for offset, size in zip(self._tied, self._shape, strict=True):
            symbols = history_symbols(labels, starts, self.label_count, offset)
            known &= symbols >= 0
            combination = combination * size + np.maximum(symbols, 0)
        places = []
        for earlier in self.history:
            symbols = history_symbols(labels, starts, self.label_count, earlier.offset)
            places.append(np.where(symbols < 0, -1, earlier.places[symbols]))
            known &= places[-1] >= 0
        contexts = np.where(known, self.contexts_at(places, len(labels)), -1)
        return contexts, np.where(known, self.outcome_of[combination], -1), self.variant_of[combination], None

    def _symbol_count(self, offset: int) -> int:
        return len(self._labels) - offset

    def _symbol(self, symbol: int) -> Scalar:
        return self._labels[symbol] if symbol < len(self._labels) else Marker(len(self._labels) - symbol - 1)

    def _axis(self, parts: Sequence[Expr], symbols: dict[int, Array]) -> tuple[Codes, Axis]:
        examples = _label_examples(symbols, self._labels, self._learnt)
        factors = line_up(parts, examples)
        assert factors.offsets is None, "factors with bags are inputs"
        places, keys = index_rows(factors.codes)
        return places, Axis(tuple(parts), tuple(column.values for column in factors.columns), keys)
