"""What every estimator with a front of programs has: `explain`, its task, and its limits."""

from dataclasses import replace
from typing import Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from paretolearn.devices import device_named
from paretolearn.explanation.explainer import Explainer, Profile
from paretolearn.tasks import Task, task_of_program

Limits = dict[str, Any]
"""By the names that `pick` has for them."""

LIMITS = ("max_size", "max_cycles", "max_ram")  # in the order of a platform's costs


class ExplainingMixin:
    """For a `SearchEstimator` that is a `CompactEstimator`, or has one as `search_`.

    One that has it must have the same points, and say in `_rows_of` what its programs take.
    """

    point_index_: int

    def explain(self, X: Any = None) -> pd.DataFrame:
        """Describe the current point, or give each column's share of each row's score.

        Parameters
        ----------
        X : optional
            Rows, as `predict` takes them.

        Returns
        -------
        DataFrame
            Without rows, ``.loc["column"]`` has the importance of each column that is read. For
            rules and trees, ``.loc["rule"]`` has points that add up to the logits, and for a linear
            model ``.loc["weight"]`` has the weights. For a scorecard, ``.loc["bin"]`` is the card,
            and ``.loc["total"]`` has the probability and the answer for each total. On
            windows, ``.loc["filter"]`` draws the shape that each filter responds to, and where.

            With rows, the score of a typical row and then what each column adds to it. A line sums
            to the log-odds of the second of two classes, or of a label. With more classes, it sums
            to those of the row's class against the best other, and the index names both.
            For a number, points and shares are in its own units, and a line sums to the prediction.
        """
        check_is_fitted(self)
        explainer = self._explainer(self.point_index_)
        if X is None:
            return explainer.description()
        rows = self._program_rows(X)
        if explainer.profile is None:
            explainer = replace(explainer, profile=Profile.of(explainer.program, rows))
        is_indexed = isinstance(X, pd.DataFrame | pd.Series)
        return explainer.reasons(rows, X.index if is_indexed else pd.RangeIndex(rows.shape[0]))

    def _rows_of(self, X: Any) -> Any:
        raise NotImplementedError

    def _program_rows(self, X: Any) -> Any:
        """X as the current point's program takes it."""
        return self._rows_of(X)

    @property
    def _has_programs(self) -> bool:
        return isinstance(getattr(self, "search_", self), ExplainingMixin)

    @property
    def _compact(self) -> Any:
        """What has each point's program, summary and profile."""
        search = getattr(self, "search_", self)
        if not self._has_programs:
            raise ValueError(
                f"Only a compact model can decide by a rule, or be explained, and this is one of "
                f"{type(search).__name__}. Fit with `cost='bytes'` (CompactClassifier)."
            )
        return search

    @property
    def _targets(self) -> list[Any]:
        """The classes, or the labels."""
        if labels := getattr(self, "label_names_", None):
            return labels
        return self._task.names

    @property
    def _task(self) -> Task:
        return task_of_program(self._compact.model_, getattr(self, "classes_", None))

    def _explainer(self, point: int) -> Explainer:
        search = self._compact
        profile = search._profiles[point]
        names = getattr(search, "feature_names_in_", None)
        columns = getattr(getattr(self, "schema_", None), "columns", ())
        categories = {column.name: column.categories for column in columns}
        return Explainer(search.models_[point], profile, self._targets, names, categories)

    def _limits(self) -> Limits:
        """The user's and the chip's. `pick` may record a point's own size, which is no limit."""
        search = self._settings
        kept = vars(self).get("_kept_limits")
        if kept and kept["parameters"] == _parameters(search):
            return kept["limits"]
        size, cycles, ram = _parameters(search)
        if device := getattr(search, "device", None):
            size, ram = device_named(device).limits(size, ram)
        return dict(zip(LIMITS, (size, cycles, ram), strict=True))

    def _keep_limits(self, source: Self, **given: Any) -> None:
        if isinstance(self._settings, ExplainingMixin):
            limits = source._limits() | {name: given[name] for name in given if given[name]}
            self._kept_limits = {"parameters": _parameters(self._settings), "limits": limits}

    @property
    def _settings(self) -> Any:
        """The search whose parameters say what a clone would do."""
        search = getattr(self, "search", None)
        return getattr(self, "search_", self) if search is None else search


def _parameters(search: Any) -> list[Any]:
    return [getattr(search, name, None) for name in ("max_bytes", *LIMITS[1:])]
