"""A spec as it is being typed, and what can be said about each place in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from prompt_toolkit.completion import Completion

from featurelang.console.completion import help_on, in_language
from featurelang.language import Definition, Document, parse
from featurelang.language.literals import is_word_character, normalised
from featurelang.language.pieces import pieces, statement_at
from featurelang.model.recipe import Recipe
from featurelang.model.review import Review
from featurelang.plugin import default_registry
from featurelang.runtime import FeaturelangError, SourceText, Span


@dataclass(frozen=True)
class Draft:
    source: SourceText
    document: Document
    """The statements that parse."""
    recipe: Recipe
    """Those that are right as well."""
    mistakes: list[FeaturelangError]

    @staticmethod
    def of(source: SourceText, folder: Path) -> "Draft":
        review, document = Review(), parse(SourceText(source.name, ""))
        recipe = Recipe(document, folder, default_registry())
        try:
            document = review.parsed(source)
            recipe = review.checked(Recipe(document, folder, recipe.registry))
            review.planned(recipe)
        except FeaturelangError as error:
            review.mistakes.append(error)
        return Draft(source, document, recipe, review.mistakes)

    def completions(self, place: int) -> Iterable[Completion]:
        return in_language(self._statement_before(place), self.recipe)

    def help(self, place: int) -> tuple[str, str] | None:
        """How the name here is written, and what it means."""
        if (word := self._word_at(place)) is None:
            return None
        if definition := self.definition(place):
            return definition.span.text, ""
        return help_on(
            word.text, self._statement_before(word.start), self.source.text[word.end :], self.recipe
        )

    def definition(self, place: int) -> Definition | None:
        if (word := self._word_at(place)) is None:
            return None
        name, definitions = normalised(word.text), self.document.definitions
        if any(name in x.parameters and x.span.start <= place <= x.span.end for x in definitions.values()):
            return None
        return definitions.get(name)

    def _statement_before(self, place: int) -> str:
        return self.source.text[statement_at(self.source, place).start : place]

    def _word_at(self, place: int) -> Span | None:
        for start, _, piece in pieces(self.source.text):
            if start <= place <= start + len(piece) and all(map(is_word_character, piece)):
                return Span(self.source, start, start + len(piece))
        return None
