"""Decoding by the probabilities of whole spans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featurelang.labels import LabelSpans, Scheme, find_spans, mark_spans, span_rules, without_overlaps
from featurelang.runtime import Codes, Floats, Offsets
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

    def decode(self, threshold: float | None) -> tuple[Codes, LabelSpans]:
        """Each row's label, and the spans that they mark, with their probabilities.

        With a threshold those are the spans that are at least so likely, less any that overlaps a likelier
        one. Without, the labels are the likeliest path.
        """
        if threshold is None:
            path = self.decoder.best_path(self.matrix, self.starts, self.constraints)
            return path, self._spans_of(path)
        found = self._spans(threshold, np.zeros((len(self.matrix), 2), np.int64))
        kept = without_overlaps(found.begins, found.ends, found.probabilities)
        spans = found.begins[kept], found.ends[kept], found.types[kept]
        wanted = mark_spans(self.scheme, self.labels, *spans, self.starts)
        # Spans from different paths may together break a constraint, so the nearest valid path is taken.
        agrees = wanted[:, None] == np.arange(len(self.labels))
        path = ScoreDecoder(len(self.labels)).best_path(agrees, self.starts, self.constraints)
        return path, self._spans_of(path, found.probabilities[kept] if (path == wanted).all() else None)

    def _spans_of(self, path: Codes, probabilities: Floats | None = None) -> LabelSpans:
        spans = find_spans(self.scheme, Column(path, self.labels), self.starts)
        if probabilities is None:
            asked = np.zeros((len(path), 2), np.int64)
            asked[spans.begins] = np.stack([spans.ends - spans.begins, spans.types], axis=1)
            probabilities = self._spans(np.inf, asked).probabilities
        return replace(spans, probabilities=probabilities)

    def _spans(self, least: float, asked: Offsets) -> ScoredSpans:
        rules = SpanRules(*span_rules(self.scheme, tuple(self.labels)))
        return self.decoder.spans(self.matrix, self.starts, rules, least, asked, self.constraints)
