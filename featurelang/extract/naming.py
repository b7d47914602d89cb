"""Features as expressions that parse back to just themselves."""

import re
import secrets

import numpy as np

from featurelang.extract.blocks import Block
from featurelang.extract.families import has_values, pinned
from featurelang.language import render, render_label_value, render_literal
from featurelang.language.expressions import Constant, Expr, Label
from featurelang.runtime import Array
from featurelang.table import Column


def feature_names(block: Block, weights: Array, with_label: bool = True) -> list[str]:
    """Without the label, a name is that of the template that gives the weight and its siblings."""
    columns = {part: column for part, column in block.columns(weights).items() if has_values(part)}
    left_out: dict[Expr, Expr | None] = {}
    if not with_label:
        left_out = {part: None for part in columns if part == Label(0, part)}
        columns = {part: column for part, column in columns.items() if part not in block.side.outcomes.parts}
    # Render once with a stand-in for each value, then fill those in for every weight.
    slot = f"slot{secrets.token_hex(8)}n"
    form = pinned(block.form, {part: Constant(f"{slot}{n}") for n, part in enumerate(columns)} | left_out)
    text = "bias" if form is None else render(form).replace("{", "{{").replace("}", "}}")
    layout = re.sub(rf'"?{slot}(\d+)"?', r"{\1}", text)
    spelled = [_spelled(column, isinstance(part, Label)) for part, column in columns.items()]
    return list(map(layout.format, *spelled)) if spelled else [layout.format()] * len(weights)


def _spelled(column: Column, is_label: bool) -> list[str]:
    codes, inverse = np.unique(column.codes, return_inverse=True)
    spellings = [
        render_label_value(value) if is_label and isinstance(value, str) else render_literal(value)
        for value in Column(codes, column.values).decode()
        if value is not None
    ]
    return list(map(spellings.__getitem__, inverse.tolist()))
