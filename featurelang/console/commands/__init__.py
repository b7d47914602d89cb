"""The commands. Each imports the library only when it runs, so that `--help` answers at once."""

from featurelang.console.commands import applying, automating, building, inspecting, reshaping, workbench
from featurelang.console.commands.group import cli

for command in (
    automating.auto,
    building.check,
    building.train,
    applying.evaluate,
    applying.predict,
    applying.explain,
    inspecting.show,
    workbench.compare,
    workbench.repl,
    applying.sample,
    reshaping.mix,
    reshaping.prune,
    inspecting.export,
    building.convert,
    building.compile_command,
    inspecting.plugins,
    workbench.lsp,
):
    cli.add_command(command)

__all__ = ["cli"]
