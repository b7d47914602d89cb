"""The terminal's views as HTML, and entities in their text."""

from html import escape

from rich.columns import Columns
from rich.console import Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from featurelang.console.text import percent, safe_text
from featurelang.console.views.plots import Plot
from featurelang.labels import TextEntities
from featurelang.model import markup
from featurelang.model.answers import EntitiesByText

_MOST_ROWS = 100
_WIDTH, _HEIGHT = 420, 180


def of(view: object) -> str:
    match view:
        case None:
            return ""
        case Group():
            return "".join(f"<div>{of(part)}</div>" for part in view.renderables)
        case Columns():
            return f'<div class="beside">{"".join(map(of, view.renderables))}</div>'
        case Padding():
            return of(view.renderable)
        case Table():
            return _table(view)
        case Plot():
            return _plot(view)
        case TextEntities():
            return _highlighted(view)
        case EntitiesByText():
            return "".join(map(of, view[:_MOST_ROWS])) + _rest(len(view))
    return "<br>".join(map(escape, (view.plain if isinstance(view, Text) else str(view)).split("\n")))


def _rest(count: int) -> str:
    return f'<p class="faint">… and {count - _MOST_ROWS:,} more.</p>' if count > _MOST_ROWS else ""


def _table(table: Table) -> str:
    def cell(content: object, side: str) -> str:
        return f'<div style="text-align:{side}"><bdi>{of(content)}</bdi></div>'

    headers = [cell(column.header, column.justify) for column in table.columns if table.show_header]
    columns = ([cell(x, own.justify) for x in list(own.cells)[:_MOST_ROWS]] for own in table.columns)
    return markup.table(headers, zip(*columns, strict=True)) + _rest(table.row_count)


def _plot(plot: Plot) -> str:
    xs = plot.x.places(_WIDTH + 1).round().tolist()
    ys = (_HEIGHT - plot.y.places(_HEIGHT + 1)).round().tolist()
    points = " ".join(f"{x:.0f},{y:.0f}" for x, y in dict.fromkeys(zip(xs, ys, strict=True)))
    (low, high), (first, last), below = plot.y.ends, plot.x.ends, _HEIGHT + 22
    labels = [
        (-6, -14, "start", plot.y.title),
        (-12, 4, "end", high),
        (-12, _HEIGHT + 4, "end", low),
        (0, below, "start", first),
        (_WIDTH // 2, below, "middle", plot.x.title),
        (_WIDTH, below, "end", last),
    ]
    width, height = _WIDTH + 90, _HEIGHT + 60
    return (
        f'<svg width="{width}" height="{height}" viewBox="-80 -30 {width} {height}" font-size="12">'
        f'<path d="M-6,-6V{_HEIGHT + 6}H{_WIDTH}" fill="none" stroke="#888"/>'
        f'<polyline points="{points}" fill="none" stroke="#2f7fc1" stroke-width="2"/>'
        + "".join(
            f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="currentColor">{escape(text)}</text>'
            for x, y, anchor, text in labels
        )
        + "</svg>"
    )


def _highlighted(found: TextEntities) -> str:
    def text(value: str) -> str:
        return escape(safe_text(value.replace("\r\n", "\n")))

    parts: list[str] = []
    done = 0
    for entity in found:
        mark = f"{text(entity.text)} <small><bdi>{text(entity.type)}</bdi></small>"
        parts += (
            text(found.text[done : entity.start]),
            f'<mark title="{percent(entity.probability)}">{mark}</mark>',
        )
        done = entity.end
    return f'<p dir="auto" style="white-space:pre-wrap">{"".join(parts)}{text(found.text[done:])}</p>'
