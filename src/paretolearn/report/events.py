"""A run on events: its verdict, a stretch of held-out recording, and misses against false alarms."""

from typing import Any

import numpy as np

from paretolearn.data.table import counted
from paretolearn.estimators.event_scores import PLAIN_LOOP
from paretolearn.estimators.run import Run
from paretolearn.evaluation.event_curves import FALSE_ALARMS, place_of
from paretolearn.events.counting import EVENT_ERROR
from paretolearn.events.streams import NO_CLASS
from paretolearn.report.charts import threshold_chart
from paretolearn.report.plot_data import Series
from paretolearn.report.rules import aim_of, event_counts, event_figures, has_rule, threshold_of
from paretolearn.report.units import Measure, TextTable
from paretolearn.report.windows import LANE, lanes_of, shown_channels

_FEWEST_TO_TELL = 30


def verdict_on(run: Run, point: int, model: str) -> tuple[str, str]:
    """What the `model` at `point` did on the held-out recordings, and any caveat."""
    found, false, missed = event_counts(run, point).sum(axis=0)
    subject = f"a {model}" + (f", set for {aim_of(run)}," if has_rule(run, point) else "")
    score = 2 * found / max(2 * found + missed + false, 1)
    verdict = (
        f"In {_duration(run)} of held-out recordings, {subject} finds {found:,} of "
        f"{counted(found + missed, 'event')} and raises {counted(false, 'false alarm')}: an event "
        f"F1 of {score:.2f}"
    )
    if point == run.model.point_index_ and PLAIN_LOOP in run.baselines:
        plain = 1 - run.baselines[PLAIN_LOOP].measures[EVENT_ERROR]
        verdict += f", against {plain:.2f} in a plain loop"
    rule = (run.decision or {}) if has_rule(run, point) else {}
    figures = event_figures(run, point)
    misses = (
        figures[n] > rule[n] if n == FALSE_ALARMS else figures[n] < rule[n]
        for n in rule
        if n in figures
    )
    if any(misses):
        caveat = (
            "That misses the target, by chance or because these recordings are unlike the others."
        )
    else:
        caveat = "So few events give only a rough score." * bool(found + missed < _FEWEST_TO_TELL)
    return f"{verdict}.", caveat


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
        "duration": _duration(run, outline.length),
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


def _duration(run: Run, n_samples: int | None = None) -> str:
    """By default that of all held-out samples with a class."""
    assert run.events is not None
    n_samples, rate = n_samples or run.events.n_samples, run.model.sample_rate_
    if not rate:
        return counted(n_samples, "sample")
    seconds = n_samples / rate
    if seconds > 5400:
        return f"{np.round(seconds / 3600, 1):g} hours"
    return f"{seconds / 60:.0f} minutes" if seconds > 120 else f"{seconds:.3g} seconds"
