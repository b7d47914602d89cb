"""A document to a checked spec: the settings that hold expressions, and the rules for whole templates."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from featurelang.language import operators
from featurelang.language.callees import Callees
from featurelang.language.constraints import template_or_constraint
from featurelang.language.document import Document, parse
from featurelang.language.expansion import Expander
from featurelang.language.expressions import (
    Call,
    Compare,
    Constant,
    Expr,
    Field,
    FileSet,
    Label,
    LearntSet,
    Member,
    WrittenSet,
    fields_of,
    walk,
)
from featurelang.language.limits import check_shift
from featurelang.language.literals import quote, render_field, render_label_value
from featurelang.language.rendering import render
from featurelang.language.signatures import Kind, Signature
from featurelang.language.sizes import Sizes
from featurelang.language.spec import Constraint, Spec, Template
from featurelang.language.syntax import ConstraintStatement, Node, Setting, TemplateStatement
from featurelang.runtime import SourceText, Span, SpecError, collector_paused, nearest

Domain = dict[str, tuple[str, ...]]


@collector_paused()
def check(
    document: Document,
    signatures: Mapping[str, Signature],
    *,
    folder: Path,
    fields: Sequence[str] | None = None,
    label_values: Collection[str] | None = None,
    default_label: str | None = None,
    sequences: bool | None = None,
    is_text: bool = False,
) -> Spec:
    """Checks a spec against what is known of the data. None is not known yet. It reads no file."""
    settings = document.settings
    callees = Callees(signatures, document.definitions)
    sizes = Sizes(callees)
    statements = [s for s in document.statements if isinstance(s, TemplateStatement | ConstraintStatement)]
    if "p" not in signatures and "p" not in document.definitions:
        statements = [
            template_or_constraint(s.body, s.span, ("p", "P")) if isinstance(s, TemplateStatement) else s
            for s in statements
        ]
    sizes.check([statement.body for statement in statements])
    sizes.check([settings[key].value for key in ("label", "weight", "domain") if key in settings])

    unlabelled = Expander(callees, None if fields is None else dict.fromkeys(fields), sequences=sequences)
    domain = _domain(settings["domain"], unlabelled) if "domain" in settings else None
    known = unlabelled.fields if fields is not None else domain
    for name, definition in document.definitions.items():
        if name in (known or ()):
            raise SpecError(
                f"{name} is already a field", definition.span, "Give the definition another name."
            )
    label = None if default_label is None else Field(default_label)
    source = _label(settings["label"], unlabelled) if "label" in settings else label
    weight = _weight(settings["weight"], unlabelled) if "weight" in settings else None

    values = None if label_values is None else dict.fromkeys(label_values)
    scope = _Scope(
        Expander(callees, known, source, values, sequences, is_text), sizes, domain or {}, fields_of(source)
    )
    reads = _Reads(dict.fromkeys([*scope.label_fields, *fields_of(weight), *scope.domain]))
    reads.sequential = weight is not None and any(map(_reads_sequence, weight.walk()))
    templates, constraints = [], []
    scope.expander.repeated = {}
    for statement in statements:
        if isinstance(statement, TemplateStatement):
            templates += [Template(one, statement.span) for one in scope.templates(statement.body, reads)]
        else:
            constraints += scope.constraints(statement, reads)
    scope.expander.repeated = None
    _check_unused_definitions(scope, unlabelled)
    return Spec(
        source=document.source,
        folder=folder,
        label=source,
        weight=weight,
        domain=domain,
        templates=tuple(templates),
        constraints=tuple(constraints),
        fields=tuple(reads.fields),
        sequential=reads.sequential,
        expressions=scope,
    )


def named_files(spec: Spec) -> list[tuple[str, Span]]:
    """Each file that the spec's expressions name, as written, and where it is first named."""
    files: dict[str, Span] = {}
    for node in spec.nodes:
        if isinstance(node, FileSet) and node.span:
            files.setdefault(node.file, node.span)
        elif isinstance(node, Call):
            for parameter, given in node.bound_arguments:
                span = given.span or node.span
                if parameter.option is Path and isinstance(given, Constant) and given.value and span:
                    files.setdefault(str(given.value), span)
    return list(files.items())


def _reads_sequence(node: Expr) -> bool:
    if isinstance(node, Call):
        return node.function.sequential
    return isinstance(node, Field | Label) and node.offset != 0


@dataclass
class _Reads:
    """What the expressions so far read."""

    fields: dict[str, None]
    sequential: bool = False


