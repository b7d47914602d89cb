"""Where results go, and the checks that keep them off the inputs."""

import io
import os
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TextIO, cast

from featurelang.console.text import safe_text
from featurelang.model import Recipe
from featurelang.plugin.contracts.capabilities import extensions_of
from featurelang.runtime import FeaturelangError, replacing, through_packing
from featurelang.table import Source

STANDARD_STREAM = Path("-")
TABLES, JSON, BINARY_TABLES = {".csv", ".tsv"}, {".json", ".jsonl", ".ndjson"}, {".parquet", ".xlsx"}
NOT_MODELS = TABLES | JSON | BINARY_TABLES | {".conllu", ".fl"}


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuses, before any work, a file that cannot be written or that is one of the inputs."""
    if path == STANDARD_STREAM:
        raise FeaturelangError("this cannot go to standard output", hint="Name a file.")
    try:
        if is_device(path):
            return
        with suppress(FileNotFoundError):
            _refuse_inputs(path.stat(), path, inputs)
            os.close(os.open(path, os.O_WRONLY))
        probe = Path(os.path.realpath(path)).with_name(f".featurelang-{os.urandom(6).hex()}")
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        hint = "Make its folder first." if isinstance(error, FileNotFoundError) else None
        raise FeaturelangError(f"cannot write the file: {error.strerror}", str(path), hint) from None


def check_model_output(path: Path, inputs: Iterable[Path]) -> None:
    check_output(path, inputs)
    refuse_extensions(path, NOT_MODELS, "a model")


def check_spec_output(path: Path, model: Path, inputs: Iterable[Path]) -> None:
    """For a spec that is written beside a model."""
    check_output(path, inputs)
    if path.resolve() == model.resolve():
        raise FeaturelangError("--write-spec and the model need files of their own")
    refuse_extensions(path, NOT_MODELS - {".fl"} | {".flm"}, "a spec")


def is_device(path: Path) -> bool:
    """Such as /dev/null or a named pipe, which is written to and never replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def refuse_extensions(path: Path | None, extensions: Collection[str], contents: str) -> None:
    """Refuses a name that promises another format. It may well be a data file, named by mistake."""
    if path is not None and (extension := Source.of_path(path).extension) in extensions:
        message = f"the name ends in {extension}, but the file would hold {contents}"
        raise FeaturelangError(message, str(path), "Give it another extension.")


def refuse_other_format(path: Path | None, recipe: Recipe, as_json: bool) -> None:
    """Predictions keep the input's format, whatever the output is called."""
    reads = set(extensions_of(recipe.reader))
    if as_json or reads & (JSON | {".parquet"}):
        refuse_extensions(path, TABLES | BINARY_TABLES, "JSON Lines")
    else:
        refuse_extensions(
            path,
            BINARY_TABLES | (JSON if reads & (TABLES | BINARY_TABLES) else set()),
            "CSV" if ".xlsx" in reads else "the input's own format",
        )


def unused_name(path: Path, note: str) -> Path:
    """Such as `tagger.note.flm`, or `tagger.note-2.flm` if that is taken."""
    names = (path.with_stem(f"{path.stem}.{note}{f'-{n}' * (n > 1)}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


@contextmanager
def text_sink(path: Path | None, inputs: Iterable[Path]) -> Iterator[TextIO]:
    """A file that appears once it is whole, or standard output. Only a terminal gets controls spelled out."""
    if path is None or path == STANDARD_STREAM:
        if (output := regular_file(sys.stdout)) is not None:
            _refuse_inputs(output, None, inputs)
        yield _guarded(sys.stdout)
        return
    check_output(path, inputs)
    with replacing(path) as file, through_packing(file, str(path), writing=True) as sink:
        text = io.TextIOWrapper(sink, "utf-8", "backslashreplace", newline="")
        yield _guarded(text)
        text.detach()


def _guarded(stream: TextIO) -> TextIO:
    return cast(TextIO, _Terminal(stream)) if stream.isatty() else stream


class _Terminal:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(safe_text(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self._stream.writelines(map(safe_text, lines))

    def flush(self) -> None:
        self._stream.flush()


def _refuse_inputs(output: os.stat_result, path: Path | None, inputs: Iterable[Path]) -> None:
    for source in inputs:
        if source == STANDARD_STREAM:
            found, name = regular_file(sys.stdin), "on standard input"
        else:
            found, name = source.stat() if os.path.exists(source) else None, str(source)
        if found is None:
            continue
        inside = path is not None and source.resolve() in path.resolve().parents
        if inside or os.path.samestat(output, found):
            message = f"the output would overwrite {'part of ' * inside}the input {name}"
            raise FeaturelangError(message, str(path) if path else None, "Write to another file.")


def regular_file(stream: TextIO) -> os.stat_result | None:
    try:
        found = os.fstat(stream.fileno())
    except (OSError, ValueError):
        return None
    return found if stat.S_ISREG(found.st_mode) else None
