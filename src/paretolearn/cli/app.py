"""The `paretolearn` program and its commands."""

import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from paretolearn import __version__
from paretolearn.cli.compare import compare
from paretolearn.cli.console import plain_messages, say
from paretolearn.cli.demo import demo
from paretolearn.cli.explain import explain
from paretolearn.cli.export import export
from paretolearn.cli.fit import fit
from paretolearn.cli.inspect import inspect
from paretolearn.cli.score import score
from paretolearn.cli.use import pick, predict, transform


class _BareSwitches:
    """A switch takes no value, but Typer's help would show `<bool>` beside it."""

    def get_params(self, context: Any) -> list[Any]:
        parameters = super().get_params(context)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = " "
        return parameters


class _Program(_BareSwitches, TyperGroup):
    pass


class _Command(_BareSwitches, TyperCommand):
    pass


app = typer.Typer(
    cls=_Program,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, inspect, fit, pick, predict, score, explain, transform, export, compare):
    app.command(cls=_Command)(plain_messages()(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"paretolearn {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """The whole trade-off between a model's error and its cost, from one fit."""


def main() -> None:
    """Run the command that `sys.argv` names."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot spell
    app(prog_name="paretolearn")
