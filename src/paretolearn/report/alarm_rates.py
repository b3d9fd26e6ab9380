"""A detector on the page: its held-out alarms, and what other thresholds would give."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_curve

from paretolearn.estimators.run import Run
from paretolearn.evaluation.uncertainty import CONFIDENCE
from paretolearn.report.alarms import counts_of
from paretolearn.report.charts import Chart, curve_chart
from paretolearn.report.plot_data import Series
from paretolearn.report.units import NOT_SCORED, TextTable, percent

_RATES = (0.001, 0.01, 0.05, 0.1)
_POINTS_OF_A_CURVE = 60


@dataclass(frozen=True)
class Alarms:
    """What the page shows of one point. It has a `curve` if there are held-out anomalies."""

    counts: TextTable
    rates: TextTable
    curve: Chart | None
    noun: str


def section_of(run: Run, point: int) -> Alarms:
    counts, score = counts_of(run, point), run.scores[point]
    rows = [
        [name, *(f"{count:,}" for count in own), f"{own[1] / own.sum():.1%}"]
        for name, own in zip(("normal rows", "anomalies"), counts, strict=True)
        if own.any()
    ]
    y, scores = np.asarray(run.held_out_y), score.output_scale * np.ravel(score.outputs)  # type: ignore[arg-type]
    thresholds, noun = run.model.search_._summaries[point].for_rate()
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
