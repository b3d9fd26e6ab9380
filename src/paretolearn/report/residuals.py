"""A regressor's held-out rows: predicted against true values, and the residuals."""

from dataclasses import dataclass

import numpy as np

from paretolearn.estimators.run import Run
from paretolearn.evaluation.residuals import significant
from paretolearn.report.charts import Chart, cloud_chart
from paretolearn.report.plot_data import Series


@dataclass(frozen=True)
class Residuals:
    """What the page shows of one point."""

    against_truth: Chart
    against_prediction: Chart
    interval: str
    n_rows: int


def residuals_of(run: Run, point: int) -> Residuals:
    """All points have the same axes, so that stepping through them shows what a size gains."""
    name = run.model.schema_.target_columns[0]
    pairs = np.stack([score.counts for score in run.scores.values()])
    true, predicted = run.scores[point].counts.T
    margin = run.model.search_._summaries[point].margin()
    covered = np.abs(true - predicted) <= margin.amount + margin.share * predicted
    ends = np.array([pairs.min(), pairs.max()])
    reach, zeros = margin.amount + margin.share * ends, np.zeros(2)
    widest = np.abs(np.diff(pairs)).max() * np.array([-1, 1])
    said = Series(f"predicted {name}", predicted)
    return Residuals(
        cloud_chart(Series(f"true {name}", true), said, ends, ends, ends),
        cloud_chart(said, Series("residual", true - predicted), ends, widest, zeros, reach),
        f"{margin.sentence} On these held-out rows, {covered.mean():.0%} are. The median residual "
        f"is {significant(float(np.median(true - predicted)), 2)}.",
        len(true),
    )
