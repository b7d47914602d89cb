"""Counting the (key, context, outcome) triples that labelled examples show."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.extract.match.blocks import run_starts
from featurelang.extract.match.label_side import LabelSide, Truth
from featurelang.runtime import Array, Offsets
from featurelang.sparse import Hits
from featurelang.table import Column


@dataclass(frozen=True, eq=False)
class Observations:
    """The distinct triples that the training data shows, in order, and how many examples show each.

    An outcome of -1 means that the key and context occurred where the label factors did not fire.
    """

    keys: Array
    contexts: Offsets
    outcomes: Array
    counts: Array

    @staticmethod
    def of(hits: Sequence[Hits], side: LabelSide, truth: Truth, any_variant: bool = False) -> "Observations":
        """`hits` has an entry for each variant. Only the true one counts, unless `any_variant`."""
        contexts, outcomes, variants, rows = truth
        if rows is not None:
            taken = (Column(own.ids, (), own.offsets).take(rows) for own in hits)
            hits = [Hits(own.codes, own.offsets) for own in taken]
        distinct, numbers = np.zeros(1, np.int64), contexts
        if side.history:
            distinct = np.sort(contexts[contexts >= 0])
            distinct = distinct[run_starts(distinct)]
            numbers = np.searchsorted(distinct, contexts)
        width = len(side.outcomes) + 1
        within = np.where(contexts < 0, -1, numbers * width + outcomes + 1)
        span = max(len(distinct), 1) * width
        found = []
        for variant, own in enumerate(hits):
            mine = within if len(hits) == 1 or any_variant else np.where(variants == variant, within, -1)
            mine = mine if own.offsets is None else mine[own.rows]
            found.append((own.ids.astype(np.int64) * span + mine)[(own.ids >= 0) & (mine >= 0)])
        packed = np.concatenate(found)
        packed.sort()
        firsts = run_starts(packed)
        keys, rest = np.divmod(packed[firsts], span)
        return Observations(
            keys, distinct[rest // width], rest % width - 1, np.diff(firsts, append=len(packed))
        )
