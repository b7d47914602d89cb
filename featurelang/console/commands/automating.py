"""The command that writes a spec."""

import sys
from pathlib import Path
from time import perf_counter

import click

from featurelang.console.commands.group import INTERRUPTED
from featurelang.console.job import FILE, NATURAL, Job, cluster_option, sources, spec_job


@click.command(short_help="Write a spec for labelled data, and train it.")
@click.argument("data", type=FILE, nargs=-1, required=True)
@click.option("--spec", "start", type=FILE, metavar="START.fl", help="Add to this spec, and tune it.")
@click.option("--dev", type=FILE, multiple=True, metavar="DATA", help="Score trials on this, not on folds.")
@click.option("--test", type=FILE, multiple=True, metavar="DATA", help="Score the final model on this data.")
@click.option("--seconds", type=float, metavar="N", help="The most time to take; by default, 60.")
@click.option("--steps", type=NATURAL, metavar="N", help="Make at most N trials, whatever time they take.")
@click.option("--seed", type=NATURAL, default=0, metavar="N", help="Fixes the folds and the samples.")
@click.option("--unlabelled", type=FILE, multiple=True, metavar="TEXT", help="Learn word classes from this.")
@click.option(
    "-o",
    "--output",
    type=FILE,
    metavar="MODEL",
    help="Where to save the model; by default, an unused name such as train.auto.flm in the current folder.",
)
@click.option(
    "--write-spec", type=FILE, metavar="SPEC", help="Where to save the spec; by default, beside it."
)
@cluster_option
@spec_job
def auto(
    job: Job,
    data: tuple[Path, ...],
    start: Path | None,
    dev: tuple[Path, ...],
    test: tuple[Path, ...],
    seconds: float | None,
    steps: int | None,
    seed: int,
    unlabelled: tuple[Path, ...],
    output: Path | None,
    write_spec: Path | None,
    cluster: str | None,
    settings: tuple[str, ...],
) -> None:
    """Work out what DATA holds, search for a good spec, and save it with its model.

    Ctrl-C ends the search, and keeps the best so far.
    """
    began = perf_counter()
    from featurelang import automatic
    from featurelang.console.outputs import check_model_output, check_spec_output, refuse_extensions
    from featurelang.console.text import percent
    from featurelang.console.views import facts
    from featurelang.model import Recipe

    training, development, testing = sources(data), sources(dev), sources(test)
    recipe = Recipe.of(start or "")
    output, write_spec = _names(data[0], output, write_spec)
    inputs = [*data, *dev, *test, *unlabelled, *job.plugins, *filter(None, [start])]
    check_model_output(output, inputs)
    refuse_extensions(output, {".arpa", ".crfsuite"}, "a featurelang model")
    check_spec_output(write_spec, output, inputs)
    try:
        stopped = False
        found = automatic.auto(
            training,
            spec=recipe,
            settings=settings,
            dev=development or None,
            seconds=seconds,
            steps=steps,
            unlabelled=unlabelled,
            seed=seed,
            cluster=cluster,
        )
    except automatic.Stopped as stop:
        found, stopped, testing = stop.found, True, []
    model = found.model
    model.save(output)
    found.save_spec(write_spec)
    taken = perf_counter() - began
    if job.as_json:
        result = facts.run_json(model, output, taken) | found.as_json() | {"spec_file": str(write_spec)}
        job.write_json(result | ({"test": model.evaluate(testing).as_json()} if testing else {}))
    else:
        summary = facts.training_facts(model)
        if found.score is not None:
            chance = "" if found.chance is None else f" (chance: {percent(found.chance)})"
            summary["held out"] = f"{found.metric} {percent(found.score)}{chance}"
        summary |= {"trials": f"{len(found.steps):,}", "time": f"{taken:.1f} s"}
        job.write(f"{found.spec}\n" + facts.lines(summary | {"saved to": f"{output} and {write_spec}"}))
        if testing:
            job.write("\n" + facts.held_out_lines(model.evaluate(testing), testing))
    if stopped:
        sys.exit(INTERRUPTED)


def _names(data: Path, model: Path | None, spec: Path | None) -> tuple[Path, Path]:
    """A name that the user did not choose is never that of a file, as it may be a spec that they edited."""
    from featurelang.console.outputs import is_device, unused_name

    named = next((path for path in (model, spec) if path is not None and not is_device(path)), None)

    def default(extension: str) -> Path:
        if named is not None and not named.with_suffix(extension).exists():
            return named.with_suffix(extension)
        stem = named or Path(data.name.partition(".")[0].strip("-") or "data")
        return unused_name(stem.with_suffix(extension), "auto")

    return model or default(".flm"), spec or default(".fl")
