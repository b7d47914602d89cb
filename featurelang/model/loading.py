"""Opening a model file: of ours, or of a kind that an estimator can import."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from featurelang.model.file.container import read_state, state_of
from featurelang.model.file.state import restored
from featurelang.model.fitted import Fitted, Summary
from featurelang.model.kinds import model_of
from featurelang.model.model import Model
from featurelang.model.recipe import Recipe
from featurelang.plugin import Importer, LinearModel, Registry, default_registry
from featurelang.runtime import (
    DataError,
    FeaturelangError,
    ModelFileError,
    PluginError,
)
from featurelang.runtime.text_files import HEAD, binary_kind
from featurelang.table import Source


def load(path: str | os.PathLike[str], registry: Registry | None = None, *, mmap: bool = False) -> Model:
    """Reads a saved model, an ARPA file or a CRFsuite model. It runs no code that the file names.

    `mmap` maps a saved model into memory, which processes then share. Nothing may then write into the file.
    """
    file, registry = Path(path), registry or default_registry()
    with _refusing(file):
        if (state := read_state(file, mmap)) is not None:
            return model_of(restored(state, registry))
    for entry in registry.entries("model"):
        if isinstance(entry.factory, Importer) and entry.factory.recognises(file):
            text, predictor = entry.factory.import_model(file)
            recipe = Recipe.of(text, registry=registry)
            summary = Summary(features=len(predictor.weights) if isinstance(predictor, LinearModel) else 0)
            return model_of(Fitted(recipe, recipe.prediction_plan().learnt, predictor, summary=summary))
    with suppress(DataError), Source.of_path(file).open() as opened:
        if kind := binary_kind(opened.read(HEAD)):
            raise ModelFileError(f"this is {kind[0]}, not a featurelang model", str(file), kind[1])
    hint = "Train one with: featurelang train SPEC DATA -o MODEL" if file.suffix == ".fl" else None
    raise ModelFileError(
        "this is neither a featurelang model nor an ARPA file nor a CRFsuite model", str(file), hint
    )


def load_bytes(content: bytes, registry: Registry | None = None) -> Model:
    """The model of which `bytes(model)` or a model file's contents are given."""
    with _refusing("<model>"):
        return model_of(restored(state_of(content), registry or default_registry()))


@contextmanager
def _refusing(file: Path | str) -> Iterator[None]:
    """A file's contents are untrusted, so whatever they break means that it is damaged."""
    try:
        yield
    except (ModelFileError, PluginError) as error:
        error.where = str(file)
        raise
    except Exception as error:
        cause = error.message if isinstance(error, FeaturelangError) else f"{type(error).__name__}: {error}"
        raise ModelFileError(f"the model file is damaged: {cause}", str(file)) from error
