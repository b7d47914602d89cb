"""The contract of a selector."""

from typing import Protocol

from featurelang.extract import Candidates
from featurelang.runtime import Array


class Refit(Protocol):
    def __call__(self, candidates: Candidates) -> Array:
        """The weights that the estimator fits to these features, starting from the last ones it fitted."""


class Selector(Protocol):
    def select(self, candidates: Candidates, refit: Refit) -> Candidates:
        """The features to train, usually `candidates.keep(mask)`."""
