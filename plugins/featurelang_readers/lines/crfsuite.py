"""The data of CRFsuite: its files, and the feature dicts of python-crfsuite."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from featurelang.plugin import Example, LineReader, Request, Schema
from featurelang.runtime import owners_of
from featurelang.table import ATTRIBUTE, Column, Source, Table, attribute_table, without_zeros


class Crfsuite(LineReader):
    """CRFsuite's data: a label and a bag of attributes with their values. In Python, feature dicts."""

    schema = Schema(("label", ATTRIBUTE), label="label", sequences=True)

    def parse(self, line: str, labelled: bool) -> list[Example]:
        label, *attributes = (cell.strip(" ") for cell in line.split("\t"))
        if label.startswith("@weight"):
            raise ValueError("the weights of sequences, which @weight declares, are not supported")
        if " " in label and not attributes:
            raise ValueError("tabs must part the label and the attributes, and this line has only spaces")
        return [
            {"label": re.sub(r"\\([:\\])", r"\1", label) or None, ATTRIBUTE: [x for x in attributes if x]}
        ]

    def format(self, line: str, labels: Sequence[str]) -> str:
        return "\t".join([re.sub(r"[:\\]", r"\\\g<0>", labels[0]), *line.split("\t", 1)[1:]])

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        for table in super().tables(source, request):
            columns = {name: _valued(x) if name == ATTRIBUTE else x for name, x in table.columns.items()}
            yield replace(table, columns=columns)

    def table_of(self, data: Any, request: Request) -> Table:
        return next(self.limited([attribute_table(data, request.labelled, request.whole_sequences)], request))


def _name_and_value(attribute: str) -> tuple[str, float]:
    name, value = attribute, 1.0
    if found := re.fullmatch(r"((?:[^\\:]|\\.)*):(.*)", attribute):
        with suppress(ValueError):
            if math.isfinite(number := float(found[2] or 1)):
                name, value = found[1], number
    return re.sub(r"\\([:\\])", r"\1", name), value


def _valued(written: Column) -> Column:
    """Reads name:0.5 as the name with that value. A bare name has 1, and repeats add up."""
    assert written.offsets is not None
    pairs = list(map(_name_and_value, written.values))
    names = written.with_values(name for name, _ in pairs)
    keys = owners_of(written.offsets).astype(np.int64) * len(names.values) + names.codes
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    amounts = np.zeros(len(keys))
    amounts[firsts] = np.bincount(groups, np.array([value for _, value in pairs])[written.codes])
    return without_zeros(replace(names, amounts=amounts))
