"""Measures and tables as text, the same for the terminal and the page."""

import math
import re
from dataclasses import dataclass
from typing import Any

from paretolearn.evaluation.residuals import significant
from paretolearn.evaluation.uncertainty import Difference
from paretolearn.pareto.costs import COSTS

NOT_SCORED = "-"

_TITLES = {
    "binary_error": "learners' error",
    "brier_loss": "Brier loss",
    "cycles_per_second": "cycles a second",
    "delay_samples": "delay in samples",
    "delay_seconds": "delay in s",
    "false_alarms_per_hour": "false alarms an hour",
    "hamming_loss": "Hamming loss",
    "n_false_alarms": "false alarms",
    "mae": "MAE",
    "micro_f1": "micro F1",
    "mse": "MSE",
    "r2": "R²",
    "rmse": "RMSE",
    "1 - r2": "R²",
    "1 - average_precision": "macro average precision",
    "1 - f1": "F1",
    "1 - f1_macro": "macro F1",
    "1 - f1_micro": "micro F1",
    "1 - f1_samples": "F1 by row",
    "1 - f1_weighted": "weighted F1",
    "1 - roc_auc": "ROC AUC",
    "1 - roc_auc on synthetic anomalies": "ROC AUC on synthetic anomalies",
    "1 - blended_roc_auc": "blended ROC AUC",
} | {cost.column: cost.name for cost in COSTS.values()}
_DECIMALS = {
    "cycles_per_second": 0,
    "delay_samples": 0,
    "delay_seconds": 2,
    "n_false_alarms": 0,
    "false_alarms_per_hour": 1,
}
_SHORTFALL = "1 - "
_WITH_UNITS = re.compile(r"mae|r?mse|(max|mean_absolute|mean_squared|median_absolute)_error")
_FROM_0_TO_1 = re.compile(r"accuracy|f1|F1|jaccard|precision|recall|roc_auc")


@dataclass(frozen=True)
class TextTable:
    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, columns: dict[str, list[str]]) -> "TextTable":
        return cls(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def percent(share: float) -> str:
    """With as many decimals as it needs, such as 80% or 99.5%."""
    return f"{round(100 * share, 6):zg}%"


@dataclass(frozen=True)
class Measure:
    """An objective or a held-out measure, by its stored name.

    A loss such as ``"1 - f1_macro"`` is shown as the score that the user asked for.
    """

    name: str

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name.removeprefix(_SHORTFALL).replace("_", " "))

    @property
    def is_share(self) -> bool:
        """Whether it is a share of mistakes, and so reads best as a percentage."""
        return self.name in (
            "error",
            "disagreement",
            "false_alarms",
            "missed_anomalies",
            "balanced_error",
            "binary_error",
            "hamming_loss",
            "missed",
        )

    @property
    def has_units(self) -> bool:
        """Whether it grows with a numeric target, and so may be of any size."""
        return bool(_WITH_UNITS.fullmatch(self.name))

    @property
    def with_article(self) -> str:
        """Such as "an RMSE" or "a log loss"."""
        return f"{'an' if re.match('[aeiou]|[MR][A-Z]', self.title) else 'a'} {self.title}"

    @property
    def is_score(self) -> bool:
        """Whether it is stored as a loss, and shown as a score."""
        return self.name.startswith(_SHORTFALL)

    @property
    def span(self) -> float:
        """The largest difference that two of its values can have."""
        if self.is_share or _FROM_0_TO_1.search(self.name):
            return 1
        return 2 if "brier" in self.name or "matthews" in self.name else math.inf

    @property
    def best(self) -> str:
        return "highest" if self.is_score else "lowest"

    def shown(self, stored: Any) -> Any:
        return 1 - stored if self.is_score else stored

    def text(self, stored: float) -> str:
        return self.amount(self.shown(stored))

    def amount(self, value: float) -> str:
        if self.name in _DECIMALS:
            return NOT_SCORED if math.isnan(value) else f"{value:,.{_DECIMALS[self.name]}f}"
        if self.has_units:
            return significant(value, 4)
        return f"{value:.2%}" if self.is_share else f"{value:,.4f}"

    def change(self, of_loss: float) -> str:
        """With its sign; for a share, in percentage points."""
        change = -of_loss if self.is_score else of_loss
        if self.has_units:
            return "+" * (change >= 0) + significant(change)
        return f"{100 * change:+z.2f}" if self.is_share else f"{change:+z,.4f}"

    def interval(self, difference: Difference) -> str:
        if not math.isfinite(difference.high - difference.low):
            return "unknown"
        ends = sorted([difference.low, difference.high], reverse=self.is_score)
        return " to ".join(map(self.change, ends))
