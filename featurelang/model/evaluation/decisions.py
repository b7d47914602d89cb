"""A multilabel model's yes or no for each example and label, beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.extract import Examples, codes_by_value, recoded
from featurelang.labels import Matches
from featurelang.model.label_lists import labelled_rows
from featurelang.plugin import Decoding, ListPredictions, MultilabelPredictor
from featurelang.runtime import Array, Bools, Floats, cached_property, owners_of
from featurelang.table import Column


@dataclass(frozen=True, eq=False)
class Decisions:
    """The grids are examples by labels."""

    labels: Sequence[str]
    """The model's, and then those that only the data has."""
    known: int
    """How many are the model's."""
    log_odds: Array
    chosen: Bools
    true: Bools
    labelled: Bools
    """For each example. The others count for nothing."""

    @staticmethod
    def of(predictor: MultilabelPredictor, examples: Examples, truth: Column) -> "Decisions":
        rows = np.arange(len(truth)) if truth.offsets is None else owners_of(truth.offsets)
        given = truth.codes >= 0
        occurring = (truth.values[code] for code in np.unique(truth.codes[given]).tolist())
        labels = [*predictor.labels, *sorted(set(occurring).difference(predictor.labels))]
        true = np.zeros((len(truth), len(labels)), bool)
        true[rows[given], recoded(truth, codes_by_value(labels))[given]] = True
        found = predictor.predict(examples, Decoding())
        assert isinstance(found, ListPredictions)
        unseen = (0, 0), (0, len(labels) - len(predictor.labels))
        log_odds = np.pad(predictor.log_odds(examples), unseen, constant_values=-np.inf)
        chosen = np.pad(found.chosen, unseen)
        return Decisions(labels, len(predictor.labels), log_odds, chosen, true, labelled_rows(truth))

    @cached_property
    def wrong(self) -> Bools:
        return np.asarray((self.chosen != self.true) & self.labelled[:, None])

    @cached_property
    def probabilities(self) -> Floats:
        return np.asarray(np.exp(-np.logaddexp(0, -self.log_odds, dtype=np.float64)))

    @property
    def log_probs(self) -> Floats:
        """Of each example's true list, without the labels that the model lacks."""
        against = np.where(self.true, -self.log_odds, self.log_odds)[:, : self.known]
        return np.where(self.labelled, -np.logaddexp(0, against, dtype=np.float64).sum(axis=1), 0.0)

    def matches(self, units: Array, count: int) -> Matches:
        """`units` gives each example one of `count` numbers."""
        found = map(np.nonzero, self._counted)
        return Matches(self.labels, count, *((units[rows], labels) for rows, labels in found))

    def totals(self, rows: Array) -> Array:
        """The numbers of correct, predicted and true labels in these examples."""
        return np.array([np.count_nonzero(grid[rows]) for grid in self._counted])

    @cached_property
    def _counted(self) -> tuple[Array, ...]:
        return self.true & self.chosen, self.chosen & self.labelled[:, None], self.true

    @property
    def unseen(self) -> dict[str, int]:
        """How often each label that the model lacks is true."""
        counts = self.true[:, self.known :].sum(axis=0).tolist()
        return dict(zip(self.labels[self.known :], counts, strict=True))
