"""Checked expressions.

Definitions and ranges are expanded, shifts are pushed down to the fields, conversions are explicit
and the label is a node of its own. Two nodes are equal when they mean the same, wherever they stood.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Literal

from featurelang.language.signatures import Kind, Parameter, Signature
from featurelang.runtime import Span, cached_property


@dataclass(frozen=True, order=True)
class Marker:
    """What a field holds past an end of its sequence: START(n) is -n and END(n) is n."""

    distance: int

    def __str__(self) -> str:
        return f"START({-self.distance})" if self.distance < 0 else f"END({self.distance})"


Scalar = str | float | bool | Marker


@cache
def _compared(node_type: Any) -> tuple[str, ...]:
    return tuple(part.name for part in fields(node_type) if part.compare)


@dataclass(frozen=True, eq=False)
class Expr:
    span: Span | None = field(default=None, kw_only=True, compare=False, repr=False)

    @property
    def kind(self) -> Kind:
        return Kind.TEST

    @property
    def valued(self) -> bool:
        """Whether it carries real amounts."""
        return False

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        parts = [getattr(self, name) for name in _compared(self.__class__)]  # type: ignore[arg-type]
        # The types keep True apart from 1.0.
        return (type(self), *parts, *map(type, parts))

    @cached_property
    def _hash(self) -> int:
        return hash(self._identity)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Expr) or self._hash != other._hash:
            return False
        if self._identity is not other._identity:
            if self._identity != other._identity:
                return False
            vars(other)["_identity"] = self._identity  # So that the next comparison walks no further.
        return True

    def __getstate__(self) -> dict[str, Any]:
        # Cached hashes do not hold in another process.
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @cached_property
    def children(self) -> tuple["Expr", ...]:
        """The expressions that it evaluates on the current example. A learnt set has none."""
        found: list[Expr] = []
        for name in _compared(self.__class__):  # type: ignore[arg-type]
            part = getattr(self, name)
            if isinstance(part, Expr):
                found.append(part)
            elif isinstance(part, tuple):
                found += part
        return tuple(found)

    @property
    def contents(self) -> tuple["Expr", ...]:
        """Its children, or the two parts of a learnt set."""
        return self.children

    @cached_property
    def depth(self) -> int:
        return 1 + max([part.depth for part in self.contents], default=-1)

    def map_children(self, change: Callable[["Expr"], "Expr"]) -> "Expr":
        if not self.children:
            return self
        changed: dict[str, Any] = {}
        for name in _compared(self.__class__):  # type: ignore[arg-type]
            part = getattr(self, name)
            if isinstance(part, Expr):
                changed[name] = change(part)
            elif isinstance(part, tuple):
                changed[name] = tuple(map(change, part))
        return replace(self, **changed)

    def walk(self) -> Iterator["Expr"]:
        """Itself and every distinct node under it, those inside learnt sets too."""
        return walk([self])

    @cached_property
    def label_offsets(self) -> frozenset[int]:
        """The offsets at which it reads the label."""
        own = [self.offset] if isinstance(self, Label) else []
        return frozenset(own).union(*(child.label_offsets for child in self.children))

    @cached_property
    def input_offsets(self) -> frozenset[int]:
        """The offsets at which it reads anything but the label."""
        if isinstance(self, Field) or (isinstance(self, Call) and self.function.sequential):
            return frozenset([self.offset])
        return frozenset().union(*(child.input_offsets for child in self.children))

    def shifted(self, by: int) -> "Expr":
        """`self[by]`."""
        if isinstance(self, Field | Label) or (isinstance(self, Call) and self.function.sequential):
            return replace(self, offset=self.offset + by)
        return self.map_children(lambda child: child.shifted(by))


@dataclass(frozen=True, eq=False)
class Constant(Expr):
    """A literal. A number is always a float, an int option too. None is an option left unset."""

    value: Scalar | None

    @property
    def kind(self) -> Kind:
        if isinstance(self.value, bool):
            return Kind.TEST
        return Kind.NUMBER if isinstance(self.value, float) else Kind.TEXT


@dataclass(frozen=True, eq=False)
class Field(Expr):
    name: str
    offset: int = 0
    clashes: bool = field(default=False, kw_only=True, compare=False, repr=False)
    """Its bare name would be read as a function."""

    kind = Kind.TEXT


@dataclass(frozen=True, eq=False)
class Label(Expr):
    """The label (offset 0) or its history (below 0). `source` is the spec's `label:` expression."""

    offset: int
    source: Expr = field(compare=False)

    kind = Kind.TEXT


