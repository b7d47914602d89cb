"""Scoring every parent with every atom that it meets, and choosing a batch of the best.

A parent is an active feature, or the root, which fires everywhere and so yields the atoms themselves.
Features that fire on just the same events are one feature here, known by a signature of those events.
"""

from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    Floats,
    Offsets,
    Singles,
    consume,
    inline_kernel,
    kernel,
    parallel_map,
    thread_count,
)
from featurelang.sparse import Events, FeatureMatrix, borrowed, prefetch
from featurelang_selectors.newton import SLACK, Price, add_feature, best_weight

_BAR_STEP = 0.85
_PIECES_PER_THREAD = 4


class Lists(NamedTuple):
    """A sorted run of numbers for each item. With no values, every value is 1."""

    offsets: Offsets
    members: Codes
    values: Singles

    @staticmethod
    def of(matrix: FeatureMatrix) -> "Lists":
        values = np.empty(0, np.float32) if matrix.values is None else matrix.values
        return Lists(matrix.offsets, matrix.attributes, values)

    def transposed(self, count: int, with_root: bool = False) -> "Lists":
        """For each of `count` members, the items that have it. The root is one more, which all have."""
        items = np.arange(len(self.offsets) - 1 if with_root else 0)
        size = len(self.members) + len(items)
        values = np.ones(size if len(self.values) else 0, np.float32)
        found = Lists(np.zeros(count + 2, np.int64), np.empty(size, np.int32), values)
        _transpose(self, found)
        found.offsets[-1], found.members[len(self.members) :] = size, items
        return found


class Kinds(NamedTuple):
    """What the search knows of parents and atoms, apart from where they fire."""

    shapes: Codes
    """For each parent, a row of `worths`."""
    blocks: Codes
    """For each atom, a column of it."""
    worths: Floats
    """What a gain is multiplied by, for ranking. It is 0 where the two cannot be conjoined."""
    parent_salts: Offsets
    atom_salts: Offsets
    """A feature's salt is the sum of its atoms', and is part of its signature. It sets real values apart."""


class Scored(NamedTuple):
    parents: Codes
    atoms: Codes
    merits: Floats
    """Gains times worths."""
    weights: Floats
    worths: Floats

    def take(self, chosen: Array) -> "Scored":
        return Scored._make(part[chosen] for part in self)


class Search:
    """Finds the best conjunctions of `parents` and `atoms`, both events by features. The root is last."""

    def __init__(
        self, events: Events, parents: FeatureMatrix, atoms: FeatureMatrix, kinds: Kinds, price: Price
    ) -> None:
        self._events, self._kinds, self._price = events, kinds, price
        self._atoms_at = Lists.of(atoms)
        jobs = [(Lists.of(parents), len(kinds.shapes) - 1, True), (self._atoms_at, len(kinds.blocks), False)]
        self._parents, self._atoms = parallel_map(lambda job: job[0].transposed(*job[1:]), jobs)

    def best(self, count: int, floor: float, sizes: Array, guesses: Sequence[float] = ()) -> Scored:
        """The `count` highest merits from `floor` up. Among equals, the parent of least size comes first.

        `guesses` are higher floors to try first, which save time if enough features reach them.
        """
        events, kinds = self._events, self._kinds
        known = np.sort(_signatures(self._parents, kinds.parent_salts)[:-1])
        residuals = events.observed - events.weights[events.groups] * events.probabilities
        losses = np.bincount(events.groups, -events.observed * np.log(events.probabilities))[events.groups]
        slopes = np.stack([residuals, losses], axis=1)
        lengths = np.diff(self._parents.offsets)
        waiting = np.flatnonzero(kinds.worths.max(axis=1)[kinds.shapes] * lengths)
        waiting = waiting[np.argsort(-lengths[waiting], kind="stable")]

        parent_ranks = _ranks(sizes * len(sizes) + np.arange(len(sizes)))

        def leaders(codes: Offsets, numbers: Floats) -> tuple[Offsets, Floats]:
            ties = _ranks(parent_ranks[codes[:, 0]] * len(kinds.blocks) + codes[:, 1])
            order = np.argsort(_ranks(-numbers[:, 0]) * len(ties) + ties)
            order = order[np.sort(np.unique(codes[order, 2], return_index=True)[1])[:count]]
            return codes[order], numbers[order]

        def work(pieces: deque[Offsets], bar: float) -> tuple[Offsets, Floats]:
            room = 2 * count + len(kinds.blocks)
            codes, numbers = np.empty((room, 3), np.int64), np.empty((room, 2))
            tallies, size = np.zeros((len(kinds.blocks), 4)), 0
            common = events, slopes, self._parents, self._atoms_at, kinds, known, self._price, tallies
            for parents in consume(pieces):
                while len(parents):
                    if size >= 2 * count:
                        kept = leaders(codes[:size], numbers[:size])
                        size = len(kept[0])
                        codes[:size], numbers[:size] = kept
                        bar = float(numbers[size - 1, 0]) if size == count else bar
                    done, size = _score(*common, parents, bar, 2 * count, size, codes, numbers)
                    parents = parents[done:]
            return leaders(codes[:size], numbers[:size])

        piece_count = _PIECES_PER_THREAD * thread_count()
        pieces = [waiting[first::piece_count].copy() for first in range(piece_count)]
        for bar in [*(guess for guess in guesses if guess > floor), floor]:
            found = parallel_map(partial(work, deque(pieces)), [bar] * thread_count())
            codes, numbers = leaders(*map(np.concatenate, zip(*found, strict=True)))
            if len(codes) == count:
                break
        parents, atoms, _ = codes.T.astype(np.int32, order="C")
        worths = kinds.worths[kinds.shapes[parents], kinds.blocks[atoms]]
        return Scored(parents, atoms, numbers[:, 0].copy(), numbers[:, 1].copy(), worths)

    def batch(self, pool: Scored, count: int, floor: float) -> Scored:
        """Up to `count` of the pool, each scored again as if those before it were in the model."""
        events = self._events._replace(probabilities=self._events.probabilities.copy())
        pool = pool._replace(merits=pool.merits.copy(), weights=pool.weights.copy())
        chosen = np.empty(count, np.int64)
        chosen = chosen[: _choose(events, self._parents, self._atoms, pool, self._price, floor, chosen)]
        return pool.take(chosen)


