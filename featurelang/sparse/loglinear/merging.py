"""Merging attributes that always occur together, as most rare ones do.

Under a convex penalty that treats them alike, their weights are equal at an optimum. One weight can
then stand for their sum, which shrinks every vector that the optimizer touches. Those whose cells differ,
such as `word` and `kind & word`, keep their weights, but are still scored as one attribute.
"""

from dataclasses import dataclass, replace
from functools import partial
from operator import call

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    Offsets,
    Singles,
    inline_kernel,
    kernel,
    offsets_of,
    parallel_map,
)
from featurelang.sparse.hashing import split_mix
from featurelang.sparse.keys import index_rows
from featurelang.sparse.matrix import Dataset, arrays_of

_UNUSED, _SHARED = -1, -2
_mix = inline_kernel(split_mix)


@dataclass(frozen=True, eq=False)
class Merger:
    groups: Codes
    """The merged weight of each original one."""
    originals: Codes
    """An original weight of each merged one."""
    sizes: Singles
    """How many weights each merged one sums."""

    def merge(self, weights: Array) -> Singles:
        return np.bincount(self.groups, weights, len(self.sizes)).astype(np.float32)

    def split(self, weights: Singles) -> Singles:
        return (weights / self.sizes).take(self.groups)


def merge_attributes(dataset: Dataset, traits: Singles) -> tuple[Dataset, Merger]:
    """In the new dataset the first attribute of each group has all its cells, in no order, and may
    list a label twice.

    `traits` has rows of numbers, one for each weight, on which merged weights must agree.
    Attributes are compared by 62-bit hashes: among a million, the odds of a false match are 1 in 10⁷.
    """
    layout = dataset.layout
    cells, owners = (
        (layout.starts, layout.labels, layout.weights),
        np.full(layout.weight_count, _UNUSED, np.int32),
    )
    find_columns = partial(_column_keys, *arrays_of(dataset.matrix), layout.attribute_count)
    find_cells = partial(_cell_keys, *cells, owners, traits.view(np.uint32))
    columns, keys = parallel_map(call, [find_columns, find_cells])
    alone = np.flatnonzero((layout.schemes != 0) | (columns == 0))
    columns[alone] = 2 * alone
    hosts, leaders = parallel_map(_first_of_each, [columns, columns + keys])
    order, groups = np.argsort(hosts, kind="stable"), np.full(layout.weight_count, _UNUSED, np.int32)
    kept, weights, originals, sizes = _renumber(order, leaders, *cells[::2], groups)
    own_cells = np.diff(layout.starts) * (leaders == np.arange(len(leaders)))
    starts = offsets_of(np.bincount(hosts, own_cells, len(hosts)).astype(np.int64))
    merged = replace(
        layout,
        weight_count=len(sizes),
        starts=starts,
        labels=layout.labels[kept],
        weights=weights,
        contexts=None if layout.contexts is None else layout.contexts[kept],
    )
    return replace(dataset, layout=merged), Merger(groups, originals, sizes)


def _first_of_each(keys: Array) -> Offsets:
    """For each key, the first place that has it."""
    numbers = index_rows((keys.view(np.uint32).reshape(-1, 2).T >> 1).view(np.int32))[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))[numbers]


@kernel
def _column_keys(offsets: Offsets, attributes: Codes, values: Singles, count: int) -> Array:
    keys = np.empty(count, np.uint64)
    keys[:] = 0
    for row in range(len(offsets) - 1):
        key = _mix(row)
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            part = _mix(key + np.float32(values[entry]).view(np.uint32)) if len(values) else key
            keys[np.uint32(attributes[entry])] += part
    return keys


@kernel
def _cell_keys(starts: Offsets, labels: Codes, weights: Codes, owners: Codes, traits: Array) -> Array:
    """Equal for attributes whose cells are alike, and which share no weight with any other."""
    keys = np.empty(len(starts) - 1, np.uint64)
    for attribute in range(len(keys)):
        for cell in range(starts[attribute], starts[attribute + 1]):
            owner = np.int64(owners[weights[cell]])
            owners[weights[cell]] = attribute if owner in (_UNUSED, attribute) else _SHARED
    for attribute in range(len(keys)):
        keys[attribute] = 0
        for cell in range(starts[attribute], starts[attribute + 1]):
            weight = weights[cell]
            place = -1 - cell if owners[weight] == _SHARED else (weight - weights[starts[attribute]]) << 32
            part = _mix(_mix(place) + np.uint64(labels[cell]))
            for trait in range(len(traits)):
                part = _mix(part + traits[trait, weight])
            keys[attribute] += part
    return keys


@kernel
def _renumber(
    order: Offsets, leaders: Offsets, starts: Offsets, weights: Codes, groups: Codes
) -> tuple[Offsets, Codes, Codes, Singles]:
    """The leaders' cells in this order of the attributes, their new weights, and the rest of a `Merger`."""
    kept, new_weights = np.empty(len(weights), np.int64), np.empty(len(weights), np.int32)
    originals, sizes = np.empty(len(groups), np.int32), np.empty(len(groups), np.float32)
    cell_count = count = 0
    for attribute in order:
        shift = starts[leaders[attribute]] - starts[attribute]
        for cell in range(starts[attribute], starts[attribute + 1]):
            weight = weights[cell]
            if groups[weight] == _UNUSED and shift:
                groups[weight] = groups[weights[cell + shift]]
                sizes[groups[weight]] += 1
            elif groups[weight] == _UNUSED:
                groups[weight], originals[count], sizes[count] = count, weight, 1
                count += 1
            if not shift:
                kept[cell_count], new_weights[cell_count] = cell, groups[weight]
                cell_count += 1
    for weight in range(len(groups)):
        if groups[weight] == _UNUSED:
            groups[weight], originals[count], sizes[count] = count, weight, 1
            count += 1
    return kept[:cell_count], new_weights[:cell_count], originals[:count], sizes[:count]
