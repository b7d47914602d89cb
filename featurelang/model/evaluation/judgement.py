"""Scoring predictions against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import exp
from typing import Any

import numpy as np

from featurelang.extract import Examples, codes_by_value, recoded
from featurelang.labels import LabelSpans, Matches, Scheme, count_spans, macro_f1, scheme_fit, warn_of_strays
from featurelang.labels.matches import match_spans, spans_to_compare
from featurelang.language import Expr, Kind, render_literal
from featurelang.model.abstaining import confidence_of, coverage_curve
from featurelang.model.corpus import labels_of
from featurelang.model.evaluation.decisions import Decisions
from featurelang.model.evaluation.scores import Evaluation, Scores
from featurelang.model.fitted import Fitted
from featurelang.model.label_lists import labelled_rows
from featurelang.plugin import (
    UNMARKED,
    EndCounter,
    JointPredictor,
    LanguageModel,
    MultilabelPredictor,
    distinct_lists,
)
from featurelang.runtime import (
    MISSING,
    Array,
    Bools,
    Codes,
    DataError,
    Floats,
    cached_property,
    notice,
    owners_of,
    warn,
)
from featurelang.sparse import Hits
from featurelang.table import Column, Table


@dataclass(frozen=True, eq=False)
class Judgement:
    """Predictions beside the truth, a row an example. A language model adds one for each sequence's end."""

    examples: Examples
    true: Column
    predicted: Column | None
    log_probs: Floats
    """Terms that sum, over a sequence, to its log-probability."""
    known: Bools
    """Whether the model knows the row's true label."""
    scheme: Scheme | None = None
    ends: Array | None = None
    """For a sentence splitter, the correct, predicted and true ends of each row."""
    confidence: Floats | None = None
    """For a classifier, the probability of each predicted label."""
    decisions: Decisions | None = None
    """Those of a multilabel model. The values of `true` and `predicted` are then tuples of labels."""

    @cached_property
    def correct(self) -> Bools:
        assert self.predicted is not None
        return np.asarray(recoded(self.true, codes_by_value(self.predicted.values)) == self.predicted.codes)

    @cached_property
    def scored(self) -> Bools:
        """The rows that count."""
        return np.ones(len(self.log_probs), bool) if self.predicted is None else self.true.codes >= 0

    @cached_property
    def spans(self) -> tuple[LabelSpans, LabelSpans] | None:
        """The true ones and the predicted ones, if the labels mark spans."""
        table = self.examples.table
        if self.scheme is None or self.predicted is None or table.starts is None:
            return None
        return spans_to_compare(self.scheme, self.true, self.predicted, table.starts, self._unmarked)

    @property
    def _unmarked(self) -> Column | None:
        return self.examples.table.notes.get(UNMARKED)

    def matches(self, starts: Array) -> Matches | None:
        """What `f1` is over, if the model has one, in the sequences or examples that begin at `starts`."""
        if self.ends is not None:
            owners = [owners_of(starts).repeat(counts) for counts in self.ends.T]
            return Matches(["sentence end"], len(starts) - 1, *((own, np.zeros_like(own)) for own in owners))
        if self.decisions is not None:
            return self.decisions.matches(owners_of(starts), len(starts) - 1)
        if self.scheme is None or self.predicted is None or self.examples.table.starts is None:
            return None
        return count_spans(self.scheme, self.true, self.predicted, starts, self._unmarked)

    def label_matches(self, starts: Array) -> Matches | None:
        """As `matches`, for the label of each row."""
        if self.predicted is None or self.decisions is not None:
            return self.matches(starts)
        names, rows = sorted({*self.true.values, *self.predicted.values}), self.scored
        true, predicted = (recoded(x, codes_by_value(names))[rows] for x in (self.true, self.predicted))
        owners, right = owners_of(starts)[rows], true == predicted
        return Matches(
            names, len(starts) - 1, (owners[right], true[right]), (owners, predicted), (owners, true)
        )

    def evaluation(self, by: Expr | None = None) -> Evaluation:
        found, table = self._over(np.arange(len(self.log_probs))), self.examples.table
        starts = np.array([0, table.size]) if table.starts is None else table.starts
        spans, labels = self.matches(starts), self.label_matches(starts)
        if labels is not None:
            counts = zip(labels.type_names, labels.by_type, strict=True)
            found = replace(
                found,
                macro_f1=float(macro_f1((spans or labels).by_type)),
                labels={name: Scores.of(own) for name, own in counts if own.any()},
                unseen_labels=self.decisions.unseen
                if self.decisions
                else _counts(self.true, self.scored & ~self.known),
            )
        if spans is not None and self.decisions is None:
            types = dict(zip(spans.type_names, map(Scores.of, spans.by_type), strict=True))
            found = replace(_with_f1(found, spans.total), span_types=types)
        if self.ends is not None:
            found = replace(found, macro_f1=None, f1_of="sentence")
        elif self.confidence is not None:
            rows = self.scored
            found = replace(found, coverage=coverage_curve(self.confidence[rows], self.correct[rows]))
        return found if by is None else replace(found, by=self._by_value(by))

    def _over(self, rows: Array) -> Evaluation:
        known = self.known[rows]
        if self.predicted is None:
            logs = self.log_probs[rows]
            loss = -float(logs.mean(dtype=np.float64))
            without = _perplexity(-float(logs[known].mean(dtype=np.float64))) if known.any() else None
            unknown = int((~known).sum())
            return Evaluation(
                len(rows), None, loss, perplexity=_perplexity(loss), perplexity_known=without, unknown=unknown
            )
        labelled = int((self.true.codes[rows] >= 0).sum())
        accuracy = float(self.correct[rows].sum() / labelled) if labelled else None
        log_loss = -float(self.log_probs[rows].sum() / known.sum()) if known.any() else None
        found = Evaluation(labelled, accuracy, log_loss, unlabelled=len(rows) - labelled)
        if self.decisions is None or not labelled:
            return found
        errors = self.decisions.wrong[rows]
        share = float(errors.sum() / (labelled * errors.shape[1]))
        return replace(_with_f1(found, self.decisions.totals(rows)), f1_of="micro", hamming_loss=share)

    def _by_value(self, by: Expr) -> dict[str, Evaluation]:
        column = self.examples.column(by)
        lowest = int(column.codes.min(initial=0))
        hits = Hits(column.codes - lowest, column.offsets).once_each(len(column.values) - lowest)
        rows = hits.rows
        if len(self.log_probs) > self.examples.table.size:
            rows = rows + np.searchsorted(self.examples.starts, rows, side="right") - 1
        codes, counts = np.unique(hits.ids, return_counts=True)
        groups = np.split(rows[np.argsort(hits.ids, kind="stable")], np.cumsum(counts)[:-1])
        names = [spelled(value, by) for value in Column(codes + lowest, column.values).decode()]
        slices = {names[i]: groups[i] for i in np.argsort(-counts, kind="stable").tolist()}
        found = {name: self._over(own) for name, own in slices.items()}
        if self.spans is not None:  # A span belongs to the slice of its first token.
            by_row = match_spans(*self.spans, np.arange(len(self.true) + 1), self._unmarked).by_sequence
            found = {name: _with_spans(found[name], by_row[own].sum(axis=0)) for name, own in slices.items()}
        if self.predicted is None or not self.examples.learnt.spec.sequential:
            return found
        # A sequence's log-probability does not divide among its tokens.
        return {name: replace(own, log_loss=None) for name, own in found.items()}


