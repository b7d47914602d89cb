"""The library's results as rich renderables.

Users' text goes in through `plain`, so that neither rich nor the terminal takes it for an instruction.
"""

from collections.abc import Container, Iterable, Mapping, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from featurelang.console.text import counted, number, percent, safe_line, safe_text
from featurelang.console.views.facts import Facts, evaluation_facts, training_facts
from featurelang.language.pieces import pieces
from featurelang.model import Evaluation, Explanation, Model, Scores, SpecReport
from featurelang.plugin import KINDS, Entry, Weighted

_LONGEST_FIELD = 200


def new_console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


def plain(value: object, style: str = "") -> Text:
    """One line of anyone's text."""
    return Text(safe_line(str(value)), style)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> Table:
    """The first `left` columns are text, which folds when it is long. The others are figures."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for place, header in enumerate(headers):
        is_text = place < left
        made.add_column(
            plain(header), justify="left" if is_text else "right", overflow="fold", no_wrap=not is_text
        )
    for row in rows:
        made.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return made


def sections(*parts: RenderableType | None) -> Group:
    """With a blank line between each two. None is left out."""
    spaced = [item for part in parts if part is not None for item in (Text(), part)]
    return Group(*spaced[1:])


def facts(found: Facts) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in found.items():
        grid.add_row(plain(name), plain(value))
    return grid


def signed(value: float) -> Text:
    return Text(f"{value:+.4f}", "green" if value > 0 else "red" if value < 0 else "")


def training(model: Model) -> RenderableType:
    return facts(training_facts(model))


def evaluation(found: Evaluation, by: str = "value") -> RenderableType:
    """`by` is the expression that `found.by` is keyed by."""
    headers, rows = found.coverage_table()
    return sections(
        facts(evaluation_facts(found)),
        _scores("label", found.labels),
        _scores("span", found.span_types),
        table(headers, rows, left=0) if rows else None,
        _groups(by, found.by),
    )


def _scores(heading: str, scores: Mapping[str, Scores]) -> Table | None:
    rows = [
        (_visible(name), percent(own.precision), percent(own.recall), percent(own.f1), number(own.support))
        for name, own in scores.items()
    ]
    return table((heading, "precision", "recall", "F1", "support"), rows) if rows else None


def _groups(heading: str, groups: Mapping[str, Evaluation]) -> Table | None:
    columns = {
        "examples": [number(own.examples) for own in groups.values()],
        "accuracy": [percent(own.accuracy) for own in groups.values()],
        "spans": [number(own.spans) for own in groups.values()],
        "precision": [percent(own.precision) for own in groups.values()],
        "recall": [percent(own.recall) for own in groups.values()],
        "F1": [percent(own.f1) for own in groups.values()],
        "perplexity": [number(own.perplexity) for own in groups.values()],
        "log loss": ["" if own.log_loss is None else f"{own.log_loss:.4f}" for own in groups.values()],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return table((heading, *filled), zip(groups, *filled.values(), strict=True)) if groups else None


def explanation(found: Explanation, top: int = 8) -> RenderableType:
    """`top` is how many reasons to list. The rest share one row."""
    wrong = found.true is not None and found.true != found.label
    verdict = Text.assemble(
        plain(_visible(found.label), "bold red" if wrong else "bold"),
        f" ({found.probability:.1%}), {'but the truth is' if wrong else 'ahead of'} ",
        plain(_visible(found.rival), "bold"),
        f" ({found.rival_probability:.1%})",
    )
    fields = "  ".join(f"{name}={_shortened(value)}" for name, value in found.fields.items())
    rows = [(reason.feature, signed(reason.margin)) for reason in found.reasons[:top]]
    if rest := found.reasons[top:]:
        rows.append((f"{len(rest):,} more", signed(sum(reason.margin for reason in rest))))
    reasons: RenderableType = table(("evidence", "margin"), rows) if rows else Text("No feature fires.")
    headers, workings = found.workings(top)
    if workings:
        worked = table(headers, workings, left=2 if found.steps else 1)
        reasons = worked if found.steps else sections(reasons, worked)
    body = Group(plain(fields), verdict, reasons) if fields else Group(verdict, reasons)
    return Group(plain(found.where, "dim"), _indented(body, 2))


def _visible(label: str) -> str:
    return label if label and label == label.strip() else f'"{label}"'


def _shortened(value: str) -> str:
    return value if len(value) <= _LONGEST_FIELD else f"{value[:_LONGEST_FIELD]}…"


def weights(strongest: Iterable[tuple[str, float]]) -> RenderableType:
    return table(("feature", "weight"), ((name, signed(weight)) for name, weight in strongest))


def spec(text: str) -> Text:
    from rich.syntax import Syntax

    style = Syntax.get_theme("ansi_light").get_style_for_token
    found = pieces(safe_text(text).strip("\n"))
    return Text.assemble(*(piece if piece.isspace() else (piece, style(kind)) for _, kind, piece in found))


def model(shown: Model, top: int = 20) -> RenderableType:
    """Its spec, its summary and its `top` strongest features."""
    has_weights = top > 0 and isinstance(shown.predictor, Weighted)
    source = spec(shown.spec)
    source.no_wrap, source.overflow = True, "ignore"  # A folded statement or comment would no longer parse.
    return sections(source, training(shown), weights(shown.strongest(top)) if has_weights else None)


def spec_report(report: SpecReport) -> RenderableType:
    sizes = {"example": report.examples, "label": report.labels, "template": len(report.templates) or None}
    sizes["feature"] = report.features
    totals = ", ".join(counted(size, noun) for noun, size in sizes.items() if size is not None)
    rows = [(own.line or "--set", own.template, number(own.features)) for own in report.templates]
    return sections(
        None if report.features is None else table(("line", "template", "features"), rows, left=2),
        Text(f"No mistakes found: {totals}." if totals else "No mistakes found."),
    )


def next_words(likeliest: Iterable[tuple[str, float]]) -> RenderableType:
    return table(("next", "probability"), ((word, f"{share:.4f}") for word, share in likeliest))


def plugins(entries: Sequence[Entry], detailed: Container[str] = ()) -> RenderableType:
    """Those named in `detailed` also list the type of each option."""
    kinds = []
    for kind in KINDS:
        if own := [_plugin(entry, entry.name in detailed) for entry in entries if entry.kind == kind]:
            kinds.append(Group(Text("functions" if kind == "function" else f"{kind}:", "bold"), *own))
    return sections(*kinds)


def _plugin(entry: Entry, detailed: bool) -> RenderableType:
    options = [
        f"{'*' * x.variadic}{x.name}{'' if x.default is None else f'={x.default}'}" for x in entry.options
    ]
    usage = Text.assemble(
        plain(entry.name, "bold"),
        plain(f"({', '.join(options)})" if options else ""),
        plain("" if entry.provider == "featurelang" else f"  from {entry.provider}", "dim"),
    )
    notes = [plain(entry.summary, "dim")] if entry.summary else []
    notes += map(plain, entry.options if detailed else ())
    return Group(_indented(usage, 2), *(_indented(note, 6) for note in notes))


def _indented(renderable: RenderableType, columns: int) -> Padding:
    return Padding(renderable, (0, 0, 0, columns), expand=False)
