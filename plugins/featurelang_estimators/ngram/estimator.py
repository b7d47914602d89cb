"""The n-gram language model: counting, smoothing and pruning."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from featurelang.plugin import (
    Fit,
    Plan,
    Predictor,
    Resources,
    Smoothed,
    Smoother,
    TableKind,
    Task,
    check_smoother,
    smooth_counts,
)
from featurelang.runtime import Codes, DataError, Offsets, Singles, SpecError, State, take_runs, warn
from featurelang.sparse import MOST_ORDER, BackoffModel, Counts, CountTable, count_ngrams, join_orders
from featurelang_estimators.ngram.arpa_reading import is_arpa, read_arpa
from featurelang_estimators.ngram.model import NgramModel, refuse_markers
from featurelang_estimators.ngram.parts import SpooledText, build_in_parts
from featurelang_estimators.ngram.vocabulary import Vocabulary


class Ngram:
    """A language model that predicts each label from the n - 1 before it, by smoothed counts."""

    extension = ".arpa"

    def __init__(
        self,
        n: int = 3,
        cutoff: int = 1,
        prune: int | list[int] = 0,
        joint: bool = False,
        closed: bool = False,
        vocabulary: int | Path | None = None,
    ) -> None:
        if not 1 <= n <= MOST_ORDER:
            raise ValueError(f"n must be from 1 to {MOST_ORDER}")
        limits = [0, prune] if isinstance(prune, int) else prune
        if cutoff < 1 or min(limits, default=0) < 0:
            raise ValueError("cutoff must be at least 1, and prune at least 0")
        if limits[:1] != [0] or limits != sorted(limits) or len(limits) > max(n, 2):
            raise ValueError(f"prune lists a count for up to {n} orders, from 0 and never falling: [0, 0, 1]")
        if joint and limits[-1]:
            raise ValueError("a joint model cannot be pruned")
        self._order, self._joint, self._prune = n, joint, (limits + limits[-1:] * n)[:n]
        self._vocabulary = Vocabulary(cutoff, closed, vocabulary)

    @property
    def settings(self) -> Mapping[str, str | None]:
        return {"smoother": "good_turing" if self._joint else "kneser_ney"}

    def check(self, plan: Plan) -> None:
        spec = plan.spec
        if spec.templates or spec.constraints:
            hint = "Remove it, or use model: maxent for a language model with features."
            raise SpecError(
                "an n-gram model has no features", (spec.templates or spec.constraints)[0].span, hint
            )
        assert plan.smoother is not None
        kind = TableKind(1 if self._joint else self._order, self._joint)
        check_smoother(plan.smoother, kind, plan.spans.get("smoother"))
        self._vocabulary.listed()

    def fit(self, task: Task) -> Fit:
        smoother = task.plan.smoother
        assert smoother is not None
        codes, values, starts = _whole_sequences(task)
        vocabulary, words = self._vocabulary.choose(values, lambda: np.bincount(codes, minlength=len(values)))
        bins = len(vocabulary)
        counts, last_words, row_starts = count_ngrams(codes, words, starts, bins, self._order)
        masses = None
        if self._joint:
            smoothed, masses = _smooth_jointly(counts, smoother)
        else:
            smoothed = smooth_counts(counts, smoother, self._prune)
        smoothed.log_probs[bins] = -np.inf
        kept = [x.counts > self._prune[x.order - 1] for x in counts.tables[1:] if self._prune[-1]]
        del counts  # The trie can then reuse its memory.
        model = BackoffModel(
            join_orders(last_words, row_starts, bins), smoothed.log_probs, smoothed.log_weights[1:]
        )
        if kept:
            model = model.keep(np.concatenate([np.ones(bins + 1, np.bool_), *kept]))
        return _fit_of(NgramModel(model, vocabulary, masses), smoothed.details)

    def fit_in_parts(self, plan: Plan, chunks: Iterable[Task], resources: Resources) -> Fit:
        assert plan.smoother is not None
        if self._joint:
            raise SpecError(
                "a joint model is one table, so it cannot be built in parts", plan.spans.get("model")
            )
        check_smoother(plan.smoother, TableKind(self._order, in_parts=True), plan.spans.get("smoother"))
        text = SpooledText(map(_whole_sequences, chunks), self._vocabulary)
        model, fitted = build_in_parts(text, self._order, plan.smoother, self._prune, resources)
        return _fit_of(NgramModel(model, text.vocabulary), fitted.details)

    def restore(self, plan: Plan, state: State) -> Predictor:
        return NgramModel.restore(state)

    @staticmethod
    def recognises(path: Path) -> bool:
        return is_arpa(path)

    @staticmethod
    def import_model(path: Path) -> tuple[str, Predictor]:
        model, vocabulary = read_arpa(path)
        return f"data: tokens\nmodel: ngram({model.trie.order})\n", NgramModel(model, vocabulary)


def _fit_of(predictor: NgramModel, details: Mapping[str, Any]) -> Fit:
    model = predictor.backoff_model
    return Fit(predictor, features=len(model.log_probs), details={**model.sizes, **details})


def _whole_sequences(task: Task) -> tuple[Codes, Sequence[str], Offsets]:
    """The labels of the sequences that have at least one, and lack none."""
    refuse_markers(task.labels, task.examples.table)
    codes, table = task.labels.codes, task.examples.table
    starts = np.unique(task.examples.starts)
    if codes.min(initial=0) < 0:
        gaps = np.flatnonzero(codes < 0)
        broken = np.unique(np.searchsorted(starts, gaps, side="right") - 1)
        message = f"left out {len(broken):,} of {len(starts) - 1:,} sequences because a label is missing"
        warn(message, table.locate(int(gaps[0])))
        rows, starts = take_runs(starts, np.setdiff1d(np.arange(len(starts) - 1), broken))
        codes = codes[rows]
    if not len(codes):
        raise DataError("there is no whole sequence to count")
    return codes, task.labels.values, starts


def _smooth_jointly(counts: Counts, smoother: Smoother) -> tuple[Smoothed, Singles]:
    """Smooths whole n-grams as one row, and factors that into p(word | history) and log p(history)."""
    tables, size = counts.tables, counts.tables[0].bins
    longest = [slice(table.starts[row], None) for table, row in zip(tables, counts.longest_from, strict=True)]
    longest[0] = slice(0, int(size)) if len(tables) == 1 else longest[0]
    pooled = np.concatenate([table.counts[part] for table, part in zip(tables, longest, strict=True)])
    # A history is n - 1 words other than the end, or fewer after the start.
    with np.errstate(over="ignore"):
        bins = float(size * (np.float64(size - 1) ** np.arange(len(tables))).sum())
    row = CountTable(1, bins, np.array([0, len(pooled)]), pooled, pooled)
    joint = smooth_counts(Counts([row], [], [0], counts.hold_out), smoother)
    unseen = np.exp(np.float64(joint.log_weights[0])) / bins
    log_probs, log_weights, masses = [], [], []
    done = 0
    for table, part, first_row in zip(tables, longest, counts.longest_from, strict=True):
        cells = np.full(len(table.counts), unseen)
        cells[part] = np.exp(joint.log_probs[done : done + len(cells[part])], dtype=np.float64)
        done += len(cells[part])
        mass = table.sum_rows(cells) + (size - table.sizes) * unseen
        modelled = (np.arange(len(mass)) >= first_row) & (table.sizes > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_probs.append(np.log(np.where(modelled[table.rows], cells / mass[table.rows], 1 / size)))
            log_weights.append(np.where(modelled, np.log(unseen * size / mass), 0))
            masses.append(np.log(mass))
    with np.errstate(divide="ignore"):
        masses.append(np.log([unseen * size]))
    arrays = (np.concatenate(logs, dtype=np.float32) for logs in (log_probs, log_weights, masses))
    return Smoothed(next(arrays), next(arrays), {"bins": bins, **joint.details}), next(arrays)
