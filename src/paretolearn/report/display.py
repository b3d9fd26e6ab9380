"""The report's plots in matplotlib, for a fitted estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from paretolearn.estimators.table import TableEstimator
from paretolearn.pareto.front import Front, cost_of
from paretolearn.report import drawing, plot_data

_MOST_FEATURES = 30


class FrontDisplay:
    """Plots of a front, of the search that found it, and of its picked point.

    `from_estimator` is the usual way to make one.

    Parameters
    ----------
    front : Front
    picked : int, optional
        The point to mark.
    history : list of dict, optional
        An estimator's `history_`.
    names : list of str, optional
        The names of the classes if the front's cost is learners, and otherwise of the features.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the latest plot.
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from paretolearn import SparSelector
    >>> X = np.random.default_rng(0).normal(size=(200, 12))
    >>> selector = SparSelector(random_state=0).fit(X, X[:, [2, 7]] > 0)
    >>> left, right = Figure().subplots(ncols=2)
    >>> display = FrontDisplay.from_estimator(selector, ax=left).plot_solution(ax=right)
    >>> left.get_xlabel(), left.get_ylabel()
    ('features', 'training R2 loss')
    """

    def __init__(
        self,
        front: Front,
        *,
        picked: int | None = None,
        history: Sequence[Mapping[str, float]] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self.front = front
        self.picked = picked
        self.history = history
        self.names = names

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot the front of a fitted searching estimator, or of a pipeline's last such step."""
        steps = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else []
        search = next((s for s in [*steps[::-1], estimator] if hasattr(s, "front_")), None)
        if search is None:
            check_is_fitted(estimator)
            raise ValueError(f"{type(estimator).__name__} searches no front, so has none to plot.")
        if cost_of(search.front_).is_for_codes:
            names = search.classes_
        elif isinstance(search, TableEstimator):
            names = search.encoder_.columns_
        else:
            names = getattr(search, "feature_names_in_", None)
        display = cls(
            search.front_, picked=search.point_index_, history=search.history_, names=names
        )
        return display.plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Plot the loss against the cost, in a band of the front's `standard_errors` if it has any.

        On a front of three objectives, two take the axes and the third shades the markers.
        """
        drawing.draw_scatter(self._axes(ax), plot_data.front_scatter(self.front, self.picked))
        return self

    def plot_history(self, ax: Axes | None = None) -> Self:
        """Plot the best and the mean of the first objective, by generation."""
        if not self.history:
            raise ValueError("There is no history to plot. Pass history=estimator.history_.")
        drawing.draw_lines(self._axes(ax), plot_data.progress_lines(self.history))
        return self

    def plot_solution(self, ax: Axes | None = None) -> Self:
        """Plot the picked code matrix, or the 30 picked features that the front uses most."""
        if self.picked is None:
            raise ValueError("There is no point to plot. Pass picked=, a row of the front.")
        solution = self.front.solutions[self.picked]
        names = [str(name) for name in (range(len(solution)) if self.names is None else self.names)]
        if cost_of(self.front).is_for_codes:
            drawing.draw_code(self._axes(ax), np.asarray(solution), names)
        else:
            shares = plot_data.feature_shares(self.front, self.picked, names)
            drawing.draw_features(self._axes(ax), shares[:_MOST_FEATURES])
        return self

    def _axes(self, ax: Axes | None) -> Axes:
        if ax is None:
            from matplotlib import pyplot  # which starts a back end, so only when needed

            ax = pyplot.subplots(layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        return ax
