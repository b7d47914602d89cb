"""A fitted model, as users hold it."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from featurelang.extract import Examples, Learnt
from featurelang.language import render
from featurelang.language.limits import collector_paused
from featurelang.model import generation, weights
from featurelang.model.answers import Answers, RankedPath, spans_by_sequence
from featurelang.model.constraints import Constrainer
from featurelang.model.container import write_state
from featurelang.model.corpus import read_labelled
from featurelang.model.recipe import Recipe
from featurelang.model.summary import Summary
from featurelang.plugin import (
    Expecting,
    Exporter,
    JointModel,
    LanguageModel,
    PathRanker,
    Predictions,
    Predictor,
    Request,
    Weighted,
    read_all,
)
from featurelang.runtime import DataError, FeaturelangError, Floats, State, replacing
from featurelang.sparse import LineScorer
from featurelang.table import Scheme, Table

if TYPE_CHECKING:  # Predicting needs none of these, so each is imported by the method that does.
    from featurelang.model.distribution import Distribution
    from featurelang.model.evaluation import Evaluation, Judgement
    from featurelang.model.expectations import Expectation
    from featurelang.model.explanation import Explanation
    from featurelang.model.induction import Induction

LabelPairs = Iterable[tuple[str, str]]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """It never changes, so threads may share it.

    Answers have the shape of the data: one for one record, a list for a list of records or for one
    sequence, and a list of lists for sequences. `fixed` has that shape too, with None for a free label,
    or is True to keep the labels that the data has. `forbidden` lists pairs of labels that may not follow
    one another.
    """

    recipe: Recipe
    learnt: Learnt
    predictor: Predictor
    scheme: Scheme | None = None
    summary: Summary = field(default_factory=Summary)
    trace: Sequence[tuple[float, float]] = ()
    """Seconds and loss after each iteration. It is not saved."""
    gains: Floats | None = None
    """For each weight, if the features were induced."""

    def __repr__(self) -> str:
        sizes = f"{len(self.labels):,} labels, {self.summary.features:,} features"
        return f"<featurelang {self.recipe.name_of('model')}: {sizes}>"

    def _repr_html_(self) -> str:
        from featurelang.model import markup

        return markup.for_notebook(markup.summary(self) + markup.spec(self.spec) + markup.strongest(self, 10))

    @property
    def spec(self) -> str:
        return self.recipe.document.source.text

    @property
    def labels(self) -> Sequence[str]:
        return self.predictor.labels

    def reading(self, reader: str) -> Model:
        """The same model for data in another format, such as `columns(word, tag, encoding="latin-1")`."""
        recipe = self.recipe
        if recipe.spec.label is not None and "label" not in recipe.document.settings:
            recipe = recipe.amended(f"label: {render(recipe.spec.label)}")
        return replace(self, recipe=recipe.amended(f"data: {reader}"))

    # Predicting.

    def predict(self, data: Any, *, fixed: Any = None, forbidden: LabelPairs = ()) -> Any:
        """The likeliest labels."""
        answers = Answers(self._nests)
        for table, found in self.predictions(data, fixed=fixed, forbidden=forbidden):
            answers.add_rows(table, self._label_names[found.best].tolist())
        return answers.result

    def predict_proba(self, data: Any, *, fixed: Any = None, forbidden: LabelPairs = ()) -> Any:
        """For each example, a dict from every label to its probability."""
        answers = Answers(self._nests)
        for table, found in self.predictions(data, probabilities=True, fixed=fixed, forbidden=forbidden):
            assert found.probabilities is not None
            answers.add_rows(
                table, [dict(zip(found.labels, row, strict=True)) for row in found.probabilities.tolist()]
            )
        return answers.result

    def spans(self, data: Any, *, fixed: Any = None, forbidden: LabelPairs = ()) -> Any:
        """For each sequence, the spans that its likeliest labels mark."""
        if self.scheme is None:
            raise FeaturelangError("this model's labels do not mark spans, as B-PER, I-PER and O would")
        answers = Answers(self._nests)
        for table, found in self.predictions(data, fixed=fixed, forbidden=forbidden):
            answers.add(table, spans_by_sequence(self.scheme, table, found))
        return answers.result

    def best_paths(self, data: Any, count: int = 5, *, fixed: Any = None, forbidden: LabelPairs = ()) -> Any:
        """For each sequence, its `count` likeliest labellings with their probabilities."""
        answers = Answers(self._nests)
        for table, ranked in self.rankings(data, count, fixed=fixed, forbidden=forbidden):
            answers.add(table, ranked)
        return answers.result

    def rankings(
        self, data: Any, count: int, *, fixed: Any = None, forbidden: LabelPairs = ()
    ) -> Iterator[tuple[Table, list[list[RankedPath]]]]:
        """Each chunk of the data with its `best_paths`. An independent example is a sequence of one."""
        if count < 1:
            raise FeaturelangError("the number of paths must be at least 1")
        ranker, names = self._as(PathRanker, "rank whole sequences"), self._label_names
        decodings = self._constrainer.decodings(False, fixed, forbidden)
        for table in decodings.each(self.tables(data)):
            examples = self.examples(table if self._nests else replace(table, starts=None))
            found = ranker.best_paths(examples, decodings.of(examples), count)
            yield table, [[RankedPath(names[x.labels].tolist(), x.probability) for x in own] for own in found]

    def split(self, text: Any) -> list[Any]:
        """The sentences of raw text, each with its `text`, `start` and `end`, under `data: boundaries`."""
        if (sentences := getattr(self.recipe.reader, "sentences", None)) is None:
            raise FeaturelangError("only a model trained with data: boundaries splits text")
        return [sentence for table, found in self.predictions(text) for sentence in sentences(table, found)]

    def predictions(
        self, data: Any, *, probabilities: bool = False, fixed: Any = None, forbidden: LabelPairs = ()
    ) -> Iterator[tuple[Table, Predictions]]:
        """Each chunk of the data with its predictions as arrays, in flat memory."""
        decodings = self._constrainer.decodings(probabilities, fixed, forbidden)
        for table in decodings.each(self.tables(data)):
            examples = self.examples(table)
            yield table, self.predictor.predict(examples, decodings.of(examples))

    def tables(self, data: Any) -> Iterator[Table]:
        """The data in chunks, as it is read for prediction."""
        return read_all(self.recipe.reading(data).reader, data, self.request)

    def examples(self, table: Table, retain: bool = False) -> Examples:
        if table.starts is None and table.size > 1 and self.recipe.spec.sequential:
            hint = "Give a list of sequences, or name the field that marks them: data: csv(by=sentence)"
            raise DataError("the model reads sequences, and this data has none", table.locate(0), hint)
        return Examples(table, self.learnt, retain=retain)

    @cached_property
    def request(self) -> Request:
        """What prediction asks of a reader."""
        return self.recipe.request(labelled=False)

    # Scoring.

    def evaluate(self, data: Any, *, by: str | None = None, training: Any = None) -> Evaluation:
        """Scores on labelled data. `by` is an expression, for scores on each of its values too.

        Where it needs what the model never learnt, such as `frequency(word)`, give the `training` data.
        """
        from featurelang.model.judging import evaluate

        return evaluate(self, data, by, training)

    def judge(self, table: Table) -> Judgement:
        """The predictions for labelled examples, beside the truth."""
        from featurelang.model.evaluation import judge

        examples = self.examples(table, retain=True)
        return judge(self.predictor, examples, self._constrainer.default, self.scheme)

    def explain(self, data: Any, *, errors: bool = False, limit: int | None = None) -> list[Explanation]:
        """Why each example got its label. `errors` keeps only the wrong ones, of labelled data."""
        from featurelang.model.explanation import Explanations

        if limit is not None and limit < 0:
            raise FeaturelangError("the limit cannot be negative", hint="Give None for no limit.")
        with collector_paused():
            return Explanations(islice(self.explanations(data, errors=errors), limit))

    def explanations(self, data: Any, *, errors: bool = False) -> Iterator[Explanation]:
        """As `explain`, one at a time."""
        from featurelang.model.explanation import explain

        if errors:
            tables: Iterable[Table] = [read_labelled(self.recipe.reading(data), data, training=False)]
        else:
            tables = self.tables(data)
        decoding = replace(self._constrainer.default, probabilities=True)
        for table in tables:
            yield from explain(self.predictor, self.examples(table, retain=True), decoding, errors)

    # Language models.

    def score(self, data: Any) -> Any:
        """The natural log of the probability of each sentence, its end included."""
        model = self._as(LanguageModel, "score text")
        scorer = self._line_scorer if type(data) is list and set(map(type, data)) == {str} else None
        if scorer and (scores := scorer.each(data)) is not None:
            return scores
        answers = Answers(self._nests)
        for table in self.tables(data):
            answers.add(table, generation.sentence_scores(model, self.examples(table)).tolist())
        return answers.result

    def score_sentence(self, sentence: str | Sequence[str]) -> float:
        """The `score` of one sentence, given as a line or as its tokens."""
        if not isinstance(sentence, str):
            return float(self.score([list(sentence)])[0])
        if (scorer := self._line_scorer) and not isnan(found := scorer.one(sentence)):
            return found
        return float(self.score([sentence])[0])

    @cached_property
    def _line_scorer(self) -> LineScorer | None:
        return generation.line_scorer(self)

    def scored_lines(self, data: Any) -> Iterator[generation.ScoredLines]:
        """Each chunk of the data as lines of text, with their `score`, in flat memory."""
        model = self._as(LanguageModel, "score text")
        for table in self.tables(data):
            yield generation.scored_lines(model, self.examples(table), self.recipe.reader)

    def next_words(self, history: str | Sequence[str] = (), count: int = 10) -> list[tuple[str, float]]:
        """The likeliest events after the start of a sentence and `history`, with their probabilities."""
        model = self._as(LanguageModel, "predict text")
        return generation.likeliest(model, generation.tokens_of(self, history), count)

    def sample(
        self,
        count: int = 1,
        *,
        seed: int | None = None,
        prefix: str | Sequence[str] = (),
        most_tokens: int = 200,
    ) -> list[str]:
        """Random sentences. The same seed gives the same ones."""
        model, separator = self._as(LanguageModel, "generate text"), self.recipe.reader.schema.text_separator
        sampled = generation.sample(model, generation.tokens_of(self, prefix), count, seed, most_tokens)
        return [(" " if separator is None else separator).join(tokens) for tokens in sampled]

    # Joint models.

    def distribution(self, given: str | None = None) -> Distribution:
        """The whole distribution, or what is left of it where the test `given` holds."""
        from featurelang.model.distribution import Distribution

        model = self._as(JointModel, "give a joint distribution")
        return Distribution(model.domain, model.probabilities, self.learnt).given(given)

    def table(self, given: str | None = None) -> list[dict[str, str | float]]:
        """A row for each cell of the domain, with its fields and its probability `p`."""
        return self.distribution(given).table()

    def probability(self, test: str, given: str | None = None) -> float:
        return self.distribution(given).probability(test)

    def marginals(self, given: str | None = None) -> dict[str, dict[str, float]]:
        return self.distribution(given).marginals()

    def entropy(self, given: str | None = None) -> float:
        return self.distribution(given).entropy()

    # Weights and files.

    def expectations(self, data: Any, count: int | None = None) -> list[Expectation]:
        """Each feature's observed and expected total on labelled data, the widest gaps first."""
        from featurelang.model.expectations import expectations

        model, weighted = self._as(Expecting, "give expectations"), self.recipe.spec.weight is not None
        table = read_labelled(self.recipe.reading(data), data, training=False, every_field=weighted)
        return expectations(model, self.labels, self.examples(table), count)

    def weights(self, count: int | None = None) -> dict[str, float]:
        """Features and their weights, strongest first: all of them, or the first `count`."""
        return dict(self.strongest(count))

    def strongest(self, count: int | None = None) -> Iterator[tuple[str, float]]:
        """As `weights`, without holding every name at once."""
        return weights.strongest(self._as(Weighted, "list weights"), count)

    def induction(self) -> Induction:
        """The induced features with their gains, as a list, as templates or as a spec."""
        from featurelang.model.induction import Induction, LogLinear

        if self.gains is None:
            raise FeaturelangError(
                "this model's features were not induced", hint="Train it with select: gain"
            )
        return Induction(self.recipe, self._as(LogLinear, "list induced features"), self.gains)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes an n-gram model as ARPA, and any other as a table of weights. A .gz name packs it."""
        with replacing(Path(path)) as file, weights.packed(file, Path(path)) as sink:
            if isinstance(self.predictor, Exporter):
                self.predictor.export(sink)
            else:
                weights.write_table(self._as(Weighted, "list weights"), sink, Path(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file. Whatever goes wrong, the old file or the new one is there, whole."""
        with replacing(Path(path)) as file:
            write_state(self.state(), file)

    def __bytes__(self) -> bytes:
        """The contents of the model file."""
        file = io.BytesIO()
        write_state(self.state(), file)
        return file.getvalue()

    def __reduce__(self) -> tuple[Any, ...]:
        from featurelang.model.loading import load_bytes

        return load_bytes, (bytes(self),), {"trace": self.trace}

    def __deepcopy__(self, memo: Any) -> Model:
        from featurelang.model.loading import load_bytes

        return replace(load_bytes(bytes(self), self.recipe.registry), trace=self.trace)

    def state(self) -> State:
        from featurelang.model.loading import saved_state

        return saved_state(self)

    def _as(self, capability: Any, purpose: str) -> Any:
        # A protocol check costs more than scoring a sentence does, so each is made once.
        if capability not in self._capabilities:
            self._capabilities[capability] = isinstance(self.predictor, capability)
        if not self._capabilities[capability]:
            raise FeaturelangError(f"this {self.recipe.name_of('model')} model cannot {purpose}")
        return self.predictor

    @cached_property
    def _capabilities(self) -> dict[Any, bool]:
        return {}

    @cached_property
    def _constrainer(self) -> Constrainer:
        return Constrainer(self.labels, self.scheme if self.recipe.spec.sequential else None)

    @cached_property
    def _label_names(self) -> Any:
        return np.array(self.labels, object)

    @property
    def _nests(self) -> bool:
        return self.request.whole_sequences
