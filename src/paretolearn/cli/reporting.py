"""A RUN's page, with commands that name their point and work from the RUN's own folder.

The page holds no path of the RUN, so a copy's commands act on the copy.
"""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from paretolearn.cli.console import with_flags
from paretolearn.data.writers import write_table
from paretolearn.estimators.run import Run
from paretolearn.report import page
from paretolearn.targets.exporting import formats_for

_MOST_LEVELS_UP = 2
_COSTS = "costs-of-the-rule.xlsx"  # CSV would guard a class such as -1 with an apostrophe


def with_example(run: Run, folder: Path, data: Path, formats: dict[str, Any]) -> Run:
    """`run`, whose pages predict `data`, read by the flags in `formats`."""
    flags = [
        f"--{name}={value}"
        for name, given in formats.items()
        for value in (given if isinstance(given, list) else [given])
    ]
    return replace(run, example_file=_seen_from(folder, data), example_flags=flags)


def report_of(run: Run, folder: Path) -> str:
    """The page of the RUN in `folder`."""
    uses = {"predict": ["predict", ".", _example(run, folder), *run.example_flags]}
    if hasattr(run.model, "hop_"):
        uses["events"] = [*(uses.pop("predict") if run.events else uses["predict"]), "--events"]
    for suffix in formats_for(run.picked):
        uses[suffix.lstrip(".")] = ["export", ".", f"model{suffix}"]

    def commands(point: int) -> dict[str, str]:
        index = ["--index", str(point)] if run.was_searched else []
        return {name: shlex.join(["paretolearn", *words, *index]) for name, words in uses.items()}

    return page.render_report(run, page.Shell(commands, _pick_command, with_flags))


def write_costs(run: Run, folder: Path) -> None:
    """Put the costs of the RUN's rule, if it has any, where its page's `pick` reads them."""
    if costs := (run.decision or {}).get("costs"):
        lines = [(true, said, cost) for true, row in costs.items() for said, cost in row.items()]
        write_table(pd.DataFrame(lines, columns=["true", "predicted", "cost"]), folder / _COSTS)


def _pick_command(settings: dict[str, Any]) -> str:
    words = ["paretolearn", "pick", "."]
    for name, given in settings.items():
        if name.startswith("false_alarm"):
            rate = f"{given:g}/h" if name == "false_alarms_per_hour" else f"{100 * given:g}%"
            words += ["--false-alarms", rate]
            continue
        for value in given if isinstance(given, list) else [_COSTS if name == "costs" else given]:
            words += [with_flags(f"`{name}`"), str(value)]
    return shlex.join(words)


def _example(run: Run, folder: Path) -> str:
    """The file of the fit, where it was or else here or beside the RUN."""
    file = Path(run.example_file or run.data_name)
    places = (folder / file, Path(file.name), folder.resolve().parent / file.name)
    found = next(filter(Path.exists, places), None)
    return _seen_from(folder, found) if found else f"new{file.suffix}"


def _seen_from(folder: Path, file: Path) -> str:
    """Relative if the file is near, so that the two can be moved together."""
    folder, file = folder.resolve(), file.parent.resolve() / file.name
    for n_up, shared in enumerate([folder, *folder.parents[:_MOST_LEVELS_UP]]):
        if file.is_relative_to(shared):
            # The dot keeps a name that starts with a dash from passing for a flag.
            return "/".join([*([".."] * n_up or ["."]), *file.relative_to(shared).parts])
    return str(file)
