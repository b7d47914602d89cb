"""How large expressions will be once ranges and definitions are expanded, counted without expanding."""

from collections.abc import Sequence

from featurelang.language.callees import Callees
from featurelang.language.limits import MAX_NESTING, MAX_NODES, MAX_TEMPLATES, check_size, too_deep
from featurelang.language.literals import is_number, read_number, whole
from featurelang.language.syntax import Definition, Node
from featurelang.runtime import Span, SpecError


def integers(node: Node) -> range:
    """The values of `low..high`."""
    for end in node.parts:
        if end.form != "word" or not is_number(end.text):
            raise SpecError("a range runs between two whole numbers", end.span, "Write it as in -2..2.")
    low, high = (whole(read_number(end.text, end.span), end.span) for end in node.parts)
    if low > high:
        raise SpecError("this range is empty", node.span, f"Put the lower end first: {high}..{low}.")
    return range(low, high + 1)


class _Size:
    """What one statement expands to."""

    def __init__(self, span: Span, parameters: tuple[str, ...] = ()) -> None:
        self.span = span
        self.parameters = parameters
        self.templates = 1
        self.nodes = 0
        """In each template."""
        self.depth = 0
        self.copies: dict[str, int] = {}
        """How often the argument of each parameter is copied."""


class Sizes:
    """Measures every definition at once, which also finds recursion and unknown functions."""

    def __init__(self, callees: Callees) -> None:
        self._callees = callees
        self._sizes: dict[str, _Size] = {}
        self._open: list[str] = []
        for definition in callees.definitions.values():
            self._of_definition(definition, definition.span, 0)

    def check(self, bodies: Sequence[Node]) -> None:
        """Refuses expressions that together pass a limit."""
        templates = nodes = 0
        for body in bodies:
            size = _Size(body.span)
            self._add(body, size, 1, 0, 0)
            templates += size.templates
            nodes += size.templates * size.nodes
            check_size(templates, nodes, body.span)

    def _of_definition(self, definition: Definition, use: Span, outer: int) -> _Size:
        name = definition.name
        if name in self._open:
            circle = " → ".join([*self._open[self._open.index(name) :], name])
            raise SpecError(f"{name} is defined in terms of itself: {circle}", use, "Rename one of them.")
        if name not in self._sizes:
            size = _Size(definition.span, definition.parameters)
            self._open.append(name)
            self._add(definition.body, size, 1, 0, outer)
            self._open.pop()
            self._sizes[name] = size
        return self._sizes[name]

    def _add(self, node: Node, size: _Size, copies: int, level: int, outer: int) -> None:
        """Counts `copies` of a node that stands `level` deep in a statement, itself `outer` deep."""
        form, parts = node.form, node.parts
        if level > size.depth:
            size.depth = level
        if level + outer > MAX_NESTING:
            raise too_deep(size.span)
        size.nodes += copies
        if form == "word" and node.text in size.parameters:
            size.copies[node.text] = size.copies.get(node.text, 0) + copies
        elif form == "call" or (form == "word" and node.text in self._callees.definitions):
            if not node.is_field_call:
                self._add_call(node, size, copies, level, outer)
            parts = ()
        elif form == "range":
            size.templates *= len(integers(node))
            parts = ()
        elif form == "set":
            size.nodes += sum(len(integers(part)) for part in parts if part.form == "range")
            # A set is made once and shared, unless a parameter may change it.
            size.nodes += len(parts) if size.parameters else 0
            parts = tuple(part for part in parts if part.form not in ("word", "string", "range"))
        elif form == "shift":
            size.nodes -= 2 * copies  # It ends up inside the fields.
        elif form == "comparison" and node.has_bare_literal(size.parameters):
            size.nodes += copies
            parts = parts[:1]
        for part in parts:
            self._add(part, size, copies, level + 1, outer)
        if size.templates > MAX_TEMPLATES or size.templates * size.nodes > MAX_NODES:
            check_size(size.templates, size.templates * size.nodes, size.span)

    def _add_call(self, node: Node, size: _Size, copies: int, level: int, outer: int) -> None:
        callee, arguments = self._callees.resolve(node)
        repeats: dict[str, int] = {}
        if isinstance(callee, Definition):
            body = self._of_definition(callee, node.head, outer + level + 1)
            size.depth = max(size.depth, level + 1 + body.depth)
            if size.depth + outer > MAX_NESTING:
                raise too_deep(size.span)
            size.templates *= body.templates
            size.nodes += copies * body.nodes
            repeats = body.copies
        for parameter, argument in arguments:
            if argument:
                self._add(argument, size, copies * repeats.get(parameter.name, 1), level + 1, outer)
