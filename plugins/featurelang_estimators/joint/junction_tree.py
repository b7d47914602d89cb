"""A distribution over a table whose log is a sum of scores on some margins, without listing its cells.

Axes are summed out one at a time, which makes a tree of small tables (a junction tree). Each link of it
joins a wide table to a narrow one, which has only some of its axes.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Offsets, kernel

Axes = tuple[int, ...]
"""In rising order."""

_WORTH_GROUPING = 2048
_NARROW, _WIDEN, _FIT = range(3)


class _Link(NamedTuple):
    """Where two tables are in the array of all of them, and where each wide cell's narrow one is listed."""

    wide: int
    wide_end: int
    narrow: int
    narrow_end: int
    places: int
    sums: int
    """Whether the narrow table is the nearer to the root."""


class MarginTree:
    """Normalises scores on margins. Its rows are the cells of each in turn, the last axis fastest."""

    def __init__(self, shape: Sequence[int], margins: Sequence[Axes]) -> None:
        self.shape, self.margins = shape, margins
        self._axes: list[Axes] = []
        self._bounds = [0]
        self._links: list[_Link] = []
        self._below: list[list[tuple[int, int]]] = []
        """For each table, each link away from the root with the table at its end."""
        self._place_lists: list[Array] = [np.empty(0, np.int32)]
        self._place_count = 0
        self._root = self._grow([self._add(axes) for axes in margins])
        self.bounds = self._bounds[: len(margins) + 1]
        """The first row of each margin, and the end."""
        self.work = self._place_count
        """About how many steps `normalise` takes."""
        self._places = np.concatenate(self._place_lists)
        self._place_lists.clear()
        self._link_array = np.array(self._links, np.int64).reshape(-1, len(_Link._fields))
        self._log_unread = math.log(self._size(set(range(len(shape))).difference(*margins)))

    def normalise(self, scores: Floats) -> tuple[Floats, float]:
        """The probability of each row, and log Z. A row may score minus infinity."""
        tables, log_z = self._calibrate(scores)
        return tables[: len(scores)], log_z

    def spread(self, scores: Floats) -> Floats:
        """For each cell of the whole table, the sum of its rows' scores."""
        by_first: dict[int, Array] = {}
        for number, axes in enumerate(self.margins):
            own = scores[self.bounds[number] : self.bounds[number + 1]]
            first = min(axes, default=0)
            by_first[first] = by_first.get(first, 0) + own.reshape(self._shape_within(axes))
        # The table grows from its last axis, so that only one sum is as large as the whole.
        total = sum((by_first[first] for first in sorted(by_first, reverse=True)), np.zeros(()))
        return (total if total.shape == tuple(self.shape) else total + np.zeros(self.shape)).ravel()

    def _calibrate(self, scores: Floats) -> tuple[Floats, float]:
        logs, tables = np.zeros(self._bounds[-1]), np.empty(self._bounds[-1])
        logs[: len(scores)] = scores
        root = self._bounds[self._root]
        _calibrate(self._link_array, self._places, root, logs, tables)
        return tables, float(logs[root]) + self._log_unread

    def _grow(self, pool: list[int]) -> int:
        """Sums out first the axis that takes the smallest table. Returns the root, which has no axes."""
        while left := self._union(pool):
            choices = [self._union(x for x in pool if axis in self._axes[x]) for axis in left]
            axes = set(min(choices, key=self._size))
            inside = [table for table in pool if axes.issuperset(self._axes[table])]
            pool = [table for table in pool if table not in inside]
            wide, narrow = self._join(inside), self._add(axes.intersection(self._union(pool)))
            self._link(wide, narrow, sums=True)
            pool.append(narrow)
        return self._join(pool)

    def _join(self, parts: list[int]) -> int:
        """The table of their product. Those that all lack some axis are multiplied together first."""
        if len(parts) == 1:
            return parts[0]
        axes = self._union(parts)
        while self._size(axes) >= _WORTH_GROUPING:
            group = max(([x for x in parts if axis not in self._axes[x]] for axis in axes), key=len)
            if len(group) < 2:
                break
            parts = [*(part for part in parts if part not in group), self._join(group)]
        whole = self._add(axes)
        for part in parts:
            self._link(whole, part, sums=False)
        return whole

    def _add(self, axes: Iterable[int]) -> int:
        self._axes.append(tuple(sorted(axes)))
        self._bounds.append(self._bounds[-1] + self._size(self._axes[-1]))
        self._below.append([])
        return len(self._axes) - 1

    def _link(self, wide: int, narrow: int, sums: bool) -> None:
        axes, kept = self._axes[wide], self._axes[narrow]
        places = np.empty([self.shape[axis] for axis in axes], np.int32)
        shape = [self.shape[axis] if axis in kept else 1 for axis in axes]
        places[...] = np.arange(self._size(kept), dtype=np.int32).reshape(shape)
        self._below[narrow if sums else wide].append((len(self._links), wide if sums else narrow))
        spans = *self._bounds[wide : wide + 2], *self._bounds[narrow : narrow + 2]
        self._links.append(_Link._make((*spans, self._place_count, sums)))
        self._place_lists.append(places.ravel())
        self._place_count += places.size

    def _union(self, tables: Iterable[int]) -> Axes:
        return tuple(sorted({axis for table in tables for axis in self._axes[table]}))

    def _size(self, axes: Iterable[int]) -> int:
        return math.prod(self.shape[axis] for axis in axes)

    def _shape_within(self, axes: Axes) -> list[int]:
        return [size if axis in axes else 1 for axis, size in enumerate(self.shape)]


