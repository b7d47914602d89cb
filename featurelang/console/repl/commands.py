"""The colon commands. To add one, write a function under `@command`: its docstring is its help."""

import glob
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rich.console import RenderableType
from rich.text import Text

from featurelang.console.catalogue import entries_named
from featurelang.console.job import sources
from featurelang.console.outputs import (
    NOT_MODELS,
    STANDARD_STREAM,
    check_output,
    refuse_extensions,
)
from featurelang.console.text import safe_text
from featurelang.console.views import render
from featurelang.console.views import workbench as views
from featurelang.console.views.comparisons import comparison
from featurelang.console.views.induction import induction
from featurelang.model.exporting import wants_export
from featurelang.runtime import FeaturelangError, nearest
from featurelang.workbench import Workbench

Takes = Literal["language", "files", "plugins", "commands", "text"]
Handler = Callable[[Workbench, str], RenderableType | None]


class Quit(BaseException):
    """Ends the REPL."""


@dataclass(frozen=True)
class Command:
    name: str
    argument: str
    """As help shows it. In square brackets it may be left out."""
    takes: Takes
    """What to complete and highlight after it."""
    handler: Handler

    @property
    def usage(self) -> str:
        return f":{self.name} {self.argument}".rstrip()

    @property
    def summary(self) -> str:
        return str(self.handler.__doc__).partition("\n")[0]

    def __call__(self, bench: Workbench, argument: str) -> RenderableType | None:
        if (argument and not self.argument) or (not argument and self.argument[:1].isalpha()):
            message = f":{self.name} takes {self.argument or 'nothing after it'}"
            raise FeaturelangError(message, hint=self.summary)
        return self.handler(bench, argument)


COMMANDS: dict[str, Command] = {}


def command(name: str, argument: str = "", takes: Takes = "text") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        COMMANDS[name] = Command(name, argument, takes, handler)
        return handler

    return register


def split_command(entry: str) -> tuple[str, str]:
    """The name and the argument of `:name argument`."""
    name, argument, *_ = *entry.strip().removeprefix(":").split(maxsplit=1), "", ""
    return name, argument


def find_command(name: str) -> Command:
    """By its name, or by the start of only that one."""
    matching = [name] if name in COMMANDS else [known for known in COMMANDS if known.startswith(name)]
    if len(matching) == 1:
        return COMMANDS[matching[0]]
    hint = nearest(f":{name}", [f":{known}" for known in COMMANDS])
    if matching:
        hint = f"It could be {' or '.join(f':{known}' for known in matching)}." if name else "See :help."
    raise FeaturelangError(f"there is no command :{name}", hint=hint)


def _paths(argument: str) -> list[Path]:
    """One name, spaces and all, or several names and patterns as a shell would read them."""
    if os.path.exists(whole := os.path.expanduser(argument)):
        return [Path(whole)]
    names = [os.path.expanduser(name) for name in _words(argument)]
    if not all(names):
        raise FeaturelangError("a file's name cannot be empty")
    return [Path(found) for name in names for found in sorted(glob.glob(name)) or [name]]


