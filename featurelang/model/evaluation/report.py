"""An evaluation as one web page that needs no other file and runs no script."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from featurelang.model import markup
from featurelang.model.corpus import read_labelled
from featurelang.model.evaluation.diagnosis import Bin, Diagnosis, Mistake, diagnose
from featurelang.model.evaluation.evaluating import evaluate
from featurelang.model.evaluation.scores import Evaluation
from featurelang.model.fitted import Fitted
from featurelang.model.markup import text
from featurelang.plugin import Explainer
from featurelang.runtime import replacing

_MOST_LABELS = 25
_MOST_FEATURES = 30
_MOST_ERRORS = 25

_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>featurelang report</title>"""

_STYLE = """
:root { color-scheme: light dark }
body { font: 15px system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
h1 { margin-bottom: 0; font-size: 1.6em; overflow-wrap: anywhere }
h2 { margin: 1.8em 0 .3em; font-size: 1.2em; border-bottom: 2px solid var(--fl-rule) }
section, .beside { overflow-x: auto }
.fl .matrix { font-size: .85em }
.fl .matrix td { min-width: 2.2em; padding: .25em .2em; text-align: center; border: 1px solid #8882 }
.fl .matrix th { padding: .2em .4em; border: 0; white-space: nowrap; font-weight: normal }
.fl .matrix thead th { text-align: center; vertical-align: bottom }
.matrix thead bdi { writing-mode: vertical-rl; rotate: 180deg }
details { border-bottom: 1px solid var(--fl-rule); padding: .35em 0 }
details > :not(summary) { margin-left: 1.2em }
summary { cursor: pointer; overflow-wrap: anywhere } summary .verdict { float: right; margin-left: 1em }
mark { background: #f5c54266; color: inherit; font-weight: 600; padding: 0 .15em }
svg text { fill: currentColor; font-size: 12px; opacity: .7 }
"""


def write_report(
    model: Fitted, data: Any, path: Path, title: str, by: str | None = None, training: Any = None
) -> Evaluation:
    """Returns the scores, as `Model.evaluate` does."""
    table = read_labelled(model.recipe, data, training=False, every_field=by is not None)
    found = evaluate(model, table, by, training)
    page = _page(diagnose(model, table), found, title, by or "")
    with replacing(path) as file:
        file.write(page.encode("utf-8", "backslashreplace"))
    return found


def _page(diagnosis: Diagnosis, found: Evaluation, title: str, by: str) -> str:
    model = diagnosis.model
    sections = {
        "Scores": found.as_html(by),
        "Confusion matrix": _matrix(diagnosis.confusions),
        "Calibration": _calibration(diagnosis.calibration()),
        "Strongest features": markup.strongest(model, _MOST_FEATURES),
        "Worst errors" if found.perplexity is None else "Least likely events": _errors(diagnosis),
        "The model": markup.summary(model) + markup.spec(model.spec),
    }
    body = "\n".join(f"<section><h2>{name}</h2>{part}</section>" for name, part in sections.items() if part)
    style = f"<style>{markup.STYLE}{_STYLE}</style>"
    return f'{_HEAD}\n{style}</head>\n<body class="fl"><h1>{text(title)}</h1>\n{body}\n</body></html>\n'


