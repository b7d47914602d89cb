"""Checked expressions back to text that checks to the same expressions."""

import re

from featurelang.language.expressions import (
    And,
    Call,
    Compare,
    Constant,
    Convert,
    Expr,
    Field,
    FileSet,
    Label,
    LearntSet,
    Match,
    Member,
    Not,
    Or,
    SetExpr,
    WrittenSet,
)
from featurelang.language.literals import (
    is_bare_word,
    quote,
    quote_pattern,
    render_field,
    render_label_value,
    render_literal,
)
from featurelang.language.signatures import Parameter

_OR, _AND, _NOT, _COMPARISON, _ATOM = range(5)


def render(expression: Expr) -> str:
    """The canonical text of an expression."""
    return _render(expression, _OR)


def _render(node: Expr, needed: int) -> str:
    """The text, in brackets if it binds more loosely than `needed`."""
    while isinstance(node, Convert):
        node = node.operand
    binding = _ATOM
    match node:
        case Field():
            text = _shifted(quote(node.name, "`") if node.clashes else render_field(node.name), node.offset)
        case Label():
            text = _render(node.source.shifted(node.offset), _ATOM)
        case Constant():
            text = "none" if node.value is None else render_literal(node.value)
        case Call():
            text = _shifted(_call(node), node.offset)
        case Compare(operator="="):
            text, binding = _equality(node, "="), _COMPARISON
        case Not(operand=Compare(operator="=") as equality):
            text, binding = _equality(equality, "!="), _COMPARISON
        case Compare():
            text = f"{_render(node.left, _ATOM)} {node.operator} {_render(node.right, _ATOM)}"
            binding = _COMPARISON
        case Member():
            text, binding = f"{_render(node.operand, _ATOM)} in {_render(node.members, _ATOM)}", _COMPARISON
        case Match():
            text, binding = f"{_render(node.operand, _ATOM)} ~ {quote_pattern(node.pattern)}", _COMPARISON
        case Not():
            # `!a in B` would parse too, but it reads as if only `a` were negated.
            text, binding = f"!{_render(node.operand, _ATOM)}", _NOT
        case And():
            text, binding = " & ".join([_render(operand, _NOT) for operand in node.operands]), _AND
        case Or():
            text, binding = " | ".join([_render(operand, _AND) for operand in node.operands]), _OR
        case SetExpr(name=str(name)):
            text = name
        case WrittenSet():
            text = "{" + ", ".join(map(render_literal, node.values)) + "}"
        case FileSet():
            text = f"lines({quote(node.file)})"
        case LearntSet():
            text = f"{{{_render(node.element, _OR)} where {_render(node.condition, _OR)}}}"
        case _:
            raise TypeError(f"cannot render {type(node).__name__}")
    return text if binding >= needed else f"({text})"


def _shifted(text: str, offset: int) -> str:
    return f"{text}[{offset}]" if offset else text


def _equality(node: Compare, operator: str) -> str:
    right = node.right
    while isinstance(right, Convert | Label):
        right = right.operand if isinstance(right, Convert) else right.source.shifted(right.offset)
    if isinstance(node.left, Label) and isinstance(right, Constant) and isinstance(right.value, str):
        text = render_label_value(right.value)
    else:
        text = _render(right, _ATOM)
        if not isinstance(right, Constant) and is_bare_word(text):  # It would be read as a literal.
            text += "(c)" if isinstance(right, Field) else "()"
    return f"{_render(node.left, _ATOM)}{operator}{text}"


def _is_default(parameter: Parameter, given: Expr) -> bool:
    optional = not parameter.required and not parameter.variadic
    return optional and isinstance(given, Constant) and given.value == parameter.default


def _call(call: Call) -> str:
    bound = call.bound_arguments
    names = {parameter.name for parameter in call.function.parameters if not parameter.variadic}
    spread = [place for place, (parameter, _) in enumerate(bound) if parameter.variadic]
    first_variadic = next((at for at, one in enumerate(call.function.parameters) if one.variadic), len(bound))
    texts, by_name = [], False
    for place, (parameter, given) in enumerate(bound):
        may_be_named = not spread or place > spread[-1]
        if may_be_named and _is_default(parameter, given):
            by_name = True
            continue
        by_name = may_be_named and (by_name or place >= first_variadic or parameter.option is bool)
        if parameter.option is re.Pattern and isinstance(given, Constant) and isinstance(given.value, str):
            text = quote_pattern(given.value)
        else:
            text = _render(given, _ATOM if by_name else _OR)
        if by_name:
            text = f"{parameter.name}={text}"
        elif isinstance(given, Compare) and text.partition("=")[0] in names:
            text = f"({text})"  # It would be read as a keyword argument.
        texts.append(text)
    return f"{call.function.name}({', '.join(texts)})" if texts or call.clashes else call.function.name
