"""Syntax to checked expressions: names are looked up, and ranges and definitions are expanded."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from featurelang.language import operators
from featurelang.language.callees import END, LINES, START, Callees, usage
from featurelang.language.expressions import (
    Call,
    Constant,
    Expr,
    Field,
    FileSet,
    Label,
    LearntSet,
    Marker,
    Not,
)
from featurelang.language.limits import MAX_NESTING, check_shift, too_deep
from featurelang.language.literals import NOTHING, TRUTHS, is_number, quote, read_number, render_field, whole
from featurelang.language.signatures import Kind, Parameter, Signature
from featurelang.language.sizes import integers
from featurelang.language.syntax import SETTINGS, Definition, Node
from featurelang.runtime import Span, SpecError, nearest

Bindings = Mapping[str, Expr]
"""The arguments of the definition that is being expanded."""

_SEQUENCE_HINT = "Read the data as sequences: with columns, conllu or tokens, or with by= on a table."


@dataclass(eq=False)
class Expander:
    """Turns syntax into expressions. What it knows of the data is None until the data has been read."""

    callees: Callees
    fields: Collection[str] | None = None
    label: Expr | None = None
    label_values: Collection[str] | None = None
    sequences: bool | None = None
    is_text: bool = False
    """Whether the label is running text, which functions may learn from as from any input."""
    repeated: dict[str, list[Expr]] | None = None
    """Where to keep parts by their text, as the lines of a long spec repeat them. The first span stands."""
    expanded: dict[str, list[Expr]] = field(default_factory=dict, init=False)
    """The definitions without parameters that have been used."""

    def expand(self, node: Node, bound: Bindings) -> list[Expr]:
        """One expression for each choice from the ranges in the node."""
        if bound or self.repeated is None or node.form not in ("call", "shift", "comparison"):
            return self._expand(node, bound)
        text = node.span.text
        if text not in self.repeated:
            self.repeated[text] = self._expand(node, bound)
        return self.repeated[text]

    def _expand(self, node: Node, bound: Bindings) -> list[Expr]:
        match node.form:
            case "word":
                return self._name(node, bound)
            case "string":
                return [Constant(node.text, span=node.span)]
            case "field":
                return [self._field(node)]
            case "group":
                return self.expand(node.parts[0], bound)
            case "range":
                return [Constant(float(number), span=node.span) for number in integers(node)]
            case "set":
                return [self._listing(node, bound)]
            case "call":
                results = [self._field(node)] if node.is_field_call else self._call(node, bound)
            case "sum":
                raise SpecError("there is no arithmetic", node.span, "Join the parts of a template with &.")
            case "list":
                hint = "A set takes braces, as in {a, b}, and a shift follows a field, as in word[-1]."
                raise SpecError("a list cannot stand here", node.span, hint)
            case _:
                choices = [self.expand(node.parts[0], bound)]
                for part in node.parts[1:]:
                    if node.has_bare_literal(bound):
                        literal = self._bare_literal(part, choices[0][0])
                        choices.append([Constant(literal, span=part.span)])
                    else:
                        choices.append(self.expand(part, bound))
                results = [self._operation(node, operands) for operands in product(*choices)]
        if any(result.depth > MAX_NESTING for result in results):
            raise too_deep(node.span)
        return results

    def _operation(self, node: Node, operands: tuple[Expr, ...]) -> Expr:
        span, spans = node.span, [part.span for part in node.parts]
        match node.form:
            case "comparison":
                return operators.comparison(node.text, operands, spans, span)
            case "conjunction":
                return operators.conjunction(operands, spans, span)
            case "disjunction":
                return operators.disjunction(operands, spans, span)
            case "negation":
                return Not(operators.plain_test(operands[0], spans[0]), span=span)
            case "learnt":
                element = operators.converted(operators.factor(operands[0], spans[0]), Kind.TEXT, spans[0])
                return LearntSet(element, operators.plain_test(operands[1], spans[1]), span=span)
            case _:
                return self._shift(node, *operands)

    def _shift(self, node: Node, operand: Expr, offset: Expr) -> Expr:
        if not (isinstance(offset, Constant) and isinstance(offset.value, float)):
            raise SpecError("a shift is a whole number or a range", node.parts[1].span, "Write word[-1].")
        distance = whole(offset.value, node.parts[1].span)
        check_shift(distance, node.span)
        if operand.kind is Kind.SET:
            raise SpecError("a set cannot be shifted", node.span, "Shift what is tested: word[-1] in SET.")
        if distance and self.sequences is False:
            raise SpecError("this shifts data that has no sequences", node.span, _SEQUENCE_HINT)
        return operand.shifted(distance) if distance else operand

    # Names.

    def _name(self, node: Node, bound: Bindings) -> list[Expr]:
        name = node.text
        if name in bound:
            return [bound[name]]
        if is_number(name):
            return [Constant(read_number(name, node.span), span=node.span)]
        if name == "c":
            hint = "Name one of its fields, as in word(c). A field called c is written `c`."
            raise SpecError("c is the current example, which has no value of its own", node.span, hint)
        if name in self.callees.definitions or (
            self.callees.needs_no_argument(name) and name not in (self.fields or ())
        ):
            return self._call(node, bound)
        return [self._field(node)]

    def _field(self, node: Node) -> Expr:
        name = node.text
        if name in self.callees.definitions or (self.fields is not None and name not in self.fields):
            raise SpecError(f"unknown field {render_field(name)}", node.head, self._field_hint(node))
        clashes = self.fields is None and self.callees.needs_no_argument(name)
        return self._label_or(Field(name, span=node.span, clashes=clashes))

    def _field_hint(self, node: Node) -> str | None:
        name, functions = node.text, self.callees.functions
        if name in self.callees.definitions:
            return f"{name} is a definition, but name(c) and `name` always mean a field."
        if name in SETTINGS and node.span.source.text[node.span.end :].lstrip(" ").startswith("="):
            return f"A setting takes a colon, as in {name}: …"
        if name in functions:
            others = ", ".join(map(render_field, list(self.fields or ())[:12]))
            called = f"{name} is a function. {usage(name, functions[name].parameters)}"
            return f"The data's fields are {others}. Here {called}" if others else called
        known = [*map(render_field, self.fields or ()), *self.callees.definitions]
        return nearest(name, [*known, *filter(self.callees.needs_no_argument, functions)])

    def _label_or(self, expression: Field | Call) -> Expr:
        """The label, if the expression is the label at some offset."""
        label = self.label
        if isinstance(label, Field) and isinstance(expression, Field) and label.name == expression.name:
            return Label(0, label, span=expression.span)
        if isinstance(label, Call) and isinstance(expression, Call) and label.function == expression.function:
            offset = min(expression.input_offsets, default=0)
            if expression == label.shifted(offset):
                return Label(offset, label, span=expression.span)
        return expression

    # Literals.

    def _bare_literal(self, node: Node, left: Expr | None) -> str:
        """A word after `=`, or with no `left` a word in a set."""
        word = node.text
        is_definition = word in self.callees.definitions
        if not (is_definition or word in (self.fields or ())) or is_number(word):
            return word
        if self.label_values is not None:
            if word in self.label_values:
                return word
        elif self.label and (left is None or left.label_offsets):
            return word  # The data may yet show that it is one of the label's values.
        what, other = ("definition", f"({word})") if is_definition else ("field", f"{word}(c)")
        hint = f"Write {quote(word)} for the text" + (f", or {other} for the {what}." if left else ".")
        raise SpecError(f"{word} could be text or the {what} of that name", node.span, hint)

    def _listing(self, node: Node, bound: Bindings) -> Expr:
        values: list[str] = []
        for part in node.parts:
            if part.form == "word" and part.text not in bound:
                values.append(self._bare_literal(part, None))
                continue
            items = self.expand(part, bound) if part.form in ("word", "string", "range") else []
            if not items or not isinstance(items[0], Constant):
                hint = "Quote it if it is text. A set learnt from the data is written {word where test}."
                raise SpecError("a written set holds only words, numbers and quoted text", part.span, hint)
            values += [self._text(item, part.span) for item in items]
        return operators.Listing(tuple(dict.fromkeys(values)), span=node.span)

    @staticmethod
    def _text(constant: Expr, span: Span) -> str:
        text = operators.converted(constant, Kind.TEXT, span)
        assert isinstance(text, Constant)
        return str(text.value)

    # Calls.

    def _call(self, node: Node, bound: Bindings) -> list[Expr]:
        callee, arguments = self.callees.resolve(node)
        choices: list[list[Expr]] = []
        for parameter, argument in arguments:
            if argument is None:
                default = parameter.default
                choices.append([Constant(float(default) if type(default) is int else default)])
            elif isinstance(callee, Definition):
                choices.append(self.expand(argument, bound))
            elif parameter.option:
                choices.append(self._options(parameter, argument, bound))
            else:
                given = self.expand(argument, bound)
                choices.append([_argument(parameter, one, argument.span) for one in given])
        if isinstance(callee, Signature):
            return [self._application(node, callee, chosen) for chosen in product(*choices)]
        if not callee.parameters:
            return self.definition(callee)
        results = []
        for chosen in product(*choices):
            results += self.expand(callee.body, dict(zip(callee.parameters, chosen, strict=True)))
        return results

    def definition(self, definition: Definition) -> list[Expr]:
        """What a definition without parameters stands for."""
        if definition.name not in self.expanded:
            results = self.expand(definition.body, {})
            if len(results) == 1:
                results = [operators.named(results[0], definition.name)]
            self.expanded[definition.name] = results
        return self.expanded[definition.name]

    def _application(self, node: Node, function: Signature, arguments: tuple[Expr, ...]) -> Expr:
        span = node.span
        if function is LINES or function is START or function is END:
            return _built_in(function, arguments[0], span)
        if function.sequential and self.sequences is False:
            raise SpecError(f"{function.name} needs data that has sequences", span, _SEQUENCE_HINT)
        would_leak = function.sequential or (function.learnt and not self.is_text)
        if would_leak and any(given.label_offsets for given in arguments):
            reason = "reads the whole sequence" if function.sequential else "learns from the training data"
            hint = f"{function.name} {reason}, so it would leak. Join the label to it with &."
            raise SpecError(f"the label cannot be read inside {function.name}", span, hint)
        if function.result is None and not function.valued and arguments[0].kind is Kind.TUPLE:
            hint = "Join its parts with concat."  # No literal could name one of the resulting features.
            raise SpecError(f"{function.name} cannot take a conjunction of several values", span, hint)
        clashes = function.name in (self.fields or ())
        return self._label_or(Call(function, arguments, span=span, clashes=clashes))

    def _options(self, parameter: Parameter, node: Node, bound: Bindings) -> list[Expr]:
        span, wanted = node.span, parameter.option
        if node.form == "word" and node.text not in bound and node.text not in self.callees.definitions:
            if node.text in NOTHING and not parameter.required and parameter.default is None:
                return [Constant(None, span=span)]
            if wanted is bool and node.text in TRUTHS:
                return [Constant(TRUTHS[node.text], span=span)]
            if not is_number(node.text):
                raise _wrong_option(parameter, span)
        options: list[Expr] = []
        for given in self.expand(node, bound):
            option: str | float
            if not isinstance(given, Constant) or wanted is bool:
                raise _wrong_option(parameter, span)
            if wanted is re.Pattern:
                option = operators.pattern(given, span)
            elif wanted is Path:
                option = operators.file_name(given, span)
            elif wanted is str:
                option = self._text(given, span)
            elif isinstance(given.value, float):
                option = float(whole(given.value, span)) if wanted is int else given.value
            else:
                raise _wrong_option(parameter, span)
            options.append(Constant(option, span=given.span))
        return options


def _argument(parameter: Parameter, given: Expr, span: Span) -> Expr:
    if parameter.kind is None and isinstance(given, Constant):
        hint = f"To test a field called {parameter.name} here, write {parameter.name}(c)=…."
        raise SpecError(f"the argument {parameter.name} is a constant, which says nothing", span, hint)
    if not parameter.keeps_amounts:
        return operators.converted(given, parameter.kind, span)
    if given.valued:
        return given
    return operators.converted(given, parameter.kind or Kind.NUMBER, span)


def _wrong_option(parameter: Parameter, span: Span) -> SpecError:
    wanted = {int: "a whole number", float: "a number", bool: "true or false"}
    message = f"{parameter.name} must be {wanted.get(parameter.option or str, 'text in quotes')}"
    return SpecError(message, span, "It is an option, which is the same for every example.")


def _built_in(function: Signature, argument: Expr, span: Span) -> Expr:
    assert isinstance(argument, Constant)
    if function is LINES:
        return FileSet(str(argument.value), span=span)
    assert isinstance(argument.value, float)
    distance = int(argument.value)
    if distance < 1:
        raise SpecError(f"markers count from {function.name}(1)", span)
    check_shift(distance, span)
    return Constant(Marker(-distance if function is START else distance), span=span)
