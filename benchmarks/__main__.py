"""python -m benchmarks [JOB or PATTERN]…"""

import os
import pkgutil
import tempfile
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

import click

from benchmarks import jobs
from benchmarks.harness import Job, Measurement, Place, measure

_QUALITIES = ("f1", "perplexity", "accuracy")


def _all_jobs(place: Place) -> list[Job]:
    modules = [
        import_module(f"{jobs.__name__}.{found.name}") for found in pkgutil.iter_modules(jobs.__path__)
    ]
    return [job for module in modules for job in module.jobs(place)]


def _described(measurement: Measurement) -> str:
    results = measurement.results
    parts = [f"{measurement.seconds:.3g} s"]
    if measurement.megabytes:
        parts.append(f"{measurement.megabytes:,.0f} MB")
    if "agrees" in results:
        parts.append("results agree" if results["agrees"] else "RESULTS DIFFER")
    if results.get("loss") is not None:
        parts.append(f"loss {results['loss']:,.2f}")
    parts += [f"{name} {results[name]:.5g}" for name in _QUALITIES if results.get(name) is not None][:1]
    if "file" in results:
        parts.append(f"file {results['file'] / 1e6:,.0f} MB")
    return ", ".join(parts)


@click.command()
@click.argument("patterns", nargs=-1)
@click.option(
    "--corpora", envvar="FEATURELANG_CORPORA", required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--work", type=click.Path(path_type=Path), help="A folder that keeps prepared inputs between runs."
)
@click.option("--repeats", default=3, help="Runs of each side. The median time counts.")
@click.option("--list", "only_list", is_flag=True, help="Name the jobs and stop.")
def main(patterns: tuple[str, ...], corpora: Path, work: Path | None, repeats: int, only_list: bool) -> None:
    """Runs jobs here and in a peer, alternately. The ratio is the peer's time over ours."""
    with tempfile.TemporaryDirectory() as scratch:
        os.makedirs(work or scratch, exist_ok=True)
        place = Place(corpora.resolve(), (work or Path(scratch)).resolve())
        chosen = [
            job for job in _all_jobs(place) if not patterns or any(fnmatch(job.name, x) for x in patterns)
        ]
        if not chosen:
            raise click.UsageError("no job has such a name; see --list")
        ratios = []
        for job in chosen:
            if only_list:
                click.echo(f"{job.name}: beside {job.peer}")
            elif job.lacking:
                click.echo(f"{job.name}: not run, because {' and '.join(job.lacking)} cannot be found")
            else:
                ours, theirs = measure(job, repeats)
                ratios.append((theirs.seconds / ours.seconds, job.name))
                click.echo(f"{job.name}: {ratios[-1][0]:.2f}x")
                click.echo(f"  featurelang: {_described(ours)}\n  {job.peer}: {_described(theirs)}")
        if len(ratios) > 1:
            click.echo(
                "\nWorst first:\n" + "\n".join(f"{ratio:9.2f}x  {name}" for ratio, name in sorted(ratios))
            )


main()
