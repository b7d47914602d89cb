"""Noticing sentences where a tagger expects tokens."""

from collections.abc import Sequence

from featurelang.model.known_values import KnownValues
from featurelang.runtime import DataError, warn
from featurelang.table import Table

_SPLIT_IT = "Give the tokens of a sentence as a list, such as text.split()."
_NO_LABEL = ("_", "-", "?")


def check_last_column(
    data: object, table: Table, label: str | None, labels: Sequence[str], known: KnownValues
) -> None:
    """`table` is how `data` was read, to be tagged with these `labels`."""
    if isinstance(data, str) and table.size == 1 and _starts_with_a_value(data, table):
        features = [value for name in table.field_names[1:] for value in known.common.get(name, ())]
        _refuse_sentence_as_line(data.strip(), [*labels, *features])
    if label and label in table.columns and (isinstance(data, str) or table.single):
        given = known.respelt(Table({label: table.columns[label]}, table.size)).columns[label].values
        if not given or not set(labels).isdisjoint(given) or (len(given) == 1 and table.size > 1):
            return  # One value on every row holds the label's place.
        are_tokens = any(not set(values).isdisjoint(given) for values in known.common.values())
        message = (
            f"the model has no label {' or '.join(map(repr, given[:2]))}, which stands in a label's place"
        )
        if len(given) == 1 and (given[0] in _NO_LABEL or not are_tokens):
            return
        if are_tokens or (isinstance(data, str) and "\t" not in data):
            raise DataError(message, table.locate(0), f"{_SPLIT_IT} If you meant labels, leave them out.")
        warn(message, table.locate(0), f"A label gets no answer. {_SPLIT_IT}")


def _starts_with_a_value(text: str, table: Table) -> bool:
    """Whether spaces part its fields, as they do not in JSON."""
    return any(word in column.values for word in text.split()[:1] for column in table.columns.values())


def _refuse_sentence_as_line(line: str, last_values: Sequence[str]) -> None:
    """A str is a column file, so a line is one token, and its last word that token's label or feature."""
    words = line.split()
    if (
        len(words) > 1
        and "\n" not in line
        and "\t" not in line
        and words[-1] not in (*last_values, *_NO_LABEL)
    ):
        message = f"a str is read as a file with a token on each line, so {line[:60]!r} would be one token"
        raise DataError(message, hint=_SPLIT_IT)


def refuse_sentences_as_tokens(data: object, table: Table, inputs: Sequence[str], known: KnownValues) -> None:
    """Only in a flat list. Nesting says plainly that its items are tokens."""
    is_flat = table.single or (isinstance(data, list) and bool(data) and isinstance(data[0], str))
    if (
        not is_flat
        or len(inputs) != 1
        or inputs[0] not in known.single_words
        or inputs[0] not in table.columns
        or table.columns[inputs[0]].offsets is not None
    ):
        return
    tokens = table.columns[inputs[0]].values
    spaced = [token for token in tokens if " " in token.strip()] if " " in "".join(tokens) else []
    if spaced and 2 * len(spaced) >= len(tokens):
        message = f"{spaced[0][:60]!r} would be one token, and the model knows no token with a space"
        raise DataError(message, hint=f"{_SPLIT_IT} If these are tokens, put their list in another list.")
