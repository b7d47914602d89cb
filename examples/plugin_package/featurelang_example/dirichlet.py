"""A smoother: p(word | history) = (count + strength · p(word | shorter history)) / (total + strength)."""

from featurelang.plugin import Smoother
from featurelang.runtime import Floats
from featurelang.sparse import CountTable, Estimate


class Dirichlet(Smoother):
    """Adds `strength` imaginary observations to each history, drawn from the shorter history's model."""

    backs_off = True

    def __init__(self, strength: float = 10.0) -> None:
        if strength <= 0:
            raise ValueError("strength must be above 0")
        self._strength = strength

    def discount(self, table: CountTable) -> Floats:
        return table.counts / (table.totals + self._strength)[table.rows]

    def smooth(self, table: CountTable, lower: Floats) -> Estimate:
        return table.mix(self.discount(table), lower)
