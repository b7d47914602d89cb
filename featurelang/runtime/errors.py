"""The errors that a user can cause, and the one way they are written out."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_EXCERPT_MARGIN = 60


@dataclass(frozen=True)
class SourceText:
    """Text that spans point into. Its lines end in a bare line feed."""

    name: str
    text: str
    origins: tuple[str, ...] = ()
    """Where each line was written, if the text was put together from several sources."""

    def origin(self, line: int) -> str:
        return self.origins[line - 1] if self.origins else f"{self.name}:{line}"


@dataclass(frozen=True)
class Span:
    """The characters `start:end` of a source."""

    source: SourceText
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        """In characters, from 1."""
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def written_line(self) -> int | None:
        """Its line in the source as the user wrote it. None for a statement that was added to that."""
        name, _, line = str(self).rpartition(":")
        return int(line) if name == self.source.name else None

    def __str__(self) -> str:
        return self.source.origin(self.line)

    def excerpt(self) -> str:
        """The span's first line, with carets under the span."""
        text = self.source.text
        before = text[text.rfind("\n", 0, self.start) + 1 : self.start][-_EXCERPT_MARGIN:]
        marked = self.text.partition("\n")[0][: 2 * _EXCERPT_MARGIN]
        rest = self.start + len(marked)
        after = text[rest : rest + _EXCERPT_MARGIN].partition("\n")[0]
        line = (before + marked + after).replace("\t", " ")
        return f"  {line}\n  {' ' * _width(before)}{'^' * max(_width(marked), 1)}"


def _width(text: str) -> int:
    """Terminal cells that `text` takes."""
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def describe(message: str, where: Span | str | None = None, hint: str | None = None) -> str:
    """A message with its place, the marked source line and the likely fix."""
    lines = [f"{where}: {message}" if where else message]
    if isinstance(where, Span):
        lines.append(where.excerpt())
    if hint:
        lines.append(f"  {hint}")
    return "\n".join(lines)


def nearest(name: str, known: Iterable[str]) -> str | None:
    """A hint that offers the known name most like `name`, or lists a few when none is close."""
    import difflib

    names = {candidate.casefold(): candidate for candidate in known}
    if close := difflib.get_close_matches(name.casefold()[:100], names, n=1, cutoff=0.62):
        return f"Did you mean {names[close[0]]}?"
    if not names:
        return None
    return f"Known: {', '.join(list(names.values())[:12])}{', …' if len(names) > 12 else ''}."


class FeaturelangError(Exception):
    """Something the user can fix. `where` is a span of a spec, or a place such as `train.csv:12`."""

    others: Sequence["FeaturelangError"] = ()
    """The further mistakes that `check` found."""

    def __init__(self, message: str, where: Span | str | None = None, hint: str | None = None) -> None:
        super().__init__(message, where, hint)
        self.message = message
        self.where = where
        self.hint = hint

    def __str__(self) -> str:
        return describe(self.message, self.where, self.hint)

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of our frames. It would obey control characters in users' text."""
        whole = "\n".join([f"{type(self).__name__}: {self}", *getattr(self, "__notes__", ())])
        return ["".join(x if x.isprintable() else repr(x)[1:-1] for x in line) for line in whole.split("\n")]


class SpecError(FeaturelangError):
    """A mistake in a spec."""


class DataError(FeaturelangError):
    """Data that cannot be read, or cannot be used as the spec asks."""


class ModelFileError(FeaturelangError):
    """A file that is not a whole model that this version can open."""


class PluginError(FeaturelangError):
    """A plugin that is missing, broken or breaks its contract."""


class ClusterError(FeaturelangError):
    """A cluster that cannot be reached, or cannot do the work."""


class LimitError(FeaturelangError):
    """A job past one of the stated limits."""
