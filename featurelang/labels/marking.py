"""From spans back to the labels that mark them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from featurelang.labels.schemes import BEGIN, INSIDE, LAST, OUTSIDE, SINGLE, Scheme, parse_tags
from featurelang.runtime import MISSING, Array, Bools, Codes, Offsets, take_runs


@lru_cache(maxsize=64)
def span_rules(scheme: Scheme, labels: tuple[str, ...]) -> tuple[Codes, Bools, Bools, Bools]:
    """Each label's type, whether b after a is in the same span, and which labels may open and close one."""
    roles, types, _, _ = parse_tags(scheme, labels)
    continues = np.isin(roles, (BEGIN, INSIDE))[:, None] & np.isin(roles, (INSIDE, LAST))
    lenient = not scheme.marks_both_ends
    opens, closes = (lenient | np.isin(roles, (role, SINGLE)) for role in (BEGIN, LAST))
    return types, continues & (types[:, None] == types), opens, closes


def without_overlaps(begins: Array, ends: Array, merits: Array) -> Bools:
    """Which spans stay when each, from the best down, is kept unless it overlaps one that was."""
    taken, kept = bytearray(int(ends.max(initial=0))), np.zeros(len(begins), bool)
    order = np.argsort(-merits, kind="stable")
    for span, begin, end in zip(order.tolist(), begins[order].tolist(), ends[order].tolist(), strict=True):
        if taken.find(1, begin, end) < 0:
            taken[begin:end], kept[span] = b"\1" * (end - begin), True
    return kept


def mark_spans(
    scheme: Scheme, labels: Sequence[str], begins: Offsets, ends: Offsets, types: Array, starts: Offsets
) -> Codes:
    """Each row's label, for spans that are in order and do not overlap. It is -1 where `labels` lacks it.

    `types` are numbered in the order in which the labels first show them.
    """
    role_of, type_of, names, _ = parse_tags(scheme, tuple(labels))
    codes = np.full((len(names) + 1, SINGLE + 1), MISSING, np.int32)
    codes[type_of[:-1], role_of[:-1]] = np.arange(len(labels))
    roles, row_types = np.full(starts[-1], OUTSIDE), np.full(starts[-1], MISSING)
    rows, _ = take_runs(np.stack([begins, ends], axis=1).ravel(), np.arange(0, 2 * len(begins), 2))
    roles[rows], row_types[rows] = INSIDE, np.repeat(types, ends - begins)
    touching = begins[1:][
        (begins[1:] == ends[:-1]) & (types[1:] == types[:-1]) & ~np.isin(begins[1:], starts)
    ]
    if scheme not in (Scheme.IOE1, Scheme.IOE2):
        roles[touching if scheme is Scheme.IOB1 else begins] = BEGIN
    if scheme not in (Scheme.IOB1, Scheme.BIO):
        roles[(touching if scheme is Scheme.IOE1 else ends) - 1] = LAST
    if scheme.marks_both_ends:
        roles[begins[ends - begins == 1]] = SINGLE
    return np.where(roles == OUTSIDE, np.int32(labels.index("O")), codes[row_types, roles])
