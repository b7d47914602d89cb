"""A generative model's events as features, so that their log-probabilities can serve as weights."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from featurelang.extract import Block, Examples, FeatureSet, find_keys, has_values
from featurelang.language import And, Expr, Label, Marker, render, render_label_value, render_literal
from featurelang.runtime import Array, Codes
from featurelang.sparse import FeatureMatrix, Hits, Layout, assemble
from featurelang.table import offsets_of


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
        return np.bincount(hits.rows, fires if hits.amounts is None else fires * hits.amounts, size)

    named = every = summed(known)
    if not (all_known or is_test(block)) and (known.offsets is not None or not named.all()):
        every = summed(every_hit(block, examples)[1])
    other = (every - named).astype(np.float32)
    other_ids, nothing_ids = (flags.astype(np.int32) - 1 for flags in (other > 1e-9 * every, every == 0))
    return Hits(other_ids, None, other), Hits(nothing_ids)


def template_text(block: Block) -> str:
    """The template without its label."""
    parts = block.form.operands if isinstance(block.form, And) else ()
    inputs = tuple(part for part in parts if not part.label_offsets)
    return render(inputs[0] if len(inputs) == 1 else And(inputs))


class Emissions(FeatureSet):
    """The weights are rows of one for each label.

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
        return Layout(count, len(self), starts, cells % count, cells, contexts, schemes, codes)

    def matrix(self, examples: Examples) -> FeatureMatrix:
        placed = []
        for number, (block, extras) in enumerate(zip(self.blocks, self.extras, strict=True)):
            (known,), first = self.hits(number, examples), int(self._first_rows[number])
            placed.append((known, first))
            if any(extras):
                other, nothing = extra_hits(block, known, examples)
                first += len(block.inputs)
                placed += [(other, first)] * extras.other + [(nothing, first + extras.other)] * extras.nothing
        return assemble(np.full((1, examples.table.size), self._events, np.int32), placed)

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
