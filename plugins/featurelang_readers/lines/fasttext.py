"""The training files of fastText."""

import re
from collections.abc import Sequence

from featurelang.plugin import Example, LabelList, LineReader, Schema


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
        labels, text = self._parts(line)
        examples: list[Example] = [{"label": x, "text": text} for x in (labels if labelled else labels[:1])]
        return examples or [{"label": None, "text": text}]

    def parse_lists(self, line: str, labelled: bool) -> list[Example]:
        labels, text = self._parts(line)
        return [{"label": labels if labels or labelled else None, "text": text}]

    def format(self, line: str, labels: Sequence[str]) -> str:
        members = labels[0].members if isinstance(labels[0], LabelList) else labels[:1]
        return "".join(f"{self._prefix}{label} " for label in members) + line

    def _parts(self, line: str) -> tuple[list[str], str]:
        parts = self._label.split(line)
        if "" in parts[1::2]:
            raise ValueError(f"a label must follow {self._prefix} with no space between")
        return list(dict.fromkeys(parts[1::2])), "".join(parts[::2]).strip(" \t")
