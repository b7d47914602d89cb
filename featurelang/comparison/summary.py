"""The outcomes of a spec and its variants, as the table that a user reads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from featurelang.comparison.results import Comparison, Contender, Outcome
from featurelang.comparison.variants import Variant
from featurelang.runtime import FeaturelangError, warn


def summarise(
    base: Outcome, variants: Sequence[Variant], outcomes: Sequence[Outcome], folds: int | None, seed: int
) -> Comparison:
    def contender(kind: Any, statement: str, outcome: Outcome) -> Contender:
        score, log_loss = outcome.figures.tolist()
        features, cost = round(outcome.features), outcome.call_seconds
        return Contender(kind, statement, score, log_loss, features, outcome.seconds, call_seconds=cost)

    contenders = []
    for variant, outcome in zip(variants, outcomes, strict=True):
        own = replace(contender(variant.kind, variant.statement, outcome), quick=outcome.quick)
        if _is_comparable(own.name, outcome, base):
            change, log_loss_change = outcome.changes_from(base, seed)
            own = replace(own, change=change, log_loss_change=log_loss_change)
        contenders.append(own)
    path = [place for place, variant in enumerate(variants) if variant.kind == "penalty"]
    # The path was walked outwards, and is listed from the strongest penalty to the weakest.
    if turns := [place for place in path if not variants[place].follows]:
        contenders[turns[0] : turns[1]] = reversed(contenders[turns[0] : turns[1]])
    return Comparison(
        base.metric, base.examples, folds, contender("spec", "", base), contenders, base.repeated
    )


def _is_comparable(name: str, outcome: Outcome, base: Outcome) -> bool:
    """Warns if not. Fewer fields or words lower a perplexity without making the model better."""
    if outcome.metric != base.metric:
        message = f"{name} is scored by {outcome.metric}, and the spec by {base.metric}"
        raise FeaturelangError(message, hint="Train and score each on its own.")
    if outcome.is_generative != base.is_generative:
        raise FeaturelangError(f"{name} and the spec give probabilities to different things")
    if not outcome.is_generative:
        return True
    if odd := sorted(outcome.fields ^ base.fields):
        message = f"only one of the spec and the variant ({name}) has {', '.join(odd)} in its domain"
        warn(message, hint="Their perplexities do not compare. List every field under domain:.")
    elif outcome.unknown != base.unknown:
        message = f"{name} has {outcome.unknown:,} unknown words, the spec {base.unknown:,}"
        warn(message, hint="Perplexities over different vocabularies do not measure the same thing.")
    return not odd and outcome.unknown == base.unknown
