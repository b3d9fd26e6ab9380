"""The estimators for a numeric target: on arrays, on raw tables and on windows."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from paretolearn.compact.estimator import CompactEstimator
from paretolearn.compact.inputs import Inputs
from paretolearn.compact.numeric_targets import task_for
from paretolearn.data.signals.cutting import Cutting
from paretolearn.estimators.estimator import EncodingEstimator
from paretolearn.estimators.table import TableEstimator
from paretolearn.estimators.window import WindowEstimator, by_sample
from paretolearn.evaluation.residuals import USUAL_COVERAGE, Margin
from paretolearn.search.estimator import SearchEstimator
from paretolearn.tasks import Regression, Supervised


class CompactRegressor(RegressorMixin, CompactEstimator):
    """Search the smallest model of a number for each error, from tens of bytes upwards.

    It is `CompactClassifier` for a numeric target, and takes the same parameters. Neither the
    features nor the target need scaling. Amounts with a long tail are learned on a logarithmic
    scale where that validates better. A few targets that lie far beyond all others, with nothing in
    their rows to say why, are left out, and `notes_` says so.

    Parameters
    ----------
    max_bytes, device, mhz, max_cycles, max_ram, families, tolerance
        As in `CompactClassifier`. On a device the value is an integer, whose scale the header of
        an export states.
    monotonic_cst : dict or array-like of shape (n_features,), optional
        1 if the value must not fall as the column rises, -1 if it must not rise, and 0 for no
        constraint. Only rules compete then.
    teacher : regressor, FrozenEstimator, str or path, optional
        A model of your own, which joins the built-in teachers.
    scoring : str or scorer, optional
        The measure by which points are validated, kept and picked, such as
        ``"neg_mean_absolute_error"`` or ``"r2"``. By default it is the RMSE, in the target's units.
        For a measure that the mean does not suit, each point's predictions are shifted to suit it.
    cv, n_generations, max_time, checkpoint_dir, random_state, n_jobs, verbose
        As in `CompactClassifier`. The default folds each get their share of every range of y.

    Attributes
    ----------
    front_, n_bytes_, flash_bytes_, ram_bytes_, cycles_, model_, models_, descriptions_, teacher_
        As in `CompactClassifier`.
    notes_ : list of str
        What was left out or cut short.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((120, 3))
    >>> y = 20 + 50 * X[:, 0] + rng.normal(size=120)
    >>> model = CompactRegressor(max_bytes=48, random_state=0).fit(X, y)
    >>> model.score(X, y) > 0.98, model.predict_interval(X).shape
    (True, (120, 2))
    """

    _task_name = Regression.name

    def predict_interval(self, X: ArrayLike, coverage: float = USUAL_COVERAGE) -> np.ndarray:
        """For each row, the two ends of a range that should hold its true value.

        It rests on the point's validated errors, and needs no data. The coverage is an average over
        rows like the training rows, and may be lower for some kinds of row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        coverage : float, default=0.9
            The share of the true values that the ranges should hold, between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(
                f"`coverage` is a share between 0 and 1, such as 0.9; got {coverage!r}."
            )
        predicted = self.predict(X)[:, None]
        margin = self._summaries[self.point_index_].margin(coverage)
        if margin.coverage < coverage:
            warnings.warn(
                f"The validated rows are too few for a coverage of {100 * coverage:g}%. These "
                f"intervals hold their largest error, which gives about {margin.coverage:.1%}.",
                stacklevel=2,
            )
        reach = margin.amount + margin.share * predicted
        return self.model_.decision.bounded(predicted + reach * [-1, 1])  # type: ignore[attr-defined]

    @property
    def _margin(self) -> Margin:
        return self._summaries[self.point_index_].margin()  # type: ignore[attr-defined]

    def _checked_with_target(
        self, X: Any, y: Any, checks: dict[str, Any]
    ) -> tuple[Any, Any, Regression]:
        X, y = validate_data(self, X, y, **checks)
        return X, y, Regression.of(y)

    def _adapted(
        self, task: Supervised, X: Any, inputs: Inputs, y: np.ndarray, weights: np.ndarray | None
    ) -> Regression:
        return task_for(X, inputs, y, weights, has_logarithm=self.device is None)


