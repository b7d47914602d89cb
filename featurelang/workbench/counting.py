"""How often each value of an expression occurs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.extract import Learnt, TrainingExamples
from featurelang.language import check, parse
from featurelang.model.evaluation.judgement import spelled
from featurelang.model.recipe import Recipe
from featurelang.runtime import Array, SourceText, SpecError
from featurelang.table import Table

_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Counts:
    commonest: Sequence[tuple[str, int]]
    frequencies: Array
    """Of every value, in falling order."""

    @property
    def total(self) -> int:
        return int(self.frequencies.sum())

    @property
    def counts_of_counts(self) -> list[tuple[int, int]]:
        """The lowest frequencies, each with the number of values that have it."""
        counts, sizes = np.unique(self.frequencies, return_counts=True)
        return list(zip(counts[:_SHOWN].tolist(), sizes[:_SHOWN].tolist(), strict=True))


def count_values(recipe: Recipe, table: Table, text: str) -> Counts:
    """The label is a field like any other here, so that a later one can be read too."""
    definitions = "\n".join(one.span.text for one in recipe.document.definitions.values())
    spec = check(
        parse(SourceText("<definitions>", definitions)),
        recipe.registry.signatures,
        folder=recipe.folder,
        fields=table.field_names,
        sequences=table.starts is not None,
    )
    expression, *others = spec.expressions(text)
    if others:
        raise SpecError("one expression can be counted, not a range of them", expression.span)
    tally = TrainingExamples(table, Learnt(spec, recipe.registry.functions)).tally(expression)
    order = np.argsort(-tally.counts, kind="stable")
    commonest = [
        (spelled(tally.values[x], expression), int(tally.counts[x])) for x in order[:_SHOWN].tolist()
    ]
    return Counts(commonest, tally.counts[order])
