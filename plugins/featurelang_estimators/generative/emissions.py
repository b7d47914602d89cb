"""A generative model's events as features, so that their log-probabilities can serve as weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featurelang.extract import Block, Examples, FeatureSet, codes_by_value, find_keys, has_values
from featurelang.language import (
    Expr,
    Label,
    Marker,
    conjunction_of,
    operands_of,
    render,
    render_label_value,
    render_literal,
)
from featurelang.runtime import Array, Codes, Singles, cached_property, offsets_of, owners_of
from featurelang.sparse import FeatureMatrix, Hits, Layout, assemble


class Extras(NamedTuple):
    """Which events a template has beyond the values that it names."""

    other: bool
    """It fires with any other value."""
    nothing: bool
    """It does not fire."""


def is_test(block: Block) -> bool:
    return not any(map(has_values, block.family.inputs))


def every_hit(block: Block, examples: Examples) -> tuple[Codes, Hits]:
    """All the keys that the template has in these examples, named or not, and where."""
    inputs, (hits,) = find_keys(examples, block.family.inputs, [list(block.family.inputs)])
    return inputs.keys, hits


def extra_hits(block: Block, known: Hits, examples: Examples, all_known: bool = False) -> tuple[Hits, Hits]:
    """Where the two extra events occur, given where the template has a value that it names."""
    size = examples.table.size

    def summed(hits: Hits) -> Array:
        fires = hits.ids >= 0
        amounts = fires * (1.0 if hits.amounts is None else hits.amounts)
        return amounts if hits.offsets is None else np.bincount(hits.rows, amounts, size)

    named = every = summed(known)
    if not (all_known or is_test(block)) and (known.offsets is not None or not named.all()):
        every = summed(every_hit(block, examples)[1])
    other = (every - named).astype(np.float32)
    other_ids, nothing_ids = (flags.astype(np.int32) - 1 for flags in (other > 1e-9 * every, every == 0))
    return Hits(other_ids, None, other), Hits(nothing_ids)


def template_text(block: Block) -> str:
    """The template without its label."""
    return render(conjunction_of([part for part in operands_of(block.form) if not part.label_offsets]))


class Emissions(FeatureSet):
    """A generative model's features, whose weights come in rows of one for each label.

    Each template has a row for each of its values and extras. Then comes a row for the prior, or for a
    chain one for each previous label and one for the start.
    """

    def __init__(self, values: FeatureSet, extras: Sequence[Extras], label: Expr, chain: bool) -> None:
        super().__init__(values.labels, values.blocks)
        self.extras, self._label, self._chain = extras, label, chain
        sizes = [len(block.inputs) + sum(own) for block, own in zip(self.blocks, extras, strict=True)]
        self._first_rows = offsets_of(np.array(sizes, np.int64))
        self._events = int(self._first_rows[-1])

    def __len__(self) -> int:
        return (self._events + 1 + self._chain * len(self.labels)) * len(self.labels)

    @cached_property
    def layout(self) -> Layout:
        count = len(self.labels)
        cells = np.arange(len(self), dtype=np.int32)
        schemes = np.append(np.zeros(self._events, np.int32), np.int32(self._chain))
        contexts, codes = None, np.zeros((1, 0, count), np.int64)
        if self._chain:
            contexts = np.maximum(cells // count - self._events, 0, dtype=np.int64)
            codes = np.arange(2)[:, None, None] * np.arange(count + 1)
        starts = np.append(np.arange(self._events + 1) * count, len(self))
        return Layout(count, len(self), starts, cells % count, cells, contexts, schemes, codes, True)

    def _numbering(self) -> tuple[list[int], dict[int, tuple[int, int]], list[int]]:
        """The extras stand in for a value that is not named, and every row has the prior."""
        fallbacks = {}
        for number, (block, extras) in enumerate(zip(self.blocks, self.extras, strict=True)):
            other = len(block.inputs) if extras.other else -1
            nothing = len(block.inputs) + extras.other if extras.nothing else -1
            if any(extras):
                fallbacks[number] = nothing if is_test(block) else other, nothing
        return self._first_rows.tolist(), fallbacks, [self._events]

    def matrix(self, examples: Examples) -> FeatureMatrix:
        matrix, left_out = self._matcher_for(examples).match(examples)
        if not left_out:
            return matrix
        placed = [(Hits(matrix.attributes, matrix.offsets, matrix.values), 0)]
        for number in left_out:  # Their extras have amounts, or depend on a whole bag.
            block, extras, first = self.blocks[number], self.extras[number], int(self._first_rows[number])
            (known,) = self.hits(number, examples)
            other, nothing = extra_hits(block, known, examples)
            placed.append((known, first))
            first += len(block.inputs)
            placed += [(other, first)] * extras.other + [(nothing, first + extras.other)] * extras.nothing
        return assemble(np.empty((0, len(matrix)), np.int32), placed)

    def values_that_matter(self, field: str) -> None:
        """An unknown value is an event too."""

    def as_log_linear(self, logs: Singles, features: FeatureSet) -> Singles:
        """Weights for other features that give the labels the odds that `logs`, events by labels, give.

        Those features give nothing to an unknown value, or to a pair that has no weight. So each template
        is taken relative to its default event, whose logs join the prior or the transitions. Each value is
        then taken relative to the labels that it has no weight for.
        """
        count, logs = len(self.labels), logs.copy()
        last = np.arange(self._events * count, len(self))
        places = dict(zip(self.names(last), last.tolist(), strict=True))
        sizes = np.diff(features.first_weights)
        lone = np.flatnonzero(np.repeat([block.attribute_count == 1 for block in features.blocks], sizes))
        priors = np.array([places.get(name, -1) for name in features.names(lone)], np.int64)
        families = {block.family for block in features.blocks} if (priors >= 0).any() else set()
        for block, extras, first in zip(self.blocks, self.extras, self._first_rows, strict=False):
            if block.family in families and any(extras):
                default = logs[first + len(block.inputs) + (is_test(block) and all(extras))]
                logs[first : first + len(block.inputs)] -= default
                logs[self._events :] += default - default.mean()
        weights = self._value_weights(logs, features)
        weights[lone[priors >= 0]] = logs.ravel()[priors[priors >= 0]]
        return weights

    def _value_weights(self, logs: Singles, features: FeatureSet) -> Singles:
        layout, values = features.layout, FeatureSet(self.labels, self.blocks)
        firsts = zip(self.blocks, self._first_rows, strict=False)
        events = np.concatenate([*(first + x.row_keys.repeat(x.row_sizes) for x, first in firsts), [-1]])
        owners, rows = owners_of(layout.starts), np.full(layout.attribute_count, -1)
        np.maximum.at(rows, owners, events[features.positions_in(values)[layout.weights]])
        codes = codes_by_value(self.labels)
        labels = np.array([codes.get(label, -1) for label in features.labels])[layout.labels]
        cells = np.flatnonzero((rows[owners] >= 0) & (labels >= 0))
        owners = owners[cells]
        own, totals = logs[rows[owners], labels[cells]], logs.sum(axis=1, dtype=np.float64)[rows]
        lacking = len(self.labels) - np.bincount(owners, minlength=len(rows))
        rest = (totals - np.bincount(owners, own, len(rows))) / np.maximum(lacking, 1)
        weights = np.zeros(len(features), np.float32)
        weights[layout.weights[cells]] = own - np.where(lacking, rest, totals / len(self.labels))[owners]
        return weights

    def names(self, weights: Array, with_label: bool = True) -> list[str]:
        rows, labels = np.divmod(weights, len(self.labels))
        distinct, places = np.unique(rows, return_inverse=True)
        parts = np.split(distinct, np.searchsorted(distinct, self._first_rows[1:]))
        events = [
            name for number, own in enumerate(parts[:-1]) if len(own) for name in self._named(number, own)
        ]
        values = list(map(render_label_value, self.labels))
        before, earlier = render(Label(-1, self._label)), [*values, render_literal(Marker(-1))]
        events += [f"{before}={earlier[row]}" if self._chain else "bias" for row in parts[-1] - self._events]
        label = render(Label(0, self._label))
        endings = [f" & {label}={value}" if with_label else "" for value in values]
        return [events[place] + endings[y] for place, y in zip(places.tolist(), labels.tolist(), strict=True)]

    def _named(self, number: int, rows: Array) -> list[str]:
        block, keys = self.blocks[number], rows - self._first_rows[number]
        own = keys[keys < len(block.inputs)]
        names = super().names(self.first_weights[number] + block.row_starts[own], with_label=False)
        text = template_text(block)
        extras = [f"another value of {text}"] * self.extras[number].other
        extras.append(f"!({text})" if is_test(block) else f"no value of {text}")
        return names + [extras[key - len(block.inputs)] for key in keys[len(own) :]]