class EncodingRegressor(EncodingEstimator, RegressorMixin, SearchEstimator):
    """For a target of numbers."""

    _default_search = CompactRegressor

    def predict_interval(self, X: Any, coverage: float = USUAL_COVERAGE) -> np.ndarray:
        """For each row or window, the two ends of a range that should hold its true value.

        `coverage` is the share of the true values that the ranges should hold.
        """
        return self._answers(X, lambda rows: self._compact_point.predict_interval(rows, coverage))

    @property
    def regressor_(self) -> Any:
        return self._selected[0]

    @property
    def _compact_point(self) -> CompactRegressor:
        if not isinstance(self.regressor_, CompactRegressor):
            name = type(self.regressor_).__name__
            raise ValueError(f"Only a CompactRegressor gives intervals, and this is a {name}.")
        return self.regressor_

    def _target_of(self, y: Any, X: Any) -> tuple[np.ndarray, list[str]]:
        y = super()._target_of(y, X)[0]
        y = column_or_1d(y, warn=True)
        return Regression.of(y).encode(y), []

    def _prediction_table(
        self, X: Any, *, coverage: float | None = None, **options: Any
    ) -> pd.DataFrame:
        """A column of values; with a `coverage`, then the ends of their intervals."""
        table = super()._prediction_table(X, **options)
        if coverage is not None:
            ends = [f"{end}({table.columns[0]})" for end in ("low", "high")]
            table[ends] = self.predict_interval(X, coverage)
        return table


class TableRegressor(EncodingRegressor, TableEstimator):
    """Predict a number for each row of a raw table: encode its columns, and search a front.

    It takes the same tables as `TableClassifier`, with categories, dates, text and missing values.

    Parameters
    ----------
    search : estimator, optional
        What to run on the encoded columns: by default `CompactRegressor`. Any other regressor is
        fitted once, with no front.
    text, group_copies
        As in `TableClassifier`.

    Attributes
    ----------
    front_, point_index_, required_columns_, n_bytes_, search_, notes_
        As in `TableClassifier`.
    regressor_ : estimator
        The point's regressor, which takes encoded columns.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"noise": rng.random(60), "soil": rng.choice(["clay", "peat"], 60)})
    >>> y = np.where(X["soil"] == "peat", 12.0, 30.0)
    >>> model = TableRegressor(CompactRegressor(48, random_state=0)).fit(X, y)
    >>> model.predict(pd.DataFrame({"noise": [0.5], "soil": ["peat"]})).round().tolist()
    [12.0]
    """


class WindowRegressor(EncodingRegressor, WindowEstimator):
    """Predict a number from windows of raw sensor samples, choosing features and model together.

    It takes the same windows and recordings as `WindowClassifier`. `y` has a number for each
    window, for each recording, or for each sample of each recording, with NaN for none. A window
    then takes that of its last sample, and a change in it ends no recording.

    Parameters
    ----------
    search : CompactRegressor, optional
    window : int or str, optional
        The length of a window, in samples or as a time such as ``"1.5s"``. X is then a list of
        recordings, and `predict` answers as `y` was given: for each recording, by the window that
        is nearest to the mean of its windows' values, or for each sample, by the latest window that
        has ended. The samples before the first one ends get its value.
    hop : int or str, optional
        From the start of one window to that of the next. By default it is half of `window`, but
        with a number for each sample, training takes windows that lie closer together.
    sample_rate, vectors
        As in `WindowClassifier`.

    Attributes
    ----------
    front_, window_, sample_rate_, point_index_, required_channels_, n_bytes_, search_, notes_
        As in `WindowClassifier`.
    """

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """R² over windows or recordings; or over samples, if `y` has a number for each."""
        check_is_fitted(self)
        if not self._is_by_sample or not isinstance(answers := self.predict(X), list):
            return super().score(X, y, sample_weight)
        truth, said, weights = by_sample(y, answers, sample_weight)
        known = ~pd.isna(truth[:, 0])
        return float(
            r2_score(truth[known].astype(float), said[known], sample_weight=weights[known])
        )

    def _cutting_for_samples(self, cutting: Cutting) -> Cutting:
        """A value may change with every sample, so it is not held for a whole hop."""
        return cutting.with_hop_of(1)

    def _reach_of(self, starts: np.ndarray, stretch: float) -> np.ndarray:
        return (starts[1:] + self.window_ - 1) * stretch - 0.5