@dataclass(frozen=True)
class _Scope:
    expander: Expander
    sizes: Sizes
    domain: Domain
    label_fields: tuple[str, ...]

    def __call__(self, text: str) -> tuple[Expr, ...]:
        document = parse(SourceText("<expression>", text))
        bodies = []
        for statement in document.statements:
            if not isinstance(statement, TemplateStatement):
                raise SpecError("an expression is needed here", statement.span)
            bodies.append(statement.body)
        if not bodies:
            raise SpecError("an expression is needed, but none is given")
        self.sizes.check(bodies)
        return tuple(one for body in bodies for one in self.templates(body, _Reads({})))

    def templates(self, body: Node, reads: _Reads) -> list[Expr]:
        found = [operators.factor(one, body.span) for one in self.expander.expand(body, {})]
        self._inspect(found, body.span, reads)
        return found

    def constraints(self, statement: ConstraintStatement, reads: _Reads) -> list[Constraint]:
        choices = [self._terms(part, statement.measure, reads) for part in statement.body.parts]
        return [Constraint(one[0], statement.target, statement.span, one[1:]) for one in product(*choices)]

    def _terms(self, inside: Node, measure: str, reads: _Reads) -> list[Expr]:
        """Under `E`, a test counts as 0 or 1."""
        span, found = inside.span, []
        for one in self.expander.expand(inside, {}):
            if measure == "P":
                one = operators.plain_test(one, span)
            elif not operators.factor(one, span).valued and one.kind is not Kind.TEST:
                one = operators.converted(one, Kind.NUMBER, span)
            found.append(one)
        self._inspect(found, span, reads)
        return found

    def _inspect(self, expressions: list[Expr], span: Span, reads: _Reads) -> None:
        """Applies the rules that hold only once every shift is in place."""
        for node in walk(expressions):
            if isinstance(node, Field | Label | Call):
                check_shift(node.offset, span)
                reads.sequential = reads.sequential or _reads_sequence(node)
            if isinstance(node, Field):
                reads.fields[node.name] = None
                if node.name in self.label_fields and self.expander.label:
                    message = f"this reads {render_field(node.name)}, which the label is made from"
                    hint = f"It is unknown when predicting. Read the label as {render(self.expander.label)}."
                    raise SpecError(message, node.span, hint)
            elif isinstance(node, Label) and node.offset > 0:
                message = f"{render(node)} is the label of a later example, which is not known yet"
                raise SpecError(message, span, f"The history is {render(replace(node, offset=-1))}.")
            elif isinstance(node, Compare) and node.operator == "=" and isinstance(node.right, Constant):
                self._check_values(node.left, [node.right.value], node.right.span)
            elif isinstance(node, Member) and isinstance(node.members, WrittenSet):
                self._check_values(node.operand, node.members.values, node.members.span)

    def _check_values(self, operand: Expr, values: Iterable[object], span: Span | None) -> None:
        if isinstance(operand, Label):
            known, absence = self.expander.label_values, "the label is never {} in the data"
        elif isinstance(operand, Field):
            known, absence = self.domain.get(operand.name), "{} is not in this field's domain"
        else:
            return
        if known is None:
            return
        for value in values:
            if isinstance(value, str) and value not in known:
                raise SpecError(
                    absence.format(quote(value)), span, nearest(value, map(render_label_value, known))
                )


def _check_unused_definitions(scope: _Scope, unlabelled: Expander) -> None:
    """Finds their type errors. The data need not have their fields, since nothing reads them."""
    used = {*scope.expander.expanded, *unlabelled.expanded}
    definitions = unlabelled.callees.definitions.values()
    unused = [one for one in definitions if not one.parameters and one.name not in used]
    scope.sizes.check([definition.body for definition in unused])
    lenient = replace(scope.expander, fields=None, sequences=None)
    for definition in unused:
        lenient.definition(definition)


def _only(setting: Setting, expander: Expander) -> Expr:
    first, *others = expander.expand(setting.value, {})
    if others:
        raise SpecError(f"there is only one {setting.key}, so it cannot hold a range", setting.value.span)
    return operators.factor(first, setting.value.span)


def _label(setting: Setting, expander: Expander) -> Expr:
    label, span = _only(setting, expander), setting.value.span
    if not isinstance(label, Field | Call) or label.valued or label.kind is not Kind.TEXT:
        hint = "text(…) turns a test into yes or no, and concat(…) joins fields or numbers into text."
        raise SpecError("the label must be text", span, hint)
    if label.input_offsets != {0} or any(map(_reads_sequence, label.walk())):
        raise SpecError("the label must be read from the fields of its own example, with no shift", span)
    _refuse_learning(label, setting)
    return label


def _weight(setting: Setting, expander: Expander) -> Expr:
    weight = operators.converted(_only(setting, expander), Kind.NUMBER, setting.value.span)
    _refuse_learning(weight, setting)
    return weight


def _refuse_learning(expression: Expr, setting: Setting) -> None:
    for node in expression.walk():
        if isinstance(node, LearntSet) or (isinstance(node, Call) and node.function.learnt):
            raise SpecError(f"the {setting.key} cannot depend on what is learnt from the data", node.span)


def _domain(setting: Setting, expander: Expander) -> Domain:
    value = setting.value
    while value.form == "group":
        value = value.parts[0]
    # Values may share their names with fields here, since nothing else could be meant.
    literal = Expander(expander.callees)
    domain: Domain = {}
    for part in value.parts if value.form == "conjunction" else (value,):
        name = values = None
        if part.form == "comparison" and part.text == "in":
            name, values = expander.expand(part.parts[0], {})[0], literal.expand(part.parts[1], {})[0]
        if not isinstance(name, Field) or name.offset or not isinstance(values, WrittenSet):
            hint = "Write domain: x in {a, b} & y in {1, 2, 3}."
            raise SpecError("a domain lists the values of each field", part.span, hint)
        if name.name in domain:
            raise SpecError(f"the domain lists {render_field(name.name)} twice", part.span)
        if not values.values:
            raise SpecError("a field needs at least one value", part.span)
        domain[name.name] = tuple(map(str, values.values))
    return domain
