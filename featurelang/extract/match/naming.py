"""Features as expressions that parse back to just themselves."""

import os
import re
from itertools import repeat

import numpy as np

from featurelang.extract.families import has_values, pinned
from featurelang.extract.match.blocks import Block
from featurelang.language import render, render_label_value, render_literal
from featurelang.language.expressions import Constant, Expr, Label
from featurelang.runtime import Array
from featurelang.sparse import index_rows
from featurelang.table import Column


def feature_names(block: Block, weights: Array, with_label: bool = True) -> list[str]:
    """Without the label, a name is that of the template that gives the weight and its siblings."""
    columns = {part: column for part, column in block.columns(weights).items() if has_values(part)}
    left_out: dict[Expr, Expr | None] = {}
    if not with_label:
        left_out = {part: None for part in columns if part == Label(0, part)}
        columns = {part: column for part, column in columns.items() if part not in block.side.outcomes.parts}
    # Render once with a stand-in for each value, then fill those in for every weight.
    slot = f"slot{os.urandom(8).hex()}n"
    form = pinned(block.form, {part: Constant(f"{slot}{n}") for n, part in enumerate(columns)} | left_out)
    pieces = re.split(rf'"?{slot}(\d+)"?', "bias" if form is None else render(form))
    if len(pieces) == 1:
        return pieces * len(weights)
    listed, places = list(columns.items()), None
    if not with_label:  # Siblings share a name, so it is spelt once.
        places, keys = index_rows(
            np.array([np.where(x.codes < 0, ~x.codes + len(x.values), x.codes) for _, x in listed], np.int32)
        )
        samples = np.empty(len(keys), np.int64)
        samples[places] = np.arange(len(places))
        listed = [(part, column.take(samples)) for part, column in listed]
    spelled = [_spelled(column, isinstance(part, Label)) for part, column in listed]
    runs = [
        spelled[int(piece)] if number % 2 else repeat(piece) for number, piece in enumerate(pieces) if piece
    ]
    names = list(map("".join, zip(*runs, strict=False)))
    return names if places is None else np.array(names, object)[places].tolist()


def _spelled(column: Column, is_label: bool) -> list[str]:
    codes, inverse = np.unique(column.codes, return_inverse=True)
    spellings = [
        render_label_value(value) if is_label and isinstance(value, str) else render_literal(value)
        for value in Column(codes, column.values).decode()
        if value is not None
    ]
    spelled: list[str] = np.array(spellings, object)[inverse].tolist()
    return spelled
