"""The structured perceptron (Collins, 2002)."""

from featurelang.plugin import OnlineModel
from featurelang_optimizers.online import OnlineTrainer, Update


class Perceptron(OnlineTrainer):
    """The averaged perceptron: adds the features of the true labels, less those of a wrong guess."""

    def __init__(self, iterations: int = 100, averaged: bool = True, seed: int = 0) -> None:
        super().__init__(iterations, seed, averaged)

    def _update_rule(self, model: OnlineModel) -> Update:
        return lambda mistake, weight: mistake.values * weight
