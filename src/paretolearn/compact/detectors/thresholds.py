"""The threshold that keeps a rate of false alarms, from the scores of held-out normal rows.

A new normal row is as likely to take any rank among n held-out ones. So it exceeds all but k of
them with a probability of (k + 1) / (n + 1), whatever the distribution of the scores.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import beta

from paretolearn.compact.families.family import counted
from paretolearn.evaluation.uncertainty import CONFIDENCE
from paretolearn.program.records import Record, as_json, from_json

_MOST_THRESHOLDS = 200
# A row right on a threshold raises no alarm, and must raise none when its score is rounded.
_SLACK = 1e-4


def check_rate(rate: Any) -> None:
    if not (isinstance(rate, Real) and 0 <= float(rate) < 1):
        raise ValueError(
            f"`false_alarm_rate` must be a share below 1, as 0.01 is for 1%; got {rate!r}."
        )


@dataclass(frozen=True, eq=False)
class Thresholds(Record):
    """Falling thresholds on the anomaly score, and what each did in validation.

    Attributes
    ----------
    values : ndarray
    n_alarms, n_found : ndarray
        How many of the normal rows and of the labelled anomalies were above each.
    n_normal, n_anomalies : int
    n_outliers : int
        The other unlabelled rows, which were taken for anomalies.
    """

    values: np.ndarray
    n_alarms: np.ndarray
    n_found: np.ndarray
    n_normal: int
    n_anomalies: int
    n_outliers: int

    @classmethod
    def of(
        cls, held_out: np.ndarray, stored: np.ndarray, anomalies: np.ndarray, n_outliers: int
    ) -> Self:
        """From normal rows' scores by the folds' models, and by the `stored` one that saw them.

        No threshold is lower than either asks for.
        """
        n_normal = len(held_out)
        ranks = np.geomspace(1, n_normal, _MOST_THRESHOLDS).round().astype(int) - 1
        ranks = np.union1d(ranks, np.arange(min(n_normal, _MOST_THRESHOLDS // 2)))
        values = np.maximum(*(np.sort(scores)[::-1][ranks] for scores in (held_out, stored)))
        values = (values + _SLACK * (np.abs(values) + 1)).astype(np.float32)
        n_found = len(anomalies) - np.searchsorted(np.sort(anomalies), values, side="right")
        return cls(values, ranks, n_found, n_normal, len(anomalies), n_outliers)

    def position_for(self, rate: float) -> int:
        """The lowest threshold that keeps the rate, or else the highest."""
        allowed = int(rate * (self.n_normal + self.n_outliers + 1) + 1e-9) - 1
        # The outliers may be normal after all, so they use up as much as half of what is allowed.
        allowed = max(allowed - self.n_outliers, allowed // 2, 0)
        return int(np.searchsorted(self.n_alarms, allowed, side="right")) - 1

    def expected(self, position: int) -> pd.DataFrame:
        """The share of normal rows and of labelled anomalies that raise an alarm there."""
        ends = np.array([1 - CONFIDENCE, 1 + CONFIDENCE]) / 2
        k, n = int(self.n_alarms[position]) + 1, self.n_normal + 1
        figures = {"false_alarm_rate": [k / n, *beta.ppf(ends, k, n - k)]}
        if n := self.n_anomalies:
            k = int(self.n_found[position])
            low, high = beta.ppf(ends, [k, k + 1], [n - k + 1, n - k])
            figures["recall"] = [k / n, low if k else 0.0, high if k < n else 1.0]
        return pd.DataFrame.from_dict(
            figures, "index", columns=["expected", "low", "high"]
        ).rename_axis("measure")

    def notices(self, rate: float, noun: str) -> list[str]:
        """If there are too few rows or recordings, as `noun` calls them, for the rate."""
        if rate * (self.n_normal + self.n_outliers + 1) + 1e-9 >= 1:
            return []
        cure = f" That rate takes {int(np.ceil(1 / rate)) - 1:,}." if rate else ""
        return [
            f"With {counted(self.n_normal, f'normal {noun}')}, there are too few for a false alarm "
            f"rate of {100 * rate:.3g}%.{cure} The threshold is the strictest that they allow, and "
            f"about 1 new normal {noun} in {self.n_normal + 1:,} will raise an alarm."
        ]


@dataclass(frozen=True, eq=False)
class Calibration(Record):
    """What `decide` needs of a point. A recording's score is the highest of its windows'."""

    by_row: Thresholds
    by_recording: Thresholds | None = None
    noun: str = "row"

    def for_rate(self) -> tuple[Thresholds, str]:
        """The thresholds by which `false_alarm_rate` is kept, and what they count."""
        return (self.by_recording, "recording") if self.by_recording else (self.by_row, self.noun)

    def to_dict(self) -> dict[str, Any]:
        return as_json(self)

    @staticmethod
    def from_dict(state: dict[str, Any]) -> "Calibration":
        return from_json(state)
