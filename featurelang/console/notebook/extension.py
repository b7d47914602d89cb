"""Hooking into an IPython shell."""

import logging
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from featurelang.comparison import Comparison
from featurelang.console.notebook import html
from featurelang.console.text import safe_text
from featurelang.console.views import comparisons, distributions, induction, render
from featurelang.console.views import workbench as views
from featurelang.labels import TextEntities
from featurelang.model import Distribution, Induction, SpecReport, check, markup
from featurelang.model.answers import EntitiesByText
from featurelang.model.evaluation.expectations import Expectations
from featurelang.runtime import FeaturelangWarning, SpecError
from featurelang.workbench import Answer, Continuation, Counts, Curve, Edit, Entities, Loaded, Mistakes

_VIEWS: dict[type, Callable[[Any], object]] = {
    Answer: views.prediction,
    Comparison: comparisons.comparison,
    Continuation: views.prediction,
    Counts: views.counts,
    Curve: views.curve,
    Distribution: distributions.distribution,
    Edit: views.edit,
    Entities: lambda typed: typed.found if isinstance(typed.found, TextEntities) else views.prediction(typed),
    EntitiesByText: lambda found: found,
    Expectations: distributions.expectations,
    Induction: induction.induction,
    Loaded: lambda found: views.loaded(found, "Loaded"),
    Mistakes: views.mistakes,
    SpecReport: render.spec_report,
    TextEntities: lambda found: found,
}


def register(shell: Any) -> None:
    for kind, view in _VIEWS.items():
        shell.display_formatter.formatters["text/html"].for_type(kind, partial(_shown, view))
    shell.register_magic_function(partial(_define, shell.user_ns), "cell", "featurelang")


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext featurelang` also prints notices and warnings as the commands do."""
    register(shell)
    logger = logging.getLogger("featurelang")
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler(sys.stdout))
    logger.setLevel(logging.INFO)
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
        if issubclass(category, FeaturelangWarning):
            print(safe_text(f"warning: {message}"), file=sys.stderr)
        else:
            show_other(message, category, *rest, **named)

    warnings.showwarning = show


def _shown(view: Callable[[Any], object], result: object) -> str:
    return markup.for_notebook(html.of(view(result)))


def _define(namespace: dict[str, Any], line: str, cell: str) -> None:
    """`%%featurelang NAME` checks the cell as a spec, and keeps its text as NAME, or else as `spec`."""
    name = line.strip() or "spec"
    if not name.isidentifier():
        raise SpecError(
            f"{name} is not a Python name", hint="Write %%featurelang NAME, and the spec below it."
        )
    check(cell)
    namespace[name] = cell
