"""Selection by count."""

from typing import Literal

from featurelang.extract import Candidates
from featurelang.language import render
from featurelang.plugin import Refit, Templates
from featurelang.runtime import SpecError


class Cutoff:
    """Keeps the features that fire in at least `count` examples, with their own label or with any."""

    shardable = True

    def __init__(self, count: int = 5, by: Literal["pair", "value"] = "pair", spare: Templates = ()) -> None:
        if count < 1:
            raise ValueError("the count must be at least 1")
        self._count, self._by, self._spare = count, by, spare

    def select(self, candidates: Candidates, refit: Refit) -> Candidates:
        by_pair, by_value = candidates.occurrences()
        counts = by_pair if self._by == "pair" else by_value
        for template in set(self._spare) - set(candidates.templates):
            raise SpecError(f"{render(template)} is not one of the spec's templates", template.span)
        kept = (counts >= self._count) | candidates.asked_by(self._spare)
        if not kept.any():
            message = (
                f"a cutoff of {self._count} leaves no feature: the commonest occurs {counts.max():,} times"
            )
            raise SpecError(message, hint="Lower the cutoff, or train on more data.")
        return candidates.keep(kept)
