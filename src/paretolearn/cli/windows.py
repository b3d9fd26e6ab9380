"""The flags for recordings, and reading a file as a RUN on windows did."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from paretolearn.cli.console import notify
from paretolearn.cli.options import asks_for_programs

if TYPE_CHECKING:
    from pandas import DataFrame

    from paretolearn.data.dataset import Dataset
    from paretolearn.model.holdout import Holdout
    from paretolearn.model.run import Run
    from paretolearn.signals.files import Cut

Loaded = tuple["Dataset", Callable[..., "Holdout"]]
"""A training file, and what makes its `Holdout` from the other files and the settings."""

_NOT_FOR_WINDOWS = "categorical decreasing increasing keep min_columns order_by prices teacher text"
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


def check_flags(given: dict[str, Any]) -> None:
    """`given` has the value of each of `fit`'s flags."""
    if not given.get("window"):
        if stray := [name for name in ("hop", "recording") if given.get(name)]:
            raise ValueError(f"--{stray[0]} needs --window N.")
    elif stray := [name for name in _NOT_FOR_WINDOWS.split() if given.get(name)]:
        raise ValueError(f"--window cannot be combined with --{stray[0].replace('_', '-')}.")
    elif given.get("cost") and not asks_for_programs(given.get("cost")):
        raise ValueError(f"--window cannot be combined with --cost {given.get('cost')}.")


def loaded(
    data: Path, window: int, hop: int | None, recording: str | None, reading: dict[str, Any]
) -> Loaded:
    from paretolearn.model.window_holdout import WindowHoldout
    from paretolearn.signals.files import load_test_windows, load_unlabelled_windows, load_windows

    dataset = load_windows(data, window, hop, recording, **reading)

    def holdout_of(test: Path | None, more: Path | None, formats: Any, **settings: Any) -> Any:
        return WindowHoldout(
            data=dataset,
            test=load_test_windows(test, dataset, **formats) if test else None,
            unlabelled=load_unlabelled_windows(more, dataset, **formats) if more else None,
            **settings,
        )

    return dataset, holdout_of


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
