"""The workbench's results as rich renderables, for the REPL and for notebooks."""

from collections.abc import Sequence

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from featurelang.comparison.metrics import METRICS
from featurelang.console.text import counted, number, percent, safe_text
from featurelang.console.views import distributions, plots, render
from featurelang.console.views.comparisons import in_points
from featurelang.console.views.render import plain, sections, table
from featurelang.model import JointModel, Model
from featurelang.model.evaluation.diagnosis import Mistake
from featurelang.workbench import (
    Answer,
    Continuation,
    Counts,
    Curve,
    Edit,
    Entities,
    Guess,
    Loaded,
    Mistakes,
    Profile,
)

_VALUES_SHOWN = 5
_LONGEST_EXAMPLE = 100
_LONGEST_CONTEXT = 18
_LEAST_SHARE = 0.005


def edit(found: Edit) -> RenderableType | None:
    parts: list[RenderableType] = [plain(f"Removed {text}", "dim") for text in found.removed]
    if found.profiles:
        parts.append(_profiles(found.profiles))
    if found.unprofiled:
        parts.append(Text(f"… and {counted(found.unprofiled, 'more template')}.", "dim"))
    if (obstacle := found.obstacle) is not None:
        parts.append(plain(f"Not ready to train: {obstacle.message}. {obstacle.hint or ''}", "yellow"))
    if found.model is not None:
        parts.append(distributions.distribution(found.model.distribution()))
    return Group(*parts) if parts else None


def _profiles(profiles: Sequence[Profile]) -> RenderableType:
    headings = [
        Text.assemble(
            plain(one.template, "bold"),
            f": {counted(one.features, 'feature')}, covers {one.coverage:.1%} of the examples",
        )
        for one in profiles
    ]
    telling = sorted((x for one in profiles for x in one.telling), key=lambda x: -x.information)
    rows = [
        (one.value, ", ".join(f"{label} {size:,}" for label, size in one.labels), number(one.examples))
        for one in telling[:_VALUES_SHOWN]
    ]
    values = table(("most telling", "labels", "examples"), rows, left=2)
    return Group(*headings, *([Padding(values, (0, 0, 0, 2), expand=False)] if rows else []))


def loaded(found: Loaded, purpose: str) -> RenderableType:
    within = f" in {counted(found.sequences, 'sequence')}" if found.sequences and found.sequences > 1 else ""
    return plain(
        f"{purpose}: {counted(found.examples, 'example')}{within}. Fields: {', '.join(found.fields)}."
    )


def spec(text: str) -> RenderableType:
    if not text.strip():
        return Text("The spec is empty.")
    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right", style="dim")
    grid.add_column(overflow="fold")
    for place, line in enumerate(safe_text(text).rstrip("\n").split("\n"), 1):
        grid.add_row(str(place), render.spec(line))
    return grid


def training(model: Model) -> RenderableType:
    if isinstance(model, JointModel):
        return sections(render.training(model), distributions.distribution(model.distribution()))
    return sections(render.training(model), plots.convergence(model.trace))


def mistakes(found: Mistakes, only: str = "") -> RenderableType:
    if only and not found.worst:
        return plain(f"No error matches {only}.")
    if found.total == 0:
        return Text("The model makes no errors on the held-out data.")
    numbered = list(enumerate(found.worst, 1))
    if found.total is None:
        surprises = [(place, _in_context(one), f"{one.probability:.2g}") for place, one in numbered]
        return table(("#", "least likely", "probability"), surprises, left=2)
    headers = ["#", "example", *["error"] * bool(found.kinds), "true", "predicted", "sure"]
    rows = [
        (place, _in_context(x), *[x.kind] * bool(x.kind), x.true, x.predicted, f"{x.probability:.0%}")
        for place, x in numbered
    ]
    kinds = ", ".join(f"{size:,} {kind}" for kind, size in found.kinds)
    commonest = ", ".join(f"{true} as {wrong} ({size:,})" for true, wrong, size in found.confusions)
    summary = f"{counted(found.total, 'error')}{kinds and f': {kinds}'}."
    return sections(
        table(headers, rows, left=len(headers) - 1),
        plain(summary + (commonest and f" Most often {commonest}.")),
    )


def _in_context(mistake: Mistake) -> Text:
    before, text, after = mistake.before, mistake.text, mistake.after
    before, after = _cut(before[::-1], _LONGEST_CONTEXT)[::-1], _cut(after, _LONGEST_CONTEXT)
    text = _cut(text, _LONGEST_EXAMPLE)
    if not before and not after:
        return plain(text)
    return Text(" ").join(
        x for x in (plain(before, "dim"), plain(f"[{text}]", "bold"), plain(after, "dim")) if x
    )


def _cut(text: str, most: int) -> str:
    """Between words, if it can be."""
    return text if len(text) <= most else (text[:most].rpartition(" ")[0] or text[: most - 1]) + "…"


def prediction(found: list[Guess] | list[str] | Entities | Continuation | Answer) -> RenderableType:
    if isinstance(found, Entities):
        listed = [
            (
                _cut(text, _LONGEST_EXAMPLE),
                plain(kind, "bold"),
                f"{start}:{end}",
                f"{share:.1%}" if share else "",
            )
            for text, start, end, kind, share in found.found
        ]
        headers = "entity", "type", "offsets", "probability"
        return table(headers, listed, left=2) if listed else Text("It finds no entities.")
    if isinstance(found, Answer):
        return distributions.answer(found.query, found.probability)
    if isinstance(found, Continuation):
        score = found.log_probability
        whole = None if score is None else Text(f"As a whole sentence its log-probability is {score:.4f}.")
        return sections(render.next_words(found.next_words), whole)
    rows = [
        (
            _cut(one.text, _LONGEST_EXAMPLE),
            Text.assemble(plain(one.label, "bold"), f" {one.probability:.1%}"),
            plain(", ".join(f"{x} {share:.1%}" for x, share in one.others if share >= _LEAST_SHARE), "dim"),
        )
        for one in found
        if isinstance(one, Guess)
    ]
    return table(("example", "label", "or else"), rows, left=3) if rows else Group(*map(plain, found))


def counts(found: Counts) -> RenderableType:
    if not found.total:
        return Text("It has no value in the training data.")
    commonest = [(_cut(x, 30), number(size), percent(size / found.total)) for x, size in found.commonest]
    rare = [(number(times), number(values)) for times, values in found.counts_of_counts]
    tables = [table(("value", "count", "share"), commonest), table(("count", "values"), rare, left=0)]
    return sections(
        Text(f"{counted(found.total, 'occurrence')} of {counted(len(found.frequencies), 'value')}."),
        Columns(tables, padding=(0, 6)),
        plots.zipf(found.frequencies),
    )


def curve(found: Curve) -> RenderableType:
    metric, points = METRICS[found.metric].title, found.points
    rows = [(number(x.examples), in_points(found.metric, x.score), f"{x.log_loss:.4f}") for x in points]
    scores = plots.Axis(metric, [x.score for x in points], spelled=lambda x: in_points(found.metric, x))
    figures: RenderableType = table(("examples", metric, "log loss"), rows, left=0)
    if found.metric == "perplexity" and points[0].unknown != points[-1].unknown:
        rows = [(*row[:2], number(x.unknown)) for row, x in zip(rows, points, strict=True)]
        caution = Text("Less data leaves more words unknown, which can lower the perplexity.", "yellow")
        figures = Group(table(("examples", metric, "unknown"), rows, left=0), caution)
    return sections(
        figures,
        plots.learning_curve([x.examples for x in points], scores),
    )
