"""The data files of CRFsuite."""

import re
from collections.abc import Sequence

from featurelang.plugin import Example, LineReader, Schema


class Crfsuite(LineReader):
    """CRFsuite's data: a label and a bag of attributes on each line. Use it as valued(attributes)."""

    schema = Schema(("label", "attributes"), label="label", sequences=True)

    def parse(self, line: str, labelled: bool) -> list[Example]:
        label, *attributes = (cell.strip(" ") for cell in line.split("\t"))
        if label.startswith("@weight"):
            raise ValueError("the weights of sequences, which @weight declares, are not supported")
        if " " in label and not attributes:
            raise ValueError("tabs must part the label and the attributes, and this line has only spaces")
        return [
            {"label": re.sub(r"\\([:\\])", r"\1", label) or None, "attributes": [x for x in attributes if x]}
        ]

    def format(self, line: str, labels: Sequence[str]) -> str:
        return "\t".join([re.sub(r"[:\\]", r"\\\g<0>", labels[0]), *line.split("\t", 1)[1:]])
