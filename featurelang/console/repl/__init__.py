"""The REPL: reads statements and commands, and shows what the workbench returns."""

from featurelang.console.repl.loop import run

__all__ = ["run"]
