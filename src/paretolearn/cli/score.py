"""The `score` command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from paretolearn.cli.console import notify, say, show_table
from paretolearn.cli.options import NEW_FILE_FLAGS, Data, Index, RunPath, Trust, reading_flags
from paretolearn.cli.use import run_on_point

if TYPE_CHECKING:
    from paretolearn.report.units import TextTable


@reading_flags(*NEW_FILE_FLAGS)
def score(
    path: RunPath,
    data: Data,
    against: Annotated[
        Path | None, Option(metavar="RUN", help="Compare with this RUN, on the same rows.")
    ] = None,
    index: Index = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    trust: Trust = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a RUN on new labelled data: its measures, whether its promise holds, and drift."""
    from paretolearn.estimators.rescoring import rescored
    from paretolearn.report import rescoring

    new = rescored(run_on_point(path, index, trust), data, reading)
    notify(*new.notices)
    promises, drift, gaps = rescoring.promises_of(new), None, {}
    if against:
        gaps = new.against(rescored(run_on_point(against, None, trust), data, reading))
    try:
        drift = new.drift()
    except ValueError as error:  # an older model has no summary
        notify(str(error))
    if as_json:
        say(json.dumps(rescoring.as_plain_data(new, promises, drift, gaps), indent=2))
        return
    _show(rescoring.measures_table(new), rescoring.verdict(new))
    if promises:
        _show(rescoring.promise_table(promises), rescoring.verdict_on_promise(new.run, promises))
    if drift is not None and len(drift):
        _show(rescoring.drift_table(drift), rescoring.verdict_on_drift(new, drift))
    if against:
        _show(*rescoring.comparison(new, gaps, (str(path), str(against))))


def _show(table: "TextTable", sentence: str) -> None:
    show_table(table.header, table.rows)
    say()
    say(sentence)
    say()
