"""What `paretolearn fit` makes: a fitted `TableClassifier`, and its scores on held-out rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from paretolearn.data.signals.windows import EventOutline, Outlines
from paretolearn.data.table import Table
from paretolearn.estimators.table import TableClassifier
from paretolearn.evaluation.promises import Promise
from paretolearn.evaluation.summary import Summary
from paretolearn.evaluation.uncertainty import Difference
from paretolearn.pareto.costs import LEARNERS, Cost
from paretolearn.pareto.front import Front, cost_of
from paretolearn.tasks import Task

GUESSING = "guessing"

_DECIMALS = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class Score:
    """How one model did on the held-out rows.

    Attributes
    ----------
    size : float or None
        Its cost, in the front's unit. None if it has none in that unit.
    measures : dict
        By name. ``"error"`` is the share of classes, or of labels, that it got wrong.
    counts : ndarray
        For classes, rows of (true class, predicted class, how often), as positions in
        `Run.target_names`. For labels and events, a row of (found, falsely found, missed) for each.
    differences : dict
        For a point, its `Run.measure` minus each baseline's, from a paired test. A RUN of format
        1 has none.
    curves : dict
        For a program: points of its calibration, its precision and its error, by those names.
    outputs : ndarray or None
        For a program: its scores of the rows of `Run.held_out_y`, to which `pick` applies a rule.
    output_scale : float
        The factor from `outputs` to logits.
    summary : Summary or None
        What a RUN of format 3 has in place of `outputs`: counts at each threshold.
    """

    size: float | None
    measures: dict[str, float]
    counts: np.ndarray
    differences: dict[str, Difference] = field(default_factory=dict)
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    outputs: np.ndarray | None = None
    output_scale: float = 1.0
    summary: Summary | None = None

    @property
    def error(self) -> float:
        return self.measures["error"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """A fitted front, the point picked on it, and their scores.

    Attributes
    ----------
    data_name : str
        The name of the training file.
    settings : dict
        All that the result depends on. A setting that was not given may be absent.
    model : TableClassifier
        It predicts with the search's own choice of point. `picked` has the user's.
    point : int
        The picked point.
    measure : str
        The loss, among each score's `measures`, by which models are compared.
    target_names : list of str
        The labels; or the classes, followed by any that only held-out rows have.
    n_training_rows, n_held_out_rows : int
    held_out_y : ndarray or None
        For a front of programs: the true labels, or positions in `target_names`, of the held-out
        rows, or of a sample of very many.
    n_refitted_rows : int or None
        The rows that the points were trained on again after they were scored.
    scores : dict
        The score of each point that has one.
    baselines : dict
        The score of each baseline, by name.
    notices : list of str
    cut_short_by : {"interrupted", "max_time"} or None
        What stopped the fit early, if anything did. It can then be resumed.
    example_file : str or None
        The file that the report's command predicts, as seen from the RUN's folder.
    example_flags : list of str
        The flags that it is read with.
    positive_class : optional
        The one that the scores' curves are about, if any.
    decision : dict or None
        The arguments of `decide` for the picked point.
    limits : dict
        The limits within which the point was picked, by their names in `pick`.
    recordings : Outlines or None
        For a run on windows, whose model is then a `WindowClassifier`.
    events : EventOutline or None
        For a run with a background. Its counts of rows are then counts of events.
    """

    data_name: str
    settings: dict[str, Any]
    model: TableClassifier
    point: int
    measure: str = "error"
    target_names: list[str]
    n_training_rows: int
    n_held_out_rows: int
    held_out_y: np.ndarray | None = None
    n_refitted_rows: int | None = None
    scores: dict[int, Score]
    baselines: dict[str, Score]
    notices: list[str]
    cut_short_by: str | None
    example_file: str | None = None
    example_flags: list[str] = field(default_factory=list)
    positive_class: Any = None
    decision: dict[str, Any] | None = None
    limits: dict[str, Any] = field(default_factory=dict)
    recordings: Outlines | None = None
    events: EventOutline | None = None

    @property
    def task(self) -> Task:
        """With any classes or labels that the model knows."""
        return self.model._task

    @property
    def row_noun(self) -> str:
        return "row" if self.events is None else "event"

    @property
    def was_searched(self) -> bool:
        return hasattr(self.model, "front_")

    @property
    def front(self) -> Front:
        """Without a search, a front of one point with no objectives."""
        if self.was_searched:
            return self.model.front_
        code = self.model.search_.code_book_
        return Front(np.empty((1, 0)), (), [code], np.array([code.shape[1]]), cost=LEARNERS.name)

    @property
    def cost(self) -> Cost:
        return cost_of(self.front)

    @cached_property
    def picked(self) -> TableClassifier:
        """The model on the picked point, with its whole front unless it decides by a rule."""
        model = self.model._on_point(self.point)
        model._keep_limits(self.model, **self.limits)
        if self.decision is None:
            return model
        return model._under_rule(self.decision)

    def deciding(self, decision: dict[str, Any], *, move: bool) -> "Run":
        """With that rule. If it takes the point past a limit, `move` lets another be picked."""
        limits = self.model._limits() | self.limits
        point = self.model._point_for_rule(decision, self.point, limits, move)
        return replace(self, point=point, decision=decision)

    def held_out_answers(self) -> np.ndarray | None:
        """What the picked model, with its rule, says of the rows of `held_out_y`."""
        score = self.scores.get(self.point)
        if score is None or score.outputs is None:
            return None
        decision = self.picked._compact.models_[self.picked.point_index_].decision
        is_integer = score.outputs.dtype.kind == "i"
        return decision.rescaled(score.output_scale, integer=is_integer)(score.outputs)

    def held_out_figures(self) -> pd.DataFrame | None:
        """For a RUN of format 3: `expected_` on the held-out rows, if the point was scored."""
        scored = self.scores[self.point].summary if self.point in self.scores else None
        if self.decision is None or scored is None:
            return None
        search = self.model.search_
        summary, current = search._summaries[self.point], search.models_[self.point].decision
        return Promise(**self.decision).kept_by(summary, self.model._targets, current, scored)[1]

    def reasons(self, rows: Table | np.ndarray) -> pd.DataFrame:
        """For `explain`: each row's number and score, and each column's share of that score."""
        shares = self.picked.explain(rows)
        about = shares.index.to_frame(index=False).set_axis(
            ["row", *shares.index.names[1:]], axis=1
        )
        about["row"] += 1
        about[self.task.score_title] = shares.sum(axis=1).to_numpy()
        about = about.assign(**self.model._explainer(self.point).remarks(shares))
        largest = np.abs(shares.to_numpy()).max(initial=0)
        decimals = _DECIMALS - min(int(np.log10(largest or 1)), 0)
        table = pd.concat([about, shares.reset_index(drop=True)], axis=1).round(decimals)
        taken = set(shares.columns)
        titles = [f"({name})" if name in taken else name for name in about]
        return table.set_axis([*titles, *shares.columns], axis=1)

    def predict(self, rows: Table | np.ndarray, **options: Any) -> pd.DataFrame:
        """The picked model's answer for each row."""
        return self.picked._prediction_table(rows, **options)
