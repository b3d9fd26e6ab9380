"""The `paretolearn` program and its commands."""

import io
import sys
from typing import Annotated

import typer

from paretolearn import __version__
from paretolearn.cli.compare import compare
from paretolearn.cli.console import plain_messages, say
from paretolearn.cli.demo import demo
from paretolearn.cli.explain import explain
from paretolearn.cli.export import export
from paretolearn.cli.fit import fit
from paretolearn.cli.inspect import inspect
from paretolearn.cli.use import pick, predict, transform

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, inspect, fit, pick, predict, explain, transform, export, compare):
    app.command()(plain_messages()(command))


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
    """The whole trade-off between a classifier's error and its cost, from one fit."""


def main() -> None:
    """Run the command that `sys.argv` names."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot spell
    app(prog_name="paretolearn")
