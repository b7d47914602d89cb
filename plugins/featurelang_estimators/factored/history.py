"""Templates over earlier words as templates over an input, so that no table lists every possible history."""

import numpy as np

from featurelang.language import Call, Compare, Expr, Label, Spec, Template, fields_of, render
from featurelang.runtime import Offsets, SpecError
from featurelang.table import Column, Table


def as_input(expression: Expr) -> Expr:
    if isinstance(expression, Label) and expression.offset:
        return expression.source.shifted(expression.offset)
    return expression.map_children(as_input)


def event_table(spec: Spec, events: Column, starts: Offsets) -> Table:
    """For the sequences that had `starts` before each got its end."""
    return Table(dict.fromkeys(fields_of(spec.label), events), len(events), starts + np.arange(len(starts)))


def split_templates(spec: Spec) -> tuple[list[Template], list[Expr]]:
    """The templates that read only the history, and those such as `word = word[-3]`. Others are refused."""
    assert spec.label is not None
    contexts, copies = [], []
    for template in spec.templates:
        whole = template.expression
        for node in whole.walk():
            if isinstance(node, Call) and node.function.sequential:
                message = f"{node.function.name} reads the whole line, of which only the start is known"
                raise SpecError(message, template.span)
        if 0 not in whole.label_offsets:
            contexts.append(template)
        elif _is_copy(whole):
            copies.append(whole)
        else:
            example = render(Compare("=", Label(0, spec.label), Label(-3, spec.label)))
            hint = "model: maxent takes any template, for a small vocabulary."
            raise SpecError(f"this model reads the next word only as in {example}", template.span, hint)
    return contexts, list(dict.fromkeys(copies))


def _is_copy(template: Expr) -> bool:
    is_equation = isinstance(template, Compare) and template.operator == "="
    return (
        is_equation and len(template.label_offsets) == 2 and all(type(x) is Label for x in template.children)
    )
