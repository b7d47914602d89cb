"""Telling a constraint, such as `P(y=en, x=in) + P(y=dans) = 0.3`, from a template."""

from collections.abc import Container
from dataclasses import replace

from featurelang.language.literals import read_number
from featurelang.language.syntax import ConstraintStatement, Node, TemplateStatement
from featurelang.runtime import Span, SpecError

OR_HINT = 'For "or" in a probability, write ∨, as in P(a ∨ b), or add brackets: P((a | b)).'


def template_or_constraint(
    body: Node, span: Span, measures: Container[str] = ("P", "E")
) -> TemplateStatement | ConstraintStatement:
    *firsts, last = body.parts if body.form == "sum" else (body,)
    calls = [*firsts, last.parts[0] if last.form == "comparison" else last]
    if any(call.form != "call" or call.text not in measures or call.is_field_call for call in calls):
        return TemplateStatement(body, span)
    measure = calls[0].text.upper()
    is_equation = last.form == "comparison" and last.text == "=" and last.parts[1].form == "word"
    if not is_equation or not all(_is_term(call, measure) for call in calls):
        raise SpecError("this is not a constraint", span, "Write P(test) = 0.3 or E(number) = 4.5.")
    value = last.parts[1]
    target = read_number(value.text, value.span)
    if measure == "P":
        for part in (part for call in calls for part in call.parts):
            if part.form == "disjunction" and part.text == "|":
                hint = f"There are no conditional constraints. {OR_HINT}"
                raise SpecError('a | directly inside P would read as "given"', part.span, hint)
        if not 0 <= target <= len(calls):
            raise SpecError("a probability lies between 0 and 1", value.span)
    return ConstraintStatement(measure, Node("sum", span, parts=tuple(map(_inside, calls))), target, span)


def _is_term(call: Node, measure: str) -> bool:
    return call.text.upper() == measure and (len(call.parts) == 1 or (measure == "P" and bool(call.parts)))


def _inside(call: Node) -> Node:
    """Commas stand for `&`."""
    first, last = call.parts[0], call.parts[-1]
    if first is last:
        return first
    return Node("conjunction", replace(first.span, end=last.span.end), parts=call.parts)
