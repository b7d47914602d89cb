"""A comparison as a table, for `compare` and for the REPL."""

import math
from dataclasses import replace

from rich.console import Group, RenderableType
from rich.text import Text

from featurelang.comparison import Change, Comparison, Contender
from featurelang.comparison.metrics import METRICS
from featurelang.console.text import counted, number
from featurelang.console.views import render

_STYLES = {"better": "green", "worse": "red", "unclear": ""}


def in_points(metric: str, value: float, sign: str = "") -> str:
    """A share in percentage points, and any other score as it is."""
    decimals = 4 if metric == "log_loss" else 2
    return f"{value * (100 if METRICS[metric].is_share else 1):{sign},.{decimals}f}"


def comparison(found: Comparison) -> RenderableType:
    everyone = [found.base, *found.variants]
    columns: dict[str, list[object]] = {
        "": [Text("\n").join(map(render.plain, one.name.split("\n"))) for one in everyone],
        METRICS[found.metric].title: [in_points(found.metric, one.score) for one in everyone],
    }
    if found.variants:
        columns["change "] = [_change(found.metric, one.change) for one in everyone]
        columns["95% interval"] = [_interval(found.metric, one.change) for one in everyone]
    if METRICS[found.metric].is_share:
        columns["log loss"] = [_marked(f"{one.log_loss:.4f}", one.log_loss_change) for one in everyone]
    columns["features"] = [number(one.features) for one in everyone]
    columns["secs"] = [f"{one.seconds:.1f}" for one in everyone]
    table = render.table(list(columns), zip(*columns.values(), strict=True))
    table.padding = 0
    return render.sections(table, Group(Text(_legend(found), "dim"), *_conclusions(found)))


def _marked(figure: str, change: Change | None) -> Text:
    verdict = change.verdict if change else "unclear"
    return Text(figure + ("\u00a0" if verdict == "unclear" else "*"), _STYLES[verdict])


def _change(metric: str, change: Change | None) -> Text:
    return _marked(in_points(metric, change.difference, "+"), change) if change else Text()


def _interval(metric: str, change: Change | None) -> str:
    if change is None or change.low is None or change.high is None:
        return ""
    return f"{in_points(metric, change.low, '+')}..{in_points(metric, change.high, '+')}"


def _legend(found: Comparison) -> str:
    scored = counted(found.examples, "event" if found.metric == "perplexity" else "example")
    legend = f"Scored on {scored}" + (f" in {found.folds} folds." if found.folds else " held out.")
    changes = [one.change for one in found.variants if one.change]
    if any(change.low is None and math.isfinite(change.difference) for change in changes):
        legend += " That is too little for intervals."
    elif changes:
        legend += " A * marks a change beyond the noise."
    if all(costs := [one.call_seconds or 0.0 for one in (found.base, *found.variants)]):
        listed = "; ".join(f"{cost * 1e6:,.0f}" for cost in costs)
        legend += f"\nMicroseconds for one prediction{', row by row' * bool(found.variants)}: {listed}."
    return legend + (f"\nTraining has the same inputs as {found.repeated:,} of them." * bool(found.repeated))


def _conclusions(found: Comparison) -> list[Text]:
    if len(found.variants) == 1:
        (variant,) = found.variants
        quick = [Text("This was a quick fit. For a full one, use :confirm.", "dim")] if variant.quick else []
        return [_verdict(variant), *quick]
    return [*_best_on_path(found, "penalty"), *_best_on_path(found, "threshold")]


def _best_on_path(found: Comparison, kind: str) -> list[Text]:
    path = [one for one in found.variants if one.kind == kind]
    if not path:
        return []
    best = replace(found, variants=path).clear_best
    if best.change is None:
        return [Text(f"No other {kind} beats the spec's by more than noise.")]
    edge = " It is at the end of the search." if best in (path[0], path[-1]) else ""
    statement = render.plain(best.statement, "bold")
    if best.change.verdict == "better":
        return [Text.assemble("The largest gain beyond the noise is with ", statement, f".{edge}")]
    return [
        Text.assemble("No gain in score is clear, but the log loss is better with ", statement, f".{edge}")
    ]


def _verdict(variant: Contender) -> Text:
    if variant.change is None or variant.log_loss_change is None:
        return Text("The two perplexities do not compare.")
    if math.isnan(variant.change.difference):
        return Text("Both give some held-out event no probability.")
    if (verdict := variant.change.verdict) != "unclear":
        return Text(f"It is {verdict}.", f"bold {_STYLES[verdict]}")
    if (verdict := variant.log_loss_change.verdict) != "unclear":
        return Text(f"The change in score may be noise, but the log loss is {verdict}.")
    return Text("The change may be noise.")
