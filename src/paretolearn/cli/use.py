"""The commands that use a stored RUN: `pick`, `predict` and `transform`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from paretolearn.cli import rules
from paretolearn.cli.console import notify, say
from paretolearn.cli.options import (
    FORMAT_FLAGS,
    NEW_FILE_FLAGS,
    Data,
    Index,
    MaxCycles,
    MaxRam,
    MaxSize,
    RunPath,
    Trust,
    device_limits,
    reading_flags,
)

if TYPE_CHECKING:
    from numpy import ndarray
    from pandas import DataFrame

    from paretolearn.data.readers.source import Source
    from paretolearn.data.table import Table
    from paretolearn.estimators.run import Run

OutFile = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A .csv, .tsv, .xlsx or .parquet file to write.",
        show_default="CSV on standard output",
    ),
]
Ids = Annotated[
    list[str] | None,
    Option("--id", metavar="COLUMNS", help="Columns to copy into the output, such as an ID."),
]


def pick(
    path: RunPath,
    index: Annotated[
        int | None, Option(metavar="I", help="Pick the point with this number.")
    ] = None,
    max_size: MaxSize = None,
    max_cycles: MaxCycles = None,
    max_ram: MaxRam = None,
    tolerance: Annotated[
        float | None,
        Option(
            metavar="T",
            min=0,
            help="Pick the smallest point whose loss is at most 1 + T times the best.",
        ),
    ] = None,
    precision: rules.Precision = None,
    recall: rules.Recall = None,
    costs: rules.Costs = None,
    max_error: rules.MaxError = None,
    threshold: rules.Threshold = None,
    false_alarms: rules.FalseAlarms = None,
    positive: rules.Positives = None,
    trust: Trust = None,
) -> None:
    """Choose another point of a RUN's front, or a rule for its answers, with no new search."""
    rule = rules.given(
        positive,
        precision=precision,
        recall=recall,
        costs=costs,
        max_error=max_error,
        threshold=threshold,
        false_alarms=false_alarms,
    )
    limits = device_limits(max_cycles, max_ram)
    n_choices = sum(choice is not None for choice in (index, limits or max_size, tolerance))
    if n_choices > 1 or not (n_choices or rule):
        raise ValueError(
            "Give exactly one of --index, --max-size and --tolerance, or a rule such as --recall."
        )

    from paretolearn.cli.reporting import report_of, write_costs
    from paretolearn.cli.summary import show_run
    from paretolearn.search.estimator import pick_point
    from paretolearn.storage.run_folder import RunFolder

    folder = RunFolder(path)
    with folder.picking():
        run = folder.load(trust or ())
        _require_front(run, path)
        size = None if max_size is None else run.cost.parse(max_size)
        if n_choices:
            point = pick_point(run.front, index, size, tolerance, **limits)
            limits |= {} if size is None else {"max_size": size}
            run = replace(run, point=point, limits=limits)
        run = rules.applied(run, rule, may_move=index is None)
        write_costs(run, path)
        folder.store_pick(run, report_of(run, path))
    show_run(run)
    say(f"`predict` and {folder.report} now use point {run.point}.")


@reading_flags(*NEW_FILE_FLAGS)
def predict(
    path: RunPath,
    data: Data,
    proba: Annotated[
        bool, Option("--proba", help="Add a probability for each class or label.")
    ] = False,
    coverage: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="For a number, add an interval that holds this share of true values, such as 0.9.",
        ),
    ] = None,
    events: Annotated[
        bool,
        Option(
            "--events",
            help="For recordings, list the events that a stream fires, or its changes of state.",
        ),
    ] = False,
    ids: Ids = None,
    index: Index = None,
    out: OutFile = None,
    trust: Trust = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Predict each row's class, labels or number, with a RUN's picked point or another."""
    run = open_run(path, index, trust, data, out)
    if events:
        if proba or coverage is not None:
            raise ValueError("--events lists classes, with no --proba and no --coverage.")
        write(events_in(run, data, reading, ids), out)
        return
    of_intervals = {} if coverage is None else {"coverage": coverage}
    if of_intervals and not hasattr(run.model, "predict_interval"):
        raise ValueError(f"--coverage is for numbers, and this RUN predicts {run.task.plural}.")

    def answer(rows: Any) -> "DataFrame":
        table = run.predict(rows, proba=proba, **of_intervals)
        if n := int(table.isna().any(axis=1).sum()):
            notify(f"The model is unsure in {n:,} of {len(table):,} rows, which are left blank.")
        return table

    write(answers_for(run, data, reading, answer, ids), out)


@reading_flags(*FORMAT_FLAGS)
def transform(
    path: RunPath,
    data: Data,
    index: Index = None,
    out: OutFile = None,
    trust: Trust = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Keep only the columns that a RUN's picked point uses."""
    run = open_run(path, index, trust, data, out)
    if run.recordings:
        raise ValueError(f"{path} reads windows, not rows. Its report names the channels it needs.")
    if run.cost.is_for_codes:
        notify(f"{path} uses every column. To select among them, fit with --cost columns.")
    # So that whole numbers are not written as 3.0.
    write(needed_columns(run, data, reading)[0].to_frame().convert_dtypes(), out)


