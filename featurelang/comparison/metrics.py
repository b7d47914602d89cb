"""The scores that a comparison can judge by, each as sums over held-out units so that it can be resampled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featurelang.labels import Matches, macro_f1, precision_recall_f1
from featurelang.model.evaluation.judgement import Judgement
from featurelang.runtime import Array, FeaturelangError, Floats, nearest, owners_of


@dataclass(frozen=True, eq=False)
class Sums:
    """A sparse table of terms by unit and type. Each cell has a place for each of `width` sums."""

    units: int
    type_names: Sequence[str]
    width: int
    table: Any
    """A SciPy array of units by types and places."""

    @staticmethod
    def of(*columns: Array) -> "Sums":
        """Of one type, from a number for each unit in each column."""
        return Sums(
            len(columns[0]), [""], len(columns), _sparse(np.stack(columns, axis=1).astype(np.float64))
        )

    @staticmethod
    def by_type(found: Matches) -> "Sums":
        units = np.concatenate([units for units, _ in found.columns])
        places = np.concatenate([3 * types + place for place, (_, types) in enumerate(found.columns)])
        shape = found.sequences, 3 * len(found.type_names)
        return Sums(
            found.sequences, found.type_names, 3, _sparse((np.ones(len(units)), (units, places)), shape)
        )

    @staticmethod
    def stacked(parts: Sequence["Sums"]) -> "Sums":
        """The units of several folds, whose types may differ."""
        from scipy.sparse import vstack

        names, width = sorted({name for part in parts for name in part.type_names}), parts[0].width
        number, tables = {name: code for code, name in enumerate(names)}, []
        for part in parts:
            types, old = np.array([number[name] for name in part.type_names], np.int64), part.table
            places = width * types[old.indices // width] + old.indices % width
            tables.append(_sparse((old.data, places, old.indptr), (part.units, width * len(names))))
        return Sums(sum(part.units for part in parts), names, width, vstack(tables, format="csr"))

    def grouped(self, groups: Array) -> "Sums":
        """With a unit for each group."""
        members = _sparse((np.ones(self.units), (groups, np.arange(self.units))))
        return Sums(members.shape[0], self.type_names, self.width, members @ self.table)

    def totals(self, draws: Floats | None = None) -> Floats:
        """By type and place: over all units, or for each row of `draws`, which says how often each counts."""
        found = self.table.sum(axis=0) if draws is None else draws @ self.table
        return np.asarray(found.reshape(*found.shape[:-1], len(self.type_names), self.width))


def _sparse(content: Any, shape: tuple[int, int] | None = None) -> Any:
    from scipy.sparse import csr_array

    return csr_array(content, shape=shape)


@dataclass(frozen=True)
class Metric:
    title: str
    sums: Callable[[Judgement, Array], Sums | None]
    """From the judgement and where its units start. None if the model has no such score."""
    figure: Callable[[Floats], Array]
    """From `Sums.totals`."""
    is_share: bool = True
    """A share is the better the higher it is, and any other score the lower."""


def by_unit(terms: Array, starts: Array) -> Floats:
    """The sum of each unit's terms."""
    if len(terms) > starts[-1]:  # Each sequence has an event for its end.
        starts = starts + np.arange(len(starts))
    return np.bincount(owners_of(starts), terms, len(starts) - 1).astype(np.float64)


def _losses(found: Judgement, starts: Array) -> Sums:
    counted = found.scored if found.predicted is None else found.known
    return Sums.of(-by_unit(found.log_probs, starts), by_unit(counted, starts))


def _text_losses(found: Judgement, starts: Array) -> Sums | None:
    return _losses(found, starts) if found.predicted is None else None


def _hits(found: Judgement, starts: Array) -> Sums | None:
    if found.predicted is None:
        return None
    return Sums.of(by_unit(found.correct & found.scored, starts), by_unit(found.scored, starts))


def _matches(found: Judgement, starts: Array) -> Sums | None:
    matches = found.matches(starts)
    return None if matches is None else Sums.of(*matches.by_sequence.T)


def _matches_by_type(found: Judgement, starts: Array) -> Sums | None:
    matches = found.matches(starts) or found.label_matches(starts)
    return None if matches is None else Sums.by_type(matches)


def _mean(totals: Floats) -> Array:
    return np.asarray(totals[..., 0, 0] / np.maximum(totals[..., 0, 1], 1))


def _perplexity(totals: Floats) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(_mean(totals)))


# A model's default is the first that it has.
METRICS = {
    "f1": Metric("F1", _matches, lambda totals: precision_recall_f1(totals)[..., 0, 2]),
    "accuracy": Metric("accuracy", _hits, _mean),
    "perplexity": Metric("perplexity", _text_losses, _perplexity, is_share=False),
    "macro_f1": Metric("macro F1", _matches_by_type, macro_f1),
    "precision": Metric("precision", _matches, lambda totals: precision_recall_f1(totals)[..., 0, 0]),
    "recall": Metric("recall", _matches, lambda totals: precision_recall_f1(totals)[..., 0, 1]),
    "log_loss": Metric("log loss", _losses, _mean, is_share=False),
}


def check_metric(name: str | None) -> None:
    if name is not None and name not in METRICS:
        raise FeaturelangError(f"there is no score {name}", hint=nearest(name, METRICS))


def measured(found: Judgement, starts: Array, name: str | None) -> tuple[str, Sums]:
    """The sums of the named score, or else of the model's default, with its name."""
    for tried in [name] if name else METRICS:
        if sums := METRICS[tried].sums(found, starts):
            return tried, sums
    offered = [other for other, metric in METRICS.items() if metric.sums(found, starts)]
    raise FeaturelangError(f"this model has no {name}", hint=f"Its scores are: {', '.join(offered)}.")
