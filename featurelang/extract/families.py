"""Grouping the templates that differ only in their literals, so that one pass serves them all."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from featurelang.language import conjunction_of, operands_of, render
from featurelang.language.expressions import And, Call, Compare, Constant, Convert, Expr, Label, Scalar
from featurelang.language.signatures import Kind

Pins = frozenset[tuple[Expr, Scalar]]
"""The factors that a template fixes, with their values: `word="the" & pos` pins `word`."""


def rescales(expression: Expr) -> bool:
    """Whether it is a call such as `log(count(W))`, which changes the amounts of its argument."""
    return (
        isinstance(expression, Call)
        and expression.valued
        and bool(expression.arguments)
        and expression.function.parameters[0].keeps_amounts
        and expression.arguments[0].valued
    )


def counts_values(expression: Expr) -> bool:
    """Whether it is a call such as `count(W)`, which keeps the values of its argument and adds amounts."""
    return (
        isinstance(expression, Call)
        and expression.valued
        and expression.function.result is None
        and not expression.function.parameters[0].keeps_amounts
    )


def _wrapped(expression: Expr) -> Expr | None:
    """The argument whose values a real-valued call keeps."""
    return expression.children[0] if rescales(expression) or counts_values(expression) else None


def has_values(factor: Expr) -> bool:
    """Whether a factor tells features apart. The others are guards and amounts."""
    if isinstance(factor, Call) and factor.valued:
        takes_amounts = bool(factor.function.parameters) and factor.function.parameters[0].keeps_amounts
        if takes_amounts or factor.function.result is None:
            return False
    return factor.kind is not Kind.TEST


def _unpinned(
    expression: Expr, factors: list[Expr], pins: list[tuple[Expr, Scalar]], own: bool = True
) -> Expr:
    """`expression` without its literals. Collects its factors, and their amounts if they are its `own`."""
    if isinstance(expression, And):
        return replace(
            expression, operands=tuple(_unpinned(x, factors, pins, own) for x in expression.operands)
        )
    if (
        isinstance(expression, Compare)
        and expression.operator == "="
        and isinstance(expression.right, Constant)
        and expression.right.value is not None
        and has_values(expression.left)
        and not isinstance(expression.left, Convert | And)
    ):
        pins.append((expression.left, expression.right.value))
        expression = expression.left
    elif (argument := _wrapped(expression)) is not None:
        assert isinstance(expression, Call)
        inner = _unpinned(argument, factors, pins, own=False)
        expression = replace(expression, arguments=(inner, *expression.arguments[1:]))
    if own or not expression.valued:
        factors.append(expression)
    elif has_values(expression):
        factors.append(Plain(expression))
    return expression


def without_literals(expression: Expr) -> Expr:
    return _unpinned(expression, [], [])


@dataclass(frozen=True, eq=False)
class Plain(Expr):
    """The values of a real-valued bag without its amounts, which a function around it has replaced."""

    operand: Expr

    @property
    def kind(self) -> Kind:
        return self.operand.kind


def pinned(form: Expr, values: Mapping[Expr, Expr | None]) -> Expr | None:
    """`form` with each factor in `values` compared to its constant there, or left out for None."""
    if isinstance(form, And):
        operands = tuple(x for operand in form.operands if (x := pinned(operand, values)) is not None)
        return conjunction_of(operands) if operands else None
    if form in values or Plain(form) in values:
        value = values.get(form, values.get(Plain(form)))
        return None if value is None else Compare("=", form, value)
    if (argument := _wrapped(form)) is not None:
        assert isinstance(form, Call)
        return replace(form, arguments=(pinned(argument, values) or argument, *form.arguments[1:]))
    return form


@dataclass(frozen=True)
class Family:
    inputs: tuple[Expr, ...]
    """The factors that read the input, have amounts or are bags. They may read the label too."""
    outputs: tuple[Expr, ...]
    """The factors that read labels alone."""

    @property
    def depth(self) -> int:
        """How many labels back it reads."""
        return -min(
            (offset for part in self.inputs + self.outputs for offset in part.label_offsets), default=0
        )

    @property
    def mixed_offsets(self) -> tuple[int, ...]:
        """Where its inputs read the label."""
        return tuple(sorted({offset for part in self.inputs for offset in part.label_offsets}))

    @property
    def side_key(self) -> tuple[object, ...]:
        """Families with the same one can share a `LabelSide`."""
        return self.outputs, self.mixed_offsets

    def with_inputs(self, bags: Collection[Expr]) -> "Family":
        """With these outputs as inputs, which may have many values for one example."""
        moved = [part for part in self.outputs if part in bags]
        return Family((*self.inputs, *moved), tuple(part for part in self.outputs if part not in bags))

    @staticmethod
    def of(factors: Sequence[Expr]) -> "Family":
        # A repeated amount multiplies again. Anything else repeated adds nothing.
        distinct = [*dict.fromkeys(x for x in factors if not x.valued), *(x for x in factors if x.valued)]
        outputs = [x for x in distinct if x.label_offsets and not x.input_offsets and not x.valued]
        return Family(_in_order([x for x in distinct if x not in outputs]), _in_order(outputs))


def _in_order(factors: list[Expr]) -> tuple[Expr, ...]:
    if len(factors) > 1:
        factors.sort(key=lambda x: render(x.operand if isinstance(x, Plain) else x))
    return tuple(factors)


@dataclass(frozen=True, eq=False)
class Group:
    family: Family
    form: Expr
    """The first template without its literals, to name the features by."""
    templates: dict[Pins, list[int]]
    """The numbers of the templates that make each choice of literals."""


def group_templates(templates: Sequence[Expr], label: Expr | None) -> list[Group]:
    """A template that does not read the label is conjoined with it, if there is one."""
    families: dict[tuple[Expr, ...], Family] = {}
    groups: dict[Family, Group] = {}
    for number, template in enumerate(templates):
        if label is not None and 0 not in template.label_offsets:
            template = And((*operands_of(template), Label(0, label)), span=template.span)
        factors: list[Expr] = []
        pins: list[tuple[Expr, Scalar]] = []
        form = _unpinned(template, factors, pins)
        if (family := families.get(tuple(factors))) is None:
            family = families[tuple(factors)] = Family.of(factors)
        if family not in groups:
            groups[family] = Group(family, form, {})
        if len(dict(pins)) == len(set(pins)):  # Otherwise one factor must equal two values.
            own = frozenset((part if part in factors else Plain(part), value) for part, value in pins)
            groups[family].templates.setdefault(own, []).append(number)
    return list(groups.values())
