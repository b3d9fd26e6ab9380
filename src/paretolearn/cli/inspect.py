"""The `inspect` command."""

import json
from collections import Counter
from typing import Annotated, Any

from typer import Option

from paretolearn.cli.console import notify, say, show_table
from paretolearn.cli.options import (
    FORMAT_FLAGS,
    NORMAL_FLAG,
    RECORDING_FLAGS,
    ROLE_FLAGS,
    TASK_FLAG,
    Data,
    means_recordings,
    reading_flags,
)

_MOST_ROWS = 40


@reading_flags(TASK_FLAG, NORMAL_FLAG, *RECORDING_FLAGS, *ROLE_FLAGS, *FORMAT_FLAGS)
def inspect(
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print it all, as JSON.")] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how DATA is read: its rows, columns and target, or its recordings and channels."""
    from paretolearn.data.description import describe
    from paretolearn.data.loading import load_dataset
    from paretolearn.data.signals.windows import describe_recordings

    is_recordings = means_recordings(data, reading)
    found = (
        describe_recordings(data, **reading)
        if is_recordings
        else describe(load_dataset(data, **reading))
    )
    if as_json:
        say(json.dumps(found, indent=2))
    else:
        (_show_recordings if is_recordings else _show_rows)(found)
        notify(*found["warnings"])


def _show_recordings(found: dict[str, Any]) -> None:
    from paretolearn.data.table import listed

    shortest, longest, rate = found["shortest"], found["longest"], found["sample_rate"]
    lengths = f"{shortest:,}" + f" to {longest:,}" * (longest > shortest)
    say(f"Recordings:  {found['recordings']:,}, of {lengths} samples")
    say(f"Channels:    {listed(found['channels'], _MOST_ROWS)}")
    say(f"Sample rate: {f'{rate:g} Hz' if rate else 'not known'}")
    if found["groups"]:
        say(f"Groups:      {found['groups']:,}")
    if found["windows"]:
        say(f"Windows:     {found['windows']:,}, of {found['window']:,} samples")
    if found["counts"]:
        rows = [[name, f"{n:,}"] for name, n in found["counts"].items()]
        _show_abridged(["label" if found["task"] == "labels" else "class", "samples"], rows)


def _show_rows(found: dict[str, Any]) -> None:
    from paretolearn.data.table import counted, listed

    kinds = Counter(column["kind"] for column in found["columns"] if column["used"])
    say(f"Rows:     {found['rows']:,}{', held sparse' if found['sparse'] else ''}")
    say(f"Features: {', '.join(counted(n, f'{kind} column') for kind, n in kinds.items())}")
    count = f"{len(found['counts']):,} " * (found["task"] in ("classes", "labels"))
    say(f"Target:   {count}{found['task']}, from {listed(found['target']) or 'no column'}")
    if found["range"]:
        say("          {0:,.6g} to {2:,.6g}, with a median of {1:,.6g}".format(*found["range"]))
    if found["labels_per_row"] is not None:
        say(f"          {found['labels_per_row']:.2f} to a row, on average")
    _show_columns(found["columns"], found["free_text"])
    if found["counts"]:
        _show_abridged(
            ["label" if found["task"] == "labels" else "class", "rows", "share"],
            [[name, f"{n:,}", f"{n / found['rows']:.1%}"] for name, n in found["counts"].items()],
        )


def _show_columns(columns: list[dict[str, Any]], free_text: list[str]) -> None:
    if len(columns) > _MOST_ROWS:  # then show those that need a look
        columns = sorted(columns, key=lambda column: (column["used"], not column["gaps"]))
    rows = [
        [
            column["name"],
            _use_of(column, column["name"] in free_text),
            f"{column['gaps']:,}" if column["used"] else "",
            f"{column['categories']:,}" if column["categories"] else "",
        ]
        for column in columns
    ]
    _show_abridged(["column", "kind", "missing", "categories"], rows, n_left=2)


def _use_of(column: dict[str, Any], is_free_text: bool) -> str:
    if is_free_text and column["categories"]:
        return "text, as categories"
    if is_free_text and not column["used"]:
        return "text, if asked for"
    return column["kind"] if column["used"] else f"{column['kind']}, left out"


def _show_abridged(header: list[str], rows: list[list[str]], n_left: int = 1) -> None:
    say()
    show_table(header, rows[:_MOST_ROWS], n_left)
    if len(rows) > _MOST_ROWS:
        say(f"... and {len(rows) - _MOST_ROWS:,} more, which --json lists.")
