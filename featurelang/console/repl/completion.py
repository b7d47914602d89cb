"""What Tab offers."""

from collections.abc import Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from featurelang.console.completion import file_names, in_language, matching, plugin_names
from featurelang.console.repl.commands import COMMANDS, split_command
from featurelang.console.repl.entries import language_of
from featurelang.language import is_incomplete
from featurelang.plugin import KINDS
from featurelang.workbench import Workbench


class WorkbenchCompleter(Completer):
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text, recipe = document.text_before_cursor.lstrip(), self._bench.recipe
        name, argument = split_command(text)
        if text == f":{name}":
            yield from matching(text, ((f":{one.name}", one.summary) for one in COMMANDS.values()))
        elif (language := language_of(text)) is not None:
            earlier, _, line = language.rpartition("\n")
            yield from in_language(language if is_incomplete(earlier) else line, recipe, self._bench.labels)
        elif (takes := name in COMMANDS and COMMANDS[name].takes) == "files":
            yield from file_names(argument, complete_event) or file_names(
                text.rpartition(" ")[2], complete_event
            )
        elif takes == "plugins":
            yield from matching(argument, [*((kind, "") for kind in KINDS), *plugin_names(recipe, KINDS)])
        elif takes == "commands":
            yield from matching(argument, ((one.name, one.summary) for one in COMMANDS.values()))
