"""One fold of a comparison, as a job that another process can run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from featurelang.comparison.results import Outcome
from featurelang.comparison.splits import Units
from featurelang.comparison.trial import Trial
from featurelang.comparison.variants import Variant
from featurelang.labels import Scheme
from featurelang.language import Document
from featurelang.model.recipe import Recipe
from featurelang.plugin import Registry, default_registry
from featurelang.runtime import Bools, FeaturelangError
from featurelang.table import Table


@dataclass(frozen=True, eq=False)
class Job:
    document: Document
    folder: Path
    implied_reader: str | None
    registry: Registry | None
    """None in another process, which uses the plugins that it has."""
    variants: Sequence[Variant]
    data: Units
    held_out: Units | Bools
    """Development data, or which units of `data` to hold out."""
    labels: Sequence[str]
    scheme: Scheme | None
    metric: str | None
    name: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        units = {name: _portable(value) for name, value in vars(self).items() if isinstance(value, Units)}
        return vars(self) | units | {"registry": None}


Mapper = Callable[[Callable[[Job], list[Outcome]], list[Job]], Iterable[list[Outcome]]]
"""Like `map`: runs the jobs anywhere, and gives their results in order."""


def run_job(job: Job) -> list[Outcome]:
    """The outcome of the spec, and then of each variant."""
    training, held_out = job.data, job.held_out
    if not isinstance(held_out, Units):
        training, held_out = job.data.take(~held_out), job.data.take(held_out)
    trial = Trial(training, held_out, job.labels, job.scheme)
    try:
        base = trial.run(
            Recipe(job.document, job.folder, job.registry or default_registry(), job.implied_reader)
        )
        runs = chain([base], trial.run_variants(base.model, job.variants))
        return [trial.outcome(run, job.metric) for run in runs]
    except FeaturelangError as error:
        error.message += f" (in {job.name})" if job.name else ""
        raise


def _portable(units: Units) -> Units:
    """Without the reader's closures, so that rows go by their numbers."""
    table = units.table
    return replace(
        units,
        table=Table(dict(table.columns), table.size, table.starts, fields=table.fields, notes=table.notes),
    )
