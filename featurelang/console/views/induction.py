"""What induction found, as tables."""

from rich.console import Group, RenderableType

from featurelang.console.text import counted, number
from featurelang.console.views import render
from featurelang.model import Induction


def induction(found: Induction, top: int = 10) -> RenderableType:
    """The `top` features, and the `top` templates that the spec lacks."""
    features = [(one.feature, _gain(one.gain), render.signed(one.weight)) for one in found.features(top)]
    new = [one for one in found.templates() if one.new]
    templates = [(one.template, number(one.features), _gain(one.gain)) for one in new[:top]]
    parts: list[RenderableType] = [render.table(("template worth adding", "features", "gain"), templates)]
    if new[top:]:
        parts.append(render.plain(f"and {counted(len(new) - top, 'more template')}", "dim"))
    return render.sections(
        render.table(("induced feature", "gain", "weight"), features),
        Group(*parts) if new else render.plain("No conjunction was worth adding."),
    )


def _gain(gain: float) -> str:
    return f"{gain:,.2f}" if gain >= 0.1 else f"{gain:.2g}"
