"""The `export` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from paretolearn.cli.console import notify, say
from paretolearn.cli.options import FORMAT_FLAGS, Index, RunPath, Trust, reading_flags
from paretolearn.cli.use import run_on_point


@reading_flags(*FORMAT_FLAGS)
def export(
    path: RunPath,
    file: Annotated[
        Path, Argument(metavar="FILE", help="A .onnx file to write, or a .c file with its .h.")
    ],
    index: Index = None,
    check: Annotated[
        Path | None,
        Option(
            metavar="DATA",
            help="The rows on which to compare the export with the model.",
            show_default="made-up rows",
        ),
    ] = None,
    no_check: Annotated[bool, Option("--no-check", help="Do not run the export.")] = False,
    trust: Trust = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Write a RUN's picked point as ONNX or C, to run it without Python."""
    if check and no_check:
        raise ValueError("Give --check or --no-check, not both.")

    from paretolearn.data.matching import load_features
    from paretolearn.export.exporting import export_model

    run = run_on_point(path, index, trust)
    model, rows = run.picked, None
    if check:
        rows = load_features(check, model.schema_, model.required_columns_, **reading)
        notify(*rows.notices)
    try:
        written = export_model(model, file, check=not no_check if rows is None else rows)
    except ImportError as error:
        raise ValueError(str(error)) from error
    sizes = " and ".join(f"{each} ({each.stat().st_size:,} bytes)" for each in written.paths)
    say(f"Wrote point {run.point} to {sizes}.")
    stack = f", and a call {written.stack_bytes:,} bytes of stack" if written.stack_bytes else ""
    say(f"Its arrays take {written.array_bytes:,} bytes{stack}.")
    if written.agreement:
        say(f"Checked on {check or 'made-up rows'}: {written.agreement}.")
    notify(*written.notes)
