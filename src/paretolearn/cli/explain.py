"""The `explain` command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from paretolearn.cli.console import say, show_table
from paretolearn.cli.options import NEW_FILE_FLAGS, Index, RunPath, Trust, reading_flags
from paretolearn.cli.use import answers_for, open_run, write

if TYPE_CHECKING:
    from paretolearn.estimators.run import Run

_COLUMNS_ON_A_TERMINAL = 5


@reading_flags(*NEW_FILE_FLAGS)
def explain(
    path: RunPath,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="Rows to give the reasons for.")
    ] = None,
    index: Index = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A .csv, .tsv, .xlsx or .parquet file to write; without DATA, also an .html page.",
            show_default="standard output",
        ),
    ] = None,
    trust: Trust = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Describe a RUN's picked point, or give each column's share of each row's score."""
    from paretolearn.report import cards, page, reasons
    from paretolearn.runtime.files import write_atomically

    is_page = out is not None and not data and out.suffix.lower() == ".html"
    run = open_run(path, index, trust, data or path, None if is_page else out)
    if data:
        write(answers_for(run, data, reading, run.reasons), out)
    elif out and is_page:
        write_atomically(out, page.render_card(run).encode())
    elif out:
        write(cards.sheet_of(reasons.explainer_of(run, run.point)), out)
    else:
        _describe(run)


def _describe(run: "Run") -> None:
    from paretolearn.cli.summary import show_promise
    from paretolearn.data.table import listed
    from paretolearn.report import cards, reasons, windows, wording

    explainer = reasons.explainer_of(run, run.point)
    say(f"Point {run.point}: {wording.model_of(run, run.point)}.")
    if card := cards.PrintedCard.of(explainer):
        say(card.reading)
        for table, about in ((card.table, card.about_lines), (card.totals, card.about_totals)):
            say()
            show_table(table.header, table.rows, n_left=2 * (table is not card.totals))
            say()
            say(about)
    n_columns = _COLUMNS_ON_A_TERMINAL if sys.stdout.isatty() else len(explainer.point_titles)
    _, tables, reading = reasons.in_tables(explainer, n_columns)
    for table in tables:
        say()
        show_table(table.header, table.rows)
    for text in (reading, *cards.guarantees_of(run, explainer)):
        if text:
            say()
            say(text)
    if (columns := reasons.importance_table(explainer)).rows:
        say()
        show_table(columns.header, columns.rows)
    if filters := windows.main_filters(run):
        say()
        say("Its main filters count how often a signal has these shapes, in part of the window:")
        keys = ("shape", "signal", "span", "where", "share")
        header = ["shape", "in", "over", "part of the window", "importance"]
        show_table(header, [[each[key] for key in keys] for each in filters], n_left=4)
    for target, terms in ({} if run.recordings else run.picked.strongest_terms()).items():
        if terms:
            say(f"The terms that speak most for {str(target)!r} are {listed(terms, len(terms))}.")
    show_promise(run)
