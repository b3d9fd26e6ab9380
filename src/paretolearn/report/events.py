"""A run on events: a stretch of held-out recording, and misses against false alarms."""

from typing import Any

from paretolearn.estimators.run import Run
from paretolearn.evaluation.event_curves import FALSE_ALARMS, place_of
from paretolearn.events.streams import NO_CLASS
from paretolearn.report.charts import threshold_chart
from paretolearn.report.plot_data import Series
from paretolearn.report.rules import event_counts, threshold_of
from paretolearn.report.units import Measure, TextTable
from paretolearn.report.windows import LANE, lanes_of, shown_channels
from paretolearn.report.wording import duration_of


def section_of(run: Run) -> dict[str, Any] | None:
    """For the template: the stretch of recording, and what each point that was scored did."""
    if (outline := run.events) is None:
        return None
    shown = shown_channels(run)
    spans = [
        {
            "left": round(100 * start / outline.length, 2),
            "width": round(100 * (stop - start) / outline.length, 2),
            "name": None if label == NO_CLASS else run.target_names[label],
        }
        for start, stop, label in outline.spans.tolist()
    ]
    return {
        "channels": [run.model._selected[1].channels[channel] for channel in shown],
        "lines": lanes_of(outline.heights[None, shown])[0],
        "box": f"0 0 {outline.heights.shape[1] - 1} {LANE * len(shown)}",
        "spans": spans,
        "duration": duration_of(run, outline.length),
        "is_joined": outline.is_joined,
        "points": {point: _of_point(run, point) for point in sorted(run.scores)},
    }


def _of_point(run: Run, point: int) -> dict[str, Any]:
    assert run.events is not None
    at, curves = place_of(threshold_of(run, point)), run.scores[point].curves
    firings = [
        {
            "left": round(100 * time / run.events.length, 2),
            "name": run.target_names[label],
            "is_false": bool(is_false),
        }
        for place, time, label, is_false in curves["firings"].tolist()
        if place == at
    ]
    counts = event_counts(run, point)
    rows = [
        [name, *(f"{n:,}" for n in (found + missed, found, missed, false))]
        for name, (found, false, missed) in zip(run.target_names, counts.tolist(), strict=True)
        if found or false or missed
    ]
    curve, rate = run.model.search_._summaries[point].events, run.model.sample_rate_
    _, false, missed = curves["counts"].sum(axis=1).T
    sides = {
        "validated": (curve.false, 1 - curve.found / max(curve.n_events, 1), curve.n_samples),
        "held-out": (false, missed / max(run.n_held_out_rows, 1), run.events.n_samples),
    }
    title = Measure(FALSE_ALARMS).title if rate else "false alarms in a million samples"
    lines = {
        name: (
            Series(title, false * (3600 * rate if rate else 1e6) / n_samples),
            Series.of_shares("events missed", missed),
        )
        for name, (false, missed, n_samples) in sides.items()
    }
    return {
        "firings": firings,
        "classes": TextTable(["class", "events", "found", "missed", "false alarms"], rows),
        "chart": threshold_chart(lines, at),
    }