def _ranks(keys: Array) -> Offsets:
    """Equal keys share a rank. Sorting by ranks is several times as fast as `np.lexsort`."""
    return np.unique(keys, return_inverse=True)[1]


@kernel
def _transpose(given: Lists, found: Lists) -> None:
    free = found.offsets
    for member in given.members:
        free[member + 1] += 1
    total = 0
    for member in range(1, len(free)):
        free[member], total = total, total + free[member]
    for item in range(len(given.offsets) - 1):
        for entry in range(given.offsets[item], given.offsets[item + 1]):
            place = free[given.members[entry] + 1]
            free[given.members[entry] + 1] += 1
            found.members[place] = item
            if len(given.values):
                found.values[place] = given.values[entry]


@inline_kernel
def _signature(members: Codes, first: int, last: int, salt: int) -> int:
    signature = salt
    for place in range(first, last):
        signature = (signature + members[place] + 1) * 0x2545F4914F6CDD1D
        signature ^= signature >> 31
    return signature


@kernel
def _signatures(lists: Lists, salts: Offsets) -> Offsets:
    found = np.empty(len(salts), np.int64)
    for item in range(len(salts)):
        found[item] = _signature(lists.members, lists.offsets[item], lists.offsets[item + 1], salts[item])
    return found


@inline_kernel
def _seek(ordered: Array, low: int, high: int, wanted: int) -> int:
    """The first place from `low` that holds `wanted` or more. It is quickest when that is near."""
    stride = 1
    while low + stride < high and ordered[low + stride] < wanted:
        low, stride = low + stride, 2 * stride
    high = min(low + stride, high)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] < wanted else (low, middle)
    return low


@inline_kernel
def _most_gain(slope: float, loss: float, quadratic: float) -> float:
    """A weight gains no faster than it does at first, and no more than its examples lose."""
    if slope <= 0:
        return 0.0
    if slope * slope < 2 * quadratic * loss:
        return slope * slope / (4 * quadratic)
    return loss - quadratic * (loss / slope) ** 2


