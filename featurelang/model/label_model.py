"""Classifiers and taggers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from featurelang.labels import Scheme, find_spans
from featurelang.language import fields_of
from featurelang.model.answers import Answers, EntitiesByText, RankedPath, spans_by_sequence
from featurelang.model.model import LabelPairs, Model
from featurelang.plugin import PathRanker, Predictions, SentenceSplitter
from featurelang.plugin.contracts.span_readers import EntityFinder, WordSplitter
from featurelang.plugin.contracts.teaching import Generating
from featurelang.runtime import FeaturelangError, cached_property
from featurelang.table import Column, Table


class LabelModel(Model):
    """A model that gives each example a label: a classifier, a tagger or a sentence splitter."""

    def spans(self, data: Any, *, fixed: Any = None, forbidden: LabelPairs = ()) -> Any:
        """For each sequence, the spans that its likeliest labels mark."""
        answers, scheme = Answers(self._nests), self._span_scheme
        for table, found in self.predictions(data, fixed=fixed, forbidden=forbidden):
            answers.add(table, spans_by_sequence(scheme, table, found))
        return answers.result

    def entities(self, text: Any) -> Any:
        """The entities of a text, each with its `text`, `start`, `end`, `type` and `probability`.

        For a list of texts or of records, or for a file, it gives such a list for each document.
        """
        model = self if isinstance(self.recipe.reader, EntityFinder) else self._on_raw_text
        reader, answers = cast(EntityFinder, model.recipe.reader), Answers(nests=True)
        for table, found in model.span_predictions([text] if isinstance(text, str) else text):
            answers.add(table, reader.entities(table, found))
        return answers.result[0] if isinstance(text, str) else EntitiesByText(answers.result)

    def span_predictions(
        self, data: Any, *, fixed: Any = None, forbidden: LabelPairs = ()
    ) -> Iterator[tuple[Table, Predictions]]:
        """As `predictions`, with their `spans`."""
        decodings, scheme = self.constrainer.decodings(False, fixed, forbidden), self._span_scheme
        for table in decodings.each(self.tables(data)):
            examples = self.examples(table)
            found = self.predictor.predict(
                examples, replace(decodings.of(examples), scheme=scheme, spans=True)
            )
            spans = found.spans or find_spans(scheme, Column(found.best, found.labels), examples.starts)
            yield table, replace(found, spans=spans)

    def words(self, text: Any) -> Any:
        """The words of a text under `data: segments`. For a list of texts or a file, those of each line."""
        if not isinstance(reader := self.recipe.reader, WordSplitter):
            raise FeaturelangError("only a model trained with data: segments splits text into words")
        chunks = self.predictions([text] if isinstance(text, str) else text)
        lines = [words for table, found in chunks for words in reader.words(table, found)]
        return lines[0] if isinstance(text, str) else lines

    @cached_property
    def _on_raw_text(self) -> "LabelModel":
        return self.reading("entities")

    @property
    def _span_scheme(self) -> Scheme:
        if self.scheme is None:
            raise FeaturelangError("this model's labels do not mark spans, as B-PER, I-PER and O would")
        return self.scheme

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
        ranker, names = self._predictor_as(PathRanker, "rank whole sequences"), self._label_names
        decodings = self.constrainer.decodings(False, fixed, forbidden)
        for table in decodings.each(self.tables(data)):
            examples = self.examples(table if self._nests else replace(table, starts=None))
            found = ranker.best_paths(examples, decodings.of(examples), count)
            yield table, [[RankedPath(names[x.labels].tolist(), x.probability) for x in own] for own in found]

    def log_joint(self, data: Any) -> Any:
        """For each sequence, log p(labels, input) under an HMM. Labels that it lacks are summed out."""
        model, answers = self._predictor_as(Generating, "give joint probabilities"), Answers(self._nests)
        decodings = self.constrainer.decodings(False, True, ())
        for table in self.tables(data):
            examples = self.examples(table)
            is_labelled = set(fields_of(self.recipe.spec.label)) <= table.columns.keys()
            labels = decodings.of(examples).fixed if is_labelled else None
            answers.add(table, model.log_joint(examples, labels).tolist())
        return answers.result

    def split(self, text: Any) -> list[Any]:
        """The sentences of raw text, each with its `text`, `start` and `end`, under `data: boundaries`."""
        if not isinstance(reader := self.recipe.reader, SentenceSplitter):
            raise FeaturelangError("only a model trained with data: boundaries splits text")
        return [one for table, found in self.predictions(text) for one in reader.sentences(table, found)]
