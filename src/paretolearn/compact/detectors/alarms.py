"""What the three detectors share: their scores, `decide` and `explain`."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from paretolearn.compact.detectors.thresholds import Calibration, check_rate
from paretolearn.compact.explaining import ExplainingMixin
from paretolearn.explanation.strangeness import StrangenessExplainer
from paretolearn.program.kernels import LARGEST
from paretolearn.program.ops import Alarm
from paretolearn.program.program import Program


class AlarmMixin(OutlierMixin, ExplainingMixin):
    """For a `CompactDetector`, or an estimator that has one as `search_`."""

    false_alarm_rate: Any
    fit: Any
    pick: Any
    score_samples: Callable[[Any], np.ndarray]
    predict: Callable[[Any], np.ndarray]

    def decision_function(self, X: Any) -> Any:
        """``score_samples(X) - offset_``, which is negative for an anomaly."""
        scores = self.score_samples(X)
        if isinstance(scores, list):  # an array for each recording, with a score for each sample
            return [own - self.offset_ for own in scores]
        return scores - self.offset_

    def fit_predict(self, X: Any, y: ArrayLike | None = None, **metadata: Any) -> np.ndarray:
        """`fit`, and then `predict` on the same rows."""
        return self.fit(X, y, **metadata).predict(X)

    @property
    def offset_(self) -> float:
        """The lowest of `score_samples` at which a row is still normal."""
        search: Any = getattr(self, "search_", self)
        if not hasattr(search, "models_"):  # it is a detector of scikit-learn's
            return search.offset_
        decision = search.models_[self.point_index_].decision
        return -decision.scale * decision.threshold

    def decide(
        self, *, false_alarm_rate: float | None = None, false_alarms_per_hour: float | None = None
    ) -> Self:
        """A fitted copy of the current point with another threshold. It needs no data.

        Give exactly one rate. The copy's `expected_` says what validation found at that threshold.
        If there were too few normal rows for the rate, it is the strictest that they allow, and a
        warning says so.

        Parameters
        ----------
        false_alarm_rate : float, optional
            The share of new normal rows, or of recordings, that may raise an alarm.
        false_alarms_per_hour : float, optional
            For windows with a known sample rate: how many may raise one in a normal hour.
        """
        check_is_fitted(self)
        decided, notices = self._decided_at(false_alarm_rate, false_alarms_per_hour)
        for notice in notices:
            warnings.warn(notice, stacklevel=2)
        return decided

    @property
    def expected_(self) -> pd.DataFrame:
        """The validated share of false alarms, and that of any labelled anomalies found."""
        search = self._compact
        if (expected := getattr(search, "_expected", None)) is not None:
            return pd.DataFrame.from_dict(expected, "tight")
        thresholds = search._summaries[self.point_index_].for_rate()[0]
        return thresholds.expected(thresholds.position_for(search.false_alarm_rate))

    def _check_rule(self, rule: dict[str, Any]) -> None:
        self._decided_at(**rule)

    def _under_rule(self, rule: dict[str, Any]) -> Self:
        return self._decided_at(**rule)[0]

    def _point_for_rule(self, rule: dict[str, Any], point: int, *_: Any) -> int:
        """A threshold costs nothing, so a point that has room keeps it."""
        self._check_rule(rule)
        return point

    def _decided_at(
        self, false_alarm_rate: float | None = None, false_alarms_per_hour: float | None = None
    ) -> tuple[Self, list[str]]:
        if (false_alarm_rate is None) == (false_alarms_per_hour is None):
            raise ValueError("Give exactly one of `false_alarm_rate` and `false_alarms_per_hour`.")
        picked = self.pick(index=self.point_index_)
        search = picked._compact
        calibration: Calibration = search._summaries[0]
        if false_alarms_per_hour is None:
            check_rate(rate := false_alarm_rate)
            picked._set_rate(rate)
            (thresholds, noun), per_hour = calibration.for_rate(), None
        else:
            per_hour = self._rows_an_hour()
            thresholds, noun = calibration.by_row, calibration.noun
            if not 0 <= (rate := false_alarms_per_hour / per_hour) < 1:
                raise ValueError(
                    f"`false_alarms_per_hour` must be from 0 to below {per_hour:,.0f}, the windows "
                    f"in an hour; got {false_alarms_per_hour!r}."
                )
        position = thresholds.position_for(rate)  # type: ignore[arg-type]
        expected = thresholds.expected(position)
        if per_hour:
            expected.loc["false_alarms_per_hour"] = per_hour * expected.loc["false_alarm_rate"]
        search.models_ = [with_threshold(search.models_[0], thresholds.values[position])]
        search._expected = expected.to_dict("tight")
        search._select(0)
        picked._select(0)
        return picked, thresholds.notices(rate, noun)  # type: ignore[arg-type]

    def _set_rate(self, rate: float | None) -> None:
        """In the parameters, so that a clone keeps it."""
        self.false_alarm_rate = self._compact.false_alarm_rate = rate

    def _rows_an_hour(self) -> float:
        raise ValueError(
            "False alarms by the hour need windows with a `sample_rate`. Give a share of the rows, "
            "such as `false_alarm_rate=0.01`."
        )

    def _warn_of_drift(self, X: Any) -> None:
        """Rows unlike the training rows are what a detector is for."""

    def _explainer(self, point: int) -> StrangenessExplainer:
        plain = super()._explainer(point)
        return StrangenessExplainer(plain.program, plain.profile, (), plain.feature_names)


def with_threshold(program: Program, threshold: float) -> Program:
    """On a device, the highest score always raises an alarm."""
    scale = program.decision.scale
    if program.device is None:
        return replace(program, decision=Alarm(scale, float(threshold)))
    whole = int(np.clip(np.floor(threshold / scale), -LARGEST, LARGEST - 1))
    return replace(program, decision=Alarm(scale, whole))
