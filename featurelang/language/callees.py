"""What a call names, and which argument goes to which parameter."""

from collections.abc import Mapping
from pathlib import Path

from featurelang.language.signatures import Kind, Parameter, Signature
from featurelang.language.syntax import Definition, Node
from featurelang.language.textbook import NAME_HINTS
from featurelang.runtime import SpecError, nearest

LINES = Signature("lines", (Parameter("file", option=Path),), Kind.SET)
START = Signature("START", (Parameter("distance", option=int),), Kind.TEXT)
END = Signature("END", (Parameter("distance", option=int),), Kind.TEXT)

_SYNTAX = {signature.name: signature for signature in (LINES, START, END)}
_CONSTRAINT_HINT = "A constraint is a whole statement: P(test) = 0.3 or E(number) = 4.5."
_HINTS = {
    "not": "Write !.",
    "and": "Write &.",
    "or": "Write |.",
    "P": _CONSTRAINT_HINT,
    "E": _CONSTRAINT_HINT,
}


class Callees:
    """The functions and definitions of one spec."""

    def __init__(self, functions: Mapping[str, Signature], definitions: Mapping[str, Definition]) -> None:
        self.functions = functions
        self.definitions = definitions

    def needs_no_argument(self, name: str) -> bool:
        function = self.functions.get(name)
        return function is not None and not any(parameter.required for parameter in function.parameters)

    def resolve(self, node: Node) -> tuple[Definition | Signature, list[tuple[Parameter, Node | None]]]:
        """What a call or bare name calls, and its arguments in order. None stands for a default."""
        function = _SYNTAX.get(node.text) or self.functions.get(node.text)
        definition = self.definitions.get(node.text)
        # In `shape := shape(word)` the call can only mean the function.
        if definition and not (function and node.parts and not definition.parameters):
            return definition, _bind(node, tuple(map(Parameter, definition.parameters)))
        if function:
            return function, _bind(node, function.parameters)
        known = [*self.functions, *self.definitions, *_SYNTAX]
        hint = _HINTS.get(node.text) or NAME_HINTS.get(("function", node.text)) or nearest(node.text, known)
        if len(node.parts) == 1 and node.parts[0].form == "word" and node.parts[0].text[-1].isdigit():
            hint = f"{hint} A shift is written {node.text}[-1]."
        raise SpecError(f"unknown function {node.text}", node.head, hint)


def usage(name: str, parameters: tuple[Parameter, ...]) -> str:
    shown = [f"{p.name}…" if p.variadic else p.name if p.required else f"{p.name}=…" for p in parameters]
    return f"Write {name}({', '.join(shown)})." if shown else f"Write {name} alone."


def _bind(call: Node, parameters: tuple[Parameter, ...]) -> list[tuple[Parameter, Node | None]]:
    def mistake(message: str, node: Node) -> SpecError:
        hint = usage(call.text, parameters)
        if node.keyword and node.keyword not in names and names:
            message = f"{call.text} has no option {node.keyword}"
            hint = f"{nearest(node.keyword, names)} {hint}"
        return SpecError(message, node.span, hint)

    names = {parameter.name for parameter in parameters if not parameter.variadic}
    given: dict[str, list[Node]] = {}
    place, after_keyword = 0, False
    for argument in call.parts:
        keyword = argument.keyword
        if keyword in names and keyword is not None:
            if keyword in given:
                hint = f"To compare the field {keyword}, write {keyword}(c)=…."
                raise SpecError(f"{call.text} is given {keyword} twice", argument.span, hint)
            given[keyword], after_keyword = [argument.parts[1]], True
        elif place == len(parameters):
            raise mistake(f"{call.text} is given too many arguments", argument)
        elif after_keyword:
            raise mistake("an argument without a name cannot follow one with a name", argument)
        elif keyword and (parameters[place].option or parameters[place].kind not in (None, Kind.TEST)):
            if parameters[place].kind is Kind.TEXT:
                hint = f"text(…) turns a test into yes or no. {usage(call.text, parameters)}"
                raise SpecError("text is needed here, but this is a test", argument.span, hint)
            raise mistake("a test cannot stand here", argument)
        else:
            given.setdefault(parameters[place].name, []).append(argument)
            place += not parameters[place].variadic
    bound: list[tuple[Parameter, Node | None]] = []
    for parameter in parameters:
        if parameter.name in given:
            bound += [(parameter, argument) for argument in given[parameter.name]]
        elif parameter.required:
            raise mistake(f"{call.text} needs its argument {parameter.name}", call)
        elif not parameter.variadic:
            bound.append((parameter, None))
    return bound
