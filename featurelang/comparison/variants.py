"""The variants of a spec that a comparison scores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from featurelang.comparison.penalty_path import scaled_penalty
from featurelang.language import Document, parse
from featurelang.model.recipe import Recipe
from featurelang.runtime import FeaturelangError, SourceText, Span, SpecError, notice

TYPED = "<statement>"
"""The name of text that a user gave apart from any spec file."""

_WAYS_TO_FIT = ("penalty", "optimizer", "select", "smoother")
_STRONGER = (3, 10, 30)
_WEAKER = (0.3, 0.1, 0.03, 0.01)


@dataclass(frozen=True, eq=False)
class Variant:
    kind: Literal["try", "without", "penalty", "threshold"]
    statement: str
    document: Document
    follows: bool = False
    """It starts from the weights of the variant before it, not from the spec's."""


@contextmanager
def pointing_into(text: str) -> Iterator[None]:
    """Shows a mistake in `text` there, not on a line that the spec's file does not have."""
    try:
        yield
    except FeaturelangError as error:
        if isinstance(span := error.where, Span) and span.source.name != TYPED:
            whole = span.source.text
            first = whole.rfind("\n", 0, span.start) + 1
            line = whole[first:].partition("\n")[0]
            if line and (found := text.find(line)) >= 0:
                shift = found - first
                error.where = Span(SourceText(TYPED, text), span.start + shift, span.end + shift)
        raise


def attempt(recipe: Recipe, statements: str) -> Variant:
    typed = parse(SourceText(TYPED, statements))
    if not typed.statements:
        raise SpecError("there is no statement to try", hint="Give a template, a definition or a setting.")
    for key in ("data", "label"):
        if setting := typed.settings.get(key):
            message = f"scores under another {key} setting cannot be compared with the spec's"
            raise SpecError(message, setting.span, "Change it in the spec itself.")
    amended = recipe.amended(statements)
    document = without_leftovers(amended, typed)
    if dropped := [key for key in amended.document.settings if key not in document.settings]:
        notice(f"{amended.name_of('model')} is tried without the spec's {' and '.join(dropped)}.")
    return Variant("try", statements.strip(), document)


def without_leftovers(amended: Recipe, typed: Document) -> Document:
    """If `typed` names a model: less the earlier settings for ways of fitting that it does not have."""
    document = amended.document
    for key in _WAYS_TO_FIT if "model" in typed.settings else ():
        if key in document.settings and key not in typed.settings and key not in amended.estimator.settings:
            document = document.without(document.settings[key])
    return document


def number_fields(recipe: Recipe, variants: Sequence[Variant] = ()) -> frozenset[str]:
    """Those that any of these specs reads as numbers. Only there does a reader take NA or 1,200 for one."""
    found = recipe.request(labelled=True, training=True).numbers
    for variant in variants:
        with pointing_into(variant.statement):
            found |= replace(recipe, document=variant.document).request(labelled=True, training=True).numbers
    return found


def ablations(recipe: Recipe) -> list[Variant]:
    """The spec without each of its template statements. A range goes as a whole."""
    document = recipe.document
    if len(document.templates) < 2:
        raise SpecError("ablation needs a spec with at least two lines of templates")
    return [Variant("without", one.span.text, document.without(one)) for one in document.templates]


def penalty_path(recipe: Recipe) -> list[Variant]:
    """Outwards from the spec's own penalty in both directions, each step starting from the last."""
    path = []
    for factors in (_STRONGER, _WEAKER):
        for step, factor in enumerate(factors):
            tried = attempt(recipe, scaled_penalty(recipe, factor))
            path.append(replace(tried, kind="penalty", follows=step > 0))
    return path