class Partition(NamedTuple):
    """The rows of one margin in classes, with the probability that each class should have."""

    margin: int
    classes: Codes
    targets: Floats


class ProportionalFit:
    """Iterative proportional fitting (Deming and Stephan 1940), with each change passed along the tree."""

    def __init__(self, tree: MarginTree, scores: Floats, partitions: Sequence[Partition]) -> None:
        tables, self.first_log_z = tree._calibrate(scores)
        self._targets = np.concatenate([np.empty(0), *(own.targets for own in partitions)])
        self.logs = np.zeros(len(self._targets))
        """For each class of each partition, the log of all that it has been multiplied by."""
        # The classes of a partition are one more narrow table.
        links, below = list(tree._links), [list(own) for own in tree._below]
        ends, places = [len(tables)], tree.work
        for margin, classes, targets in partitions:
            below[margin].append((len(links), -1))
            ends.append(ends[-1] + len(targets))
            links.append(_Link._make((*tree.bounds[margin : margin + 2], *ends[-2:], places, False)))
            places += len(classes)
        self._tables = np.concatenate([tables, self._targets])
        self._places = np.concatenate([tree._places, *(own.classes for own in partitions)])
        self._agreed = np.concatenate([np.empty(0), *(self._tables[x.narrow : x.narrow_end] for x in links)])
        """For each link, the narrow table as its wide one last knew it."""
        firsts = list(accumulate((link.narrow_end - link.narrow for link in links), initial=0))
        tour: list[tuple[int, ...]] = []

        def visit(table: int) -> None:
            for number, end in below[table]:
                step = (*links[number][:5], firsts[number])
                if end < 0:
                    tour.append((*step, _FIT))
                    continue
                there, back = (_WIDEN, _NARROW) if links[number].sums else (_NARROW, _WIDEN)
                tour.append((*step, there))
                visit(end)
                tour.append((*step, back))

        visit(tree._root)
        self._tour = np.array(tour, np.int64).reshape(-1, 7)

    def sweep(self) -> float:
        """Fits each partition in turn. Returns the widest gap that it met, as the log of a ratio."""
        return _sweep(self._tour, self._places, self._tables, self._agreed, self.logs)

    @property
    def gain(self) -> float:
        """How far the mean negative log-likelihood has fallen."""
        return float(self._targets @ self.logs)


@kernel
def _sum_onto(narrow: Floats, wide: Floats, places: Codes) -> None:
    for cell in range(len(narrow)):
        narrow[cell] = 0
    for cell in range(len(wide)):
        narrow[np.uint32(places[cell])] += wide[cell]


@kernel
def _calibrate(links: Offsets, all_places: Codes, root: int, logs: Floats, tables: Floats) -> None:
    """Sums `logs` towards the root, and gives each table its probabilities on the way back."""
    for link in links:
        wide, narrow, places = logs[link[0] : link[1]], logs[link[2] : link[3]], all_places[link[4] :]
        if not link[5]:
            for cell in range(len(wide)):
                wide[cell] += narrow[np.uint32(places[cell])]
            continue
        for cell in range(len(narrow)):
            narrow[cell] = -1e300
        for cell in range(len(wide)):
            narrow[np.uint32(places[cell])] = max(narrow[np.uint32(places[cell])], wide[cell])
        powers, sums = tables[link[0] : link[1]], tables[link[2] : link[3]]
        for cell in range(len(wide)):
            powers[cell] = math.exp(wide[cell] - narrow[np.uint32(places[cell])])
        _sum_onto(sums, powers, places)
        for cell in range(len(narrow)):
            narrow[cell] += math.log(sums[cell])
            sums[cell] = 1 / sums[cell] if sums[cell] else 0.0
        for cell in range(len(wide)):
            powers[cell] *= sums[np.uint32(places[cell])]
    tables[root] = 1
    for number in range(len(links) - 1, -1, -1):
        link = links[number]
        wide, narrow, places = tables[link[0] : link[1]], tables[link[2] : link[3]], all_places[link[4] :]
        if link[5]:
            for cell in range(len(wide)):
                wide[cell] *= narrow[np.uint32(places[cell])]
        else:
            _sum_onto(narrow, wide, places)


@kernel
def _sweep(tour: Offsets, all_places: Codes, tables: Floats, all_agreed: Floats, logs: Floats) -> float:
    """The narrow table of a partition holds its targets, and those come last."""
    gap = 0.0
    for step in tour:
        wide, narrow, places = tables[step[0] : step[1]], tables[step[2] : step[3]], all_places[step[4] :]
        agreed = all_agreed[step[5] : step[5] + len(narrow)]
        if step[6] != _WIDEN:
            _sum_onto(agreed, wide, places)
        if step[6] == _NARROW:
            for cell in range(len(narrow)):
                narrow[cell] = agreed[cell]
            continue
        for cell in range(len(narrow)):
            agreed[cell] = narrow[cell] / agreed[cell] if narrow[cell] or agreed[cell] else 1.0
        for cell in range(len(wide)):
            wide[cell] *= agreed[np.uint32(places[cell])]
        for cell in range(len(narrow)):
            if step[6] == _FIT:
                change = math.log(agreed[cell])
                logs[step[2] + cell - (len(tables) - len(logs))] += change
                gap = max(gap, abs(change)) if math.isfinite(change) else math.inf
            agreed[cell] = narrow[cell]
    return gap
