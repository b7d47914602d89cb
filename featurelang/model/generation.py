"""What any language model can do with its probabilities."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from featurelang.extract import Examples
from featurelang.language import Field
from featurelang.model.corpus import labels_of
from featurelang.plugin import END_OF_TEXT, LanguageModel, Reader
from featurelang.runtime import FeaturelangError, Floats
from featurelang.sparse import LineScorer
from featurelang.table import Column, Table

if TYPE_CHECKING:
    from featurelang.model.fitted import Model


def sentence_scores(model: LanguageModel, examples: Examples) -> Floats:
    log_probs = model.score_text(examples, labels_of(examples)).log_probs
    firsts = examples.starts[:-1] + np.arange(len(examples.starts) - 1)
    return np.add.reduceat(log_probs, firsts, dtype=np.float64) if len(firsts) else np.empty(0)


def line_scorer(model: "Model") -> LineScorer | None:
    """None if the reader or the model needs a table. So does any line that it gives no score."""
    make = getattr(model.predictor, "line_scorer", None)
    splits = getattr(model.recipe.reader, "splits_at_blanks", False)
    return make() if make and splits and isinstance(model.recipe.spec.label, Field) else None


class ScoredLines(NamedTuple):
    lines: list[str]
    log_probs: list[float | None]
    """None for a blank line."""


def scored_lines(model: LanguageModel, examples: Examples, reader: Reader) -> ScoredLines:
    if hasattr(reader, "lines"):
        lines = reader.lines(examples.table)
    else:
        tokens = labels_of(examples).decode()
        lines = [" ".join(map(str, tokens[start:end])) for start, end in pairwise(examples.starts.tolist())]
    blank = np.diff(examples.starts) == 0
    return ScoredLines(lines, np.where(blank, None, sentence_scores(model, examples)).tolist())  # type: ignore[call-overload]


def tokens_of(model: "Model", text: str | Sequence[str]) -> list[str]:
    """Text as the model's labels, such as lower-cased words."""
    label, separator = model.recipe.spec.label, model.recipe.reader.schema.text_separator
    if separator is None or label is None:
        return text.split() if isinstance(text, str) else list(text)
    data: Any = [text if isinstance(text, str) else list(text)]
    if isinstance(text, str) and not separator:  # Read as a line, it would lose a final space.
        characters = Column.of(list(unicodedata.normalize("NFC", text)))
        columns = dict.fromkeys(model.recipe.spec.fields, characters)
        data = Table(columns, len(characters), np.array([0, len(characters)]))
    tables = model.tables(data) if text else ()
    return [str(token) for table in tables for token in model.examples(table).column(label).decode()]


def likeliest(model: LanguageModel, history: Sequence[str], count: int) -> list[tuple[str, float]]:
    events, probabilities = model.next_tokens(history)
    best = np.arange(len(events))
    if 0 < count < len(events):
        best = np.sort(np.argpartition(-probabilities, count)[:count])
    best = best[np.argsort(-probabilities[best], kind="stable")][: max(count, 0)]
    return [(events[event], float(probabilities[event])) for event in best.tolist()]


def sample(
    model: LanguageModel, prefix: Sequence[str], count: int, seed: int | None, most_tokens: int
) -> Iterator[list[str]]:
    if seed is not None and seed < 0:
        raise FeaturelangError("a seed cannot be negative")
    generator = np.random.default_rng(seed)
    for _ in range(count):
        tokens = list(prefix)
        while len(tokens) < len(prefix) + most_tokens:
            events, probabilities = model.next_tokens(tokens)
            cumulative = np.cumsum(probabilities)
            if not 0 < cumulative[-1] < np.inf:
                raise FeaturelangError(f"the model gives no distribution over what follows {tokens[-5:]}")
            event = events[
                int(np.searchsorted(cumulative, generator.random() * cumulative[-1], side="right"))
            ]
            if event == END_OF_TEXT:
                break
            tokens.append(event)
        yield tokens
