"""The data of CRFsuite: its files, and the feature dicts of python-crfsuite."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from featurelang.plugin import Example, LineReader, Request, Schema
from featurelang.runtime import DataError
from featurelang.table import (
    ATTRIBUTE,
    Chunk,
    Column,
    Source,
    Table,
    attribute_table,
    summed_attributes,
    without_zeros,
)

_WEIGHT_LINE = re.compile(r" *@weight(?::([^\t]*)| *(?:\t|$))")


class Crfsuite(LineReader):
    """CRFsuite's data: a label and a bag of attributes with their values. In Python, feature dicts."""

    schema = Schema(("label", ATTRIBUTE, "weight"), label="label", sequences=True)

    def parse(self, line: str, labelled: bool) -> list[Example]:
        label, *attributes = (cell.strip(" ") for cell in line.split("\t"))
        if _WEIGHT_LINE.match(label):
            return []
        if " " in label and not attributes:
            raise ValueError("tabs must part the label and the attributes, and this line has only spaces")
        return [
            {"label": re.sub(r"\\([:\\])", r"\1", label) or None, ATTRIBUTE: [x for x in attributes if x]}
        ]

    def format(self, line: str, labels: Sequence[str]) -> str:
        return "\t".join([re.sub(r"[:\\]", r"\\\g<0>", labels[0]), *line.split("\t", 1)[1:]])

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        whole = request.whole_sequences or "weight" in (request.fields or ())  # A sequence has one weight.
        return super().tables(source, replace(request, whole_sequences=whole))

    def chunk_table(self, chunk: Chunk, request: Request) -> Table:
        table = super().chunk_table(chunk, request)
        columns = {name: _valued(x) if name == ATTRIBUTE else x for name, x in table.columns.items()}
        if request.fields is None or "weight" in request.fields:
            columns["weight"] = Column.of(_weights(chunk))
        elif request.labelled and request.training and b"@weight" in chunk.data:
            for row in [row for row, weight in enumerate(_weights(chunk)) if weight not in ("1", "1.0")][:1]:
                message = "@weight gives this sequence a weight, which the spec would ignore"
                raise DataError(message, table.locate(row), "Add this line to the spec: weight: weight")
        return replace(table, columns=columns)

    def table_of(self, data: Any, request: Request) -> Table:
        table = attribute_table(data, request.labelled, request.whole_sequences, request.attributes)
        return next(self.limited([table], request))


def _weights(chunk: Chunk) -> list[str]:
    """For each example, what an @weight line anywhere in its sequence states, or else 1."""
    weights: list[str] = []
    weight, size = "1", 0
    for line in chunk.data.decode().split("\n"):
        if stated := _WEIGHT_LINE.match(line):
            weight = (stated[1] or "1").strip()
        elif line.strip(" \t"):
            size += 1
        else:
            weights += [weight] * size
            weight, size = "1", 0
    return weights


def _name_and_value(attribute: str) -> tuple[str, float]:
    name, value = attribute, 1.0
    if found := re.fullmatch(r"((?:[^\\:]|\\.)*):(.*)", attribute):
        with suppress(ValueError):
            if math.isfinite(number := float(found[2] or 1)):
                name, value = found[1], number
    return re.sub(r"\\([:\\])", r"\1", name), value


def _valued(written: Column) -> Column:
    """Reads name:0.5 as the name with that value. A bare name has 1, and repeats add up."""
    pairs = list(map(_name_and_value, written.values))
    names = written.with_values(name for name, _ in pairs)
    amounts = np.array([value for _, value in pairs])[written.codes]
    return without_zeros(summed_attributes(names.codes, names.values, np.array(names.offsets), amounts))