def _words(argument: str) -> list[str]:
    lexer = shlex.shlex(argument, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        raise FeaturelangError("a quote is never closed") from None


def _output(bench: Workbench, argument: str) -> Path:
    path = Path(os.path.expanduser(" ".join(_words(argument)) if argument[0] in "\"'" else argument))
    inputs = [source.path for given in bench.sources for source in given]
    check_output(path, [*inputs, *bench.recipe.files])
    return path


def _count(argument: str, default: int) -> int:
    if argument and not (argument.isdecimal() and len(argument) < 10 and int(argument)):
        raise FeaturelangError(f"a number from 1 up is needed, not {argument}")
    return int(argument or default)


def _count_and_rest(argument: str, default: int) -> tuple[int, str]:
    first, _, rest = argument.partition(" ")
    return (_count(first, default), rest.strip()) if first.isdecimal() else (default, argument)


def load_data(bench: Workbench, paths: Sequence[Path], dev: bool = False) -> RenderableType:
    if STANDARD_STREAM in paths:
        raise FeaturelangError("the REPL reads its commands from standard input", hint="Name a file.")
    if dev:
        return views.loaded(bench.dev(sources(paths)), "Development data")
    return views.loaded(bench.load(sources(paths)), "Training data")


@command("load", "FILE…", "files")
def load(bench: Workbench, argument: str) -> RenderableType:
    """Read a spec from a .fl file, or else training data."""
    paths = _paths(argument)
    if len(paths) > 1 or paths[0].suffix.lower() != ".fl":
        return load_data(bench, paths)
    bench.load_spec(paths[0])
    return views.spec(bench.spec)


@command("dev", "FILE…", "files")
def dev(bench: Workbench, argument: str) -> RenderableType:
    """Read development data to score on.

    Without it, a fifth of the training data is held out. Comparisons on small data use every fifth in turn.
    """
    return load_data(bench, _paths(argument), dev=True)


@command("group", "[FIELD]", "language")
def group(bench: Workbench, argument: str) -> RenderableType:
    """Hold out whole groups, such as authors.

    Examples with one value of FIELD stay on one side of the split. Without it, only copies do.
    """
    bench.group_by(argument or None)
    together = f"Examples with one value of {argument}" if argument else "Copies"
    return render.plain(f"{together} now stay on one side of the split.")


@command("spec")
def spec(bench: Workbench, argument: str) -> RenderableType:
    """Show the spec."""
    return views.spec(bench.spec)


@command("drop", "WHAT", "language")
def drop(bench: Workbench, argument: str) -> RenderableType | None:
    """Remove a statement, by its text, name or line.

    For example :drop word[-1], :drop penalty or :drop 7.
    """
    return views.edit(bench.drop(argument))


@command("undo")
def undo(bench: Workbench, argument: str) -> RenderableType:
    """Take back the last change to the spec or the data."""
    return render.plain(f"Undid {bench.undo()}")


@command("train")
def train(bench: Workbench, argument: str) -> RenderableType:
    """Fit the model, and plot how it converged.

    The other commands train by themselves when the spec has changed.
    """
    return views.training(bench.train())


@command("eval", "[EXPR]", "language")
def evaluate(bench: Workbench, argument: str) -> RenderableType:
    """Score on the held-out data, also by value of EXPR.

    For example :eval shape(word).
    """
    return render.evaluation(bench.evaluate(argument or None), argument)


@command("score", "[NAME]")
def score(bench: Workbench, argument: str) -> RenderableType:
    """Choose what :try, :tune and the like judge by.

    NAME is f1, macro_f1, precision, recall, accuracy, log_loss or perplexity. Without it, the usual score.
    """
    bench.judge_by(argument or None)
    return render.plain(f"Comparisons now go by {argument or 'the usual score'}.")


@command("try", "STATEMENT", "language")
def attempt(bench: Workbench, argument: str) -> RenderableType:
    """See what a template or a setting would change.

    The spec stays as it is until :keep. To try several statements together, put them on the lines after
    a bare :try, and end with an empty line.
    """
    return comparison(bench.attempt(argument))


@command("confirm")
def confirm(bench: Workbench, argument: str) -> RenderableType:
    """Repeat a quick :try with a full fit."""
    return comparison(bench.confirm())


@command("keep")
def keep(bench: Workbench, argument: str) -> RenderableType | None:
    """Add what :try last tried, or what :tune found."""
    return views.edit(bench.keep())


@command("ablate")
def ablate(bench: Workbench, argument: str) -> RenderableType:
    """Score the spec without each line of templates."""
    return comparison(bench.ablate())


@command("tune")
def tune(bench: Workbench, argument: str) -> RenderableType:
    """Score other penalties, and other span thresholds."""
    return comparison(bench.tune())


@command("suggest", "[SECONDS]")
def suggest(bench: Workbench, argument: str) -> RenderableType:
    """Search for templates and settings that help, as the auto command does.

    It takes up to SECONDS, by default 20, and shows the spec with what it found. :keep adds that.
    """
    if not (spec := bench.suggest(_count(argument, 20))):
        return Text("Nothing that was tried did clearly better.")
    return Text(safe_text(f"{spec}\n:keep makes these changes."))


@command("induce", "[N] [FILE.fl]")
def induce(bench: Workbench, argument: str) -> RenderableType:
    """Search for conjunctions of the spec's templates.

    N is the budget in weights, and any other options of gain may follow it, as in :induce 2000, order=2.
    FILE.fl gets the induced features as a spec. :keep adds the select setting.
    """
    options, _, name = argument.rpartition(" ")
    path = _output(bench, name) if name.lower().endswith(".fl") else None
    compared, found = bench.induce(options if path else argument)
    if path:
        found.save_spec(path)
    saved = render.plain(f"Saved the induced spec to {path}.") if path else None
    return render.sections(induction(found), comparison(compared), saved)


@command("errors", "[N] [FILTER]")
def errors(bench: Workbench, argument: str) -> RenderableType:
    """List the worst errors on the held-out data.

    Each word of FILTER is a label, a span's type or text to look for. Spans can also be missed, spurious,
    wrong edges or wrong type, as in :errors 20 missed PER.
    """
    count, only = _count_and_rest(argument, 10)
    return views.mistakes(bench.errors(count, only), only)


@command("explain", "[N | TEXT]")
def explain(bench: Workbench, argument: str) -> RenderableType:
    """Show the evidence for error N, or for an example.

    TEXT is written as for :predict.
    """
    if not argument or argument.isdecimal():
        return render.explanation(bench.explain_error(_count(argument, 1)))
    return render.sections(*map(render.explanation, bench.explain(argument)))


@command("predict", "[TEXT]")
def predict(bench: Workbench, argument: str) -> RenderableType:
    """Label an example, or see which words may follow.

    A model of entities, words or sentences takes raw text.
    A tagger takes tokens, as word/pos if it reads two fields. A classifier takes its one field's text, its
    fields in order, or name=value pairs. A joint model takes a query: y=en given x=in.
    """
    return views.prediction(bench.predict(argument))


@command("top", "[N] [TEXT]")
def top(bench: Workbench, argument: str) -> RenderableType:
    """List the strongest features, or those with TEXT.

    For example :top 30 suffix.
    """
    strongest = bench.top(*_count_and_rest(argument, 15))
    return render.weights(strongest) if strongest else Text("There is no such feature.")


@command("count", "EXPR", "language")
def count(bench: Workbench, argument: str) -> RenderableType:
    """Show frequencies, counts of counts and a Zipf plot.

    For pairs of words, :count word & word[1].
    """
    return views.counts(bench.count(argument))


@command("curve")
def curve(bench: Workbench, argument: str) -> RenderableType:
    """Plot the score against the amount of training data."""
    return views.curve(bench.curve())


@command("save", "FILE", "files")
def save(bench: Workbench, argument: str) -> RenderableType:
    """Write the spec to a .fl file, or else the model.

    If part of the training data was held out, the model is first trained on all of it. An .arpa name writes
    an n-gram model as ARPA, and a .crfsuite name a CRF of feature dicts as a CRFsuite model.
    """
    path = _output(bench, argument)
    if path.suffix.lower() == ".fl":
        bench.save_spec(path)
        return render.plain(f"Saved the spec to {path}.")
    refuse_extensions(path, NOT_MODELS, "a model")
    bench.save_model(path, export=wants_export(path, bench.recipe))
    return render.plain(f"Saved the model to {path}.")


@command("plugins", "[NAME]", "plugins")
def plugins(bench: Workbench, argument: str) -> RenderableType:
    """List what a spec can name: all, one kind, or one."""
    names = [argument] if argument else []
    return render.plugins(entries_named(bench.recipe.registry, names), names)


@command("help", "[COMMAND]", "commands")
def show_help(bench: Workbench, argument: str) -> RenderableType:
    """List the commands, or describe one."""
    if argument:
        found = find_command(argument.removeprefix(":"))
        return render.facts({found.usage: " ".join(str(found.handler.__doc__).split())})
    return render.sections(
        Text("Type a statement to add it to the spec: a setting, a definition or a template."),
        render.facts({one.usage: one.summary for one in COMMANDS.values()}),
        Text("Tab completes. A line goes on inside brackets. Ctrl-C stops a running job."),
    )


@command("quit")
def leave(bench: Workbench, argument: str) -> None:
    """Leave. So does Ctrl-D."""
    raise Quit
