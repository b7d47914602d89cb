"""The templates that `auto` starts from and tries, for each kind of job."""

from collections.abc import Iterator

from featurelang.plugin import Outline, Proposal
from featurelang_functions.proposals import boundaries, classifiers, taggers

_JOBS = {
    "classify": classifiers.propose,
    "multilabel": classifiers.propose,
    "tag": taggers.propose,
    "boundaries": boundaries.propose,
}


def propose(outline: Outline) -> Iterator[Proposal]:
    return _JOBS[outline.job](outline)