def _matrix(confusions: Counter[tuple[str, str]]) -> str:
    support: Counter[str] = Counter()
    confused: Counter[str] = Counter()
    for (true, predicted), count in confusions.items():
        support[true] += count
        for label in (true, predicted):
            confused[label] += count * (true != predicted)
    labels = sorted(label for label, _ in confused.most_common(_MOST_LABELS))
    if not labels:
        return ""

    def cell(true: str, predicted: str) -> str:
        if not (count := confusions[true, predicted]):
            return "<td></td>"
        colour, strength = "up" if true == predicted else "down", 8 + 52 * (count / support[true]) ** 0.5
        shade = f"color-mix(in srgb,var(--fl-{colour}) {strength:.0f}%,transparent)"
        return f'<td style="background:{shade}">{count:,}</td>'

    head = "".join(f'<th scope="col">{text(label)}</th>' for label in labels)
    rows = "".join(
        f'<tr><th scope="row">{text(true)}</th>{"".join(cell(true, other) for other in labels)}</tr>'
        for true in labels
    )
    note = "A row is a true label and a column a prediction. Shading goes by the share of the row."
    if len(labels) < len(confused):
        note += f" These are the {len(labels)} of {len(confused):,} labels with the most errors."
    return (
        f'<p class="faint">{note}</p>'
        f'<table class="matrix"><thead><tr><th></th>{head}</tr></thead><tbody>{rows}</tbody></table>'
    )


def _calibration(bins: Sequence[Bin]) -> str:
    if not bins:
        return ""
    total, largest = sum(x.examples for x in bins), max(x.examples for x in bins)
    gap = sum(x.examples * abs(x.probability - x.accuracy) for x in bins) / total
    places = [(50 + 240 * x.probability, 255 - 240 * x.accuracy, x.examples / largest) for x in bins]
    dots = "".join(
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{2.5 + 7 * size**0.5:.1f}"/>' for x, y, size in places
    )
    ticks = "".join(
        f'<text x="{50 + 240 * share}" y="272" text-anchor="middle">{share:.0%}</text>'
        f'<text x="45" y="{259 - 240 * share}" text-anchor="end">{share:.0%}</text>'
        for share in (0, 0.25, 0.5, 0.75, 1)
    )
    chart = (
        '<svg width="320" height="295" role="img" aria-label="Accuracy against stated probability">'
        '<path d="M50 15H290V255H50Z" fill="none" stroke="#8886"/>'
        '<path d="M50 255L290 15" stroke="#888" stroke-dasharray="4"/>'
        f'<g fill="var(--fl-up)">{dots}</g>{ticks}'
        '<text x="170" y="290" text-anchor="middle">stated probability</text>'
        '<text transform="translate(11 135) rotate(-90)" text-anchor="middle">accuracy</text></svg>'
    )
    rows = ((f"{x.probability:.1%}", f"{x.accuracy:.1%}", f"{x.examples:,}") for x in bins)
    return (
        '<p class="faint">Predictions are grouped by their probability. Below the diagonal the model is too '
        f"sure. The mean gap is {100 * gap:.2f} points.</p>"
        f'<div class="beside">{chart}{markup.table(("stated", "accuracy", "examples"), rows)}</div>'
    )


def _errors(diagnosis: Diagnosis) -> str:
    mistakes = diagnosis.mistakes(_MOST_ERRORS)
    if not mistakes:
        return "<p>There are none.</p>"
    if diagnosis.judgement.predicted is None:
        rows = ((_in_context(x), text(x.where), f"{x.probability:.2g}") for x in mistakes)
        return markup.table(("event", "where", "probability"), rows)
    if isinstance(diagnosis.model.predictor, Explainer):
        bodies = [x.as_html() for x in diagnosis.explanations(mistakes)]
    else:
        bodies = [f"<p>{text(mistake.where)}</p>" for mistake in mistakes]
    return (
        '<p class="faint">The errors that the model was surest of. Open one for its evidence.</p>'
        + "".join(
            f'<details{" open" * (place == 0)}><summary><span class="verdict">{text(x.true)} taken for '
            f"<b>{text(x.predicted)}</b></span>{_in_context(x)}</summary>{body}</details>"
            for place, (x, body) in enumerate(zip(mistakes, bodies, strict=True))
        )
    )


def _in_context(mistake: Mistake) -> str:
    if not mistake.before and not mistake.after:
        return text(mistake.text)
    return f"{text(mistake.before)} <mark>{text(mistake.text)}</mark> {text(mistake.after)}"