@dataclass(frozen=True, eq=False)
class Call(Expr):
    """`arguments` follow the parameters, defaults filled in; a variadic parameter's lie in line."""

    function: Signature
    arguments: tuple[Expr, ...]
    offset: int = 0
    """The shift of a sequential function's result."""
    clashes: bool = field(default=False, kw_only=True, compare=False, repr=False)
    """Its bare name would be read as a field."""

    @property
    def bound_arguments(self) -> list[tuple[Parameter, Expr]]:
        """Each argument with its parameter."""
        parameters = self.function.parameters
        spread = len(self.arguments) - len(parameters) + 1
        repeated = [one for one in parameters for _ in range(spread if one.variadic else 1)]
        return list(zip(repeated, self.arguments, strict=True))

    @property
    def kind(self) -> Kind:
        return self.function.result or self.arguments[0].kind

    @property
    def valued(self) -> bool:
        return self.function.valued


@dataclass(frozen=True, eq=False)
class Convert(Expr):
    """Text as a number, a number as text, or the amounts of a real-valued operand as numbers."""

    operand: Expr
    to: Kind

    @property
    def kind(self) -> Kind:
        return self.to


@dataclass(frozen=True, eq=False)
class Compare(Expr):
    """`a != b` is `Not(a = b)`. A literal of `=` is on the right."""

    operator: Literal["=", "<", "<=", ">", ">="]
    left: Expr
    right: Expr

    @property
    def valued(self) -> bool:
        """`vector(word, "file") = 3` picks one value of a real-valued bag and keeps its amount."""
        return self.left.valued


@dataclass(frozen=True, eq=False)
class Member(Expr):
    operand: Expr
    members: Expr


@dataclass(frozen=True, eq=False)
class Match(Expr):
    operand: Expr
    pattern: str


@dataclass(frozen=True, eq=False)
class Not(Expr):
    operand: Expr


@dataclass(frozen=True, eq=False)
class Or(Expr):
    operands: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class And(Expr):
    """Flat: no operand is itself an And."""

    operands: tuple[Expr, ...]

    @property
    def kind(self) -> Kind:
        kinds = [operand.kind for operand in self.operands if operand.kind is not Kind.TEST]
        return Kind.TUPLE if len(kinds) > 1 else kinds[0] if kinds else Kind.TEST

    @property
    def valued(self) -> bool:
        return any(operand.valued for operand in self.operands)


@dataclass(frozen=True, eq=False)
class SetExpr(Expr):
    name: str | None = field(default=None, kw_only=True, compare=False)
    """The definition that stands for it, to print it by."""

    kind = Kind.SET

    @cached_property
    def children(self) -> tuple[Expr, ...]:
        return ()


@dataclass(frozen=True, eq=False)
class WrittenSet(SetExpr):
    """Its values have the kind of the operand that is tested against it."""

    values: tuple[Scalar, ...]


@dataclass(frozen=True, eq=False)
class FileSet(SetExpr):
    """`lines("file")`, with the name as written."""

    file: str


@dataclass(frozen=True, eq=False)
class LearntSet(SetExpr):
    """`{element where condition}`, with an element of text."""

    element: Expr
    condition: Expr

    @property
    def contents(self) -> tuple[Expr, ...]:
        return (self.element, self.condition)


def walk(roots: Iterable[Expr]) -> Iterator[Expr]:
    """Every distinct node of some expressions, each before those under it."""
    seen, pending = set(), list(roots)[::-1]
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            pending += node.contents[::-1]


def fields_of(expression: Expr | None) -> tuple[str, ...]:
    """The names of the fields that it reads."""
    return tuple(node.name for node in expression.walk() if isinstance(node, Field)) if expression else ()


def operands_of(expression: Expr) -> tuple[Expr, ...]:
    """What `&` joins in it, or else itself."""
    return expression.operands if isinstance(expression, And) else (expression,)


def conjunction_of(operands: Sequence[Expr]) -> Expr:
    """The inverse of `operands_of`."""
    return operands[0] if len(operands) == 1 else And(tuple(operands))
