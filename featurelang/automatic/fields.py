"""What each field of a table holds, which of them is the label, and which give it away."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from featurelang.automatic.formats import LABEL_NAME, UNSPACED, mostly
from featurelang.language import render_field
from featurelang.plugin import FieldOutline
from featurelang.plugin.bases.user_data import NO_NUMBER
from featurelang.runtime import Array, DataError
from featurelang.table import Column, Table

_ROWS_SAMPLED = 2000
_MOST_CATEGORIES = 150
_FEWEST_NUMBERS = 8
_FEWEST_ROWS = 20
"""With fewer, any field may differ on every row, or fit the labels, by chance."""
_PLAIN_NUMBER = r"[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?"
_GROUPED_NUMBER = r"[-+]?(?:\d+,\d+|\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d{1,3}(?:\.\d{3})+,\d+)"
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]+,(\d\d?|\d{4,})")
_AMOUNT = re.compile(r"-?[$£€¥]-?\d+(,\d{3})*(\.\d\d?)?|-?\d+(\.\d+)? ?%")
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)([T ]\d\d?:\d\d.*)?")
_TOKEN_NAME = re.compile(r"(?i)(word|token|form|char)s?")
_SEQUENCE_NAME = re.compile(r"(?i)sent|seq|doc|utter|id$")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|uuid|guid|key|hash)$|^unnamed)|[a-z](Id|ID)$")


def described(name: str, column: Column, decimal_commas: bool) -> FieldOutline:
    """`name` is as a template writes it."""
    rows = np.random.default_rng(0).permutation(len(column))[:_ROWS_SAMPLED]
    sample = [str(value) for value in column.take(rows).decode() if value is not None] or [""]
    joined = "\n".join(value[:1000] for value in sample)
    found = FieldOutline(
        name,
        "category",
        sum(map(len, sample)) / len(sample),
        cased=joined.lower() != joined != joined.upper(),
        spaced=4 * len(UNSPACED.findall(joined)) < len(joined) or not joined,
    )
    number = re.compile(f"{_PLAIN_NUMBER}|{_GROUPED_NUMBER}" if decimal_commas else _PLAIN_NUMBER)
    numeric = sum(value in NO_NUMBER or bool(number.fullmatch(value)) for value in sample) / len(sample)
    variety, repeats = len(column.values), 2 * len(set(sample)) <= len(sample)
    if column.offsets is not None:
        is_vector = numeric == 1 and len(set(np.diff(column.offsets).tolist()) - {1}) == 1 and "." in joined
        return replace(found, kind="vector" if is_vector else "list")
    if numeric >= 0.9 and (variety > _FEWEST_NUMBERS or not repeats):
        if not all(value in NO_NUMBER or number.fullmatch(value) for value in column.values):
            if any(_DECIMAL_COMMA.fullmatch(value) for value in sample):
                name = f'replace(replace({name}, "[.]", ""), ",", ".")'
            elif "," in joined:
                name = f'replace({name}, ",", "")'
            found = replace(found, name=_bare_number(name))
        return replace(found, kind="number")
    if variety > _FEWEST_NUMBERS and mostly(sample, _AMOUNT.fullmatch, 0.9):
        return replace(found, kind="number", name=_bare_number(f'replace({found.name}, "[$£€¥%, ]", "")'))
    if variety > _FEWEST_NUMBERS and mostly(sample, _DATE.fullmatch, 0.9):
        return replace(found, kind="date")
    if variety <= _MOST_CATEGORIES and repeats and found.characters < 40 and 10 * variety <= len(column):
        return found
    lengths = [len(value.split()) if found.spaced else len(value) / 2 for value in sample]
    if np.mean(lengths) >= (3 if repeats else 1.5):
        return replace(found, kind="text")
    return found if repeats and variety <= _MOST_CATEGORIES else replace(found, kind="token")


def _bare_number(text: str) -> str:
    """Anything else, such as ?, is then missing."""
    return f'extract({text}, "^-?\\d+(?:\\.\\d+)?$")'


def is_identifier(name: str, column: Column, outline: FieldOutline, is_first: bool) -> bool:
    """It names or numbers the rows, and says nothing of new ones."""
    if column.offsets is not None or outline.kind in ("text", "category", "date"):
        return False
    if _ID_NAME.search(name):
        return 2 * len(column.values) > len(column)
    if len(column) < _FEWEST_ROWS or 2 * len(column.values) <= len(column):
        return False
    values, all_differ = list(map(str, column.values[:_ROWS_SAMPLED])), len(column.values) == len(column)
    if outline.kind == "token":
        return all_differ and sum(any(map(str.isdecimal, x)) for x in values) > 0.9 * len(values)
    if not all(map(str.isdecimal, values)):
        return False
    numbers = _numbers(column)
    rising = np.mean(np.diff(numbers) >= 0) > 0.99
    return bool((rising and is_first) or (all_differ and np.ptp(numbers) < 2 * len(column)))


def _numbers(column: Column) -> Array:
    number = re.compile(_PLAIN_NUMBER)
    values = [float(value) if number.fullmatch(value) else np.nan for value in column.values]
    return np.asarray(np.array([*values, np.nan])[np.maximum(column.codes, -1)])


def gives_away(column: Column, outline: FieldOutline, labels: Column) -> bool:
    """Whether the field alone makes under a hundredth of the errors of guessing the commonest label."""
    if column.offsets is not None or labels.offsets is not None:
        return False
    known = labels.codes >= 0
    true = labels.codes[known]
    allowed = (len(true) - np.bincount(true).max(initial=0)) / 100
    if 100 * allowed < _FEWEST_ROWS / 2 or len(true) < _FEWEST_ROWS:
        return False
    if outline.kind == "number":
        ranks = np.unique(_numbers(column)[known], return_inverse=True)[1]
        shuffled = np.random.default_rng(0).permutation(
            len(true)
        )  # Ties must not keep a sorted file's order.
        changes = np.count_nonzero(np.diff(true[np.lexsort((shuffled, ranks))]))
        if changes < len(np.unique(true)) + allowed:
            return True
    views = [column.presence()] if outline.kind == "text" else [column.presence(), column.codes]
    return any(_errors(codes[known], true) <= allowed for codes in views)


def _errors(values: Array, true: Array) -> int:
    """Of guessing each value's commonest label. A value that occurs once teaches nothing, and is an error."""
    width = int(true.max()) + 1
    pairs, counts = np.unique((values.astype(np.int64) + 1) * width + true, return_counts=True)
    commonest = np.zeros(int(values.max()) + 2, np.int64)
    np.maximum.at(commonest, pairs // width, counts)
    return len(true) - int(commonest[commonest > 1].sum())


def label_field(table: Table, outlines: dict[str, FieldOutline]) -> str:
    """The one field that is named like a label or, failing that, the only one that could be it."""

    def could_be(name: str) -> bool:
        column, kinds = table.columns[name], ("category", "token", "list", *["number"] * (name in named))
        repeats = len(column.values) < len(column.codes) * (0.5 if len(column) >= _FEWEST_ROWS else 1)
        return repeats and outlines[name].kind in kinds and len(column.values) > 1

    if not outlines:
        raise DataError("the data has no fields")
    named = list(filter(LABEL_NAME.fullmatch, outlines))
    possible = list(filter(could_be, outlines))
    if len(named) == 1 and (named[0] in possible or not possible or named[0].lower() in ("label", "labels")):
        return named[0]
    if len(possible) == 1 and not named and len(outlines) > 1:
        return possible[0]
    likeliest = ([x for x in named if x in possible] or named or possible or list(outlines))[-1]
    example = f"--set 'label: {render_field(likeliest)}'"
    hint = f"Name it, as with {example}. The fields are: {listed(outlines)}."
    raise DataError("it is not clear which field is the label", hint=hint)


def label_separator(column: Column) -> str | None:
    """The mark between several labels in a cell, known by a label that stands now first and now later."""
    for mark in "|;," if column.offsets is None else "":
        cells = [[part.strip() for part in str(value).split(mark)] for value in column.values]
        first, later = {cell[0] for cell in cells}, {part for cell in cells for part in cell[1:]}
        if 2 * len(first & later) > len(later) > 1 and len(first | later) < len(cells):
            return mark
    return None


def require_repeats(name: str, labels: Column) -> None:
    if labels.offsets is None and len(labels) >= _FEWEST_ROWS and len(labels.values) > 0.9 * len(labels):
        raise DataError(
            f"the label {name} has {len(labels.values):,} different values in {len(labels):,} examples",
            hint="A model chooses among labels that recur. It does not predict amounts or free text.",
        )


def sequence_field(table: Table) -> str | None:
    """In a table with a row for each word, the field that numbers the sentences."""
    if not any(_TOKEN_NAME.fullmatch(name) and x.offsets is None for name, x in table.columns.items()):
        return None
    runs: dict[str, int] = {}
    for name, column in table.columns.items():
        if column.offsets is None and not LABEL_NAME.fullmatch(name) and _SEQUENCE_NAME.search(name):
            count = int(np.count_nonzero(np.diff(column.codes[column.codes >= 0]))) + 1
            runs |= {name: count} if count == len(column.values) and 1 < count <= table.size / 2 else {}
    return max(runs, key=runs.__getitem__, default=None)


def listed(names: Iterable[str], most: int = 20) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
