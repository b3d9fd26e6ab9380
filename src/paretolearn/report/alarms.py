"""What the terminal and the page say of a detector: its alarms, and what its threshold trades."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from paretolearn.data.table import counted
from paretolearn.estimators.run import Run
from paretolearn.evaluation.uncertainty import CONFIDENCE
from paretolearn.report.charts import Chart, curve_chart
from paretolearn.report.plot_data import Series
from paretolearn.report.units import NOT_SCORED, TextTable, percent

ABOUT_SYNTHETIC = (
    "With no anomalies to score on, points are compared on synthetic ones. To see what a point "
    "finds, give some real ones in a target or in a test file."
)

_RATES = (0.001, 0.01, 0.05, 0.1)
_POINTS_OF_A_CURVE = 60


@dataclass(frozen=True)
class Alarms:
    """What the page shows of one point. It has a `curve` if there are held-out anomalies."""

    counts: TextTable
    rates: TextTable
    curve: Chart | None
    noun: str


def are_of(run: Run) -> bool:
    """Whether `run` is a detector's."""
    return run.task.outcome_view == "alarms"


def aim_of(run: Run) -> str:
    """Such as "at most 1% false alarms"."""
    rule = run.decision or {}
    if "false_alarms_per_hour" in rule:
        return f"at most {rule['false_alarms_per_hour']:g} false alarms an hour"
    return f"at most {percent(rule['false_alarm_rate'])} false alarms"


def promise_of(run: Run) -> str:
    model, notices = run.model._on_point(run.point)._decided_at(**run.decision or {})
    by_recording = _calibration(run, run.point).by_recording and "false_alarm_rate" in (
        run.decision or {}
    )
    return " ".join(
        [
            f"Point {run.point} is set for {aim_of(run)}. It raises an alarm above a score "
            f"of {-model.offset_:,.4g}.",
            *["What is expected counts recordings, and what is held out counts windows."]
            * bool(by_recording),
            *notices,
        ]
    )


def counts_of(run: Run, point: int) -> np.ndarray:
    """The held-out normal rows and anomalies, without an alarm and with one. A rule applies."""
    if point == run.point and (said := run.held_out_answers()) is not None and run.decision:
        return run.task.outcomes(np.asarray(run.held_out_y, int), said)
    return run.scores[point].counts


def figures_of(run: Run) -> dict[str, float]:
    """As in `expected_`, for the held-out rows."""
    if run.point not in run.scores:
        return {}
    counts = counts_of(run, run.point)
    false, found = counts[:, 1] / np.where(counts.any(axis=1), counts.sum(axis=1), np.nan)
    figures = {"false_alarm_rate": false, "recall": found}
    if "false_alarms_per_hour" in (run.decision or {}):
        figures["false_alarms_per_hour"] = false * run.model._rows_an_hour()  # type: ignore[attr-defined]
    return figures


def outcome_of(run: Run, point: int) -> str:
    """What the point did on the held-out rows, to end a sentence."""
    (n_quiet, n_false), (n_missed, n_found) = counts_of(run, point).tolist()
    clauses = []
    if n_anomalies := n_missed + n_found:
        noun = "anomaly" if n_anomalies == 1 else "anomalies"
        clauses.append(f"finds {n_found:,} of {n_anomalies:,} {noun}")
    if n_normal := n_quiet + n_false:
        share = f" ({n_false / n_normal:.1%})"
        clauses.append(
            f"raises {counted(n_false, 'false alarm')}{share}"
            if n_false
            else "raises no false alarm"
        )
    return " and ".join(clauses)


def section_of(run: Run, point: int) -> Alarms:
    counts, score = counts_of(run, point), run.scores[point]
    rows = [
        [name, *(f"{count:,}" for count in own), f"{own[1] / own.sum():.1%}"]
        for name, own in zip(("normal rows", "anomalies"), counts, strict=True)
        if own.any()
    ]
    y, scores = np.asarray(run.held_out_y), score.output_scale * np.ravel(score.outputs)  # type: ignore[arg-type]
    thresholds, noun = _calibration(run, point).for_rate()
    lines = []
    for rate in _RATES:
        place = thresholds.position_for(rate)
        threshold = thresholds.values[place]
        expected, low, high = thresholds.expected(place).iloc[0]
        shares = [
            f"{(scores[y == kind] > threshold).mean():.1%}" if kind in y else NOT_SCORED
            for kind in (0, 1)
        ]
        interval = f"{expected:.2%} ({low:.2%} to {high:.2%})"
        lines.append([percent(rate), f"{threshold:,.4g}", interval, *shares])
    header = ["asked for", "threshold", f"expected, with a {CONFIDENCE:.0%} interval"]
    return Alarms(
        TextTable(["held out", "no alarm", "alarm", "share with an alarm"], rows),
        TextTable([*header, "held-out false alarms", "anomalies found"], lines),
        _curve(y, scores) if counts.any(axis=1).all() else None,
        noun,
    )


def _curve(y: np.ndarray, scores: np.ndarray) -> Chart:
    false, found, _ = roc_curve(y, scores)
    wanted = np.linspace(0, 1, _POINTS_OF_A_CURVE) ** 2  # low rates matter most
    kept = np.union1d(0, np.searchsorted(false, wanted, side="right") - 1)
    along = Series.of_shares("false alarms", false[kept])
    return curve_chart(along, Series.of_shares("anomalies found", found[kept]), with_diagonal=False)


def _calibration(run: Run, point: int) -> Any:
    return run.model.search_._summaries[point]
