"""What training makes, and how data reaches it. Scoring, explaining and saving need no more than this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from featurelang.extract import Examples, Learnt
from featurelang.labels import Scheme
from featurelang.model.constraints import Constrainer
from featurelang.model.recipe import Recipe
from featurelang.model.summary import Summary
from featurelang.plugin import Predictor, Request, read_all
from featurelang.runtime import DataError, Floats
from featurelang.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    recipe: Recipe
    learnt: Learnt
    predictor: Predictor
    scheme: Scheme | None = None
    summary: Summary = field(default_factory=Summary)
    trace: Sequence[tuple[float, float]] = ()
    """Seconds and loss after each iteration. It is not saved."""
    gains: Floats | None = None
    """For each weight, if the features were induced."""

    @property
    def spec(self) -> str:
        return self.recipe.document.source.text

    @property
    def labels(self) -> Sequence[str]:
        return self.predictor.labels

    def tables(self, data: Any) -> Iterator[Table]:
        """The data in chunks, as it is read for prediction."""
        return read_all(self.recipe.reading(data).reader, data, self.request)

    def examples(self, table: Table, retain: bool = False) -> Examples:
        if table.starts is None and table.size > 1 and self.recipe.spec.sequential:
            hint = "Give a list of sequences, or name the field that marks them: data: csv(by=sentence)"
            raise DataError("the model reads sequences, and this data has none", table.locate(0), hint)
        return Examples(table, self.learnt, retain=retain)

    @cached_property
    def request(self) -> Request:
        """What prediction asks of a reader."""
        return self.recipe.request(labelled=False)

    @cached_property
    def constrainer(self) -> Constrainer:
        return Constrainer(self.labels, self.scheme if self.recipe.spec.sequential else None)
