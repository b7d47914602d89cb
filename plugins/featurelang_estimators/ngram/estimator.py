"""The n-gram language model: counting, smoothing and pruning."""

from collections.abc import Mapping
from itertools import compress
from pathlib import Path

import numpy as np

from featurelang.plugin import (
    END_OF_TEXT,
    UNKNOWN_WORD,
    Fit,
    Plan,
    Predictor,
    Smoothed,
    Smoother,
    TableKind,
    Task,
    check_smoother,
    smooth_counts,
)
from featurelang.runtime import Codes, DataError, Offsets, Singles, SpecError, State, take_runs, warn
from featurelang.sparse import MOST_ORDER, BackoffModel, Counts, CountTable, count_ngrams, join_orders
from featurelang.table import Column
from featurelang_estimators.ngram.arpa_reading import is_arpa, read_arpa
from featurelang_estimators.ngram.model import NgramModel, refuse_markers


class Ngram:
    """A language model that predicts each label from the n - 1 before it, by smoothed counts."""

    extension = ".arpa"

    def __init__(
        self, n: int = 3, cutoff: int = 1, prune: int = 0, joint: bool = False, closed: bool = False
    ) -> None:
        if not 1 <= n <= MOST_ORDER:
            raise ValueError(f"n must be from 1 to {MOST_ORDER}")
        if cutoff < 1 or prune < 0:
            raise ValueError("cutoff must be at least 1, and prune at least 0")
        if closed and cutoff > 1:
            raise ValueError("a cutoff turns rare words into the unknown word, which closed=true leaves out")
        if joint and prune:
            raise ValueError("a joint model cannot be pruned")
        self._order, self._cutoff, self._prune, self._joint, self._closed = n, cutoff, prune, joint, closed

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

    def fit(self, task: Task) -> Fit:
        smoother = task.plan.smoother
        assert smoother is not None
        refuse_markers(task.labels, task.examples.table)
        codes, starts = _whole_sequences(task)
        vocabulary, words = self._vocabulary(Column(codes, task.labels.values))
        bins = len(vocabulary)
        counts, last_words, row_starts = count_ngrams(codes, words, starts, bins, self._order)
        masses = None
        if self._joint:
            smoothed, masses = _smooth_jointly(counts, smoother)
        else:
            smoothed = smooth_counts(counts, smoother, self._prune)
        smoothed.log_probs[bins] = -np.inf
        kept = [table.counts > self._prune for table in counts.tables[1:] if self._prune]
        del counts  # The trie can then reuse its memory.
        model = BackoffModel(
            join_orders(last_words, row_starts, bins), smoothed.log_probs, smoothed.log_weights[1:]
        )
        if kept:
            model = model.keep(np.concatenate([np.ones(bins + 1, np.bool_), *kept]))
        details = {"vocabulary": bins, "ngrams": np.diff(model.trie.bounds).tolist(), **smoothed.details}
        predictor = NgramModel(model, vocabulary, masses)
        return Fit(predictor, features=len(model.log_probs), details=details)

    def restore(self, plan: Plan, state: State) -> Predictor:
        return NgramModel.restore(state)

    @staticmethod
    def recognises(path: Path) -> bool:
        return is_arpa(path)

    @staticmethod
    def import_model(path: Path) -> tuple[str, Predictor]:
        model, vocabulary = read_arpa(path)
        return f"data: tokens\nmodel: ngram({model.trie.order})\n", NgramModel(model, vocabulary)

    def _vocabulary(self, tokens: Column) -> tuple[list[str], Codes]:
        """The events that can be predicted, and which of them each of the column's values is."""
        values, special = tokens.values, [END_OF_TEXT] if self._closed else [END_OF_TEXT, UNKNOWN_WORD]
        kept = np.ones(len(values), np.bool_)
        if self._cutoff > 1:
            kept = np.bincount(tokens.codes, minlength=len(values)) >= self._cutoff
        literal = {values.index(word): number for number, word in enumerate(special) if word in values}
        kept[list(literal)] = False
        words = np.where(kept, kept.cumsum() + (len(special) - 1), len(special) - 1).astype(np.int32)
        words[list(literal)] = list(literal.values())
        return [*special, *compress(values, kept.tolist())], words


def _whole_sequences(task: Task) -> tuple[Codes, Offsets]:
    """The labels of the sequences that have at least one, and lack none."""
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
    return codes, starts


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
