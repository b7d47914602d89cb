"""Sending a recipe to the workers, with the plugins that it names."""

import pickle
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from featurelang.language import Document
from featurelang.model.recipe import Recipe
from featurelang.plugin import KINDS, Entry, Registry, default_registry
from featurelang.runtime import PluginError

_INSTALL = "Install the plugin on every worker, or name its file with --plugin."


_Files = tuple[tuple[Path, bytes], ...]
_Entries = tuple[tuple[str, bytes], ...]


@dataclass(frozen=True, eq=False)
class SentRecipe:
    document: Document
    folder: Path
    implied_reader: str | None
    files: _Files
    """Plugin files, which the worker runs."""
    entries: _Entries
    """Other plugins, described and pickled. What a script or a notebook defined is pickled whole."""

    @staticmethod
    def of(recipe: Recipe, further_statements: Iterable[str] = ()) -> "SentRecipe":
        text = "\n".join([recipe.document.source.text, recipe.implied_reader or "", *further_statements])
        named = [
            entry
            for kind in KINDS
            for entry in recipe.registry.entries(kind)
            if entry.provider != "featurelang" and re.search(rf"(?<!\w){re.escape(entry.name)}(?!\w)", text)
        ]
        providers = {entry.provider for entry in named}
        files = tuple(file for file in recipe.registry.files.items() if file[0].name in providers)
        entries = tuple(_pickled(x) for x in named if all(x.provider != path.name for path, _ in files))
        return SentRecipe(recipe.document, recipe.folder.absolute(), recipe.implied_reader, files, entries)

    def recipe(self) -> Recipe:
        return Recipe(self.document, self.folder, _registry(self.files, self.entries), self.implied_reader)


def _pickled(entry: Entry) -> tuple[str, bytes]:
    import cloudpickle

    what = f"{entry.name}, from the plugin {entry.provider},"
    try:
        return what, cloudpickle.dumps(entry)
    except Exception as error:
        raise PluginError(f"{what} cannot be sent to the workers: {error}", hint=_INSTALL) from error


@lru_cache(maxsize=8)
def _registry(files: _Files, entries: _Entries) -> Registry:
    registry = default_registry().copy(map(_unpickled, entries))
    for path, code in files:
        registry.load_file(path, code)
    return registry


def _unpickled(sent: tuple[str, bytes]) -> Entry:
    try:
        entry: Entry = pickle.loads(sent[1])
    except Exception as error:
        raise PluginError(f"{sent[0]} cannot be loaded: {error}", hint=_INSTALL) from error
    return entry
