"""What the terminal and the page say of a detector: its alarms, and its rule."""

import numpy as np

from paretolearn.data.table import counted
from paretolearn.estimators.run import Run

ABOUT_SYNTHETIC = (
    "With no anomalies to score on, points are compared on synthetic ones. To see what a point "
    "finds, give some real ones in a target or in a test file."
)


def are_of(run: Run) -> bool:
    """Whether `run` is a detector's."""
    return run.task.outcome_view == "alarms"


def promise_of(run: Run, aim: str) -> str:
    model, notices = run.model._on_point(run.point)._decided_at(**run.decision or {})
    calibration = run.model.search_._summaries[run.point]
    by_recording = calibration.by_recording and "false_alarm_rate" in (run.decision or {})
    return " ".join(
        [
            f"Point {run.point} is set for {aim}. It raises an alarm above a score "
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
