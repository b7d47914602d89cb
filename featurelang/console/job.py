"""What the commands share: their common options, their inputs, and showing a result."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from featurelang.console.text import safe_text, to_json

if TYPE_CHECKING:
    from rich.console import RenderableType

    from featurelang.console.listener import Reporter
    from featurelang.model import Model
    from featurelang.table import Source

Callback = Callable[..., None]
MISTAKE = 2
"""The exit status for anything that the user can put right."""
_ENCODING = "featurelang.encoding"


class _AtLeast(click.types.IntParamType):
    """As IntRange, which would put its range after every line of help."""

    def __init__(self, least: int) -> None:
        self._least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        whole = int(super().convert(value, param, ctx))
        if whole < self._least:
            self.fail(f"it must be at least {self._least}.", param, ctx)
        return min(whole, sys.maxsize)


class _ThreadCount(click.types.IntParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not (whole := int(super().convert(value, param, ctx))):
            self.fail("it must be at least 1, or -1 for all the cores.", param, ctx)
        return whole


FILE = click.Path(path_type=Path, readable=False)
NATURAL, POSITIVE = _AtLeast(0), _AtLeast(1)

json_option = click.option("--json", "as_json", is_flag=True, help="Write the result as JSON.")
plugin_option = click.option(
    "--plugin", "plugins", type=FILE, multiple=True, metavar="FILE.py", help="Load a plugin from a file."
)
threads_option = click.option(
    "--threads",
    type=_ThreadCount(),
    metavar="N",
    help="Threads to use; by default, or with -1, all the cores.",
)
mmap_option = click.option(
    "--mmap", is_flag=True, help="Map MODEL into memory. Nothing may then write into its file."
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Do the work on the Dask cluster whose scheduler is here."
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="STATEMENT",
    help="Add a line to the spec, or replace a setting: 'penalty: l1(0.5)'.",
)
reader_option = click.option(
    "--set",
    "readers",
    multiple=True,
    metavar="'data: READER'",
    help="Read the data in another format.",
)
encoding_option = click.option(
    "--encoding",
    metavar="NAME",
    expose_value=False,
    callback=lambda context, _, name: context.meta.update({_ENCODING: name}),
    help="The encoding of the data files, such as latin-1; by default, UTF-8.",
)


@dataclass(frozen=True)
class Job:
    as_json: bool
    plugins: tuple[Path, ...]
    reporter: "Reporter"
    mmap: bool = False
    readers: Sequence[str] = ()
    """The `data:` settings that a model is to be opened with."""

    def load_model(self, path: Path) -> "Model":
        from featurelang.language import Setting, parse
        from featurelang.model import load
        from featurelang.runtime import SourceText, SpecError

        model = load(path, mmap=self.mmap)
        for statement in parse(SourceText("--set", "\n".join(self.readers))).statements:
            if not isinstance(statement, Setting) or statement.key != "data":
                hint = "Give any other statement to train."
                raise SpecError("only data: can be changed in a trained model", statement.span, hint)
            model = model.reading(statement.value.span.text)
        return model

    def write(self, text: str) -> None:
        self.reporter.clear()
        print(safe_text(text))

    def write_json(self, value: Any) -> None:
        self.write(to_json(value))

    def draw(self, renderable: "RenderableType") -> None:
        from featurelang.console.views.render import new_console

        self.reporter.clear()
        console = new_console()
        with console.capture() as captured:  # Left to write, rich would end the process at a closed pipe.
            console.print(renderable, crop=False)
        print("\n".join(line.rstrip(" ") for line in captured.get().split("\n")), end="")


def as_job(*common: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    """Gives a command some of the common options, acts on them, and passes it a Job in their place."""

    def decorate(callback: Callback) -> Callback:
        @wraps(callback)
        def run(as_json: bool = False, plugins: tuple[Path, ...] = (), **options: Any) -> None:
            from featurelang.console.listener import reporting
            from featurelang.runtime import using_threads

            opening = options.pop("mmap", False), options.pop("readers", ())
            with reporting() as reporter, using_threads(options.pop("threads", None)):
                for path in plugins:
                    from featurelang.plugin import default_registry

                    default_registry().load_file(path)
                callback(Job(as_json, plugins, reporter, *opening), **options)

        return reduce(lambda command, option: option(command), reversed(common), cast(Callback, run))

    return decorate


spec_job = as_job(set_option, encoding_option, json_option, plugin_option, threads_option)
model_job = as_job(reader_option, mmap_option, encoding_option, json_option, plugin_option, threads_option)


def sources(paths: Sequence[Path], here: bool = True) -> "list[Source]":
    """A file that must be `here` is missed now, and not after the work on those before it."""
    from featurelang.console.outputs import STANDARD_STREAM
    from featurelang.runtime import DataError
    from featurelang.table import Source

    context = click.get_current_context(silent=True)
    encoding = context.meta.get(_ENCODING) if context else None
    found = []
    for path in paths:
        if path == STANDARD_STREAM:
            found.append(Source.of_stream(sys.stdin.buffer, "<stdin>", encoding))
            continue
        try:
            if here:
                path.stat()
        except OSError as error:
            raise DataError(f"cannot read the file: {error.strerror}", str(path)) from None
        found.append(Source.of_path(path, encoding))
    return found
