"""Decoding by the probabilities of whole spans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featurelang.labels import LabelSpans, Scheme, find_spans, mark_spans, span_rules, without_overlaps
from featurelang.runtime import Codes, Offsets
from featurelang.sparse import Constraints, Decoder, FeatureMatrix, ScoreDecoder, ScoredSpans, SpanRules
from featurelang.table import Column


@dataclass(frozen=True, eq=False)
class SpanDecoder:
    """One batch of sequences, under a model whose labels mark spans."""

    decoder: Decoder
    scheme: Scheme
    labels: Sequence[str]
    matrix: FeatureMatrix
    starts: Offsets
    constraints: Constraints

    def path_above(self, threshold: float) -> Codes:
        """Labels for the spans that are at least this likely. Of two that overlap, the likelier stays."""
        found = self._spans(threshold, np.zeros((len(self.matrix), 2), np.int64))
        kept = without_overlaps(found.begins, found.ends, found.probabilities)
        spans = found.begins[kept], found.ends[kept], found.types[kept]
        wanted = mark_spans(self.scheme, self.labels, *spans, self.starts)
        # Spans from different paths may together break a constraint, so the nearest valid path is taken.
        agrees = wanted[:, None] == np.arange(len(self.labels))
        nearest = ScoreDecoder(np.zeros((len(self.labels),) * 2))
        return nearest.best_path(agrees, self.starts, self.constraints)

    def spans_of(self, path: Codes) -> LabelSpans:
        """With their probabilities."""
        spans = find_spans(self.scheme, Column(path, self.labels), self.starts)
        asked = np.zeros((len(path), 2), np.int64)
        asked[spans.begins] = np.stack([spans.ends - spans.begins, spans.types], axis=1)
        return replace(spans, probabilities=self._spans(np.inf, asked).probabilities)

    def _spans(self, least: float, asked: Offsets) -> ScoredSpans:
        rules = SpanRules(*span_rules(self.scheme, tuple(self.labels)))
        return self.decoder.spans(self.matrix, self.starts, rules, least, asked, self.constraints)
