"""Feature induction (Della Pietra, Della Pietra and Lafferty 1997; McCallum 2003)."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from featurelang.extract import Candidates, Conjoiner, Examples
from featurelang.plugin import Refit
from featurelang.runtime import Array, Bools, Codes, Floats, SpecError, progress
from featurelang.sparse import Events, firing
from featurelang_selectors.newton import Price
from featurelang_selectors.search import Kinds, Search

K = dict(growth=1.0, pool=4, dip=0.25, start=1.0, first=100, tail=0.01)
_LONGEST = 16
_PATIENCE = 2
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Gain:
    """Induces up to `budget` weights from the spec's features and their conjunctions, best first."""

    budget: int = 5000
    batch: int | None = None
    order: int = 3
    threshold: float = 0.0
    held_out: float = 0.0
    below: float = 1.0

    def __post_init__(self) -> None:
        if self.budget < 1 or (self.batch is not None and self.batch < 1):
            raise ValueError("the budget and the batch must be at least 1")
        if not 1 <= self.order <= _LONGEST:
            raise ValueError(f"order must be from 1 to {_LONGEST}, not {self.order}")
        if not 0 <= self.threshold < math.inf:
            raise ValueError(f"threshold must be a number, 0 or more, not {self.threshold}")
        if not 0 <= self.held_out < 1:
            raise ValueError(f"held_out must be a share, 0 or more and below 1, not {self.held_out}")
        if not 0 < self.below <= 1:
            raise ValueError(f"below must be a probability above 0, not {self.below}")

    def select(self, candidates: Candidates, refit: Refit) -> Candidates:
        if self.held_out:
            refit.hold_out(_share_of(candidates.examples, self.held_out))
        inducer = _Inducer(self, candidates, refit)
        model = best = inducer.empty()
        rounds, stalled, least, reason = 0, 0, math.inf, "the budget"
        while (wanted := self._wanted(len(model))) > 0:
            progress("Inducing", len(model), self.budget, "features")
            grown = inducer.grow(model, wanted)
            if grown is None:
                reason = "the threshold" if self.threshold else "no further gain"
                break
            rounds, model, before = rounds + 1, grown, len(model)
            loss = refit.held_out_loss() if self.held_out else -rounds
            if loss < least or not len(best):
                best, least, stalled = model, loss, 0
            elif (stalled := stalled + 1) >= _PATIENCE and len(model) >= 1.2 * len(best):
                reason = "held-out loss"
                break
            if len(model) <= before and not inducer.may_swap():
                reason = "no further gain"
                break
        if best.found is None:
            hint = "Lower the threshold or the penalty, or give templates that tell the labels apart alone."
            raise SpecError("no feature gains anything, so there is nothing to induce", hint=hint)
        details: dict[str, Any] = {"rounds": rounds, "stopped_by": reason}
        if self.held_out and math.isfinite(least):
            details["held_out_loss"] = least
        return replace(best.found, details=details)

    def _wanted(self, active: int) -> int:
        """The size of the next batch. Left to itself it grows with the model, and ends without a trickle."""
        left = self.budget - active
        if self.batch is not None:
            return min(self.batch, left)
        size = max(1, min(self.budget // 50, K["first"]), int(active * K["growth"]) if self.budget >= 50 else 1)
        return 0 if left < self.budget * K["tail"] else min(size, left)


def _share_of(examples: Examples, share: float) -> Bools:
    """Whole sequences or single rows, the same ones every time."""
    sizes = np.diff(examples.units)
    chosen = np.random.default_rng(0).permutation(len(sizes)) < math.ceil(share * len(sizes))
    return np.repeat(chosen, sizes)


@dataclass(frozen=True, eq=False)
class _Model:
    """The active features, in the order of their weights."""

    conjunctions: Codes
    gains: Floats
    weights: Array
    found: Candidates | None = None
    fitted: tuple[Candidates, Codes] | None = None
    """Those of the latest fit, where `refit.examples` has them. An L1 penalty may have dropped some since."""

    def __len__(self) -> int:
        return len(self.gains)


class _Inducer:
    def __init__(self, options: Gain, atoms: Candidates, refit: Refit) -> None:
        self._options, self._refit, self._training = options, refit, atoms.examples
        self._atoms = _placed(atoms, refit.examples)
        self._conjoiner, self._price = Conjoiner(self._atoms), Price.of(refit.penalty)
        valued = np.array([block.form.valued for block in atoms.features.blocks])[self._conjoiner.block_of]
        salts = np.random.default_rng(0).integers(1 << 56, size=len(valued))
        self._salts = np.append(salts * valued, 0)
        self._swaps = 0

    def empty(self) -> _Model:
        return _Model(np.empty((0, self._options.order), np.int32), np.empty(0), np.empty(0))

    def may_swap(self) -> bool:
        """Whether to go on after a round in which new features only pushed out old ones."""
        self._swaps += 1
        return self._swaps <= _PATIENCE + self._options.budget // 50 * (self._options.batch == 1)

    def grow(self, model: _Model, wanted: int) -> _Model | None:
        """The model with up to `wanted` more features, fitted. None if no feature gains enough."""
        events = self._refit.events(self._options.below)
        if not len(events.rows):
            return None
        floor = max(self._options.threshold, _NEGLIGIBLE * float(events.weights.mean()))
        search, parents = self._search(model, events)
        size = 1 if wanted == 1 else K["pool"] * wanted
        pool = search.best(size, floor, np.count_nonzero(parents >= 0, axis=1))
        if not len(pool.gains):
            return None
        if len(pool.gains) == size:  # Features outside the pool may beat those that fall far below it.
            floor = max(floor, K["dip"] * pool.gains[-1])
        batch = search.batch(pool, min(wanted, len(pool.gains)), floor)
        added = parents[batch.parents]
        added[:, -1] = batch.atoms
        added.view(np.uint32).sort(axis=1)  # The padding goes last.
        conjunctions = np.concatenate([model.conjunctions, added])
        found, places = self._conjoiner.candidates(conjunctions)
        firsts = np.unique(places, return_index=True)[1]
        conjunctions, gains = conjunctions[firsts], np.append(model.gains, batch.gains)[firsts]
        found = replace(found, gains=gains)
        start = np.append(model.weights, batch.weights * K["start"])[firsts]
        placed = _placed(found, self._training)
        weights = self._refit(placed, start, rough=wanted > 1)
        kept = weights != 0
        placed = placed if kept.all() or not kept.any() else placed.keep(kept)
        return _Model(conjunctions[kept], gains[kept], weights[kept], placed, (found, conjunctions))

    def _search(self, model: _Model, events: Events) -> tuple[Search, Codes]:
        """Also the parents' conjunctions, the root's last."""
        atoms, conjoiner, order = self._atoms, self._conjoiner, self._options.order
        at_atoms = firing(events, atoms.matrix, atoms.features.layout)
        parents = np.full((1, order), -1, np.int32)
        at_parents = replace(at_atoms, offsets=np.zeros_like(at_atoms.offsets), attributes=parents[0, :0])
        if model.fitted is not None:
            found, conjunctions = model.fitted
            at_parents = firing(events, found.matrix, found.features.layout)
            parents = np.concatenate([conjunctions, parents])
        numbers, shapes = conjoiner.shapes(parents)
        blocks = range(len(atoms.features.blocks))
        allowed = np.array([[len(own) < order and conjoiner.can_extend(own, x) for x in blocks] for own in shapes])
        kinds = Kinds(numbers, conjoiner.block_of, allowed, self._salts[parents].sum(axis=1), self._salts)
        return Search(events, at_parents, at_atoms, kinds, self._price), parents


def _placed(candidates: Candidates, examples: Examples) -> Candidates:
    """A joint model's features are scored on its cells, and handed back on its data."""
    if examples is candidates.examples:
        return candidates
    return replace(candidates, examples=examples, matrix=candidates.features.matrix(examples))
