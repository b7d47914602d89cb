"""Warning of training labels that are probably not what the user meant."""

import unicodedata
from collections.abc import Iterable, Sequence

from featurelang.language import Expr, Field, render
from featurelang.runtime import warn
from featurelang.table import Table

_MOST_WARNINGS = 5


def warn_of_similar_labels(labels: Iterable[str]) -> None:
    """Warns of labels that differ only in letter case or trailing punctuation. Not for running text."""
    spellings: dict[str, list[str]] = {}
    for label in labels:
        # Only sentence punctuation: `PRP$`, `C#` and `A-` are labels of their own.
        stem = unicodedata.normalize("NFKC", label).strip().rstrip(".,;:!?。、 ")
        spellings.setdefault(stem.casefold() if stem[-1:].isalnum() else label, []).append(label)
    for alike in [group for group in spellings.values() if len(group) > 1][:_MOST_WARNINGS]:
        message = f"the labels {' and '.join(map(repr, alike))} differ only in letter case or punctuation"
        warn(message, hint="They are learnt as different labels. If they are one, spell it one way.")


def warn_of_joined_labels(label: Expr, labels: Sequence[str], table: Table) -> None:
    """Cells such as `a,b` would be learnt as one label each."""
    if isinstance(label, Field) and table.size and table.columns[label.name].offsets is None:
        for mark in [mark for mark in ",;| " if any(mark in name for name in labels)][:1]:
            message = f"{render(label)} holds no lists, so each example has one label"
            warn(
                message, label.span, f'To cut it into several, write label: split({render(label)}, "{mark}").'
            )
