"""The commands that look inside a model, or at the plugins."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from featurelang.console.commands.applying import model_argument
from featurelang.console.job import (
    FILE,
    NATURAL,
    Job,
    as_job,
    json_option,
    mmap_option,
    plugin_option,
    threads_option,
)
from featurelang.console.text import safe_text, to_json

if TYPE_CHECKING:
    from featurelang.model import Distribution, Model

_WEIGHTS_AT_ONCE = 50_000


@click.command(short_help="Show a model's spec and strongest features.")
@model_argument
@click.option(
    "--top",
    type=NATURAL,
    metavar="N",
    help="How many features; by default 20, or with --json, all.",
)
@click.option(
    "--query", metavar="EXPR", help="For a joint model: the probability of a test, or of each value."
)
@click.option("--given", metavar="TEST", help="For a joint model: the condition of the query or the table.")
@click.option(
    "--expectations",
    "data",
    type=FILE,
    multiple=True,
    metavar="DATA",
    help="Each feature's observed and expected total on labelled data.",
)
@as_job(mmap_option, json_option, plugin_option)
def show(
    job: Job, path: Path, top: int | None, query: str | None, given: str | None, data: tuple[Path, ...]
) -> None:
    """Show the spec of MODEL, how its training went, and its strongest features or its joint table."""
    if data and (query, given) != (None, None):
        raise click.UsageError("--expectations cannot be combined with --query or --given.")
    model = job.load_model(path)
    if job.as_json:
        _show_json(job, model, top, query, given, data)
        return
    from featurelang.console.views import distributions, render
    from featurelang.console.views.induction import induction
    from featurelang.model import JointModel

    top = 20 if top is None else top
    if data:
        job.draw(distributions.expectations(model.expectations(list(data), top)))
    elif query is not None:
        job.draw(distributions.answer(query, _distribution(model, given).query(query), top))
    elif given is not None:
        job.draw(distributions.distribution(_distribution(model, given), top))
    else:
        table = (
            distributions.distribution(model.distribution(), top) if isinstance(model, JointModel) else None
        )
        induced = None if model.gains is None else induction(model.induction(), top)
        job.draw(render.sections(render.model(model, top if model.summary.features else 0), induced, table))


def _distribution(model: "Model", given: str | None) -> "Distribution":
    from featurelang.model import JointModel

    return model.as_kind(JointModel, "give a joint distribution").distribution(given)


def _show_json(
    job: Job, model: "Model", top: int | None, query: str | None, given: str | None, data: tuple[Path, ...]
) -> None:
    from featurelang.console.views.facts import training_json
    from featurelang.model import JointModel
    from featurelang.plugin import Weighted

    summary = training_json(model) | {"spec": model.spec}
    if data:
        job.write_json({"expectations": [one._asdict() for one in model.expectations(list(data), top)]})
    elif query is not None:
        job.write_json({"query": query, "given": given, "p": _distribution(model, given).query(query)})
    else:
        if given is not None or isinstance(model, JointModel):
            found = _distribution(model, given)
            summary |= {"table": found.table(), "marginals": found.marginals(), "entropy": found.entropy()}
        if model.gains is not None:
            summary["induction"] = model.induction().as_json(top)
        if isinstance(model.predictor, Weighted):
            job.reporter.clear()
            opening = to_json(summary | {"labels": list(model.labels)}).removesuffix("}")
            sys.stdout.writelines(map(safe_text, _with_weights(opening, model.strongest(top))))
        else:
            job.write_json(summary)


def _with_weights(opening: str, weights: Iterator[tuple[str, float]]) -> Iterator[str]:
    """The rest of a JSON object, in pieces, as there may be millions of weights."""
    yield opening + ', "weights": {'
    separator = ""
    while piece := list(islice(weights, _WEIGHTS_AT_ONCE)):
        yield separator + to_json(dict(piece))[1:-1]
        separator = ", "
    yield "}}\n"


@click.command(short_help="Write a model as ARPA, for CRFsuite, or as a table.")
@model_argument
@click.argument("file", type=FILE)
@as_job(mmap_option, json_option, plugin_option, threads_option)
def export(job: Job, path: Path, file: Path) -> None:
    """Write MODEL to FILE: an n-gram model as ARPA, and any other as a table of weights.

    The table is comma-separated, or tab-separated for a .tsv name. A .crfsuite name writes a CRF of feature
    dicts as a CRFsuite model. A .gz name packs any of them.
    """
    from featurelang.console.outputs import (
        BINARY_TABLES,
        JSON,
        TABLES,
        check_output,
        refuse_extensions,
    )
    from featurelang.plugin import Exporter

    check_output(file, [path, *job.plugins])
    refuse_extensions(file, JSON | BINARY_TABLES | {".fl", ".flm"}, "CSV or ARPA text")
    model = job.load_model(path)
    if isinstance(model.predictor, Exporter):
        refuse_extensions(file, TABLES, "ARPA text")
    model.export(file)
    if job.as_json:
        job.write_json({"output": str(file), "bytes": file.stat().st_size})
    else:
        job.reporter.notice(f"Wrote {file}.")


@click.command(short_help="List all that a spec can name, with options.")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@as_job(json_option, plugin_option)
def plugins(job: Job, names: tuple[str, ...]) -> None:
    """List the models, smoothers, optimizers, penalties, selectors, readers and functions.

    A NAME keeps only that one (lbfgs), or those of that setting (optimizer), or the functions (function).
    """
    from dataclasses import asdict

    from featurelang.console.catalogue import entries_named
    from featurelang.plugin import default_registry

    registry = default_registry()
    entries = entries_named(registry, names)
    if job.as_json:
        listed = [
            {"kind": x.kind, "name": x.name, "provider": x.provider, "summary": x.summary}
            | {"options": list(map(asdict, x.options))}
            for x in entries
        ]
        job.write_json({"plugins": listed, "problems": registry.problems})
    else:
        from featurelang.console.views import render

        job.draw(render.plugins(entries, detailed=names))
