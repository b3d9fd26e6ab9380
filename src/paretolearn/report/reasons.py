"""Why a point gives its answers: its scorecard, its important columns and its curves."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from paretolearn.estimators.run import Run
from paretolearn.explanation.explainer import Explainer
from paretolearn.explanation.rules import Card
from paretolearn.program.ops import Classes, TwoClasses
from paretolearn.report.charts import Chart, curve_chart
from paretolearn.report.plot_data import Series
from paretolearn.report.rules import has_rule
from paretolearn.report.units import NOT_SCORED, TextTable

_MOST_COLUMNS, _COLUMNS_ON_PAPER = 12, 10
# Part of a scorecard would add up wrongly, so the page has all of one or none of it.
_MOST_NUMBERS, _MOST_PICKED_NUMBERS = 4000, 100_000
_MARGIN = "(the margin)"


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
    return run.picked._explainer(0) if has_rule(run, point) else run.model._explainer(point)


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


def section_of(run: Run, point: int) -> dict[str, Any]:
    """What the page shows of one point of a front of programs."""
    explainer, tables, reading = explainer_of(run, point), [], ""
    if card := explainer.card():
        n_numbers = len(card.points) * len(explainer.point_titles)
        reading = f"It has {n_numbers:,} numbers. The command explain --index {point} prints them."
        if n_numbers <= (_MOST_PICKED_NUMBERS if point == run.point else _MOST_NUMBERS):
            tables = scorecard_tables(explainer, card, _COLUMNS_ON_PAPER)
            reading = how_to_read(explainer, card)
    return {
        "importances": explainer.importances().dropna().head(_MOST_COLUMNS).to_dict(),
        "scorecard": tables,
        "reading": reading,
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
