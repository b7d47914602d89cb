"""The interactive prompt: highlighting, history and the keys."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.formatted_text import PygmentsTokens, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.styles import Style

from featurelang.console.repl.completion import WorkbenchCompleter
from featurelang.console.repl.entries import entries, goes_on, language_of
from featurelang.language.pieces import pieces
from featurelang.workbench import Workbench

_STYLE = {
    "prompt": "bold",
    "command": "bold ansimagenta",
    "pygments.keyword": "bold ansiblue",
    "pygments.name.builtin": "ansicyan",
    "pygments.name.function": "bold",
    "pygments.literal.string": "ansigreen",
    "pygments.literal.number": "ansiyellow",
    "pygments.operator": "ansimagenta",
    "pygments.comment": "ansibrightblack",
}
_COMMAND = re.compile(r"(\s*:\w*)?(.*)")


class Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        in_language = language_of(document.text) is not None

        def line(number: int) -> StyleAndTextTuples:
            command, rest = _COMMAND.findall(document.lines[number])[0]
            coloured = PygmentsTokens([(kind, piece) for _, kind, piece in pieces(rest)])
            return [("class:command", command), *to_formatted_text(coloured if in_language else rest)]

        return line


class _History(FileHistory):
    """Where its file cannot be used, it lasts until the REPL ends."""

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return super().load_history_strings()
        return ()

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):
            Path(os.fsdecode(self.filename)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            super().store_string(string)


def history_file() -> Path:
    folder = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.local/state"
    return Path(os.path.expanduser(folder), "featurelang", "history")


def _enter(event: KeyPressEvent) -> None:
    """An empty line ends an entry whose bracket was never closed."""
    buffer = event.current_buffer
    unfinished = any(goes_on(entry) for _, entry in list(entries(buffer.document.lines))[-1:])
    if unfinished and buffer.document.current_line.strip():
        buffer.newline()
    else:
        buffer.validate_and_handle()


def typed(bench: Workbench) -> Iterator[str]:
    """What the user enters, until Ctrl-D. Ctrl-C clears the line."""
    keys = KeyBindings()
    keys.add("enter", filter=~is_searching)(_enter)
    session: PromptSession[str] = PromptSession(
        [("class:prompt", "fl> ")],
        multiline=True,
        prompt_continuation="... ",
        lexer=Highlighter(),
        completer=WorkbenchCompleter(bench),
        complete_while_typing=False,
        reserve_space_for_menu=6,
        history=_History(history_file()),
        key_bindings=keys,
        include_default_pygments_style=False,
        style=Style.from_dict(_STYLE),
    )
    while True:
        try:
            yield session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
