"""Joint models."""

from typing import cast

from featurelang.model.distribution import Distribution
from featurelang.model.label_model import LabelModel
from featurelang.plugin import JointPredictor


class JointModel(LabelModel):
    """One distribution over every combination of some fields' values. Any one of them can be its label."""

    def distribution(self, given: str | None = None) -> Distribution:
        """The whole distribution, or what is left of it where the test `given` holds."""
        model = cast(JointPredictor, self.predictor)
        return Distribution(model.domain, model.probabilities, self.learnt).given(given)

    def table(self, given: str | None = None) -> list[dict[str, str | float]]:
        """A row for each cell of the domain, with its fields and its probability `p`."""
        return self.distribution(given).table()

    def probability(self, test: str, given: str | None = None) -> float:
        return self.distribution(given).probability(test)

    def marginals(self, given: str | None = None) -> dict[str, dict[str, float]]:
        return self.distribution(given).marginals()

    def entropy(self, given: str | None = None) -> float:
        return self.distribution(given).entropy()

    def conditional_entropy(self, of: str, knowing: str, given: str | None = None) -> float:
        return self.distribution(given).conditional_entropy(of, knowing)

    def mutual_information(self, first: str, second: str, given: str | None = None) -> float:
        return self.distribution(given).mutual_information(first, second)
