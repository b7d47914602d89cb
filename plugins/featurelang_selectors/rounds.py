"""A round of induction: from the active features to those and a batch more, fitted."""

from dataclasses import dataclass, replace

import numpy as np

from featurelang.extract import Candidates, Conjoiner, Examples
from featurelang.plugin import Refit
from featurelang.runtime import Array, Bools, Codes, Floats
from featurelang.sparse import Events, firing
from featurelang_selectors.newton import Price
from featurelang_selectors.search import Kinds, Scored, Search

_NEGLIGIBLE = 1e-7
_POOL = 4
_DIP = 0.25
# How far the pool's least merit is likely to fall from one round to the next.
_FALLS = 1 / 4, 1 / 20
_FAIR_SHARE = 0.02
# Neighbouring tokens each claim the same improvement, so a chain's mean-field weights overshoot.
_CHAIN_START = 0.4
_ROUGH_FROM = 100_000


@dataclass(frozen=True)
class Rules:
    """The options of `gain` that act within a round."""

    order: int
    threshold: float
    below: float
    history: float


@dataclass(frozen=True, eq=False)
class Active:
    """The features so far, in the order of their weights."""

    conjunctions: Codes
    gains: Floats
    weights: Array
    found: Candidates | None

    @staticmethod
    def empty(order: int) -> "Active":
        return Active(np.empty((0, order), np.int32), np.empty(0), np.empty(0), None)

    def __len__(self) -> int:
        return len(self.gains)


class Inducer:
    def __init__(self, atoms: Candidates, refit: Refit, rules: Rules) -> None:
        self._refit, self._rules, self._training = refit, rules, atoms.examples
        self._atoms = _placed(atoms, refit.examples)
        self._conjoiner, self._price = Conjoiner(self._atoms), Price.of(refit.penalty)
        blocks = atoms.features.blocks
        self._looks_back = [block.side.depth > 0 for block in blocks]
        valued = np.array([block.form.valued for block in blocks])[self._conjoiner.block_of]
        self._salts = np.append(np.random.default_rng(0).integers(1 << 56, size=len(valued)) * valued, 0)
        self._worths: dict[tuple[int, ...], list[float]] = {}
        self._guesses: list[float] = []

    def on_the_data(self, found: Candidates) -> Candidates:
        return _placed(found, self._training)

    def grow(self, active: Active, wanted: int) -> Active | None:
        """With up to `wanted` more features. None if no feature gains enough."""
        events = self._refit.events(self._rules.below)
        if not len(events.rows) or (chosen := self._choose(active, events, wanted)) is None:
            return None
        added, batch = chosen
        conjunctions = np.concatenate([active.conjunctions, added])
        found, places = self._conjoiner.candidates(conjunctions)
        firsts = np.unique(places, return_index=True)[1]
        gains = np.append(active.gains, batch.merits / batch.worths)[firsts]
        found = replace(found, gains=gains)
        start = np.append(active.weights, batch.weights * (_CHAIN_START if events.chained else 1))[firsts]
        rough = wanted > 1 and len(events.rows) > _ROUGH_FROM
        weights = self._refit(self.on_the_data(found), start, rough)
        if not (kept := weights != 0).any():
            return None
        found = found if kept.all() else found.keep(kept)
        return Active(conjunctions[firsts][kept], gains[kept], weights[kept], found)

    def _choose(self, active: Active, events: Events, wanted: int) -> tuple[Codes, Scored] | None:
        parents = np.concatenate([active.conjunctions, np.full((1, self._rules.order), -1, np.int32)])
        search = self._search(active, parents, events)
        floor = max(self._rules.threshold, _NEGLIGIBLE * float(events.weights.mean()))
        size = 1 if wanted == 1 else _POOL * wanted
        pool = search.best(size, floor, np.count_nonzero(parents >= 0, axis=1), self._guesses)
        self._guesses = [float(pool.merits[-1]) * fall for fall in _FALLS if len(pool.merits) == size]
        if not len(pool.merits):
            return None
        if len(pool.merits) == size:  # Features outside the pool may beat those that fall far below it.
            floor = max(floor, _DIP * float(pool.merits[-1]))
        pool = pool.take(self._in_worthy_templates(active, _conjunctions(parents, pool), pool.merits))
        batch = search.batch(pool, min(wanted, len(pool.merits)), floor)
        return _conjunctions(parents, batch), batch

    def _search(self, active: Active, parents: Codes, events: Events) -> Search:
        at_atoms = firing(events, self._atoms.matrix, self._atoms.features.layout)
        if active.found is None:
            at_parents = replace(at_atoms, offsets=np.zeros_like(at_atoms.offsets), attributes=parents[0, :0])
        else:
            at_parents = firing(events, active.found.matrix, active.found.features.layout)
        numbers, shapes = self._conjoiner.shapes(parents)
        for shape in set(shapes) - self._worths.keys():
            blocks = range(len(self._looks_back))
            self._worths[shape] = [self._worth(shape, block, events.chained) for block in blocks]
        worths, salts = np.array([self._worths[shape] for shape in shapes]), self._salts
        kinds = Kinds(numbers, self._conjoiner.block_of, worths, salts[parents].sum(axis=1), salts)
        return Search(events, at_parents, at_atoms, kinds, self._price)

    def _worth(self, shape: tuple[int, ...], block: int, chained: bool) -> float:
        """A transition that reads the input makes a chain several times slower, so it must gain more."""
        if len(shape) >= self._rules.order or not self._conjoiner.can_extend(shape, block):
            return 0.0
        is_slow = chained and shape and any(self._looks_back[own] for own in (*shape, block))
        return self._rules.history if is_slow else 1.0

    def _in_worthy_templates(self, active: Active, offered: Codes, merits: Floats) -> Bools:
        """Each template costs a pass over the data at prediction, so a new one must bring a fair share."""
        numbers, shapes = self._conjoiner.shapes(np.concatenate([active.conjunctions, offered]))
        old, new = np.split(numbers, [len(active)])
        worthy = np.bincount(new, merits, len(shapes)) >= _FAIR_SHARE * merits.sum()
        worthy[old] = worthy[new[0]] = True
        worthy[[len(shape) == 1 for shape in shapes]] = True
        return np.asarray(worthy[new])


def _conjunctions(parents: Codes, scored: Scored) -> Codes:
    joined = parents[scored.parents]
    joined[:, -1] = scored.atoms
    joined.view(np.uint32).sort(axis=1)  # The padding goes last.
    return joined


def _placed(candidates: Candidates, examples: Examples) -> Candidates:
    """A joint model's features are scored on its cells, and handed back on its data."""
    if examples is candidates.examples:
        return candidates
    return replace(candidates, examples=examples, matrix=candidates.features.matrix(examples))
