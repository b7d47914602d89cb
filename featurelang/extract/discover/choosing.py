"""Which (key, context, outcome) triples of a family get a weight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from featurelang.extract.families import Group, Pins, has_values
from featurelang.extract.match.blocks import Block, run_starts
from featurelang.extract.match.factors import codes_by_value
from featurelang.extract.match.label_side import Axis, LabelSide
from featurelang.extract.match.observations import Observations
from featurelang.language.expressions import Expr, Marker
from featurelang.runtime import MISSING, Array, Codes, LimitError, cached_property, memory_limit
from featurelang.sparse import join_rows
from featurelang.table import code_of_marker

Pairs = Literal["all", "seen"]

BYTES_PER_WEIGHT = 100
"""About what training needs for a weight: its cell, its gradient and the optimizer's memory."""
MOST_LABELS_FOR_ALL_TRANSITIONS = 1000


class TooManyWeightsError(LimitError):
    """An estimator that has an option for fewer weights may name it in the hint."""


def most_weights() -> int:
    return min(memory_limit() // BYTES_PER_WEIGHT, 2**31 - 1)


@dataclass(frozen=True, eq=False)
class Choice:
    block: Block
    patterns: Codes | None
    """For each weight, the first choice of literals that asks for it. None when there is just one."""
    sizes: Array
    """How many weights each choice of literals asks for."""


@dataclass(frozen=True, eq=False)
class Chooser:
    group: Group
    side: LabelSide
    inputs: Axis
    observe: Callable[[bool], Observations]
    """Its argument is `any_variant`."""
    pairs: Pairs

    def choose(self) -> Choice:
        patterns = list(self.group.templates)
        if patterns != [frozenset()]:
            return self._by_literals(patterns)
        block = self._with_every_outcome() if self._takes_every_outcome(frozenset()) else self._as_seen()
        return Choice(block, None, np.array([len(block)]))

    def _with_every_outcome(self) -> Block:
        _, keys, *places = self._rows({}, 1) if self.side.history else (None, np.arange(len(self.inputs)))
        if not (width := len(self.side.outcomes)):
            return self._block_of(keys[:0], keys[:0], keys[:0])
        self._limit(len(keys) * width)
        contexts, starts = self.side.contexts_at(places, len(keys)), np.arange(len(keys) + 1) * width
        return self._block(keys, contexts, starts, np.tile(np.arange(width, dtype=np.int32), len(keys)))

    def _as_seen(self) -> Block:
        seen = self._observations
        fired = seen.outcomes >= 0
        return self._block_of(seen.keys[fired], seen.contexts[fired], seen.outcomes[fired])

    def _by_literals(self, patterns: list[Pins]) -> Choice:
        """Joins once for each set of factors that some templates pin, however many they are."""
        by_shape: dict[frozenset[Expr], list[int]] = {}
        for number, pins in enumerate(patterns):
            by_shape.setdefault(frozenset(part for part, _ in pins), []).append(number)
        found = [np.zeros((4, 0), np.int64)]
        for numbers in by_shape.values():
            pattern, keys, *places, outcomes = self._triples([patterns[number] for number in numbers])
            contexts = self.side.contexts_at(places, len(keys))
            found.append(np.array([np.array(numbers)[pattern], outcomes, contexts, keys]))
        table = np.concatenate(found, axis=1)
        sizes = np.bincount(table[0], minlength=len(patterns))
        table = table[:, np.lexsort(table)]
        pattern, outcomes, contexts, keys = table[:, run_starts(*table[1:])]
        return Choice(self._block_of(keys, contexts, outcomes), pattern.astype(np.int32), sizes)

    @cached_property
    def _observations(self) -> Observations:
        return self.observe(False)

    @property
    def _history(self) -> list[Axis]:
        return [earlier.axis for earlier in self.side.history]

    @property
    def _is_plain_transition(self) -> bool:
        reads_input = any(part.input_offsets for part in self.group.family.inputs)
        return (
            self.side.depth == 1
            and not reads_input
            and self.side.label_count <= MOST_LABELS_FOR_ALL_TRANSITIONS
        )

    def _takes_every_outcome(self, fixed: frozenset[Expr]) -> bool:
        """True under `pairs=all`, for plain transitions, and where the template names its label."""
        parts = self.group.family.inputs + self.group.family.outputs
        names_label = all(part in fixed or not has_values(part) for part in parts if 0 in part.label_offsets)
        return self.pairs == "all" or names_label or self._is_plain_transition

    def _triples(self, patterns: list[Pins]) -> list[Array]:
        """The pattern and the places of each weight that these patterns, all of one shape, ask for."""
        axes = [self.inputs, *self._history, self.side.outcomes]
        values = [dict(pins) for pins in patterns]
        wanted = {}
        for axis in axes:
            for part, vocabulary in zip(axis.parts, axis.vocabularies, strict=True):
                if part in values[0]:
                    codes = codes_by_value(vocabulary)
                    chosen = (pins[part] for pins in values)
                    listed = [
                        code_of_marker(x) if isinstance(x, Marker) else codes.get(x, MISSING) for x in chosen
                    ]
                    wanted[part] = np.array(listed, np.int32)
        if self._takes_every_outcome(frozenset(wanted)):
            return self._extended(
                self._rows(wanted, len(patterns)), wanted, axes[-1:], [np.arange(len(axes[-1]))]
            )
        seen = self._observations
        fired = seen.outcomes >= 0
        places = [seen.keys[fired], *self.side.places_in(seen.contexts[fired]), seen.outcomes[fired]]
        return self._extended([np.arange(len(patterns))], wanted, axes, places)

    def _rows(self, wanted: dict[Expr, Codes], patterns: int) -> list[Array]:
        """The pattern, key and history of each row: those seen, unless the template fixes its history."""
        chosen, axes = [np.arange(patterns)], [self.inputs, *self._history]
        fixed = all(part in wanted or not has_values(part) for axis in self._history for part in axis.parts)
        if fixed or self._is_plain_transition:
            for axis in axes:
                chosen = self._extended(chosen, wanted, [axis], [np.arange(len(axis))])
            return chosen
        seen = self.observe(True)
        rows = run_starts(seen.keys, seen.contexts)
        return self._extended(
            chosen, wanted, axes, [seen.keys[rows], *self.side.places_in(seen.contexts[rows])]
        )

    def _extended(
        self, chosen: list[Array], wanted: dict[Expr, Codes], axes: Sequence[Axis], places: Sequence[Array]
    ) -> list[Array]:
        """Each of `chosen` with each tuple of `places` that has the literals of its pattern."""
        left, right = [np.zeros(len(chosen[0]), np.int32)], [np.zeros(len(places[0]), np.int32)]
        for axis, place in zip(axes, places, strict=True):
            for number, part in enumerate(axis.parts):
                if part in wanted:
                    left.append(wanted[part][chosen[0]])
                    right.append(axis.keys[place, number])
        try:
            mine, theirs = join_rows(
                np.array(left), np.array(right), most_weights(), "this template's weights"
            )
        except LimitError as error:
            raise TooManyWeightsError(error.message, self.group.form.span, _FEWER_WEIGHTS) from None
        return [*(column[mine] for column in chosen), *(place[theirs] for place in places)]

    def _limit(self, weights: int) -> None:
        if weights > most_weights():
            message = (
                f"this template has {weights:,} weights, and this machine's memory holds {most_weights():,}"
            )
            raise TooManyWeightsError(message, self.group.form.span, _FEWER_WEIGHTS)

    def _block_of(self, keys: Array, contexts: Array, outcomes: Array) -> Block:
        rows = run_starts(keys, contexts)
        return self._block(keys[rows], contexts[rows], np.append(rows, len(keys)), outcomes)

    def _block(self, keys: Array, contexts: Array, starts: Array, outcomes: Array) -> Block:
        rows = keys.astype(np.int32), contexts.astype(np.int64), starts
        return Block(
            self.group.family, self.group.form, self.side, self.inputs, *rows, np.asarray(outcomes, np.int32)
        )


_FEWER_WEIGHTS = "Use a template with fewer values."
