"""Classifiers and taggers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from featurelang.model.answers import Answers, RankedPath, spans_by_sequence
from featurelang.model.model import LabelPairs, Model
from featurelang.plugin import PathRanker, SentenceSplitter
from featurelang.runtime import FeaturelangError
from featurelang.table import Table


class LabelModel(Model):
    """A model that gives each example a label: a classifier, a tagger or a sentence splitter."""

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
        ranker, names = self._predictor_as(PathRanker, "rank whole sequences"), self._label_names
        decodings = self.constrainer.decodings(False, fixed, forbidden)
        for table in decodings.each(self.tables(data)):
            examples = self.examples(table if self._nests else replace(table, starts=None))
            found = ranker.best_paths(examples, decodings.of(examples), count)
            yield table, [[RankedPath(names[x.labels].tolist(), x.probability) for x in own] for own in found]

    def split(self, text: Any) -> list[Any]:
        """The sentences of raw text, each with its `text`, `start` and `end`, under `data: boundaries`."""
        if not isinstance(reader := self.recipe.reader, SentenceSplitter):
            raise FeaturelangError("only a model trained with data: boundaries splits text")
        return [one for table, found in self.predictions(text) for one in reader.sentences(table, found)]
