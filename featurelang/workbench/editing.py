"""Adding statements to a spec, and taking them out."""

from dataclasses import replace

from featurelang.comparison.variants import TYPED, without_leftovers
from featurelang.language import (
    ConstraintStatement,
    Document,
    Statement,
    Template,
    parse,
    render,
)
from featurelang.model.recipe import Recipe
from featurelang.runtime import SourceText, SpecError, nearest


def with_statements(recipe: Recipe, text: str) -> Recipe:
    """A constraint replaces one on the same thing, and a template that the spec has is not added twice."""
    amended = recipe.amended(text)
    spec, document = amended.spec, amended.document
    old = len(document.statements) - sum(_is_appended(x, recipe.document) for x in _typed(text).statements)
    first_new = document.statements[old].span.start if old < len(document.statements) else float("inf")
    had = {x.expression for x in spec.templates if x.span.start < first_new}
    adding = {x.span.start for x in spec.templates if x.span.start < first_new or x.expression not in had}
    needless = {x.span.start for x in spec.templates} - adding
    restated = {frozenset(x.terms) for x in spec.constraints if x.span.start >= first_new}
    needless |= {
        x.span.start for x in spec.constraints if x.span.start < first_new and frozenset(x.terms) in restated
    }
    document = _without_those_at(document, needless)
    return replace(amended, document=without_leftovers(replace(amended, document=document), _typed(text)))


def _without_those_at(document: Document, starts: set[int]) -> Document:
    for start in sorted(starts, reverse=True):  # Each removal moves what follows it.
        document = document.without(next(x for x in document.statements if x.span.start == start))
    return document


def _typed(text: str) -> Document:
    return parse(SourceText(TYPED, text))


def _is_appended(statement: Statement, document: Document) -> bool:
    name = getattr(statement, "key", None), getattr(statement, "name", None)
    return name[0] not in document.settings and name[1] not in document.definitions


def typed_templates(recipe: Recipe, text: str) -> list[Template]:
    """The spec's templates that `text` states."""
    lines = [x.span.text for x in _typed(text).templates]
    stated = {expression for line in lines for expression in recipe.spec.expressions(line)}
    return [template for template in recipe.spec.templates if template.expression in stated]


def without(recipe: Recipe, what: str) -> Document:
    """Less a line by its number, a setting or a definition by its name, a template or a constraint."""
    document = recipe.document
    if what.isdecimal():
        for statement in document.statements:
            if 0 <= int(what) - statement.span.line <= statement.span.text.count("\n"):
                return document.without(statement)
        raise SpecError(f"the spec has no statement on line {what}", hint="See its lines with :spec.")
    for statement in document.statements:
        texts = [statement.span.text]
        if isinstance(statement, ConstraintStatement):
            texts.append(statement.span.text.rpartition("=")[0])
        if "".join(what.split()) in ("".join(text.split()) for text in texts):
            return document.without(statement)
    if named := document.settings.get(what.removesuffix(":")) or document.definitions.get(what):
        return document.without(named)
    return _without_templates(recipe, what)


def _without_templates(recipe: Recipe, what: str) -> Document:
    """What is left of a range stays, a template a line."""
    document, templates = recipe.document, recipe.spec.templates
    try:
        unwanted = set(recipe.spec.expressions(what))
    except SpecError:
        unwanted = set()
    touched = {x.span.start for x in templates if x.expression in unwanted}
    if not touched:
        known = [*document.settings, *document.definitions, *(x.span.text for x in templates)]
        raise SpecError(f"the spec has no {what}", hint=nearest(what, known))
    rest = [x.expression for x in templates if x.span.start in touched and x.expression not in unwanted]
    return _without_those_at(document, touched).amended("\n".join(map(render, rest)))
