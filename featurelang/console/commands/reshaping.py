"""The commands that make an n-gram model from others."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from featurelang.console.job import FILE, POSITIVE, Job, model_job, sources

if TYPE_CHECKING:
    from featurelang.model import Model

output_option = click.option(
    "-o",
    "--output",
    type=FILE,
    required=True,
    metavar="MODEL",
    help="Where to save it; a .arpa name writes ARPA.",
)


def numbers(text: str) -> list[float]:
    try:
        return list(map(float, text.split(",")))
    except ValueError:
        raise ValueError("write numbers with commas between them, such as 0.7,0.3.") from None


@click.command(short_help="Mix n-gram models into one.")
@click.argument("paths", type=FILE, nargs=-1, required=True, metavar="MODEL...")
@output_option
@click.option("--dev", type=FILE, multiple=True, metavar="DATA", help="Fit the weights to this text.")
@click.option("--weights", type=numbers, metavar="W,W", help="The weight of each model: 0.7,0.3.")
@model_job
def mix(
    job: Job, paths: tuple[Path, ...], output: Path, dev: tuple[Path, ...], weights: list[float] | None
) -> None:
    """Make one back-off model that is a weighted sum of the n-gram models or ARPA files MODEL."""
    from featurelang import model

    text = sources(dev) or None
    _save(
        job,
        output,
        [*paths, *dev],
        lambda: model.mix([*map(job.load_model, paths)], dev=text, weights=weights),
    )


@click.command(short_help="Make an n-gram model smaller.")
@click.argument("path", type=FILE, metavar="MODEL")
@output_option
@click.option("--size", type=POSITIVE, metavar="N", help="Keep at most N n-grams.")
@click.option(
    "--threshold",
    type=numbers,
    metavar="T,T",
    help="Drop what matters less than 1e-7, say: for each order from 2.",
)
@model_job
def prune(job: Job, path: Path, output: Path, size: int | None, threshold: list[float] | None) -> None:
    """Drop the n-grams whose loss least changes MODEL, an n-gram model or an ARPA file."""
    from featurelang import model

    _save(
        job, output, [path], lambda: model.prune(job.load_model(path), size=size, threshold=threshold or ())
    )


def _save(job: Job, output: Path, inputs: Sequence[Path], make: Callable[[], "Model"]) -> None:
    from featurelang.console.outputs import check_model_output
    from featurelang.console.views import facts
    from featurelang.model.exporting import wants_export

    check_model_output(output, [*inputs, *job.plugins])
    made = make()
    (made.export if wants_export(output, made.recipe) else made.save)(output)
    if job.as_json:
        job.write_json(facts.training_json(made) | {"output": str(output)})
    else:
        job.write(facts.lines(facts.training_facts(made) | {"saved to": str(output)}))
