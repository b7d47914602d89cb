"""Spec text to a checked spec: syntax, types and diagnostics. No numerics."""

from featurelang.language.checker import check, named_files
from featurelang.language.crfpp import convert_crfpp
from featurelang.language.document import Document, parse
from featurelang.language.expressions import (
    And,
    Call,
    Compare,
    Constant,
    Expr,
    Field,
    Label,
    Marker,
    Or,
    conjunction_of,
    fields_of,
    operands_of,
)
from featurelang.language.literals import render_field, render_label_value, render_literal
from featurelang.language.rendering import render
from featurelang.language.signatures import Kind, Parameter, Signature
from featurelang.language.spec import Spec, Template
from featurelang.language.syntax import (
    SETTINGS,
    ConstraintStatement,
    Definition,
    Node,
    Setting,
    Statement,
    TemplateStatement,
)
from featurelang.language.tokens import comma_separated, is_incomplete

__all__: list[str] = []  # All of it is internal.
