"""Attributes that read the label history, turned into units that do not.

Given the history, such an attribute is the unit of that context. In a chain it is a unit whose columns
are pairs of labels.
"""

from typing import NamedTuple

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    Offsets,
    Singles,
    inline_kernel,
    kernel,
    offsets_of,
    owners_of,
    runs_from,
)
from featurelang.sparse.loglinear.weight_table import Units
from featurelang.sparse.matrix import Dataset, FeatureMatrix, Layout, arrays_of

_NO_CONTEXT = -(1 << 62)


class Contexts(NamedTuple):
    """The runs of cells that share an attribute and a context, for the attributes that read the history."""

    runs: Offsets
    """Attribute a has the runs `runs[a]:runs[a + 1]`."""
    contexts: Offsets
    firsts: Offsets
    sizes: Offsets
    schemes: Codes
    codes: Offsets
    """The layout's context codes, and a last one by which an unknown label, -1, matches nothing."""


class History(NamedTuple):
    """What `add_history_scores` needs of a model."""

    contexts: Contexts
    labels: Codes
    weights: Singles
    """The value of each cell's weight."""


def contexts_of(layout: Layout) -> Contexts:
    readers = np.flatnonzero(layout.schemes)
    sizes = layout.starts[readers + 1] - layout.starts[readers]
    cells, owners = runs_from(layout.starts[readers], sizes)[0], np.repeat(readers, sizes)
    contexts = np.zeros(len(cells), np.int64) if layout.contexts is None else layout.contexts[cells]
    opens = np.flatnonzero((np.diff(owners, prepend=-1) != 0) | (np.diff(contexts, prepend=-1) != 0))
    runs = offsets_of(np.bincount(owners[opens], minlength=layout.attribute_count))
    unknown = layout.context_codes.any(axis=2, keepdims=True) * (_NO_CONTEXT // max(layout.depth, 1))
    codes = np.concatenate([layout.context_codes, unknown], axis=2)
    run_sizes = np.diff(opens, append=len(cells))
    return Contexts(runs, contexts[opens], cells[opens], run_sizes, layout.schemes, codes)


def state_units(layout: Layout, contexts: Contexts | None = None) -> Units:
    """A unit for each attribute, empty if it reads the history; then one for each run of `contexts`."""
    firsts, sizes = layout.starts[:-1], np.diff(layout.starts) * (layout.schemes == 0)
    if contexts is not None:
        firsts, sizes = np.concatenate([firsts, contexts.firsts]), np.concatenate([sizes, contexts.sizes])
    return Units(firsts, sizes, layout.labels, layout.weights)


def edge_units(layout: Layout, width: int) -> Units:
    """A unit for each attribute. A column is the previous label times the padded width, plus the label."""
    if layout.depth > 1:
        raise ValueError("a chain reads only one label back")
    found = contexts_of(layout)
    owners = owners_of(found.runs)
    codes = layout.context_codes.reshape(-1, layout.label_count + 1)
    runs, previous = np.nonzero(codes[layout.schemes[owners]] == found.contexts[:, None])
    cells = runs_from(found.firsts[runs], found.sizes[runs])[0]
    columns = np.repeat(previous * width, found.sizes[runs]) + layout.labels[cells]
    sizes = np.bincount(owners[runs], found.sizes[runs], layout.attribute_count).astype(np.int64)
    return Units(np.cumsum(sizes) - sizes, sizes, columns.astype(np.int32), layout.weights[cells])


def history_part(matrix: FeatureMatrix, schemes: Codes, first: int = 0) -> FeatureMatrix:
    """Only the attributes that read the history, always with values. None before `first` does."""
    return FeatureMatrix(*keep_readers(*arrays_of(matrix), schemes, first))


def in_context(matrix: FeatureMatrix, contexts: Contexts, labels: Codes, starts: Offsets) -> FeatureMatrix:
    """The matrix over `state_units(layout, contexts)`, each row taking its history from `labels`."""
    if not len(contexts.contexts):
        return matrix
    units = _choose_units(matrix.offsets, matrix.attributes, contexts, labels, starts)
    return FeatureMatrix(matrix.offsets, units, matrix.values)


def true_units(dataset: Dataset) -> tuple[FeatureMatrix, Units]:
    """Each example given its true history, if the dataset has `starts`, and the units that it then has."""
    layout = dataset.layout
    if not layout.depth or dataset.starts is None:
        return dataset.matrix, state_units(layout)
    contexts = contexts_of(layout)
    return in_context(dataset.matrix, contexts, dataset.labels, dataset.starts), state_units(layout, contexts)


@inline_kernel
def _find_run(
    runs: Offsets, contexts: Offsets, codes: Offsets, attribute: int, scheme: int, history: Codes
) -> int:
    context = 0
    for back in range(codes.shape[1]):
        context += codes[scheme, back, history[back]]
    low, high = runs[attribute], runs[attribute + 1]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if contexts[middle] <= context else (low, middle)
    return int(low) if low < high and contexts[low] == context else -1


@inline_kernel
def add_history_scores(
    model: History, attributes: Codes, values: Singles, first: int, last: int, history: Codes, scores: Singles
) -> None:
    """Adds what the entries `first:last` of a history part give each label. `history` runs backwards."""
    runs, contexts, firsts, sizes, schemes, codes = model.contexts
    for entry in range(first, last):
        run = _find_run(runs, contexts, codes, attributes[entry], schemes[attributes[entry]], history)
        if run >= 0:
            for cell in range(firsts[run], firsts[run] + sizes[run]):
                scores[model.labels[cell]] += model.weights[cell] * values[entry]


@kernel
def _choose_units(
    offsets: Offsets, attributes: Codes, found: Contexts, labels: Codes, starts: Offsets
) -> Codes:
    runs, contexts, _, _, schemes, codes = found
    depth = codes.shape[1]
    label_count = codes.shape[2] - depth - 1
    units, history = np.empty(len(attributes), np.int32), np.empty(depth, np.int32)
    for sequence in range(len(starts) - 1):
        for row in range(starts[sequence], starts[sequence + 1]):
            for back in range(depth):
                beyond = back - (row - starts[sequence])
                history[back] = labels[row - back - 1] if beyond < 0 else label_count + beyond
            for entry in range(offsets[row], offsets[row + 1]):
                units[entry] = attribute = attributes[entry]
                if schemes[attribute]:
                    run = _find_run(runs, contexts, codes, attribute, schemes[attribute], history)
                    if run >= 0:
                        units[entry] = len(schemes) + run
    return units


@kernel
def keep_readers(
    offsets: Offsets, attributes: Codes, values: Singles, schemes: Codes, first: int
) -> tuple[Offsets, Codes, Singles]:
    kept_offsets = np.empty(len(offsets), np.int64)
    # Pages that are never written cost nothing.
    kept, kept_values = np.empty(len(attributes), np.int32), np.empty(len(attributes), np.float32)
    kept_offsets[0] = count = 0
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            if attributes[entry] >= first and schemes[attributes[entry]]:
                kept[count] = attributes[entry]
                kept_values[count] = values[entry] if len(values) else 1
                count += 1
        kept_offsets[row + 1] = count
    return kept_offsets, kept[:count], kept_values[:count]


@inline_kernel
def _same_rows(offsets: Offsets, attributes: Codes, values: Singles, one: int, other: int) -> bool:
    shift = offsets[other] - offsets[one]
    same = offsets[other + 1] - offsets[one + 1] == shift
    for entry in range(offsets[one], offsets[one + 1]):
        same = (
            same and attributes[entry] == attributes[entry + shift] and values[entry] == values[entry + shift]
        )
    return bool(same)


@kernel
def find_patterns(
    offsets: Offsets, attributes: Codes, values: Singles, rows: Offsets, blocks: Offsets
) -> tuple[Codes, Offsets, Offsets]:
    """Numbers the distinct rows within each block of `rows`, so that equal ones share their edge scores.

    Returns each row's number, a row for each number, and where each block's numbers start among those.
    """
    index, examples = np.empty(len(rows), np.int32), np.empty(len(rows), np.int64)
    bounds = np.empty(len(blocks), np.int64)
    bounds[0] = count = 0
    for block in range(len(blocks) - 1):
        size = 2
        while size < 2 * (blocks[block + 1] - blocks[block]):
            size *= 2
        seen: Array = np.empty(size, np.int64)
        seen[:] = -1
        for place in range(blocks[block], blocks[block + 1]):
            row, key = rows[place], 0
            for entry in range(offsets[row], offsets[row + 1]):
                key = (
                    key + attributes[entry] + np.float32(values[entry]).view(np.int32)
                ) * 0x2545F4914F6CDD1D
            at = (key >> 32) & (size - 1)
            while seen[at] >= 0 and not _same_rows(offsets, attributes, values, row, examples[seen[at]]):
                at = (at + 1) & (size - 1)
            if seen[at] < 0:
                seen[at], examples[count] = count, row
                count += 1
            index[place] = seen[at] - bounds[block]
        bounds[block + 1] = count
    return index, examples[:count], bounds
