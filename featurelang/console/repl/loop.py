"""Running entries, from a terminal or from a script."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from rich.console import RenderableType

from featurelang.console.job import MISTAKE, Job
from featurelang.console.listener import reporting, say
from featurelang.console.repl.commands import COMMANDS, Quit, find_command, load_data, split_command
from featurelang.console.repl.entries import entries
from featurelang.console.views import workbench as views
from featurelang.runtime import FeaturelangError, Span, SpecError, decode
from featurelang.workbench import Workbench

_GREETING = "Type a statement to add it to the spec, or :help for the commands."


def run(
    spec: Path | None = None,
    data: Sequence[Path] = (),
    dev: Sequence[Path] = (),
    settings: Sequence[str] = (),
) -> int:
    """Returns the exit status. A mistake in the arguments is raised."""
    bench = Workbench(spec or "", settings=settings)
    if data:
        _show(lambda: load_data(bench, data))
    if dev:
        _show(lambda: load_data(bench, dev, dev=True))
    with suppress(Quit):
        return _converse(bench) if sys.stdin.isatty() else _run_script(bench)
    return 0


def execute(bench: Workbench, entry: str) -> RenderableType | None:
    if entry.startswith(":"):
        name, argument = split_command(entry)
        return find_command(name)(bench, argument)
    try:
        return views.edit(bench.state(entry))
    except SpecError as error:
        if (name := entry.split()[0].replace("exit", "quit")) in COMMANDS:
            error.hint = f"For the command, write :{name}."
        raise


def _show(work: Callable[[], RenderableType | None]) -> None:
    with reporting() as reporter:
        if (result := work()) is not None:
            Job(False, (), reporter).draw(result)
            sys.stdout.flush()


def _described(error: FeaturelangError) -> str:
    """What was just typed needs no file and line."""
    if isinstance(span := error.where, Span) and span.source.name in ("<statement>", "<expression>"):
        return "\n".join(filter(None, [error.message, span.excerpt(), error.hint and f"  {error.hint}"]))
    return str(error)


def _run_script(bench: Workbench) -> int:
    numbered = enumerate(sys.stdin.buffer, 1)
    lines = (decode(line, "<stdin>", "Save the script as UTF-8.", first_line=n) for n, line in numbered)
    for number, entry in entries(lines):
        try:
            _show(partial(execute, bench, entry))
        except FeaturelangError as error:
            say(f"error: <stdin>:{number}: {_described(error)}")
            return MISTAKE
    return 0


def _converse(bench: Workbench) -> int:
    from featurelang.console.repl.prompting import typed

    say(_GREETING)
    try:
        for text in typed(bench):
            _run_typed(bench, text)
    finally:
        if bench.unsaved:
            say(f"The spec was not saved. It was:\n\n{bench.spec}")
    return 0


def _run_typed(bench: Workbench, text: str) -> None:
    """Pasted text may hold many entries. A mistake ends those, and never the REPL."""
    try:
        for _, entry in entries(text.split("\n")):
            _show(partial(execute, bench, entry))
    except KeyboardInterrupt:
        say("\nStopped. The spec and the data are as they were.")
    except FeaturelangError as error:
        say(f"error: {_described(error)}")
    except Exception as error:  # A plugin's fault or ours, or too little memory.
        say(f"error: {type(error).__name__}: {error}")
