"""Merging attributes that always occur together, as most rare ones do.

Under a convex penalty that treats them alike, their weights are equal at an optimum. One weight can
then stand for their sum, which shrinks every vector that the optimizer touches.
"""

from dataclasses import dataclass, replace

import numpy as np

from featurelang.runtime import Array, Codes, Offsets, Singles, inline_kernel, kernel
from featurelang.sparse.matrix import Dataset, arrays_of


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
    """In the new dataset only the first attribute of each group has cells.

    `traits` has rows of numbers, one for each weight, on which merged weights must agree.
    Attributes are compared by 64-bit hashes: among a million, the odds of a false match are 1 in 10⁷.
    """
    layout = dataset.layout
    keys = _column_keys(*arrays_of(dataset.matrix), layout.attribute_count)
    cells = layout.starts, layout.labels, layout.weights
    leaders = _leaders(keys, layout.schemes, *cells, layout.weight_count, traits.view(np.uint32))
    kept, starts, weights, groups, originals, sizes = _renumber(leaders, *cells[::2], layout.weight_count)
    merged = replace(
        layout,
        weight_count=len(sizes),
        starts=starts,
        labels=layout.labels[kept],
        weights=weights,
        contexts=None if layout.contexts is None else layout.contexts[kept],
    )
    return replace(dataset, layout=merged), Merger(groups, originals, sizes)


@inline_kernel
def _mix(number: int | np.integer) -> np.uint64:
    """The finaliser of SplitMix64."""
    bits = np.uint64(number) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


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
def _leaders(
    keys: Array,
    schemes: Codes,
    starts: Offsets,
    labels: Codes,
    weights: Codes,
    weight_count: int,
    traits: Array,
) -> Codes:
    """For each attribute, the first that it can merge with."""
    uses = np.empty(weight_count, np.uint8)
    uses[:] = 0
    for weight in weights:
        uses[weight] = min(uses[weight] + 1, 2)
    size = 2
    while size < 2 * len(keys):
        size *= 2
    seen, leaders = np.empty(size, np.int32), np.empty(len(keys), np.int32)
    seen[:] = -1
    for attribute in range(len(keys)):
        leaders[attribute] = attribute
        key, alone = np.uint64(0), schemes[attribute] != 0 or keys[attribute] == 0
        for cell in range(starts[attribute], starts[attribute + 1]):
            alone |= uses[weights[cell]] > 1
            part = _mix(-1 - labels[cell])
            for trait in range(len(traits)):
                part = _mix(part + traits[trait, weights[cell]])
            key += part
        if not alone:
            keys[attribute] += key
            at = np.int64(keys[attribute]) & (size - 1)
            while seen[at] >= 0 and keys[seen[at]] != keys[attribute]:
                at = (at + 1) & (size - 1)
            if seen[at] < 0:
                seen[at] = attribute
            leaders[attribute] = seen[at]
    return leaders


@kernel
def _renumber(
    leaders: Codes, starts: Offsets, weights: Codes, weight_count: int
) -> tuple[Offsets, Offsets, Codes, Codes, Codes, Singles]:
    kept, new_weights = np.empty(len(weights), np.int64), np.empty(len(weights), np.int32)
    groups, originals = np.empty(weight_count, np.int32), np.empty(weight_count, np.int32)
    new_starts, sizes = np.empty(len(starts), np.int64), np.empty(weight_count, np.float32)
    groups[:] = -1
    new_starts[0] = cell_count = count = 0
    for attribute, leader in enumerate(leaders):
        for cell in range(starts[attribute], starts[attribute + 1]):
            weight = weights[cell]
            if leader != attribute:
                groups[weight] = new_weights[new_starts[leader] + cell - starts[attribute]]
                sizes[groups[weight]] += 1
                continue
            if groups[weight] < 0:
                groups[weight], originals[count], sizes[count] = count, weight, 1
                count += 1
            kept[cell_count], new_weights[cell_count] = cell, groups[weight]
            cell_count += 1
        new_starts[attribute + 1] = cell_count
    for weight in range(weight_count):
        if groups[weight] < 0:
            groups[weight], originals[count], sizes[count] = count, weight, 1
            count += 1
    return kept[:cell_count], new_starts, new_weights[:cell_count], groups, originals[:count], sizes[:count]
