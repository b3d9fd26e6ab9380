"""The arguments and flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from paretolearn.pareto.costs import CHOICES, RAM

Command = Callable[..., None]

_FOR_TABLES = "categorical decreasing increasing keep min_columns order_by prices teacher text"


def _positive(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise BadParameter("give a number of seconds above 0.")
    return seconds


def _not_zero(jobs: int | None) -> int | None:
    if jobs == 0:
        raise BadParameter("give 1 or more, or -1 for every core.")
    return jobs


Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="A CSV, TSV, Excel, ODS, Parquet, ARFF, KEEL, LIBSVM or MATLAB file; or recordings, "
        "as a file, a folder or a zip.",
    ),
]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A folder that `fit --out` wrote.")]
Index = Annotated[
    int | None,
    Option(metavar="I", help="Use the point with this number.", show_default="the picked point"),
]
Learner = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The classifier for --cost learners or columns: svm, logistic, tree, forest or "
        "boosting. For columns, also mlknn.",
        show_default="for learners svm, or logistic past 5,000 rows; "
        "for columns logistic, or mlknn with labels",
    ),
]
Cost = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="What to trade against the error: bytes, columns or learners.",
        show_default="bytes; but with --learner or --method, learners for classes and columns "
        "for labels",
    ),
]
Score = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The measure to do well on: one of scikit-learn's scorers, such as "
        "balanced_accuracy, f1_macro, neg_log_loss or neg_mean_absolute_error.",
        show_default="the share of mistakes, or the RMSE",
    ),
]
Positive = Annotated[
    str | None,
    Option(
        metavar="CLASS",
        help="The class that recall, precision, f1 and the like are about.",
        show_default="the one called 1, true or yes",
    ),
]
MaxSize = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="The most that a model may cost, in the front's unit: bytes (such as 900 or 16KB), "
        "columns, their price, or learners. On a device it is flash.",
    ),
]
MaxCycles = Annotated[
    int | None,
    Option(metavar="N", min=1, help="On a device, the most cycles for one prediction."),
]
MaxRam = Annotated[
    str | None,
    Option(metavar="SIZE", help="On a device, the most RAM for one prediction: 200 or 1KB."),
]
Seed = Annotated[
    int, Option(metavar="N", min=0, max=2**31 - 1, help="The seed of the split and the search.")
]
MaxTime = Annotated[
    float | None,
    Option(metavar="SECONDS", callback=_positive, help="Stop a search after this long."),
]
Jobs = Annotated[
    int | None,
    Option(
        metavar="N",
        callback=_not_zero,
        help="Worker processes; -1 is one for each core.",
        show_default="1, or the whole cluster",
    ),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
]
Trust = Annotated[
    list[str] | None,
    Option(
        metavar="TYPE",
        help="A type that the stored model may contain, besides those known to be safe. "
        "Repeat for several.",
    ),
]


def _flag(
    name: str, kind: Any, metavar: str, help: str, panel: str = "Reading the file"
) -> inspect.Parameter:
    option = Option(metavar=metavar, help=help, rich_help_panel=panel)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


# How the cells of any file are read.
FORMAT_FLAGS = (
    _flag("missing", list[str], "TEXT", "A cell that marks a missing value. Repeat for several."),
    _flag("encoding", str, "NAME", "The text's encoding, if not UTF-8."),
    _flag("separator", str, "CHAR", "What separates cells: a character, tab or space."),
    _flag("decimal", str, "CHAR", "The decimal mark: a point or a comma."),
    _flag("header", int, "LINE", "The line of the column names, or 0 for none."),
    _flag("sheet", str, "NAME", "The sheet of a workbook."),
)
TASK_FLAG = _flag(
    "task",
    str,
    "NAME",
    "classification, regression or anomaly. By default a target of amounts is a number to predict, "
    "and a few whole grades are classes. A detector of anomalies needs no target.",
)
NORMAL_FLAG = _flag(
    "normal",
    list[str],
    "CLASS",
    'With --task anomaly, a value of the target that is normal, or a pattern such as "idle_*". '
    "Repeat for several.",
)
# What the columns of a training file are for.
ROLE_FLAGS = (
    _flag(
        "target",
        list[str],
        "COLUMNS",
        'What to predict: a name, a list, a pattern such as "tag_*", or a position.',
    ),
    _flag("ignore", list[str], "COLUMNS", "Columns to leave out."),
    _flag("categorical", list[str], "COLUMNS", "Columns to read as categories."),
    _flag("text", list[str], "COLUMNS", "Columns to read as free text."),
    _flag(
        "groups",
        str,
        "COLUMN",
        "A column such as a patient's ID, whose rows no split may separate.",
    ),
    _flag("labels_xml", Path, "FILE", "Mulan's list of the labels in an ARFF file."),
)
_of_recordings = partial(_flag, panel="Recordings")
# How recordings are read and cut for training.
RECORDING_FLAGS = (
    _of_recordings(
        "window",
        str,
        "N|TIME",
        "Predict from windows of this many samples, or of a time such as 1.5s. By default a short "
        "take is one window.",
    ),
    _of_recordings(
        "hop", str, "N|TIME", "From one window's start to the next. By default half of --window."
    ),
    _of_recordings(
        "sample_rate",
        float,
        "HZ",
        "The model's sample rate. Files that state another rate are resampled.",
    ),
    _of_recordings("clock", str, "COLUMN", "The column of times, or none. By default it is found."),
    _of_recordings(
        "channels",
        list[str],
        "COLUMNS",
        "By default all columns of numbers but times, counters and identifiers.",
    ),
    _of_recordings(
        "names",
        str,
        "PATTERN",
        'Where a file\'s name has its class and its group, such as "{class}_{group}_*".',
    ),
    _of_recordings(
        "recording",
        str,
        "COLUMN",
        "The column that tells recordings apart. No window spans two, and each stays on one side "
        "of every split.",
    ),
)
BACKGROUND_FLAG = _of_recordings(
    "background",
    list[str],
    "CLASSES",
    "The classes that are no event, such as idle,unknown. The model then detects the others on a "
    "stream, once each. With '' the classes are states, and the costs are a stream's.",
)
VECTOR_FLAG = _of_recordings(
    "vector",
    list[str],
    "COLUMNS",
    "The three axes of a sensor whose mounting may turn, such as ax,ay,az. Repeat it for each "
    "sensor. The model then learns every orientation.",
)
# For a stored model's new files.
NEW_FILE_FLAGS = (
    *FORMAT_FLAGS,
    _flag("sample_rate", float, "HZ", "The rate of these recordings, which are then resampled."),
)


def means_recordings(data: Path, given: dict[str, Any]) -> bool:
    """Whether `data` is read as recordings, by its kind or by the flags that are `given`."""
    from paretolearn.data.signals.loading import holds_recordings

    flags = (*RECORDING_FLAGS, BACKGROUND_FLAG, VECTOR_FLAG)
    asked = [flag.name for flag in flags if given.get(flag.name) not in (None, (), [])]
    for_tables = [name for name in _FOR_TABLES.split() if given.get(name)]
    if given.get("cost") and not asks_for_programs(given["cost"]):
        for_tables.append(f"cost {given['cost']}")
    # UCR's files are tables too, and are read as such for whoever treats them so.
    as_table = for_tables or any(given.get(name) for name in ("target", "learner", "method"))
    if asked in ([], ["hop"]) and not holds_recordings(data, as_table=bool(as_table)):
        if asked:
            raise ValueError("--hop needs --window N.")
        return False
    if for_tables:
        subject = f"--{asked[0]}" if asked else "Recordings"
        refusal = f"{subject} cannot be combined with --{for_tables[0]}."
        raise ValueError(refusal.replace("_", "-"))
    return True


def reading_flags(*flags: inspect.Parameter) -> Callable[[Command], Command]:
    """Add `flags` to a command, which gets those that were given as one dict, `reading`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            given = {flag.name: arguments.pop(flag.name, None) for flag in flags}
            reading = {name: value for name, value in given.items() if value not in (None, [])}
            command(**arguments, reading=reading)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
        with_flags.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        return with_flags

    return decorate


def device_limits(max_cycles: int | None, max_ram: str | None) -> dict[str, Any]:
    """Those that were given, by their names in Python."""
    ram = None if max_ram is None else RAM.parse(max_ram, "--max-ram")
    return {name: n for name, n in {"max_cycles": max_cycles, "max_ram": ram}.items() if n}


def asks_for_programs(cost: str | None) -> bool:
    return cost in CHOICES and CHOICES[cost].is_for_programs


def with_text_for(cost: str | None, reading: dict[str, Any]) -> dict[str, Any]:
    """A search for programs uses free text unasked."""
    return {"text": True} | reading if asks_for_programs(cost) else reading
