"""Shifts. `lower(word[-1])` is computed as `lower(word)`, once for all offsets, and then moved."""

from functools import lru_cache

import numpy as np

from featurelang.language.expressions import (
    Call,
    Compare,
    Constant,
    Convert,
    Expr,
    Field,
    Marker,
    Match,
    Member,
    SetExpr,
)
from featurelang.language.signatures import Kind
from featurelang.runtime import Offsets
from featurelang.sparse import shift_codes
from featurelang.table import Column


def _passes_markers(expression: Expr) -> bool:
    """Whether, past an end, it is the marker, or false if it is a test."""
    if isinstance(expression, Field) or (isinstance(expression, Call) and expression.function.sequential):
        return True
    if isinstance(expression, Compare) and expression.operator == "=":
        return False
    varying = [child for child in expression.children if not _is_fixed(child)]
    return (
        isinstance(expression, Call | Convert | Member | Match | Compare)
        and bool(varying)
        and all(child.kind is not Kind.TEST and _passes_markers(child) for child in varying)
    )


def _is_fixed(node: Expr) -> bool:
    return isinstance(node, SetExpr) or (isinstance(node, Constant) and not isinstance(node.value, Marker))


def centred(expression: Expr) -> Expr:
    """At offset 0, if it reads just one. `frequency(word[-1])` learns from every word, the last ones too."""
    offsets = expression.input_offsets or expression.label_offsets
    return expression.shifted(-min(offsets)) if len(offsets) == 1 and 0 not in offsets else expression


def unshifted(expression: Expr) -> tuple[Expr, int]:
    """An expression and a shift that together give `expression`."""
    # By identity: an equal one from another spec may spell its label otherwise, and so name other states.
    return _unshifted(expression, id(expression))


@lru_cache(maxsize=4096)
def _unshifted(expression: Expr, _: int) -> tuple[Expr, int]:
    if len(expression.input_offsets) == 1 and not expression.label_offsets and _passes_markers(expression):
        (offset,) = expression.input_offsets
        if offset:
            return expression.shifted(-offset), offset
    return expression, 0


def shift_column(column: Column, starts: Offsets, by: int) -> Column:
    """Past an end, a bag has the marker as its one element, and amounts are 0."""
    if column.offsets is None and column.amounts is None:
        return Column(shift_codes(column.codes, starts, by), column.values)
    rows = shift_codes(np.arange(len(column), dtype=np.int32), starts, by)
    outside = rows < 0
    markers = rows[outside]
    rows[outside] = len(column) + np.arange(len(markers))
    offsets, amounts = column.offsets, column.amounts
    if offsets is not None:
        offsets = np.concatenate([offsets, offsets[-1] + 1 + np.arange(len(markers))])
    if amounts is not None:
        amounts = np.concatenate([amounts, np.zeros(len(markers))])
    return Column(np.concatenate([column.codes, markers]), column.values, offsets, amounts).take(rows)
