"""Choosing among the plugins, for `plugins` and for the REPL."""

from collections.abc import Sequence

from featurelang.plugin import KINDS, Entry, Registry
from featurelang.runtime import FeaturelangError, nearest


def entries_named(registry: Registry, names: Sequence[str]) -> list[Entry]:
    """Each name is a plugin's or a kind's. With none, all the entries."""
    entries = [entry for kind in KINDS for entry in registry.entries(kind)]
    known = [*KINDS, *(entry.name for entry in entries)]
    for name in names:
        if name not in known:
            raise FeaturelangError(f"nothing is registered as {name}", hint=nearest(name, known))
    return [entry for entry in entries if not names or entry.kind in names or entry.name in names]
