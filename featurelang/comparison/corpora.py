"""One table under many specs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from featurelang.comparison.splits import Units, keeps_sequences
from featurelang.comparison.variants import Variant, pointing_into
from featurelang.model.corpus import Corpus
from featurelang.model.recipe import Recipe
from featurelang.table import Table


@dataclass(frozen=True, eq=False)
class Corpora:
    """Makes a corpus of the table under each spec of one label. What one extracts is kept for the next."""

    table: Table
    other_labels: Sequence[str] = ()
    _first: dict[bool, Corpus] = field(default_factory=dict, init=False)

    def under(self, recipe: Recipe) -> Corpus:
        recipe = recipe.knowing(self.table)
        # What is learnt from single rows is not what is learnt from sequences.
        sequential = recipe.spec.sequential
        if sequential in self._first:
            return self._first[sequential].variant(recipe)
        return self._first.setdefault(sequential, Corpus.of(recipe, self.table, True, self.other_labels))

    def units(self, recipe: Recipe, variants: Sequence[Variant]) -> tuple[Corpus, Units]:
        """The spec's corpus, and what a split must keep whole. Raises for a mistake in any variant."""
        corpus = self.under(recipe)
        recipes = [corpus.recipe]
        for variant in variants:
            with pointing_into(variant.statement):
                recipes.append(self.under(replace(recipe, document=variant.document)).recipe)
        return corpus, Units.of(self.table, keeps_sequences(self.table, recipes, corpus.scheme))
