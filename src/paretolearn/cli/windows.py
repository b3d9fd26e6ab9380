"""The flags for recordings, and reading a file as a RUN on windows did."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from paretolearn.cli.console import notify

if TYPE_CHECKING:
    from pandas import DataFrame

    from paretolearn.model.run import Run
    from paretolearn.signals.files import Cut

_PANEL = "Recordings, with one sample in each row"

Window = Annotated[
    int | None,
    Option(metavar="N", min=2, help="Classify windows of this many rows.", rich_help_panel=_PANEL),
]
Hop = Annotated[
    int | None,
    Option(
        metavar="N",
        min=1,
        help="The rows from the start of one window to that of the next.",
        show_default="half a window",
        rich_help_panel=_PANEL,
    ),
]
Recording = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="No window crosses a change in it, and a recording stays on one side of each split.",
        rich_help_panel=_PANEL,
    ),
]


def check_flags(window: int | None, hop: int | None, recording: str | None, **others: Any) -> None:
    """`others` are flags that have no meaning for windows."""
    if window is None and (hop or recording):
        raise ValueError(f"--{'hop' if hop else 'recording'} needs --window N.")
    if window and (given := [name for name, value in others.items() if value]):
        raise ValueError(f"--window cannot be combined with --{given[0].replace('_', '-')}.")


def windows_of(run: "Run", data: Path, reading: dict[str, Any]) -> "Cut":
    from paretolearn.signals.files import load_new_windows

    model: Any = run.picked
    cutting, channels = run.recordings.cutting, [*model._reader.channels]  # type: ignore[union-attr]
    cut = load_new_windows(
        data, model.schema_, cutting, channels, model.required_channels_, **reading
    )
    notify(*cut.notices)
    return cut


def with_rows(table: "DataFrame", cut: "Cut", run: "Run") -> "DataFrame":
    """`table`, whose lines are about windows, after the recording and the rows of each."""
    windows = table.pop("row").to_numpy() - 1 if "row" in table else slice(None)
    first = cut.starts[windows] + 1
    table.insert(0, "last_row", first + cut.windows.shape[2] - 1, allow_duplicates=True)
    table.insert(0, "first_row", first, allow_duplicates=True)
    if cut.recordings is not None:
        name = run.recordings.cutting.recording  # type: ignore[union-attr]
        table.insert(0, name, cut.recordings[windows], allow_duplicates=True)
    return table
