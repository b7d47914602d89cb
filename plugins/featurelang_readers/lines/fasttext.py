"""The training files of fastText."""

import re
from collections.abc import Sequence

from featurelang.plugin import Example, LineReader, Schema


class FastText(LineReader):
    """fastText's lines: label, from each word that starts with __label__, and text, from the rest."""

    schema = Schema(("label", "text"), label="label")

    def __init__(
        self, *, prefix: str = "__label__", limit: int | None = None, encoding: str = "utf-8"
    ) -> None:
        super().__init__(limit=limit, encoding=encoding)
        if not prefix:
            raise ValueError("the prefix of a label cannot be empty")
        self._prefix = prefix
        self._label = re.compile(rf"(?<![^ \t]){re.escape(prefix)}([^ \t]*)[ \t]*")

    def parse(self, line: str, labelled: bool) -> list[Example]:
        parts = self._label.split(line)
        labels, text = list(dict.fromkeys(parts[1::2])), "".join(parts[::2]).strip(" \t")
        if "" in labels:
            raise ValueError(f"a label must follow {self._prefix} with no space between")
        return [{"label": label, "text": text} for label in (labels if labelled else labels[:1]) or [None]]

    def format(self, line: str, labels: Sequence[str]) -> str:
        return f"{self._prefix}{labels[0]} {line}"
