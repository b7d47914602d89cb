"""The few figures that sum up a result, as aligned lines. Nothing here needs rich."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featurelang.console.text import counted, number, percent, safe_line

if TYPE_CHECKING:
    from featurelang.model import Evaluation, Model
    from featurelang.runtime import FeaturelangError
    from featurelang.table import Source

Facts = dict[str, str]


def lines(facts: Facts) -> str:
    width = max(map(len, facts), default=0)
    return "\n".join(safe_line(f"{name:<{width}}  {value}") for name, value in facts.items())


def training_facts(model: "Model") -> Facts:
    summary = model.summary
    facts = {"model": model.recipe.name_of("model")}
    if summary.examples:
        facts["examples"] = number(summary.examples)
    if model.labels and "vocabulary" not in summary.details:
        facts["labels"] = number(len(model.labels))
    if summary.features:
        facts["features"] = number(summary.features)
    for name, value in summary.details.items():
        if (name, value) not in (("nonzero", summary.features), ("zero_cells", 0)) and name != "infinite":
            facts |= _detail(name.replace("_", " "), value)
    if summary.loss is not None:
        ending = "" if summary.converged else ", not converged"
        facts["loss"] = f"{number(summary.loss)} after {counted(summary.iterations, 'iteration')}{ending}"
    return facts


def _detail(name: str, value: Any) -> Facts:
    """A dict, such as the discounts of each order, takes a line for each entry."""
    if not isinstance(value, Mapping):
        return {name: number(value)}
    return {key: text for part, own in value.items() for key, text in _detail(f"{name} {part}", own).items()}


def training_json(model: "Model") -> dict[str, Any]:
    return {"model": model.recipe.name_of("model"), **vars(model.summary)}


def run_json(model: "Model", output: Path, seconds: float) -> dict[str, Any]:
    """For a model that has just been trained and saved."""
    trace = [{"seconds": round(time, 4), "loss": loss} for time, loss in model.trace]
    return training_json(model) | {"output": str(output), "seconds": round(seconds, 3), "trace": trace}


def held_out_lines(found: "Evaluation", sources: Iterable["Source"]) -> str:
    return lines({"test": ", ".join(source.name for source in sources), **evaluation_facts(found)})


def problem_json(error: "FeaturelangError") -> dict[str, Any]:
    """A mistake in the data, in an added statement or in the spec as a whole has no line."""
    from featurelang.runtime import Span

    span = error.where if isinstance(error.where, Span) and error.where.written_line else None
    place = {"line": span and span.written_line, "column": span and span.column}
    return place | {"message": error.message, "hint": error.hint, "where": error.where and str(error.where)}


def evaluation_facts(found: "Evaluation") -> Facts:
    facts = {"examples" if found.perplexity is None else "events": number(found.examples)}
    if found.unlabelled:
        facts["unlabelled"] = number(found.unlabelled)
    if found.accuracy is not None:
        errors = round(found.examples * (1 - found.accuracy))
        facts["accuracy"] = f"{percent(found.accuracy)} ({counted(errors, 'error')})"
    if found.f1 is not None:
        parts = f"precision {percent(found.precision)}, recall {percent(found.recall)}"
        facts[f"{found.f1_of or 'span'} F1"] = f"{percent(found.f1)} ({parts})"
    if found.macro_f1 is not None:
        facts["macro F1"] = percent(found.macro_f1)
    if found.perplexity is not None:
        facts["perplexity"] = number(found.perplexity)
        if found.unknown and found.perplexity_known is not None:
            facts["perplexity"] += f" ({number(found.perplexity_known)} without unknown words)"
    if found.unknown is not None:
        facts["unknown"] = number(found.unknown)
    if found.log_loss is not None:
        facts["log loss"] = number(found.log_loss)
    return facts
