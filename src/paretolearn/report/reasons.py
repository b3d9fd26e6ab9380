"""Why a point gives its answers: its card or its weights, its important columns and its curves."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from paretolearn.estimators.run import Run
from paretolearn.explanation.explainer import IF_MISSING, Explainer
from paretolearn.explanation.rules import Card
from paretolearn.program.ops import Classes, TwoClasses
from paretolearn.report.cards import ABOUT_GUARANTEES, PrintedCard, guarantees_of
from paretolearn.report.charts import Chart, curve_chart
from paretolearn.report.plot_data import Series
from paretolearn.report.rules import has_rule
from paretolearn.report.units import NOT_SCORED, TextTable

_MOST_COLUMNS, _COLUMNS_ON_PAPER = 12, 10
# Part of a scorecard would add up wrongly, so the page has all of one or none of it.
_MOST_NUMBERS, _MOST_PICKED_NUMBERS = 4000, 100_000
_MARGIN = "(the margin)"
_MOST_BYTES = 20_000  # of a point that is not picked, whose rules would take long to put in words


@dataclass(frozen=True)
class Figure:
    title: str
    chart: Chart
    caption: str


def importance_table(explainer: Explainer) -> TextTable:
    importances = explainer.importances()
    cells = [NOT_SCORED if np.isnan(share) else f"{share:.1%}" for share in importances]
    return TextTable.of({"column": list(importances.index), "importance": cells})


def explainer_of(run: Run, point: int) -> Explainer:
    """The explainer of the point as it answers, which is with its rule if it has one."""
    explainer = run.picked._explainer(0) if has_rule(run, point) else run.model._explainer(point)
    event = (run.decision or {}).get("positive", run.positive_class)
    return replace(explainer, event=int([event] != [*explainer.targets[:1]]))


def scorecard_tables(explainer: Explainer, card: Card, n_columns: int) -> list[TextTable]:
    """The whole card, in tables of at most `n_columns` classes or labels each."""
    lines, tables = dict(card.points), []
    if len(card.margins) > 1 and card.margins.any():
        lines[_MARGIN] = card.margins
    n_tables = ceil(len(explainer.point_titles) / n_columns)
    for block in np.array_split(range(len(explainer.point_titles)), n_tables):
        rows = [
            [rule, *(f"{value:+z.{card.decimals}f}" for value in points[block])]
            for rule, points in lines.items()
            if n_tables == 1 or points[block].any()
        ]
        tables.append(TextTable(["rule", *(explainer.point_titles[i] for i in block)], rows))
    return tables


def how_to_read(explainer: Explainer, card: Card) -> str:
    said, decision = "Add the points of all rules that hold for a row.", explainer.program.decision
    if any(" or new" in rule or " not new" in rule for rule in card.points):
        said += " A category is new if no training row had it."
    if not explainer.targets:
        return f"{said} The sum is {explainer.meaning_of_a_score}."
    margin = f"{card.margins[0]:.{card.decimals}f}"
    if isinstance(decision, TwoClasses):
        first, second = (repr(str(target)) for target in explainer.targets)
        said += (
            f" The sum is the log-odds of {second}. The answer is {second} if it is above "
            f"{card.threshold:z.{card.decimals if card.threshold else 0}f}, and otherwise {first}."
        )
        return said + f" Within {margin} of that, there is no answer." * decision.abstains
    if not isinstance(decision, Classes):
        said += " A row gets each label whose sum is above 0."
        return said + f" A sum within {_MARGIN} of 0 gets no answer." * decision.abstains
    if decision.costs is not None:
        return (
            f"{said} A class's probability is proportional to e to the power of its sum, and the "
            "answer is the class whose expected cost is lowest."
        )
    said += " The answer is the class with the highest sum, or the first of those that tie."
    return said + f" If it leads by less than {margin}, there is no answer." * decision.abstains


def weight_tables(explainer: Explainer, n_columns: int) -> list[TextTable]:
    """A linear model's weights, in tables of at most `n_columns` classes or labels each."""
    weights, titles = explainer.weights(), explainer.point_titles
    if weights.empty:
        return []
    cells = weights[titles].map("{:+z.4g}".format)
    if IF_MISSING in weights:
        cells[IF_MISSING] = [NOT_SCORED if np.isnan(v) else f"{v:.6g}" for v in weights[IF_MISSING]]
    tables = []
    for block in np.array_split(range(len(titles)), ceil(len(titles) / n_columns)):
        own = cells.iloc[:, [*block, *range(len(titles), cells.shape[1])]]
        tables.append(TextTable(["for each unit of", *own], own.reset_index().to_numpy().tolist()))
    return tables


def in_tables(explainer: Explainer, n_columns: int) -> tuple[str, list[TextTable], str]:
    """The model's rules or weights, if it has either: a title, the tables, and how to read them."""
    if card := explainer.card():
        tables = scorecard_tables(explainer, card, n_columns)
        return "The scorecard", tables, how_to_read(explainer, card)
    if not (tables := weight_tables(explainer, n_columns)):
        return "", [], ""
    reading = (
        "Multiply each input by its weight, and add all to the first line. A statement counts as 1 "
        f"if it is true, and otherwise as 0. The sum is {explainer.meaning_of_a_score}."
    )
    rounded = " The device computes the same in integers, which rounds a little."
    return "The weights", tables, reading + rounded * bool(explainer.program.device)


def section_of(run: Run, point: int) -> dict[str, Any]:
    """What the page shows of one point of a front of programs."""
    explainer = explainer_of(run, point)
    is_shown = point == run.point or explainer.program.n_bytes <= _MOST_BYTES
    title, tables, reading = in_tables(explainer, _COLUMNS_ON_PAPER) if is_shown else ("", [], "")
    n_numbers = sum(len(table.rows) * (len(table.header) - 1) for table in tables)
    if n_numbers > (_MOST_PICKED_NUMBERS if point == run.point else _MOST_NUMBERS):
        tables = []
        reading = f"It has {n_numbers:,} numbers. The command explain --index {point} prints them."
    card = PrintedCard.of(explainer)
    return {
        "importances": explainer.importances().dropna().head(_MOST_COLUMNS).to_dict(),
        "title": "The scorecard" if card else title,
        "card": card,
        "scorecard": tables,
        "reading": reading,
        "guarantees": guarantees_of(run, explainer),
        "about_guarantees": ABOUT_GUARANTEES,
        "figures": _figures(run, point),
    }


def _figures(run: Run, point: int) -> list[Figure]:
    curves = run.scores[point].curves if point in run.scores else {}
    about = "" if run.positive_class is None else f" for {str(run.positive_class)!r}"
    texts = {
        "calibration": (
            "Calibration",
            f"predicted probability{about}",
            "how often it was right",
            "On the grey line, a probability means what it says.",
        ),
        "precision": (
            "Precision against recall",
            "recall" + (about or f" over all {run.task.plural}"),
            "precision",
            "A rule can promise either, at a price in the other.",
        ),
        "error": (
            "Error against the share answered",
            "share of rows answered, the surest first",
            "error among the answers",
            "A rule can promise an error, by leaving the other rows unanswered.",
        ),
    }
    return [
        Figure(title, _chart(name, curves[name], along, up), caption)
        for name, (title, along, up, caption) in texts.items()
        if len(curves.get(name, ()))
    ]


def _chart(name: str, curve: np.ndarray, along: str, up: str) -> Chart:
    x, y = Series.of_shares(along, curve[:, 0]), Series.of_shares(up, curve[:, 1])
    return curve_chart(x, y, with_diagonal=name == "calibration")
