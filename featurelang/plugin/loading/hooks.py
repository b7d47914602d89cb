"""The hooks of a plugin. All but the last register named things: they return a mapping from names to them.

For every kind but functions the thing is a class, or a function that builds the object. Its
signature is its list of options in a spec.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pluggy

from featurelang.plugin.contracts.proposals import Outline, Proposal

hookimpl = pluggy.HookimplMarker("featurelang")
_hookspec = pluggy.HookspecMarker("featurelang")

Named = Mapping[str, Callable[..., Any]]


class Hooks:
    @_hookspec
    def featurelang_estimators(self) -> Named | None:
        """What `model:` can name."""

    @_hookspec
    def featurelang_smoothers(self) -> Named | None:
        """What `smoother:` can name."""

    @_hookspec
    def featurelang_optimizers(self) -> Named | None:
        """What `optimizer:` can name."""

    @_hookspec
    def featurelang_penalties(self) -> Named | None:
        """What `penalty:` can name."""

    @_hookspec
    def featurelang_selectors(self) -> Named | None:
        """What `select:` can name."""

    @_hookspec
    def featurelang_functions(self) -> Named | None:
        """What a template can call."""

    @_hookspec
    def featurelang_readers(self) -> Named | None:
        """What `data:` can name."""

    @_hookspec
    def featurelang_proposals(self, outline: Outline) -> Iterable[Proposal] | None:
        """What `auto` should try on such data. It is called once for each search."""