@kernel
def _score(
    events: Events,
    slopes: Floats,
    parents: Lists,
    atoms_at: Lists,
    kinds: Kinds,
    known: Offsets,
    price: Price,
    tallies: Floats,
    waiting: Offsets,
    floor: float,
    enough: int,
    found: int,
    codes: Offsets,
    numbers: Floats,
) -> tuple[int, int]:
    """Adds to the `found` rows of `codes` and `numbers` until there are `enough`. Also says how far it got.

    An atom's `tallies` are its events, slope, loss and squared values under this parent, and end as zeros.
    """
    events, parents, kinds, known = borrowed((events, parents, kinds, known))
    offsets, atoms, amounts = atoms_at
    longest = parents.offsets[waiting[0] + 1] - parents.offsets[waiting[0]]
    met, ends = np.empty(len(tallies) + 1, np.int32), np.empty(len(tallies), np.int64)
    members, values, room = np.empty(0, np.int32), np.empty(0), np.empty((longest, 4))
    for done in range(len(waiting)):
        if found >= enough:
            return done, found
        parent, met_count = waiting[done], 0
        first, last = parents.offsets[parent], parents.offsets[parent + 1]
        for place in range(first, last):
            event, own = parents.members[place], parents.values[place] if len(parents.values) else 1.0
            residual, loss = slopes[event, 0], slopes[event, 1]
            # A parent's events are scattered, so each would wait for memory twice.
            far, near = parents.members[min(place + 16, last - 1)], parents.members[min(place + 8, last - 1)]
            prefetch(offsets, far)
            prefetch(slopes, 2 * far)
            prefetch(atoms, offsets[near])
            prefetch(atoms, offsets[near + 1])
            for entry in range(offsets[event], offsets[event + 1]):
                atom = np.uint32(atoms[np.uint64(entry)])
                value = own * amounts[entry] if len(amounts) else own
                met[np.uint64(met_count)] = atom
                met_count += tallies[atom, 0] == 0
                tallies[atom, 0] += 1
                tallies[atom, 1] += residual * value
                tallies[atom, 2] += loss
                tallies[atom, 3] += value * value

        # The atoms that may reach the floor each get a run of `members`.
        hopeful = total = 0
        for place in range(met_count):
            atom = np.uint32(met[place])
            size, slope, loss, squares = (
                tallies[atom, 0],
                tallies[atom, 1],
                tallies[atom, 2],
                tallies[atom, 3],
            )
            tallies[atom, 0] = tallies[atom, 1] = tallies[atom, 2] = tallies[atom, 3] = 0
            slope = slope - price.above if slope > 0 else -slope - price.below
            ends[atom] = -1
            worth = kinds.worths[kinds.shapes[parent], kinds.blocks[atom]]
            if (
                worth * _most_gain(slope, loss, price.quadratic + price.scaled * squares / size) * SLACK
                >= floor
            ):
                met[hopeful], ends[atom] = atom, total
                hopeful, total = hopeful + 1, total + int(size)
        if total > len(members):
            members, values = np.empty(2 * total, np.int32), np.empty(2 * total)
        for place in range(first, last if hopeful else first):
            event, own = parents.members[place], parents.values[place] if len(parents.values) else 1.0
            for entry in range(offsets[event], offsets[event + 1]):
                atom = np.uint32(atoms[np.uint64(entry)])
                if ends[atom] >= 0:
                    members[np.uint64(ends[atom])] = event
                    values[np.uint64(ends[atom])] = own * amounts[entry] if len(amounts) else own
                    ends[atom] += 1

        end = 0
        for place in range(hopeful):
            atom = np.uint32(met[place])
            begin, end = end, ends[atom]
            worth = kinds.worths[kinds.shapes[parent], kinds.blocks[atom]]
            weight, gain = best_weight(
                events, members[begin:], values[begin:], end - begin, price, floor / worth, room
            )
            if gain * worth >= floor:
                signature = _signature(
                    members, begin, end, kinds.parent_salts[parent] + kinds.atom_salts[atom]
                )
                twin = _seek(known, 0, len(known), signature)
                if twin == len(known) or known[twin] != signature:
                    codes[found, 0], codes[found, 1], codes[found, 2] = parent, atom, signature
                    numbers[found, 0], numbers[found, 1] = gain * worth, weight
                    found += 1
    return len(waiting), found


@kernel
def _intersect(few: Lists, item: int, many: Lists, other: int, members: Codes, values: Floats) -> int:
    few, many = borrowed((few, many))
    size, at, end = 0, many.offsets[other], many.offsets[other + 1]
    for place in range(few.offsets[item], few.offsets[item + 1]):
        at = _seek(many.members, at, end, few.members[place])
        if at < end and many.members[at] == few.members[place]:
            members[size], values[size] = few.members[place], few.values[place] if len(few.values) else 1.0
            values[size] *= many.values[at] if len(many.values) else 1.0
            size += 1
    return size


@kernel
def _choose(
    events: Events,
    parent_lists: Lists,
    atom_lists: Lists,
    pool: Scored,
    price: Price,
    floor: float,
    chosen: Offsets,
) -> int:
    """Lowers a bar step by step, and takes each feature whose merit still clears it when scored again."""
    events, parent_lists, atom_lists = borrowed((events, parent_lists, atom_lists))
    parents, atoms, merits, weights, worths = pool
    most = len(events.rows)
    members, values, room = np.empty(most, np.int32), np.empty(most), np.empty((most, 4))
    waiting, count, bar = np.ones(len(merits), np.bool_), 0, merits[0]
    while bar > floor or count == 0:
        bar = max(bar * _BAR_STEP, floor)
        for place in range(len(merits)):
            if not waiting[place] or merits[place] < bar:
                continue
            parent, atom = parents[place], atoms[place]
            size = parent_lists.offsets[parent + 1] - parent_lists.offsets[parent]
            if size < atom_lists.offsets[atom + 1] - atom_lists.offsets[atom]:
                size = _intersect(parent_lists, parent, atom_lists, atom, members, values)
            else:
                size = _intersect(atom_lists, atom, parent_lists, parent, members, values)
            if count:
                weights[place], gain = best_weight(events, members, values, size, price, floor, room)
                merits[place] = gain * worths[place]
            if merits[place] >= bar:
                add_feature(events, members, values, size, weights[place])
                waiting[place], chosen[count] = False, place
                count += 1
                if count == len(chosen):
                    return count
    return count
