"""The held-out errors, chosen by a filter and summed up."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from featurelang.model.evaluation.diagnosis import Diagnosis, Mistake
from featurelang.model.evaluation.span_errors import KINDS
from featurelang.workbench.results import Mistakes

_CONFUSIONS_SHOWN = 5


def worst_errors(diagnosis: Diagnosis, count: int, only: str) -> Mistakes:
    """Each word of `only` is a kind of span error, a label or a span's type, or else text to look for."""
    spans = diagnosis.span_mistakes()
    is_judged = diagnosis.judgement.predicted is not None
    if spans is None and not only:  # Spares spelling out every error.
        pairs = Counter({pair: size for pair, size in diagnosis.confusions.items() if pair[0] != pair[1]})
        return Mistakes(diagnosis.mistakes(count), pairs.total() if is_judged else None, _commonest(pairs))
    found = diagnosis.mistakes(None) if spans is None else spans
    labels = {*diagnosis.model.labels, *(label for one in found for label in _labels(one))}
    for word in [only] if only in labels else re.findall(r"wrong edges|wrong type|\S+", only):
        found = _matching(found, word, labels if is_judged else (), spans is not None)
    pairs = Counter((x.true, x.predicted) for x in found if x.predicted and x.kind in (None, "wrong type"))
    kinds = Counter(one.kind for one in found if one.kind).most_common()
    return Mistakes(found[:count], len(found) if is_judged else None, _commonest(pairs), kinds)


def _matching(found: Sequence[Mistake], word: str, labels: Collection[str], spans: bool) -> list[Mistake]:
    if spans and word in KINDS:
        return [one for one in found if one.kind == word]
    if word in labels:
        return [one for one in found if word in _labels(one)]
    return [one for one in found if word.casefold() in one.text.casefold()]


def _labels(mistake: Mistake) -> Sequence[str]:
    return mistake.span_types or (mistake.true, mistake.predicted or mistake.true)


def _commonest(pairs: Counter[tuple[str, str]]) -> list[tuple[str, str, int]]:
    return [(*pair, size) for pair, size in pairs.most_common(_CONFUSIONS_SHOWN)]
