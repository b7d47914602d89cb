"""Language models."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import exp, fsum, isnan
from typing import Any, NamedTuple, cast

import numpy as np

from featurelang.extract import Examples
from featurelang.language import Field
from featurelang.model.answers import Answers
from featurelang.model.corpus import labels_of
from featurelang.model.model import Model
from featurelang.model.word_scoring import HistoryScorer, TokenScore
from featurelang.plugin import (
    END_OF_TEXT,
    UNKNOWN_WORD,
    LanguageModel,
    LineKeeper,
    LineScorer,
    ScoresLines,
    ScoresWords,
    WordScorer,
)
from featurelang.plugin.contracts.readers import RecordKeeper
from featurelang.runtime import Array, FeaturelangError, Floats, cached_property
from featurelang.table import Column, Table, compose

_WORDS_KEPT = 2**16


class ScoredLines(NamedTuple):
    """Each list has an item for a line or, where the text is a field of records, for a record."""

    lines: list[str]
    log_probs: list[float | None]
    """None for a blank line."""
    tokens: list[int]
    unknown: list[int]
    events: list[int]
    """The tokens and the ends."""
    records: list[dict[str, Any]] | None


class TextModel(Model):
    """A language model: it gives running text a probability, and can continue it."""

    def score(self, data: Any) -> Any:
        """The natural log of the probability of each sentence, its end included, or of each record."""
        scorer = self._line_scorer if type(data) is list and set(map(type, data)) == {str} else None
        if scorer and (scores := scorer.each(data)) is not None:
            return scores
        answers = Answers(self._nests)
        for table in self.tables(data):
            answers.add(table, self._totals(self.examples(table))[1][0].tolist())
        return answers.result

    def score_sentence(self, sentence: str | Sequence[str], *, start: bool = True, end: bool = True) -> float:
        """The `score` of one sentence, given as a line or as its tokens, with or without each marker."""
        if not (start and end):
            return fsum(token.log_prob for token in self.token_scores(sentence, start=start, end=end))
        if not isinstance(sentence, str):
            return float(self.score([list(sentence)])[0])
        if (scorer := self._line_scorer) and not isnan(found := scorer.one(sentence)):
            return found
        return float(self.score([sentence])[0])

    def token_scores(
        self, sentence: str | Sequence[str], *, start: bool = True, end: bool = True
    ) -> list[TokenScore]:
        """What each token, and then the end, adds to `score_sentence`."""
        opened, closed = self._markers_in(sentence)
        tokens = [*self._tokens_of(sentence), *[END_OF_TEXT] * (end or closed)]
        return self._token_scores(tokens, start or opened)

    def probability(self, word: str, history: str | Sequence[str] = (), *, start: bool = False) -> float:
        """P(word | history), anywhere in a sentence or, with `start`, where the history opens one."""
        opened, closed = self._markers_in(history)
        if closed:
            raise FeaturelangError("no word follows </s>", hint="The next sentence has the history <s>.")
        tokens = [*self._tokens_of(history), self._token_of(word)]
        return exp(self._token_scores(tokens, start or opened)[-1].log_prob)

    def __contains__(self, word: object) -> bool:
        """Whether the model knows the word."""
        return isinstance(word, str) and compose(self._token_of(word)) in self._known

    def start_state(self, marker: bool = True) -> Hashable:
        """The state at the start of a sentence or, without the `marker`, with no history at all."""
        return self._word_scorer.start(marker)

    def score_word(self, state: Hashable, word: str) -> tuple[float, Hashable]:
        """The natural log of the word's probability, and the state after it. The word `</s>` is the end."""
        return self._word_scorer.one(state, word if self._reads_as_is else self._token_of(word))

    def score_words(self, states: Any, words: Sequence[str]) -> tuple[Floats, Any]:
        """`score_word` for each state and its word: an array of scores, and the states after them."""
        if isinstance(words, str) or len(states) != len(words):
            raise FeaturelangError("give a list of words, with one for each state")
        return self._word_scorer.each(
            states, words if self._reads_as_is else list(map(self._token_of, words))
        )

    def scored_lines(self, data: Any) -> Iterator[ScoredLines]:
        """Each chunk of the data as lines of text, with their `score`, in flat memory."""
        for table in self.tables(data):
            examples = self.examples(table)
            if isinstance(reader := self.recipe.reader, LineKeeper):
                lines = reader.lines(table)
            else:
                words = labels_of(examples).decode()
                lines = [" ".join(map(str, words[start:end])) for start, end in pairwise(examples.starts)]
            records, (scores, unknown, tokens, ends) = self._totals(examples)
            if records:
                lines = ["\n".join(lines[start:end]).rstrip("\n") for start, end in pairwise(records[1])]
            log_probs = [
                score if count else None
                for score, count in zip(scores.tolist(), tokens.tolist(), strict=True)
            ]
            counts = tokens.tolist(), unknown.tolist(), (tokens + ends).tolist()
            yield ScoredLines(lines, log_probs, *counts, records[0] if records else None)

    def next_words(self, history: str | Sequence[str] = (), count: int = 10) -> list[tuple[str, float]]:
        """The likeliest events after the start of a sentence and `history`, with their probabilities."""
        events, probabilities = self._language_model.next_tokens(self._tokens_of(history))
        best = np.arange(len(events))
        if 0 < count < len(events):
            best = np.sort(np.argpartition(-probabilities, count)[:count])
        best = best[np.argsort(-probabilities[best], kind="stable")][: max(count, 0)]
        return [(events[event], float(probabilities[event])) for event in best.tolist()]

    def sample(
        self,
        count: int = 1,
        *,
        seed: int | None = None,
        prefix: str | Sequence[str] = (),
        most_tokens: int = 200,
    ) -> list[str]:
        """Random sentences. The same seed gives the same ones."""
        if seed is not None and seed < 0:
            raise FeaturelangError("a seed cannot be negative")
        generator, tokens = np.random.default_rng(seed), self._tokens_of(prefix)
        separator = self.recipe.reader.schema.text_separator
        join = (" " if separator is None else separator).join
        return [join(self._continued(tokens, generator, most_tokens)) for _ in range(count)]

    def _continued(self, prefix: list[str], generator: np.random.Generator, most_tokens: int) -> list[str]:
        tokens = list(prefix)
        while len(tokens) < len(prefix) + most_tokens:
            events, probabilities = self._language_model.next_tokens(tokens)
            cumulative = np.cumsum(probabilities)
            if not 0 < cumulative[-1] < np.inf:
                raise FeaturelangError(f"the model gives no distribution over what follows {tokens[-5:]}")
            event = events[
                int(np.searchsorted(cumulative, generator.random() * cumulative[-1], side="right"))
            ]
            if event == END_OF_TEXT:
                break
            tokens.append(event)
        return tokens

    @property
    def _language_model(self) -> LanguageModel:
        return cast(LanguageModel, self.predictor)

    def _totals(self, examples: Examples) -> tuple[Any, list[Array]]:
        """Any records. For each of them or each sequence: its score, unknown words, tokens and ends."""
        found, reader = self._language_model.score_text(examples, labels_of(examples)), self.recipe.reader
        firsts, tokens = examples.starts[:-1] + np.arange(len(examples.starts) - 1), np.diff(examples.starts)
        scores = np.add.reduceat(found.log_probs, firsts, dtype=np.float64)
        totals = [
            scores,
            np.add.reduceat(found.unknown, firsts, dtype=np.int64),
            tokens,
            np.minimum(tokens, 1),
        ]
        if records := isinstance(reader, RecordKeeper) and reader.records(examples.table):
            totals = [np.add.reduceat(np.where(tokens > 0, x, 0), records[1][:-1]) for x in totals]
        return records, totals

    def _token_scores(self, tokens: list[str], start: bool) -> list[TokenScore]:
        scorer = self._word_scorer
        scores, states = [], [scorer.start(start)]
        for token in tokens:
            score, state = scorer.one(states[-1], token)
            scores.append(score)
            states.append(state)
        unknown = [compose(token) not in self._known for token in tokens]
        return list(map(TokenScore, tokens, scores, scorer.orders(states[:-1], tokens), unknown))

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.labels) - {UNKNOWN_WORD}

    @cached_property
    def _word_scorer(self) -> WordScorer:
        if isinstance(self.predictor, ScoresWords):
            return self.predictor.word_scorer()
        return HistoryScorer(self._language_model)

    @cached_property
    def _reads_as_is(self) -> bool:
        return isinstance(self.recipe.spec.label, Field)

    def _token_of(self, word: str) -> str:
        return word if self._reads_as_is or word == END_OF_TEXT else self._label_of(word)

    @cached_property
    def _label_of(self) -> Callable[[str], str]:
        return lru_cache(_WORDS_KEPT)(lambda word: self._tokens_of([word])[0])

    @cached_property
    def _line_scorer(self) -> LineScorer | None:
        """None if the reader or the model needs a table. So does any line that it gives no score."""
        plain = self.recipe.reader.schema.splits_at_blanks and self._reads_as_is
        return self.predictor.line_scorer() if plain and isinstance(self.predictor, ScoresLines) else None

    def _markers_in(self, text: str | Sequence[str]) -> tuple[bool, bool]:
        """Whether the text has its own start and end markers, which a reader of words drops."""
        if not self.recipe.reader.schema.text_separator:
            return False, False
        words = text.split() if isinstance(text, str) else list(text)
        return words[:1] == ["<s>"], words[-1:] == [END_OF_TEXT]

    def _tokens_of(self, text: str | Sequence[str]) -> list[str]:
        """Text as the model's labels, such as lower-cased words."""
        label, separator = self.recipe.spec.label, self.recipe.reader.schema.text_separator
        if separator is None or label is None:
            return text.split() if isinstance(text, str) else list(text)
        data: Any = [text if isinstance(text, str) else list(text)]
        if isinstance(text, str) and not separator:  # Read as a line, it would lose a final space.
            characters = Column.of(list(compose(text)))
            columns = dict.fromkeys(self.recipe.spec.fields, characters)
            data = Table(columns, len(characters), np.array([0, len(characters)]))
        tables = self.tables(data) if text else ()
        return [str(token) for table in tables for token in self.examples(table).column(label).decode()]
