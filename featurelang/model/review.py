"""Finding every mistake in a spec: the checker runs again without each statement that it has refused."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from featurelang.language import SETTINGS, Document, Node, Setting, parse
from featurelang.language.document import cleaned
from featurelang.language.limits import SpecLimitError
from featurelang.language.pieces import statement_at
from featurelang.model.corpus import Corpus, read_labelled
from featurelang.model.recipe import Recipe, SpecLike
from featurelang.plugin import default_registry
from featurelang.runtime import FeaturelangError, SourceText, Span, SpecError, each_message_once

_MOST_MISTAKES = 100
_MOST_CHARACTERS = 2_000_000
"""To be checked again in all, so that a huge spec does not take a hundred times as long."""
_FOUNDATIONS = {"data", "label", "model", "domain"}
"""Without one of these, nothing can be said of how the statements fit together."""


@dataclass
class Review:
    """Collects mistakes. What follows only from leaving a statement out is not one."""

    mistakes: list[FeaturelangError] = field(default_factory=list)
    _lost_settings: set[str] = field(default_factory=set)
    _lost_names: set[str] = field(default_factory=set)

    def parsed(self, source: SourceText) -> Document:
        """The statements that parse. Each step raises for a mistake that they cannot get past."""
        source = cleaned(source)
        while True:
            try:
                return parse(source)
            except SpecError as error:
                source = self._noted(error, source)

    def checked(self, recipe: Recipe) -> Recipe:
        """Less the statements that are wrong in themselves."""
        return self._until_passed(recipe, Recipe.check_statements)

    def planned(self, recipe: Recipe) -> Recipe:
        """A checked recipe, less the statements that do not fit together."""
        return self._until_passed(recipe, lambda rest: self.is_founded and rest.plan())

    @property
    def is_founded(self) -> bool:
        return not self._lost_settings & _FOUNDATIONS

    def corpus(self, recipe: Recipe, data: Any) -> Corpus:
        """Of a planned recipe, less the statements that this data shows to be wrong."""
        table, made = read_labelled(recipe, data, training=True), []

        def make(rest: Recipe) -> None:
            made.extend([Corpus.of(rest, table)] if self.is_founded else [])

        self._until_passed(recipe, make)
        if not made:
            raise self.mistakes[-1]
        return made[0]

    def _until_passed(self, recipe: Recipe, check: Callable[[Recipe], object]) -> Recipe:
        while True:
            recipe = replace(recipe, document=self._without_dependents(recipe.document))
            try:
                check(recipe)
                return recipe
            except FeaturelangError as error:
                if check is not Recipe.check_statements and self._may_follow(error, recipe.document):
                    return recipe
                recipe = replace(recipe, document=parse(self._noted(error, recipe.document.source)))

    def _may_follow(self, error: FeaturelangError, document: Document) -> bool:
        """Whether it is about the spec as a whole, or about a setting beside another's default."""
        if not self.mistakes or not isinstance(error, SpecError):
            return False
        if not isinstance(span := error.where, Span):
            return True
        keys = {key for key, one in document.settings.items() if one.span.start <= span.start < one.span.end}
        pair = {"penalty", "optimizer"}
        return bool(keys & {"model"} or (keys & pair and self._lost_settings & pair))

    def _noted(self, error: FeaturelangError, source: SourceText) -> SourceText:
        span, count = error.where, len(self.mistakes) + 1
        is_enough = count >= _MOST_MISTAKES or count * len(source.text) > _MOST_CHARACTERS
        if (
            is_enough
            or isinstance(error, SpecLimitError)
            or not isinstance(span, Span)
            or span.source != source
        ):
            raise error
        self.mistakes.append(error)
        return self._without(statement_at(source, span.start))

    def _without(self, statement: Span) -> SourceText:
        """Spaces take its place, so that everything else stays where it was."""
        self.lose(statement.text)
        text, blank = statement.source.text, re.sub(".", " ", statement.text)
        return replace(statement.source, text=text[: statement.start] + blank + text[statement.end :])

    def lose(self, statement: str) -> None:
        """Notes what a statement that is left out was meant to define or set, even if misspelt."""
        name = re.split(r"[^\w-]", statement.strip())[0]
        if ":=" in statement:
            self._lost_names.add(name)
        else:
            self._lost_settings.update(get_close_matches(name, SETTINGS, 1, 0.7))

    def _without_dependents(self, document: Document) -> Document:
        while lost := self._lost_names - document.definitions.keys():
            source = document.source
            for one in document.statements:
                if _names_any(one.value if isinstance(one, Setting) else one.body, lost):
                    source = self._without(replace(one.span, source=source))
            if source is document.source:
                break
            document = parse(source)
        return document


def _names_any(node: Node, names: set[str]) -> bool:
    return (node.form in ("word", "call") and node.text in names) or any(
        _names_any(x, names) for x in node.parts
    )


def reviewed(spec: SpecLike | Recipe, settings: Iterable[str], data: Any) -> tuple[Recipe, Corpus | None]:
    """Raises the first mistake, with the rest as its `others`."""
    review = Review()
    try:
        with each_message_once():
            recipe = review.planned(review.checked(_recipe(review, spec, settings).reading(data)))
            corpus = review.corpus(recipe, data) if data is not None and review.is_founded else None
    except FeaturelangError as error:
        review.mistakes += [error] * (error not in review.mistakes)
    if not review.mistakes:
        return recipe, corpus
    first, *others = sorted(review.mistakes, key=_place)
    first.others = others
    for other in others:
        first.add_note(str(other))
    raise first


def _recipe(review: Review, spec: SpecLike | Recipe, settings: Iterable[str]) -> Recipe:
    try:
        recipe = Recipe.of(spec)
    except SpecError as error:
        path = Path("text.fl" if isinstance(spec, str | Recipe) else spec)
        if not isinstance(error.where, Span) or path.suffix.lower() != ".fl":  # It may be no spec at all.
            raise
        recipe = Recipe(review.parsed(error.where.source), path.parent, default_registry())
    for statement in [settings] if isinstance(settings, str) else settings:
        try:
            recipe = recipe.amended(statement)
        except SpecError as error:
            if isinstance(span := error.where, Span):  # Its line is none of the spec's.
                origins = tuple(map(span.source.origin, range(1, span.line + 1)))
                error.where = replace(span, source=replace(span.source, name="", origins=origins))
            review.mistakes.append(error)
            review.lose(statement)
    return recipe


def _place(error: FeaturelangError) -> float:
    return (isinstance(error.where, Span) and error.where.written_line) or float("inf")
