"""The type rules: what each operator accepts, and where conversions go."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from featurelang.language.expressions import (
    And,
    Call,
    Compare,
    Constant,
    Convert,
    Expr,
    Marker,
    Match,
    Member,
    Not,
    Or,
    SetExpr,
    WrittenSet,
    operands_of,
)
from featurelang.language.literals import (
    is_number,
    read_number,
    read_pattern,
    render_literal,
    unquote,
)
from featurelang.language.signatures import Kind
from featurelang.runtime import Span, SpecError

_NOUNS = {
    Kind.TEXT: "text",
    Kind.NUMBER: "a number",
    Kind.TEST: "a test",
    Kind.SET: "a set",
    Kind.TUPLE: "a conjunction of several values",
}
_SET_HINT = 'A set is written {a, b}, lines("file") or {word where test}.'


def _mismatch(found: Expr, wanted: str, hint: str | None, span: Span | None) -> SpecError:
    noun = "real-valued" if found.valued else _NOUNS[found.kind]
    return SpecError(f"{wanted} is needed here, but this is {noun}", span, hint)


def _is_marker(expression: Expr) -> bool:
    return isinstance(expression, Constant) and isinstance(expression.value, Marker)


def _spelling(constant: Constant) -> str:
    """A number as it was written, so that 01234 can still become text."""
    written = constant.span.text if constant.span else ""
    return written if is_number(written) else render_literal(constant.value or 0.0)


def value(expression: Expr, span: Span) -> Expr:
    """Anything that has values for an example, inside a larger expression."""
    if expression.kind is Kind.SET:
        raise _mismatch(expression, "a value", "Test against it, as in word in SET.", span)
    if _is_marker(expression):
        raise SpecError("a marker can only follow = or !=", span, "Write word[-1] = START(1).")
    if any(isinstance(part, Compare) and part.valued for part in operands_of(expression)):
        message = "this picks one real value, so it can only be a template or be joined to one with &"
        raise SpecError(message, span)
    return expression


def converted(expression: Expr, to: Kind | None, span: Span) -> Expr:
    """The expression as a plain value of one kind, or of any but a set."""
    if to is Kind.SET:
        return members(expression, Kind.TEXT, span)
    if to is Kind.TEST:
        return plain_test(expression, span)
    if value(expression, span).valued:
        expression = Convert(expression, Kind.NUMBER, span=span)
    kind = expression.kind
    if to is None or kind is to:
        return expression
    if kind is Kind.TEST:
        hint = "text(…) turns a test into yes or no." if to is Kind.TEXT else "A test is a template as it is."
        raise _mismatch(expression, _NOUNS[to], hint, span)
    if kind is Kind.TUPLE:
        raise _mismatch(expression, _NOUNS[to], "Take its parts one by one, or join them with concat.", span)
    if isinstance(expression, Constant):
        constant = _spelling(expression) if to is Kind.TEXT else read_number(str(expression.value), span)
        return Constant(constant, span=expression.span)
    return Convert(expression, to, span=span)


def plain_test(expression: Expr, span: Span) -> Expr:
    if value(expression, span).valued:
        raise _mismatch(expression, "a test", "Compare it with a number, as in … > 0.", span)
    if expression.kind is not Kind.TEST:
        hint = "Compare it with a value. For one of several values, write x in {a, b}."
        raise _mismatch(expression, "a test", hint, span)
    return expression


def factor(expression: Expr, span: Span) -> Expr:
    """A template, or one side of `&`."""
    if isinstance(expression, Constant) and not _is_marker(expression):
        hint = "Compare a field with it. A field's name takes `backticks`, not quotes."
        raise SpecError("a constant says nothing about an example", span, hint)
    return expression if expression.valued else value(expression, span)


def members(expression: Expr, kind: Kind, span: Span) -> Expr:
    """A set, ready to be tested against values of one kind."""
    if expression.kind is not Kind.SET:
        raise _mismatch(expression, "a set", _SET_HINT, span)
    return expression.of_kind(kind) if isinstance(expression, Listing) else expression


class Listing(WrittenSet):
    """A written set before it is used: text, in the order given."""

    def of_kind(self, kind: Kind) -> WrittenSet:
        made: dict[Kind, WrittenSet] = self.__dict__.setdefault("_made", {})
        if kind not in made:
            values: Sequence[Any] = self.values
            if kind is Kind.NUMBER:
                values = [read_number(text, self.span) for text in values]
            made[kind] = WrittenSet(tuple(sorted(set(values))), name=self.name, span=self.span)
        return made[kind]


def quoted(expression: Expr, what: str, span: Span) -> Span:
    """Where the quoted text stands that a constant came from."""
    if not (isinstance(expression, Constant) and expression.span and expression.span.text[0] in "\"'"):
        raise SpecError(f"{what} in quotes is needed here", span)
    return expression.span


def file_name(expression: Expr, span: Span) -> str:
    name = unquote(quoted(expression, "a file name", span), normalise=False)
    if not name or "\0" in name:
        raise SpecError("this is not a file name", span)
    return name


def pattern(expression: Expr, span: Span) -> str:
    return read_pattern(quoted(expression, "a pattern", span))


def conjunction(operands: Sequence[Expr], spans: Sequence[Span], span: Span) -> Expr:
    flat: list[Expr] = []
    for operand, where in zip(operands, spans, strict=True):
        flat += operand.operands if isinstance(operand, And) else [factor(operand, where)]
    return And(tuple(flat), span=span)


def disjunction(operands: Sequence[Expr], spans: Sequence[Span], span: Span) -> Expr:
    flat: list[Expr] = []
    for operand, where in zip(operands, spans, strict=True):
        flat += operand.operands if isinstance(operand, Or) else [plain_test(operand, where)]
    return Or(tuple(flat), span=span)


def comparison(operator: Any, operands: Sequence[Expr], spans: Sequence[Span], span: Span) -> Expr:
    (left, right), (left_span, right_span) = operands, spans
    if isinstance(left, Constant) and isinstance(right, Constant):
        hint = "Put the field on the left. A field's name takes `backticks`, not quotes."
        raise SpecError("this compares two constants", span, hint)
    if operator == "~":
        return Match(converted(left, Kind.TEXT, left_span), pattern(right, right_span), span=span)
    if operator == "in":
        as_number = isinstance(right, Listing) and _is_numeric(left)
        kind = Kind.NUMBER if as_number else Kind.TEXT
        return Member(converted(left, kind, left_span), members(right, kind, right_span), span=span)
    if operator not in ("=", "!="):
        numbers = converted(left, Kind.NUMBER, left_span), converted(right, Kind.NUMBER, right_span)
        return Compare(operator, *numbers, span=span)
    if isinstance(left, Constant):
        left, right, left_span, right_span = right, left, right_span, left_span
    if right.kind is Kind.SET:
        raise _mismatch(right, "a value", "For membership, write in.", right_span)
    equality = _equality(left, right, left_span, right_span, span)
    return equality if operator == "=" else Not(value(equality, span), span=span)


def _is_numeric(expression: Expr) -> bool:
    return expression.valued or expression.kind is Kind.NUMBER


def _equality(left: Expr, right: Expr, left_span: Span, right_span: Span, span: Span) -> Expr:
    literal = isinstance(right, Constant)
    picks = isinstance(left, Call) and left.valued and left.function.result in (Kind.TEXT, Kind.NUMBER)
    if literal and picks:
        kind = left.kind
    else:
        kind = Kind.NUMBER if _is_numeric(left) or (_is_numeric(right) and not literal) else Kind.TEXT
        left = converted(left, kind, left_span)
    return Compare("=", left, right if _is_marker(right) else converted(right, kind, right_span), span=span)


def named(expression: Expr, name: str) -> Expr:
    """A set that prints as the definition that stands for it."""
    if isinstance(expression, SetExpr) and expression.name is None:
        return replace(expression, name=name)
    return expression
