"""The commands that start from a spec, or make one."""

import shlex
import sys
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, NoReturn

import click

from featurelang.console.commands.group import INTERRUPTED
from featurelang.console.job import (
    FILE,
    Job,
    as_job,
    cluster_option,
    json_option,
    plugin_option,
    sources,
    spec_job,
    threads_option,
)

if TYPE_CHECKING:
    from featurelang.model import Model


@click.command(short_help="Find the mistakes in a spec, and count its features.")
@click.argument("spec", type=FILE)
@click.argument("data", type=FILE, nargs=-1)
@spec_job
def check(job: Job, spec: Path, data: tuple[Path, ...], settings: tuple[str, ...]) -> None:
    """Find the mistakes in SPEC. With DATA, count each template's features."""
    from dataclasses import asdict

    from featurelang import model
    from featurelang.console.views.facts import problem_json
    from featurelang.runtime import FeaturelangError

    try:
        report = model.check(spec, sources(data) or None, settings=settings)
    except FeaturelangError as error:
        if job.as_json:
            job.write_json({"problems": list(map(problem_json, [error, *error.others]))})
        raise
    if job.as_json:
        job.write_json(asdict(report) | {"problems": []})
    else:
        from featurelang.console.views import render

        job.draw(render.spec_report(report))


@click.command(short_help="Fit a model and save it.")
@click.argument("spec", type=FILE)
@click.argument("data", type=FILE, nargs=-1)
@click.option(
    "-o",
    "--output",
    type=FILE,
    metavar="MODEL",
    help="Where to save the model; by default, the spec's name with .flm, in the current folder. "
    "An n-gram model can go straight to a .arpa or .arpa.gz name.",
)
@click.option("--test", type=FILE, multiple=True, metavar="DATA", help="Score the model on this data.")
@click.option("--start", type=FILE, metavar="MODEL", help="Start from a model's weights, or a table of them.")
@cluster_option
@click.option("--memory", metavar="SIZE", help="Build an n-gram model in parts, within this much: 500M.")
@click.option(
    "--write-spec", type=FILE, metavar="SPEC", help="With select: gain, write the induced features as a spec."
)
@spec_job
def train(
    job: Job,
    spec: Path,
    data: tuple[Path, ...],
    output: Path | None,
    test: tuple[Path, ...],
    start: Path | None,
    cluster: str | None,
    memory: str | None,
    write_spec: Path | None,
    settings: tuple[str, ...],
) -> None:
    """Fit the model of SPEC to DATA, and save it.

    Ctrl-C saves the weights so far under another name, ready for --start.
    """
    began = perf_counter()
    from featurelang import model
    from featurelang.console.outputs import check_model_output, check_spec_output, is_device
    from featurelang.console.views import facts
    from featurelang.model.compiling import expect
    from featurelang.model.exporting import wants_export
    from featurelang.training import train as fit

    training, testing = sources(data, here=cluster is None), sources(test)
    recipe = model.Recipe.of(spec, settings).reading(training)
    default = Path(f"{spec.stem}.flm")
    output = output or default
    # The start model may be replaced: it is read first, and gives way only to a whole new one.
    inputs = [spec, *data, *test, *job.plugins, *recipe.files]
    check_model_output(output, inputs)
    if write_spec is not None:
        check_spec_output(write_spec, output, [*inputs, *filter(None, [start])])
        from featurelang.plugin.contracts.capabilities import Inducing

        if not (isinstance(selector := recipe.plan().selector, Inducing) and selector.induces):
            raise click.UsageError("--write-spec needs induced features: add --set 'select: gain(5000)'.")
    save = model.Model.export if wants_export(output, recipe) else model.Model.save
    if cluster is None:
        expect(recipe, "train", *["score"] * bool(testing))
    # Read first, so that a mistake in it costs no training and leaves any old model in place.
    held_out = model.read_labelled(recipe, testing, training=False) if testing else None
    try:
        fitted = fit(recipe, training or None, start=start, cluster=cluster, memory=memory)
    except model.Interrupted as interrupted:
        _keep(job, interrupted.model, default if is_device(output) else output)
    save(fitted, output)
    if write_spec is not None:
        fitted.induction().save_spec(write_spec)
    seconds = perf_counter() - began
    if job.as_json:
        result = facts.run_json(fitted, output, seconds)
        if fitted.gains is not None:
            result["induction"] = fitted.induction().as_json()
        job.write_json(result | ({"test": fitted.evaluate(held_out).as_json()} if testing else {}))
        return
    job.write(
        facts.lines(facts.training_facts(fitted) | {"time": f"{seconds:.1f} s", "saved to": str(output)})
    )
    if fitted.gains is not None:
        from featurelang.console.views.induction import induction

        job.write("")
        job.draw(induction(fitted.induction()))
    if testing:
        job.write("\n" + facts.held_out_lines(fitted.evaluate(held_out), testing))


def _keep(job: Job, unfinished: "Model", output: Path) -> NoReturn:
    from featurelang.console.outputs import unused_name
    from featurelang.console.text import counted

    path = unused_name(output, "interrupted")
    unfinished.save(path)
    job.reporter.notice(
        f"Stopped after {counted(unfinished.summary.iterations, 'iteration')}. "
        f"The weights so far are in {path}.\n"
        f"To go on, run the same command with: --start {shlex.quote(str(path))}"
    )
    sys.exit(INTERRUPTED)


@click.command(short_help="Turn a CRF++ template file into a spec.")
@click.argument("template", type=FILE)
@click.option(
    "--columns", metavar="NAMES", help="The data's columns, label last (word,pos,chunk), or their number."
)
@click.option("-o", "--output", type=FILE, metavar="SPEC", help="Write the spec to this file.")
@as_job(json_option)
def convert(job: Job, template: Path, columns: str | None, output: Path | None) -> None:
    """Write the spec that has the features of a CRF++ TEMPLATE file."""
    from featurelang.console.outputs import STANDARD_STREAM, text_sink
    from featurelang.console.text import to_json
    from featurelang.language import convert_crfpp
    from featurelang.runtime import SourceText, decode, read_text

    if template == STANDARD_STREAM:
        source = SourceText("<stdin>", decode(sys.stdin.buffer.read(), "<stdin>", "Convert it to UTF-8."))
    else:
        source = SourceText(str(template), read_text(template))
    names = None if columns is None else [name.strip() for name in columns.split(",")]
    spec = convert_crfpp(source, int(columns) if columns and columns.isdecimal() else names)
    with text_sink(output, [template]) as sink:
        sink.write(to_json({"spec": spec}) + "\n" if job.as_json else spec)


@click.command("compile", short_help="Compile the kernels now, so that no later job waits.")
@click.argument("paths", type=FILE, nargs=-1, metavar="[MODEL]...")
@as_job(json_option, plugin_option, threads_option)
def compile_command(job: Job, paths: tuple[Path, ...]) -> None:
    """Compile all that each MODEL can need or, with no MODEL, all that training and any model can.

    The kernels go to the usual cache, or to the folder that NUMBA_CACHE_DIR names.
    """
    from featurelang.model import compile_kernels

    count = compile_kernels(*map(job.load_model, paths))
    if job.as_json:
        job.write_json({"kernels": count})
    else:
        job.write(f"{count} kernels are ready.")