def _with_f1(found: Evaluation, counts: Array) -> Evaluation:
    own = Scores.of(counts)
    return replace(found, precision=own.precision, recall=own.recall, f1=own.f1)


def _with_spans(found: Evaluation, counts: Array) -> Evaluation:
    return replace(_with_f1(found, counts) if counts.any() else found, spans=int(counts[2]))


def spelled(value: Any, by: Expr) -> str:
    if value is None:
        return "(missing)"
    if isinstance(value, tuple):
        return " & ".join(spelled(part, by) for part in value)
    if by.kind is Kind.TEST or isinstance(value, bool):
        return "yes" if value is True else "no"
    return value if isinstance(value, str) else render_literal(value)


def _perplexity(loss: float) -> float:
    return exp(loss) if loss < 700 else float("inf")


def _counts(column: Column, chosen: Bools) -> dict[str, int]:
    counts = np.bincount(column.codes[chosen])
    return {column.values[code]: int(counts[code]) for code in np.flatnonzero(counts).tolist()}


def judge(model: Fitted, table: Table) -> Judgement:
    predictor, examples = model.predictor, model.examples(table, retain=True)
    true = labels_of(examples)
    if isinstance(predictor, LanguageModel):
        scores = predictor.score_text(examples, true)
        return Judgement(examples, true, None, scores.log_probs, ~scores.unknown)
    if isinstance(predictor, JointPredictor) and not predictor.labels:
        cells = predictor.cells_of(examples)
        with np.errstate(divide="ignore"):
            logs = np.log(np.append(predictor.probabilities, 0)[cells])
        return Judgement(examples, true, None, logs, cells >= 0)
    if not labelled_rows(true).any():
        raise DataError("no example has a label to be scored against", examples.table.locate(0))
    codes = recoded(true, codes_by_value(predictor.labels))
    _report_unscored(true, codes, examples)
    if isinstance(predictor, MultilabelPredictor):
        made = Decisions.of(predictor, examples, true)
        true, predicted = (distinct_lists(grid, made.labels) for grid in (made.true, made.chosen))
        true.codes[~made.labelled] = MISSING
        return Judgement(examples, true, predicted, made.log_probs, made.labelled, decisions=made)
    if model.scheme is not None:
        known = Column(codes, predictor.labels)
        warn_of_strays(scheme_fit(model.scheme, known, examples.starts, table.locate))
    elif model.recipe.reader.schema.sequences and all(label.isdecimal() for label in predictor.labels):
        notice(
            "The labels are numbers, so there is no span score. It takes names such as B-PER, "
            "which jsonl and parquet can give them: names=[O, B-PER, I-PER]."
        )
    is_classifier = not model.recipe.spec.sequential
    found = predictor.predict(examples, replace(model.constrainer.default, probabilities=is_classifier))
    predicted = Column(found.best, predictor.labels)
    confidence = confidence_of(found) if is_classifier else None
    reader, log_probs = model.recipe.reader, predictor.log_prob(examples, codes)
    ends = reader.count_ends(table, true, predicted) if isinstance(reader, EndCounter) else None
    return Judgement(examples, true, predicted, log_probs, codes >= 0, model.scheme, ends, confidence)


def _report_unscored(true: Column, codes: Codes, examples: Examples) -> None:
    locate = examples.table.locate
    if len(rows := np.flatnonzero(~labelled_rows(true))):
        warn(f"{len(rows):,} examples have no label and are not scored, first here", locate(int(rows[0])))
    if len(unseen := np.flatnonzero((codes < 0) & (true.codes >= 0))):
        rows = unseen if true.offsets is None else np.unique(owners_of(true.offsets)[unseen])
        names: Sequence[str] = [
            render_literal(true.values[code]) for code in np.unique(true.codes[unseen])[:5]
        ]
        message = (
            f"{len(rows):,} examples have a label that training never saw ({', '.join(names)}), first here"
        )
        warn(message, locate(int(rows[0])), "They count as errors, and stay out of the log loss.")
