"""Which data each trial trains on and is scored on, for `compare`, the workbench and `auto` alike."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from featurelang.comparison.bench import Bench, Split
from featurelang.comparison.splits import Units
from featurelang.comparison.trial import Trial
from featurelang.model.corpus import Corpus
from featurelang.runtime import Array, Bools
from featurelang.table import Table


@dataclass(frozen=True, eq=False)
class Division:
    """Training data, with development data or dealt into folds. A larger sample holds every smaller one."""

    corpus: Corpus
    units: Units
    dev: Units | None = None
    groups: Array | None = None
    """For each unit, the first of those that are resampled with it, such as its copies."""
    folds: tuple[Bools, ...] = ()
    """The units that each holds out."""
    seed: int = 0

    @staticmethod
    def by_dev(corpus: Corpus, units: Units, dev: Table, seed: int = 0) -> "Division":
        return Division(corpus, units, Units.of(dev, units.sequences), seed=seed)

    @staticmethod
    def by_folds(
        corpus: Corpus,
        units: Units,
        count: int,
        inputs: Collection[str],
        group: str | None,
        seed: int = 0,
        blocks: int | None = None,
    ) -> "Division":
        """Units share a fold if they share a value of `group`, or else the values of all the `inputs`.

        With `blocks`, so do the neighbours in each of that many stretches, and small data gets fewer folds.
        """
        groups = together = units.copies(inputs, count) if group is None else units.grouped_by(group, count)
        if blocks is not None:
            stretches = groups // -(-len(units) // blocks)
            _, firsts, places = np.unique(stretches, return_index=True, return_inverse=True)
            together = firsts[places]
            if (count := min(count, len(np.unique(together[np.diff(units.starts) > 0])))) < 2:
                return Division(corpus, units, seed=seed)
        dealt = units.folds(count, corpus, seed, together)
        return Division(corpus, units, None, groups, tuple(dealt == fold for fold in range(count)), seed)

    @property
    def count(self) -> int:
        """Of the trials that it allows."""
        return 1 if self.dev is not None else len(self.folds)

    def bench(
        self,
        folds: int | None = None,
        examples: float = math.inf,
        scored: float = math.inf,
        timed: bool = True,
    ) -> Bench:
        """Trials on the first `folds`, each with up to so many examples to train on and to score."""
        splits, groups, source = [], [], self.units if self.dev is None else self.dev
        for out in self.folds[:folds] if self.dev is None else [None]:
            training = self.units.take(self.sample(self.units, examples, None if out is None else ~out))
            chosen = self.sample(source, scored, out)
            labels, scheme = self.corpus.task.labels.values, self.corpus.scheme
            splits.append(Split(Trial(training, source.take(chosen), labels, scheme, timed)))
            groups += [] if self.groups is None else [self.groups[chosen]]
        return Bench(splits, self.corpus, np.concatenate(groups) if groups else None)

    def sample(self, units: Units, examples: float, among: Bools | None = None) -> Bools:
        """Which units make a random sample of about so many examples."""
        order = np.random.default_rng(self.seed).permutation(len(units))
        order = order if among is None else order[among[order]]
        size = np.searchsorted(np.cumsum(np.diff(units.starts)[order]), examples) + 1
        chosen = np.zeros(len(units), bool)
        chosen[order[:size]] = True
        return chosen