def run_on_point(path: Path, index: int | None, trust: list[str] | None) -> "Run":
    """The RUN as if the point `index` were picked. What is stored stays as it is."""
    from paretolearn.search.estimator import pick_point
    from paretolearn.storage.run_folder import RunFolder

    run = RunFolder(path).load(trust or ())
    if index is None:
        return run
    _require_front(run, path)
    point = pick_point(run.front, index, None, None)
    return run if point == run.point else rules.applied(replace(run, point=point, limits={}), {})


def _require_front(run: "Run", path: Path) -> None:
    if not run.was_searched:
        raise ValueError(
            f"{path} has no front to pick from, since --method {run.settings['method']} "
            "fits one model. Fit with --method pareto."
        )


def open_run(
    path: Path, index: int | None, trust: list[str] | None, data: Path, out: Path | None
) -> "Run":
    from paretolearn.data.writers import check_destination

    if out:
        check_destination(out, data)
    return run_on_point(path, index, trust)


def answers_for(
    run: "Run",
    data: Path,
    reading: dict[str, Any],
    answer: Callable[[Any], "DataFrame"],
    ids: list[str] | None = None,
) -> "DataFrame":
    """The `answer` for each row of `data`, or for each window with its recording and rows.

    The columns `ids` come first. A window has those of its last row.
    """
    from pandas import concat

    from paretolearn.data.own_columns import beside, own_columns, own_columns_of_recordings

    if run.recordings is None:
        rows, source = needed_columns(run, data, reading)
        if not ids:
            return answer(rows)
        own, table = own_columns(source, ids), answer(rows)
        is_by_line = len(table) != len(own)  # a row has a line for each label
        return beside(own.iloc[table["row"] - 1] if is_by_line else own, table)

    windows, origins = windows_of(run, data, reading)
    table = answer(windows)
    if "row" in table:  # then a window may have several lines
        origins = origins.iloc[table.pop("row").to_numpy() - 1].reset_index(drop=True)
    if not ids:
        return concat([origins, table], axis=1)
    places = origins.rename(columns={"last_row": "row"})
    own = own_columns_of_recordings(data, run.model.schema_, ids, places, **reading)
    return beside(own, concat([origins.drop(columns=own.columns, errors="ignore"), table], axis=1))


def events_in(
    run: "Run", data: Path, reading: dict[str, Any], ids: list[str] | None
) -> "DataFrame":
    """Each event's recording, its row, its seconds since that began, and its class."""
    from paretolearn.data.own_columns import beside, own_columns_of_recordings
    from paretolearn.data.signals.folders import is_collection
    from paretolearn.data.signals.loading import load_recordings_like
    from paretolearn.data.signals.windows import origins_of_samples
    from paretolearn.data.table import counted

    model: Any = run.picked
    if run.recordings is None or not hasattr(model, "detect"):
        raise ValueError("--events is for a RUN that classifies recordings.")
    cutting, channels = run.recordings.cutting, [*model._detector.readers[0].channels]
    recordings = load_recordings_like(
        data, model.schema_, cutting, channels, required=model.required_channels_, **reading
    )
    notify(*recordings.notices)
    takes, found = recordings.takes, model.detect(recordings)
    if n_short := sum(len(take) < 2 * model.window_ for take in takes):
        notify(
            f"A stream may not have time to fire in {counted(n_short, 'recording')} shorter than "
            "two windows. To classify short takes, leave out --events."
        )
    numbers, samples = found["recording"].to_numpy(), found["sample"].to_numpy()
    table = places = origins_of_samples(takes, numbers, samples, cutting, is_collection(data))
    if model.sample_rate_:
        seconds = [takes[n].start_seconds for n in numbers] + samples / model.sample_rate_
        table = table.assign(seconds=seconds.round(6))
    table = table.assign(event=found["event"])
    if not ids:
        return table
    own = own_columns_of_recordings(data, model.schema_, ids, places, **reading)
    return beside(
        own, table.drop(columns=own.columns.drop("event", errors="ignore"), errors="ignore")
    )


def windows_of(run: "Run", data: Path, reading: dict[str, Any]) -> tuple["ndarray", "DataFrame"]:
    """The windows of `data` for the picked point, and where each came from."""
    from paretolearn.data.signals.windows import load_new_windows

    model: Any = run.picked
    like = model.schema_, run.recordings.cutting, [*model._selected[1].channels]  # type: ignore[union-attr]
    windows, origins, notices = load_new_windows(data, *like, model.required_channels_, **reading)
    notify(*notices)
    return windows, origins


def needed_columns(run: "Run", data: Path, reading: dict[str, Any]) -> tuple["Table", "Source"]:
    """The columns that the picked point reads, and all the columns of `data` as they are."""
    from paretolearn.data.matching import load_source

    if "sample_rate" in reading:
        raise ValueError("--sample-rate is for recordings, and this RUN takes a table's rows.")
    rows, source = load_source(data, run.model.schema_, run.picked.required_columns_, **reading)
    notify(*rows.notices)
    return rows, source


def write(table: "DataFrame", out: Path | None) -> None:
    from paretolearn.data.writers import as_text, write_table

    if out:
        notify(*write_table(table, out))
    else:
        content, notices = as_text(table)
        notify(*notices)
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
