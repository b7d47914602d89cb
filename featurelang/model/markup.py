"""Results as fragments of HTML, for notebooks and for the report. All text from data goes through `text`."""

import html
from collections.abc import Iterable, Sequence

from featurelang.language.pieces import pieces
from featurelang.model import weights
from featurelang.model.fitted import Fitted
from featurelang.plugin import Weighted

_LONGEST_TEXT = 300

STYLE = """
.fl { --fl-up: #2f7fc1; --fl-down: #d9622b; --fl-rule: #8884; line-height: 1.45; text-align: left }
.fl table { border-collapse: collapse; margin: .5em 0 1em; font-variant-numeric: tabular-nums }
.fl table th, .fl table td { padding: .2em .7em; text-align: right; border-bottom: 1px solid var(--fl-rule) }
.fl table tr > :first-child { text-align: left; overflow-wrap: anywhere }
.fl code, .fl pre { font: .9em ui-monospace, Menlo, Consolas, monospace }
.fl pre { padding: .8em 1em; background: #8881; overflow-x: auto; max-height: 30em }
.fl-k, .fl-nf { font-weight: bold } .fl-k, .fl-nb { color: var(--fl-up) } .fl-c { opacity: .6 }
.fl-s { color: #3a9a5b } .fl-m { color: var(--fl-down) } .fl-o, .fl-ow { color: #a760c9 }
.fl dl { display: flex; flex-wrap: wrap; gap: .6em 2.4em; margin: .8em 0 }
.fl dl dt, .fl dl dd { float: none; width: auto; margin: 0; padding: 0 }
.fl dl dt, .fl .faint { opacity: .7; font-weight: normal }
.fl dl dd { font-size: 1.4em; font-weight: 600 }
.fl .bar { display: block; width: 8em } .fl .bar i { display: block; height: .7em }
.fl mark { padding: .1em .3em; border-radius: .3em; background: #2f7fc133; color: inherit }
.fl mark small { font-size: .7em; font-weight: bold }
.fl .beside { display: flex; flex-wrap: wrap; gap: 0 3em; align-items: flex-start }
"""


def text(value: object) -> str:
    """Isolated too, so that right-to-left text cannot reorder what is around it."""
    whole = str(value)
    return f"<bdi>{html.escape(whole if len(whole) <= _LONGEST_TEXT else whole[:_LONGEST_TEXT] + '…')}</bdi>"


def for_notebook(fragment: str) -> str:
    # The classes keep MathJax from reading a pair of dollar signs as a formula.
    return f'<div class="fl tex2jax_ignore mathjax_ignore"><style>{STYLE}</style>{fragment}</div>'


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML already."""
    head = "".join(f"<th>{header}</th>" for header in headers)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if body else ""


def signed_table(headers: tuple[str, str], values: Sequence[tuple[str, float]]) -> str:
    largest = max((abs(value) for _, value in values), default=0) or 1

    def bar(value: float) -> str:
        width = 50 * abs(value) / largest
        left, colour = (50, "up") if value > 0 else (50 - width, "down")
        style = f"margin-left:{left:.0f}%;width:{width:.0f}%;background:var(--fl-{colour})"
        return f'<span class="bar"><i style="{style}"></i></span>'

    return table((*headers, ""), ((f"<code>{text(name)}</code>", f"{x:+.3f}", bar(x)) for name, x in values))


def figures(listed: Iterable[tuple[str, object, str]]) -> str:
    """Each has a name, a value that is None if it does not apply, and a format."""
    items = (
        f"<div><dt>{name}</dt><dd>{text(format(x, form))}</dd></div>"
        for name, x, form in listed
        if x is not None
    )
    return f"<dl>{''.join(items)}</dl>"


def spec(source: str) -> str:
    from pygments import format as formatted
    from pygments.formatters import HtmlFormatter

    tokens = ((kind, piece) for _, kind, piece in pieces(source.strip()))
    return f"<pre>{formatted(tokens, HtmlFormatter(nowrap=True, classprefix='fl-'))}</pre>"


def strongest(shown: Fitted, count: int) -> str:
    if not isinstance(shown.predictor, Weighted):
        return ""
    return signed_table(("feature", "weight"), list(weights.strongest(shown.predictor, count)))


def summary(shown: Fitted) -> str:
    found = shown.summary
    return figures(
        [
            ("model", shown.recipe.name_of("model"), ""),
            ("training examples", found.examples or None, ","),
            ("labels", len(shown.labels) or None, ","),
            ("features", found.features or None, ","),
            ("loss" if found.converged else "loss, not converged", found.loss, ",.2f"),
        ]
    )
