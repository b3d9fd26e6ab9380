"""The `fit` command."""

import shlex
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Exit, Option

from paretolearn.cli.console import INTERRUPTED, notify, say, uninterrupted
from paretolearn.cli.options import (
    BACKGROUND_FLAG,
    FORMAT_FLAGS,
    NORMAL_FLAG,
    RECORDING_FLAGS,
    ROLE_FLAGS,
    TASK_FLAG,
    VECTOR_FLAG,
    Cost,
    Data,
    Jobs,
    Learner,
    MaxCycles,
    MaxRam,
    MaxSize,
    MaxTime,
    Positive,
    Scheduler,
    Score,
    Seed,
    asks_for_programs,
    device_limits,
    means_recordings,
    reading_flags,
    with_text_for,
)
from paretolearn.pareto.costs import PRICE


@reading_flags(
    TASK_FLAG,
    NORMAL_FLAG,
    *RECORDING_FLAGS,
    BACKGROUND_FLAG,
    VECTOR_FLAG,
    *ROLE_FLAGS,
    *FORMAT_FLAGS,
)
def fit(
    context: Context,
    data: Data,
    cost: Cost = None,
    prices: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of what columns cost, with the header columns,price."),
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns that every point must use.")
    ] = None,
    min_columns: Annotated[
        int | None, Option(metavar="N", min=1, help="The fewest columns that a point may use.")
    ] = None,
    families: Annotated[
        list[str] | None,
        Option(
            metavar="NAMES",
            help="The kinds of model that compete: network, rules, tree, convolution or scorecard.",
            show_default="all but scorecard",
        ),
    ] = None,
    device: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Count flash, RAM and cycles on cortex-m0, cortex-m4, avr, rv32imc or rv32ec, or "
            "on a chip or board such as rp2040, esp32-c3 or uno.",
        ),
    ] = None,
    mhz: Annotated[
        float | None,
        Option(metavar="N", help="The device's clock, for times.", show_default="the chip's"),
    ] = None,
    max_size: MaxSize = None,
    max_cycles: MaxCycles = None,
    max_ram: MaxRam = None,
    score: Score = None,
    positive: Positive = None,
    order_by: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="A column of dates or numbers that orders the rows in time. Models "
            "are then validated and scored on later rows than they learned from.",
        ),
    ] = None,
    increasing: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMNS",
            help="The value, or the positive class's probability, must not fall as these rise.",
        ),
    ] = None,
    decreasing: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMNS",
            help="The value, or the positive class's probability, must not rise as these rise.",
        ),
    ] = None,
    teacher: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For text, a sentence encoder to learn from: its name on the Hugging Face hub, "
            "or its folder.",
        ),
    ] = None,
    unlabelled: Annotated[
        Path | None, Option(metavar="FILE", help="More rows to learn from, which need no target.")
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The search. With --cost learners: pareto, ibea-df, ibea, chc, nsga2 or ova. "
            "With --cost columns: pareto, spar-r1, spar-r2 or wmoead.",
            show_default="pareto",
        ),
    ] = None,
    learner: Learner = None,
    test: Annotated[
        Path | None,
        Option(metavar="FILE", help="The held-out rows to score on.", show_default="30% of DATA"),
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="After scoring, train the models on the held-out rows too.")
    ] = False,
    seed: Seed = 0,
    max_time: MaxTime = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="A folder for the models and the report.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue a RUN that was stopped.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing RUN.")] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Search the trade-off between error and cost, and score it on held-out rows."""
    if resume and overwrite:
        raise ValueError("Give either --resume or --overwrite.")
    if (resume or overwrite) and out is None:
        raise ValueError(f"--{'resume' if resume else 'overwrite'} needs --out RUN.")
    is_recordings = means_recordings(data, context.params | reading)
    if prices or keep or min_columns:
        cost = cost or "columns"
    if families or device or is_recordings or increasing or decreasing or teacher or unlabelled:
        cost = cost or "bytes"

    from paretolearn.cli.reporting import report_of, with_example
    from paretolearn.cli.summary import show_run
    from paretolearn.cli.workers import workers
    from paretolearn.data.prices import load_prices
    from paretolearn.data.selection import select_columns
    from paretolearn.estimators.event_holdout import EventHoldout
    from paretolearn.estimators.holdout import Holdout
    from paretolearn.estimators.methods import chosen_cost
    from paretolearn.storage.run_folder import RunFolder
    from paretolearn.tasks.regression import is_for_classes

    folder = RunFolder(out) if out else None
    writing = folder.fitting(may_exist=resume or overwrite) if folder else nullcontext()
    with writing, workers(jobs, scheduler) as n_jobs:
        if not (cost or learner or method or (folder and resume and _was_not_for_bytes(folder))):
            cost = "bytes"
        needs_classes = positive or learner or (method or "pareto") != "pareto"
        if needs_classes or not asks_for_programs(cost) or is_for_classes(score):
            reading.setdefault("task", "classification")
        formats = {flag.name: reading[flag.name] for flag in FORMAT_FLAGS if flag.name in reading}
        spelling = {name: formats[name] for name in ("encoding", "decimal") if name in formats}
        price_of = load_prices(prices, **spelling) if prices else None
        vectors = reading.pop("vector", [])
        dataset, set_aside, load_test, load_more, background = (
            _windows_in(data, **reading)
            if is_recordings
            else _rows_in(data, order_by, with_text_for(cost, reading))
        )
        if test and set_aside:
            notify("The recordings that DATA sets aside are left out, since --test names others.")
        names = dataset.feature_names
        columns = {
            "prices": price_of,
            "always_keep": keep and [names[i] for i in select_columns(keep, names, "always_keep")],
            "min_features": min_columns,
        }
        unit = PRICE if prices else chosen_cost(cost, dataset.task)
        holdout = (EventHoldout if background else Holdout)(
            data=dataset,
            test=load_test(test, **formats) if test else set_aside,
            unlabelled=load_more(unlabelled, **formats) if unlabelled else None,
            data_name=data.name or data.resolve().name,
            method=method or "pareto",
            cost=cost,
            learner=learner,
            scoring=score,
            positive=positive,
            max_size=None if max_size is None else unit.parse(max_size),
            columns={name: value for name, value in columns.items() if value},
            directions=_directions(increasing or [], decreasing or [], names),
            families=families and sorted({*",".join(families).replace(",", " ").split()}),
            device=device,
            mhz=mhz,
            device_limits=device_limits(max_cycles, max_ram),
            teacher=teacher,
            background=background,
            vectors=[_axes_of(each, dataset) for each in vectors] or None,
            refit=refit,
            seed=seed,
        )
        checkpoint = None
        if folder:
            holdout, checkpoint = folder.prepare(holdout, resume=resume)
            if checkpoint is None:
                notify(f"{out} is complete, so there is nothing to resume.")
                show_run(folder.load())
                return
        notify(*holdout.notices)  # now, while a misread file has cost no search
        run = holdout.fit(
            every_point=bool(folder),
            max_time=max_time,
            checkpoint_dir=checkpoint,
            n_jobs=n_jobs,
            verbose=True,
        )
        with uninterrupted():
            notify(*run.notices[len(holdout.notices) :])
            if folder:
                run = with_example(run, folder.path, test or data, formats)
                folder.store(run, report_of(run, folder.path))
    show_run(run)
    if folder:
        say(f"Stored in {shlex.quote(str(out))}; open {folder.report} to see it.")
        if run.cut_short_by == "interrupted":
            notify("To go on, run `fit` with the same data and settings, and --resume.")
    else:
        notify("Nothing was stored. To keep the models and get a report, add --out RUN.")
    if run.cut_short_by == "interrupted":
        raise Exit(INTERRUPTED)
    if (
        (learner or method)
        and not cost
        and run.cost.is_for_codes
        and len(dataset.schema.classes) == 2
    ):
        notify(
            "With two classes a code has one learner, so this front has only one point. For the "
            "trade-off between error and size, fit without --learner and --method."
        )


def _was_not_for_bytes(folder: Any) -> bool:
    """A RUN stores no cost if it counts the learners of classes, or the columns of labels."""
    return {settings.get("cost") for settings in folder.stored_settings()} == {None}


def _rows_in(path: Path, order_by: str | None, reading: dict[str, Any]) -> tuple[Any, ...]:
    """The training rows, no test rows, readers of test and unlabelled rows, and no background."""
    from paretolearn.data.loading import load_dataset
    from paretolearn.data.matching import load_features, load_test_dataset
    from paretolearn.data.selection import select_columns

    data = load_dataset(path, order_by=order_by, **reading)
    names = [*data.schema.by_name]
    order_by = order_by and names[select_columns(order_by, names, "order_by")[0]]
    like: Any = {"schema": data.schema, "columns": data.feature_names, "order_by": order_by}
    return data, None, partial(load_test_dataset, **like), partial(load_features, **like), None


def _windows_in(path: Path, background: list[str] | None = None, **reading: Any) -> tuple[Any, ...]:
    """As `_rows_in`, for recordings, whose files may set some aside for testing."""
    from paretolearn.data.signals.windows import load_windows, load_windows_like
    from paretolearn.estimators.event_holdout import load_events

    if background and reading.get("task") == "anomaly":
        raise ValueError("--background is for classes of events. A detector takes --normal.")
    data: Any
    set_aside: Any
    if background is not None:
        reading.setdefault("task", "classification")
        background = [name for name in background if name]
    if background:
        data, set_aside, background = load_events(path, background, **reading)
    else:
        data, set_aside = load_windows(path, **reading)
    loaders = (partial(load_windows_like, training=data, has_target=has) for has in (True, False))
    return data, set_aside, *loaders, background


def _axes_of(vector: str, data: Any) -> list[str]:
    from paretolearn.data.selection import select_columns
    from paretolearn.data.table import counted

    if data.task.name == "anomaly":
        raise ValueError(
            "--vector is for classes and numbers. To a detector, a turn is an anomaly."
        )
    axes = [data.channels[i] for i in select_columns(vector, data.channels, "vector")]
    if len(axes) != 3:
        raise ValueError(
            f"--vector takes the three axes of one sensor, and {vector!r} names "
            f"{counted(len(axes), 'channel')}. Repeat the flag for each sensor."
        )
    return axes


def _directions(increasing: list[str], decreasing: list[str], names: list[str]) -> dict[str, int]:
    from paretolearn.data.selection import select_columns

    up = [names[i] for i in select_columns(increasing, names, "increasing")]
    down = [names[i] for i in select_columns(decreasing, names, "decreasing")]
    if both := [name for name in up if name in down]:
        raise ValueError(f"Both --increasing and --decreasing name {both[0]!r}.")
    return dict.fromkeys(up, 1) | dict.fromkeys(down, -1)
