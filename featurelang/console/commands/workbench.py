"""The commands for improving a spec."""

import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import click

from featurelang.console.job import (
    FILE,
    NATURAL,
    Job,
    as_job,
    cluster_option,
    encoding_option,
    plugin_option,
    set_option,
    sources,
    spec_job,
    threads_option,
)

dev_option = click.option("--dev", type=FILE, multiple=True, metavar="DATA", help="Score on this data.")


@click.command(short_help="Score a spec against variants of it.")
@click.argument("spec", type=FILE)
@click.argument("data", type=FILE, nargs=-1, required=True)
@dev_option
@click.option("--folds", type=int, metavar="K", help="Score by cross-validation over K folds.")
@click.option("--group", metavar="FIELD", help="Keep examples with one value of FIELD in one fold.")
@click.option(
    "--try", "tries", multiple=True, metavar="STATEMENT", help="A variant with this added or replaced."
)
@click.option("--ablate", is_flag=True, help="A variant without each line of templates.")
@click.option("--search-penalty", is_flag=True, help="Variants with stronger and weaker penalties.")
@click.option("--search-threshold", is_flag=True, help="Variants that predict more spans, and fewer.")
@click.option("--score", metavar="NAME", help="What to judge by, such as macro_f1 or log_loss.")
@click.option("--seed", type=NATURAL, default=0, metavar="N", help="Fixes the folds and the intervals.")
@cluster_option
@spec_job
def compare(
    job: Job,
    spec: Path,
    data: tuple[Path, ...],
    dev: tuple[Path, ...],
    folds: int | None,
    group: str | None,
    tries: tuple[str, ...],
    ablate: bool,
    search_penalty: bool,
    search_threshold: bool,
    score: str | None,
    seed: int,
    cluster: str | None,
    settings: tuple[str, ...],
) -> None:
    """Train SPEC and variants of it on DATA, and score them on held-out data.

    Each change comes with a paired-bootstrap interval, so that noise is not taken for a gain.
    """
    if bool(dev) == (folds is not None):
        raise click.UsageError("Give either --dev DATA or --folds K.")
    from featurelang.comparison import comparing

    found = comparing.compare(
        spec,
        sources(data),
        dev=sources(dev) or None,
        folds=folds,
        group=group,
        tries=tries,
        ablate=ablate,
        search_penalty=search_penalty,
        search_threshold=search_threshold,
        score=score,
        settings=settings,
        seed=seed,
        cluster=cluster,
    )
    if job.as_json:
        job.write_json(found.as_json())
    else:
        from featurelang.console.views.comparisons import comparison

        job.draw(comparison(found))


@click.command(short_help="Work on features at a prompt.")
@click.argument("spec", type=FILE, required=False)
@click.argument("data", type=FILE, nargs=-1)
@dev_option
@as_job(set_option, encoding_option, plugin_option, threads_option)
def repl(
    job: Job, spec: Path | None, data: tuple[Path, ...], dev: tuple[Path, ...], settings: tuple[str, ...]
) -> None:
    """Start the REPL, with SPEC and DATA loaded. Piped input runs as a script."""
    from featurelang.console.repl import run

    sys.exit(run(spec, list(data), list(dev), settings))


@click.command(short_help="Serve an editor: mistakes, completion and help.")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Some editors add it unasked.
@plugin_option
def lsp(plugins: tuple[Path, ...]) -> None:
    """Run the language server on standard input and output. An editor starts it."""
    from featurelang.plugin import default_registry
    from featurelang.runtime import FeaturelangError

    if not find_spec("pygls"):
        hint = "Install it with: pip install 'featurelang[lsp]'"
        raise FeaturelangError("the language server needs pygls", hint=hint)
    from featurelang.console.editor.server import server

    # pygls closes its stream on exit. What a plugin prints is no part of the protocol.
    with open(sys.stdout.fileno(), "wb", closefd=False) as protocol, redirect_stdout(sys.stderr):
        for path in plugins:
            default_registry().load_file(path)
        server.start_io(stdout=protocol)
