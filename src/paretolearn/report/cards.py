"""A scorecard as people read and sign it, for the terminal and for a page."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from paretolearn.estimators.run import Run
from paretolearn.explanation.explainer import Explainer
from paretolearn.report.units import NOT_SCORED, TextTable

_STEPS_TO_DOUBLE_THE_ODDS = 2
_LEAST_PROBABILITY = 0.005


@dataclass(frozen=True)
class PrintedCard:
    """`columns` has the rows of each, with the cells that `header` names."""

    reading: str
    header: list[str]
    columns: dict[str, list[list[str]]]
    about_lines: str
    totals: TextTable
    about_totals: str

    @classmethod
    def of(cls, explainer: Explainer) -> Self | None:
        if (card := explainer.bin_card) is None:
            return None
        lines, totals = explainer.bin_tables().values()
        first, second = (repr(str(target)) for target in explainer.targets)
        reading = (
            f"Start with {card.base:+d} points, and add those of one line for each column. "
            f"The answer is {second} if the total is {card.cut} or more"
        )
        if (unsure := card.decision.unsure_above) is None:
            reading += f", and otherwise {first}."
        else:
            reading += (
                f", and {first} if it is {int(np.floor(unsure))} or less. Between, there is none."
            )
        columns: dict[str, list[list[str]]] = {}
        for name, label, points, *shares in lines[1:].itertuples():
            cells = [label, f"{points:+d}" if points else "0", *map(_percent, shares)]
            columns.setdefault(name, []).append(cells)
        about_lines = f"Points speak for {second}, and 0 is a column's average."
        if lines.shape[1] > 2:
            about_lines += (
                f" Each line has its share of the training rows, and the {lines.columns[-1]} among "
                f"them, which is {_percent(lines.iloc[0, -1])} over all. A rate describes its bin "
                "alone, while points allow for the other columns."
            )
        doubling = card.points_to_double_the_odds
        about_totals = (
            f"At a total of 0 the odds are even, and {doubling} more points double the odds of "
            f"{second}. So the probability of {second} is 1 / (1 + 2^(-total / {doubling}))."
        )
        shown = _some_totals(totals, doubling // _STEPS_TO_DOUBLE_THE_ODDS, card.cut)
        return cls(reading, [*lines.columns], columns, about_lines, shown, about_totals)

    @property
    def table(self) -> TextTable:
        """With each column's name on its first line."""
        rows = [
            [name * (not place), *row]
            for name, own in self.columns.items()
            for place, row in enumerate(own)
        ]
        return TextTable(["column", *self.header], rows)


def _percent(share: float) -> str:
    if np.isnan(share):
        return NOT_SCORED
    if 0 < min(share, 1 - share) < 0.0005:
        return "< 0.1%" if share < 0.5 else "> 99.9%"
    return f"{share:.1%}"


def _some_totals(totals: pd.DataFrame, step: int, cut: int) -> TextTable:
    """Those at even steps where the probability still changes, and both sides of the cut."""
    chances = totals.iloc[:, 0]
    is_shown = (totals.index % step == 0) & (np.minimum(chances, 1 - chances) > _LEAST_PROBABILITY)
    is_shown |= totals.index.isin([cut - 1, cut, totals.index[0], totals.index[-1]])
    rows = [
        [str(total), _percent(chance), "none" if pd.isna(answer) else str(answer)]
        for total, chance, answer in totals[is_shown].itertuples()
    ]
    return TextTable(["total", *totals.columns], rows)


def sheet_of(explainer: Explainer) -> pd.DataFrame:
    """`explain()` as one plain table, in which a total is a number beside the bins' points."""
    sheet = explainer.description().reset_index()
    if (is_total := sheet["kind"] == "total").any():
        sheet.loc[is_total, explainer.point_titles[0]] = sheet["name"][is_total].astype(int)
        sheet["name"] = sheet["name"].mask(is_total)
    return sheet


def guarantees_of(run: Run, explainer: Explainer) -> list[str]:
    """A sentence for each monotone column of the fit."""
    about = "each label" if run.positive_class is None else repr(str(run.positive_class))
    subject = f"The probability of {about}" if explainer.targets else "The prediction"
    return [
        f"{subject} never {change} as {name!r} rises, all else being equal."
        + " This model does not read that column." * (name not in explainer.columns)
        for setting, change in {"increasing": "falls", "decreasing": "rises"}.items()
        for name in run.settings.get(setting, ())
    ]


ABOUT_GUARANTEES = (
    "These monotone constraints hold for every row, in the stored model and in its exports. A "
    "missing value has no place in a column's order, so they say nothing of it."
)
