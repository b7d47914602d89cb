"""python -m benchmarks [JOB or PATTERN]…"""

import tempfile
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks.harness import ROOT, Job, Measurement, Place, SideFailed, measure
from benchmarks.jobs import (
    classifiers,
    entities,
    examples,
    first_runs,
    multilabel,
    ngrams,
    rich_specs,
    splitters,
    taggers,
)

_QUALITIES = {"f1": ("F1", 100), "perplexity": ("perplexity", 1), "accuracy": ("accuracy", 100)}


def _cell(measurement: Measurement) -> str:
    results = measurement.results
    parts = [f"{measurement.seconds:.3g} s", f"{measurement.megabytes:,.0f} MB"]
    if results.get("loss") is not None:
        parts.append(f"loss {results['loss']:,.1f}")
    parts += [
        f"{name} {scale * results[key]:.2f}" for key, (name, scale) in _QUALITIES.items() if results.get(key)
    ][:1]
    return ", ".join([*parts, *filter(None, [results.get("note")])])


def _row(job: Job, cells: tuple[str, str, str] = ("", "", "")) -> str:
    return f"| `{job.name}` | {job.what} | {job.peer} | {' | '.join(cells)} |"


def _measured_row(job: Job, repeats: int) -> str:
    ours, theirs = measure(job, repeats)
    ratio = theirs.seconds / ours.seconds
    shown = f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.1f}" if ratio >= 1 else f"**{ratio:.2f}**"
    return _row(job, (shown, _cell(ours), _cell(theirs)))


def _put(row: str, job: Job) -> None:
    for page in ROOT.glob("docs/*.md"):
        lines = page.read_text("utf-8").split("\n")
        page.write_text("\n".join(row if x.startswith(f"| `{job.name}` |") else x for x in lines), "utf-8")


@click.command()
@click.argument("patterns", nargs=-1)
@click.option(
    "--corpora", envvar="FEATURELANG_CORPORA", required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option("--work", type=click.Path(path_type=Path), help="A folder that keeps what is prepared.")
@click.option("--repeats", default=3, help="Runs of each side. The median time counts.")
@click.option("--docs", is_flag=True, help="Replace each job's row in docs/.")
@click.option("--list", "only_list", is_flag=True, help="Print the rows empty, and stop.")
def main(
    patterns: tuple[str, ...],
    corpora: Path,
    work: Path | None,
    repeats: int,
    docs: bool,
    only_list: bool,
) -> None:
    """Runs jobs here and in a peer, and prints a Markdown row for each. A ratio is its time over ours."""
    with tempfile.TemporaryDirectory() as scratch:
        place = Place(corpora.resolve(), (work or Path(scratch)).resolve())
        place.work.mkdir(parents=True, exist_ok=True)
        every = [
            job
            for module in (
                taggers,
                rich_specs,
                examples,
                entities,
                classifiers,
                multilabel,
                ngrams,
                splitters,
                first_runs,
            )
            for job in module.jobs(place)
        ]
        chosen = [job for job in every if any(fnmatch(job.name, x) for x in patterns or ["*"])]
        if not chosen:
            raise click.UsageError("no job has such a name; see --list")
        failed = []
        for job in chosen:
            try:
                click.echo(row := _row(job) if only_list else _measured_row(job, repeats))
            except SideFailed as error:
                click.echo(f"{job.name}: {error}", err=True)
                failed.append(job.name)
            else:
                if docs and not only_list:
                    _put(row, job)
        if failed:
            raise click.ClickException(f"these jobs failed: {' '.join(failed)}")


main()
