"""Which names ask for another tool's model file."""

from pathlib import Path

from featurelang.model.recipe import Recipe
from featurelang.plugin import Converter, Importer
from featurelang.runtime import FeaturelangError
from featurelang.table import Source


def wants_export(path: Path, recipe: Recipe) -> bool:
    """Whether the name asks for such a file. If so, the model must be one that the file can hold."""
    extension, estimator = Source.of_path(path).extension, recipe.estimator
    if isinstance(estimator, Importer) and estimator.extension == extension:
        if isinstance(estimator, Converter):
            estimator.check_export(recipe.spec)
        return True
    for entry in recipe.registry.entries("model"):
        if isinstance(entry.factory, Importer) and entry.factory.extension == extension:
            message = f"{extension} files hold {entry.name} models, and this is {recipe.name_of('model')}"
            raise FeaturelangError(message, str(path), "Give the file another extension.")
    return False
