"""A table as an estimator sees it."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self, TypeVar

import numpy as np

from featurelang.extract.evaluate.evaluator import Evaluator
from featurelang.extract.evaluate.learning import Learnt
from featurelang.extract.evaluate.shards import Shards
from featurelang.runtime import Offsets
from featurelang.table import Table

Result = TypeVar("Result")


class Examples(Evaluator):
    """Rows under a spec: `column(expression)` gives their values, and `starts` their sequences."""

    def __init__(self, table: Table, learnt: Learnt, retain: bool = False) -> None:
        """`retain` keeps extracted templates for the next fit."""
        super().__init__(table, learnt)
        self._remembered: dict[Any, Any] | None = {} if retain else None

    def under(self, learnt: Learnt) -> Self:
        """The same examples for a variant of the spec with the same label, sharing all work done."""
        variant = copy(self)
        variant.learnt = learnt
        return variant

    @property
    def shards(self) -> Shards | None:
        """Where the rows are, if they are on a cluster."""
        return None

    @property
    def size(self) -> int:
        """The number of rows, wherever they are."""
        return self.table.size

    @property
    def units(self) -> Offsets:
        """The runs of rows that a split must keep whole."""
        return np.unique(self.starts) if self.learnt.spec.sequential else np.arange(self.table.size + 1)

    def release(self) -> None:
        """Frees the columns computed so far, unless these examples retain their work."""
        if self._remembered is None:
            self._evaluated.clear()
            self._evaluated.update(self._assumed)

    def remember(self, key: Any, work: Callable[[], Result]) -> Result:
        """The result of `work`, which is done once if these examples retain it."""
        if self._remembered is None:
            return work()
        if key not in self._remembered:
            self._remembered[key] = work()
        return self._remembered[key]  # type: ignore[no-any-return]
