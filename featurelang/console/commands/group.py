"""The top-level command, and how each kind of failure ends it."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from featurelang.console.job import MISTAKE
from featurelang.console.text import safe_text

INTERRUPTED = 130


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _ending():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _ending():
            super().invoke(ctx)
            sys.stdout.flush()


@contextmanager
def _ending() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.Exit, click.Abort):
        raise
    except BrokenPipeError:
        sys.exit(0)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except click.UsageError as error:
        hint = f"\n  See: {error.ctx.command_path} --help" if error.ctx else ""
        _fail(error.format_message() + hint)
    except MemoryError as error:
        notes = vars(error).get("__notes__", ())
        _fail("\n  ".join(["out of memory", "Use less data or a smaller model.", *notes]))
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
            sys.exit(0)  # A closed pipe, as Windows reports it.
        _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
    except Exception as error:
        from featurelang.runtime import FeaturelangError

        if not isinstance(error, FeaturelangError):
            raise
        _fail("\nerror: ".join(map(str, [error, *error.others])))


def _fail(message: str) -> NoReturn:
    print(safe_text(f"error: {message}"), file=sys.stderr)
    sys.exit(MISTAKE)


@click.group(
    cls=_Group, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="featurelang", message="featurelang %(version)s")
@click.pass_context
def cli(context: click.Context) -> None:
    """Statistical language models built from feature templates.

    With no command, it starts the REPL. Wherever a command reads DATA, - is standard input.
    """
    if context.invoked_subcommand is None:
        repl = cli.commands["repl"]
        repl.invoke(repl.make_context("repl", [], context))
