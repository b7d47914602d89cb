"""The contract of a selector."""

from typing import Protocol

from featurelang.extract import Candidates, Examples
from featurelang.plugin.contracts.optimizers import Penalty
from featurelang.runtime import Array, Bools
from featurelang.sparse import Events


class Refit(Protocol):
    """The estimator, for a selector that tries features out. Most need only call it, if that."""

    def __call__(self, candidates: Candidates, start: Array | None = None, rough: bool = False) -> Array:
        """The weights that it fits to these features, from `start` or else from the last ones it fitted.

        A `rough` fit stops once the loss falls slowly.
        """

    @property
    def penalty(self) -> Penalty: ...

    @property
    def examples(self) -> Examples:
        """What the rows of `events` number: the training examples, or the cells of a joint model."""

    def events(self, below: float = 1) -> Events:
        """The probabilities under the latest fit, and uniform ones before the first.

        A conditional model leaves out the examples whose own label has a probability over `below`.
        """

    def hold_out(self, rows: Bools) -> None:
        """Keeps these training examples out of later fits and events, until the selector returns."""

    def held_out_loss(self) -> float:
        """The latest fit's mean negative log-likelihood on those examples."""


class Selector(Protocol):
    """Chooses the features to train.

    On a cluster the candidates have no rows, but their `occurrences`, `asked_by` and `keep` work.
    """

    def select(self, candidates: Candidates, refit: Refit) -> Candidates:
        """The features to train, usually `candidates.keep(mask)`."""
