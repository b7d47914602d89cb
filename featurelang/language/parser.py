"""Tokens to statements."""

from featurelang.language.constraints import OR_HINT, template_or_constraint
from featurelang.language.grammar import LEAVES, Shape, shape_of
from featurelang.language.limits import SpecLimitError, too_deep
from featurelang.language.literals import is_number, normalised, unquote
from featurelang.language.syntax import RESERVED, SETTINGS, Definition, Node, Setting, Statement
from featurelang.language.tokens import QUOTING_HINT, Token, statements
from featurelang.runtime import SourceText, Span, SpecError, collector_paused, nearest

_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=", "in", "~")
_IN_WORDS = {"and": "&", "or": "|", "not": "!"}


@collector_paused()
def parse_statements(source: SourceText) -> list[Statement]:
    parsed: list[Statement] = []
    for tokens in statements(source):
        span = Span(source, tokens[0][1], tokens[-1][2])
        try:
            shape = shape_of(tuple([token[0] for token in tokens]))
        except SpecLimitError:
            raise too_deep(span) from None
        if isinstance(shape, int):
            raise _unexpected(source, tokens, shape)
        form, _, _, parts = shape
        nodes = [_node(part, source, tokens) for part in parts]
        if form == "setting":
            parsed.append(_setting(nodes[0], nodes[1], span))
        elif form == "definition":
            parsed.append(_definition(nodes[0], nodes[1], span))
        else:
            parsed.append(template_or_constraint(nodes[0], span))
    return parsed


def _unexpected(source: SourceText, tokens: list[Token], place: int) -> SpecError:
    spans = [Span(source, start, end) for _, start, end in tokens[max(place - 1, 0) : place + 1]]
    span, before = spans[-1], spans[0]
    if place == len(tokens):
        hint = "To go on to another line, put the expression in brackets."
        return SpecError(f"something must follow {span.text}", span, hint)
    for suspect in reversed(spans):
        if symbol := _IN_WORDS.get(suspect.text.lower()):
            hint = "Write ! before the test, as in !(x in SET)." if symbol == "!" else f"Write {symbol}."
            if symbol == "|" and source.text.startswith(("P(", "p("), tokens[0][1]):
                hint = OR_HINT
            elif symbol == "|" and source.name == "<expression>":  # It may be a joint model's query.
                hint = "Write ∨, or (a | b) in brackets."
            return SpecError(f"{suspect.text} is not an operator", suspect, hint)
    kind = tokens[place][0]
    hints = {
        ":": 'A setting starts its line, as in label: tag. A value with : in it needs "quotes".',
        ",": "Put each template on its own line, or join them with &.",
        "where": "A learnt set is written {word where test}.",
    }
    if place == 0:
        hint = "To go on from the line above, put the whole expression in brackets."
    elif span.text.startswith("-"):
        hint = "There is no arithmetic. A shift is written word[-1]."
    elif kind in LEAVES and tokens[place - 1][0] in (*LEAVES, ")", "]", "}"):
        hint = f"Is & or a comma missing? {QUOTING_HINT}"
        if place == 1 and before.text in SETTINGS:
            hint = f"A setting needs a colon, as in {before.text}: {span.text}."
        elif "\n" in source.text[before.end : span.start]:
            hint = "A bracket on an earlier line is still open. Is & or a comma missing?"
    elif kind in _COMPARISONS:
        hint = "A comparison has one value on each side. Join two comparisons with &."
    else:
        hint = hints.get(kind, QUOTING_HINT)
    return SpecError(f"unexpected {span.text[:60]}", span, hint)


def _node(shape: Shape, source: SourceText, tokens: list[Token]) -> Node:
    form, first, last, parts = shape
    _, start, end = tokens[first]
    span = Span(source, start, tokens[last][2])
    text = ""
    if form == "word" or form == "call":
        text = normalised(source.text[start:end])
    elif form == "comparison":
        text = tokens[parts[0][2] + 1][0]
    elif form == "disjunction":
        text = "|" if any(source.text[tokens[part[2] + 1][1]] == "|" for part in parts[:-1]) else "∨"
    elif form == "string" or form == "field":
        text = unquote(span)
    return Node(form, span, text, tuple([_node(part, source, tokens) for part in parts]) if parts else ())


def _setting(key: Node, value: Node, span: Span) -> Statement:
    if key.text not in SETTINGS:
        hint = f"{nearest(key.text, SETTINGS)} To define a name, write {key.text} := …"
        raise SpecError(f"unknown setting {key.text}", key.span, hint)
    return Setting(key.text, value, span)


def _definition(head: Node, body: Node, span: Span) -> Statement:
    names = [head, *head.parts]
    for node in names:
        if (node.form != "word" and (node is not head or node.form != "call")) or is_number(node.text):
            raise SpecError("a name is needed here", node.span, "Write name := …, or name(x, y) := ….")
        if node.text == "c":
            raise SpecError("c stands for the current example", node.head, "Choose another name, such as x.")
    if head.parts and head.text in RESERVED:
        raise SpecError(f"{head.text}(…) is part of the language", head.head, "Choose another name.")
    parameters: dict[str, None] = {}
    for node in head.parts:
        if node.text in parameters:
            raise SpecError(f"there are two parameters called {node.text}", node.span)
        parameters[node.text] = None
    return Definition(head.text, tuple(parameters), body, span)
