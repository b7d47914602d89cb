"""The contract of an objective for online trainers, which learn from one example's labelling at a time."""

from typing import Protocol

from featurelang.plugin.contracts.optimizers import Objective, Optimizer
from featurelang.runtime import Array
from featurelang.sparse import OnlineModel


class Decodable(Objective, Protocol):
    """An objective that offers "labellings": the best one of an example, and the features along any."""

    def online_model(self, start: Array) -> OnlineModel:
        """A model of its own, which begins with a copy of these weights."""


def is_online(optimizer: Optimizer | None) -> bool:
    """Such an optimizer corrects wrong labellings, and does not look for the least loss."""
    return optimizer is not None and "labellings" in optimizer.requires
