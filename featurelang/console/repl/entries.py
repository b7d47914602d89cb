"""Lines of input as whole entries: a statement or a command, which may go on for several lines."""

import re
from collections.abc import Iterable, Iterator

from featurelang.console.repl.commands import COMMANDS, split_command
from featurelang.language import is_incomplete


def language_of(entry: str) -> str | None:
    """The part of an entry that is written in the feature language, if any. It runs to the end."""
    if not entry.lstrip().startswith(":"):
        return entry
    name = split_command(entry)[0]
    if name not in COMMANDS or COMMANDS[name].takes != "language":
        return None
    return entry.partition(name)[2]


def goes_on(entry: str) -> bool:
    """Whether it is inside brackets, or is a bare :try whose lines no empty one has yet ended."""
    return is_incomplete(language_of(entry) or "") or (_is_block(entry) and not re.search(r"\n\s*\n$", entry))


def _is_block(entry: str) -> bool:
    return entry.partition("\n")[0].strip() == ":try"


def entries(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each entry, with the number of its first line. Blank lines and comments are none."""
    first, entry = 0, ""
    for number, line in enumerate(lines, 1):
        if _is_block(entry) and line.lstrip().startswith(":"):
            yield first, entry.strip()
            entry = ""
        if not entry:
            first, line = number, line.lstrip("\ufeff \t")
        entry += line.rstrip("\r\n") + "\n"
        if not goes_on(entry):
            if entry.strip() and not entry.startswith("#"):
                yield first, entry.strip()
            entry = ""
    if entry:
        yield first, entry.strip()
