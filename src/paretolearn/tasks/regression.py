"""Regression: each row has a number."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer_names, r2_score
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from paretolearn.program.ops import Decision, Value
from paretolearn.tasks.losses import POISSON, SQUARED, Loss
from paretolearn.tasks.predictions import Predictions
from paretolearn.tasks.supervised import Supervised
from paretolearn.tasks.wild_targets import wild_rows

_ROW_LOSSES = {
    "neg_mean_absolute_error": "mae",
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
}
_BEST_AT_THE_MEAN = re.compile("squared_error|deviance|r2|explained_variance")
_QUANTILES = (0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.2, 0.9, 0.1)
_OF_NUMBERS = ("_error", "_deviance", "r2", "explained_variance")
# An export computes in float32, and needs some room.
_SMALLEST_SPREAD, _LARGEST_VALUE = 1e-30, 1e30
_PILED_SHARE, _FEWEST_PILED = 0.02, 5
_SKEWED = 1
_BEYOND_THE_LARGEST = 4
_MOST_STRATA, _ROWS_OF_A_STRATUM = 10, 10
_MOST_OUTCOMES = 500


def is_for_classes(scoring: Any) -> bool:
    """Whether it names a scorer of scikit-learn's that is no measure of numbers."""
    is_named = isinstance(scoring, str) and scoring in get_scorer_names()
    return is_named and not any(word in scoring for word in _OF_NUMBERS)


@dataclass(frozen=True, eq=False)
class Regression(Supervised):
    """y holds floats in the user's units. A model has one score, which `last` maps to those."""

    last: Value

    name, estimator_type = "regression", "regressor"
    noun, plural = "number", "numbers"
    default_measure = held_out_measure = "rmse"
    front_measures = ("rmse",)
    whole_mistake = 0.0
    last_ops = (Value,)
    takes_rules = False
    target_phrase, guess_phrase = "a number", "the mean of the training rows"
    outcome_view = "residuals"

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        """Predictions stay above 0 if all of y does, and within an end at which many rows lie."""
        y = _as_numbers(y)
        centre, spread = float(y.mean()), float(y.std())
        if spread < max(_SMALLEST_SPREAD, 1e-12 * abs(centre)):
            spread = abs(centre) if abs(centre) > _SMALLEST_SPREAD else 1.0
        enough = max(_PILED_SHARE * len(y), _FEWEST_PILED)
        low, high = (float(e) if (y == e).sum() >= enough else None for e in (y.min(), y.max()))
        return cls(Value(1.0, centre, spread, 0.0 if low is None and y.min() >= 0 else low, high))

    @classmethod
    def of_fitted(cls, decision: Decision, classes: Any) -> Self:
        assert isinstance(decision, Value)
        return cls(decision.rescaled(1.0).shifted(-decision.shift))

    def exponential(self, y: np.ndarray) -> "Regression | None":
        """The same task with scores on a logarithmic scale, if y holds amounts with a long tail."""
        last = self.last
        if y.min() < 0 or np.mean(((y - last.centre) / last.spread) ** 3) < _SKEWED:
            return None
        high = _BEYOND_THE_LARGEST * float(y.max()) if last.high is None else last.high
        return Regression(
            replace(last, centre=0.0, spread=last.centre, high=high, is_exponential=True)
        )

    def __str__(self) -> str:
        return "numbers"

    @property
    def score_title(self) -> str:
        return "prediction"

    def check(self, y: Any) -> None:
        _as_numbers(y)

    def encode(self, y: Any) -> np.ndarray:
        return _as_numbers(y)

    def decode(self, y: np.ndarray) -> np.ndarray:
        return y

    def subsets(self, y: np.ndarray) -> dict[Any, np.ndarray]:
        """About the lowest and the highest quarter."""
        low, high = np.quantile(y, [0.25, 0.75])
        if low == high:
            return {"low values": y < y.mean(), "high values": y >= y.mean()}
        return {"low values": y <= low, "high values": y >= high}

    def as_columns(self, y: np.ndarray) -> np.ndarray:
        return ((y - self.last.centre) / self.last.spread)[:, None]

    def wild_rows(self, y: np.ndarray, features: Callable[[], Any]) -> np.ndarray:
        return wild_rows(y, features)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Ranges with equal numbers of rows."""
        n_strata = np.clip(len(y) // _ROWS_OF_A_STRATUM, 1, _MOST_STRATA)
        strata = np.searchsorted(np.sort(y), y) * n_strata // len(y)
        return np.unique(strata, return_inverse=True)[1]

    @property
    def loss(self) -> Loss:
        return POISSON if self.last.is_exponential else SQUARED

    def targets_from(self, predictions: Predictions) -> np.ndarray:
        """A row with no weight may have a target past the bounds."""
        return self.as_columns(self.last.bounded(predictions.predicted)).astype(np.float32)

    def likeliest(self, targets: np.ndarray) -> np.ndarray:
        return self.last.bounded(self.last.centre + self.last.spread * targets[:, 0].astype(float))

    def logits(self, predictions: Predictions) -> np.ndarray:
        return self.loss.link(self.loss.inside(self.as_columns(predictions.predicted)))

    def leads(self, logits: np.ndarray) -> np.ndarray:
        return np.hstack([-logits, logits])

    @property
    def decision(self) -> Value:
        return self.last

    def suits_plain_decision(self, scoring: Any) -> bool:
        return isinstance(scoring, str) and bool(_BEST_AT_THE_MEAN.search(scoring))

    def decisions_to_try(
        self, y: np.ndarray, weights: np.ndarray, outputs: np.ndarray, measure: str
    ) -> list[Decision]:
        """A model predicts the mean. Other measures want another quantile, such as the median."""
        counted = weights > 0
        true, said = (self.logits(Predictions(values[counted])) for values in (y, outputs))
        return [self.last, *map(self.last.shifted, np.quantile(true - said, _QUANTILES).tolist())]

    def row_loss_named(self, scoring: str) -> str | None:
        return _ROW_LOSSES.get(scoring)

    def as_scored(self, scoring: str) -> Self:
        if is_for_classes(scoring):
            raise ValueError(
                f"`scoring={scoring}` is a measure of classes, and this target is a number. Try "
                "`scoring=neg_mean_absolute_error` or `scoring=r2`."
            )
        return self

    def usual_measures(self, y: np.ndarray, predictions: Predictions) -> dict[str, float]:
        errors = predictions.predicted - y
        found = {
            "rmse": float(np.square(errors).mean() ** 0.5),
            "mae": float(np.abs(errors).mean()),
        }
        return found | ({"r2": float(r2_score(y, predictions.predicted))} if np.ptp(y) else {})

    def outcomes(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """A row of (true, predicted) for each row, or for the same sample of very many."""
        rows = np.random.default_rng(0).permutation(len(y))[:_MOST_OUTCOMES]
        return np.column_stack([y, predicted])[np.sort(rows)]

    def ask(self, model: Any, X: Any) -> Predictions:
        return Predictions(np.ravel(model.predict(X)).astype(float))

    def guessing(self) -> Any:
        return DummyRegressor()

    def baselines(self, y: np.ndarray, n_features: int, is_sparse: bool) -> dict[str, Any]:
        if is_sparse:  # a network would have 100 weights for each of very many columns
            return {"linear regression": Ridge()}
        network = MLPRegressor(solver="lbfgs", alpha=1.0, max_iter=300)
        return {
            "linear regression": Ridge(),
            "a network of 100 units": TransformedTargetRegressor(
                network, transformer=StandardScaler()
            ),
            "gradient boosting": HistGradientBoostingRegressor(
                **self._boosting_settings(y, n_features)
            ),
        }


def _as_numbers(y: Any) -> np.ndarray:
    y = np.asarray(y)
    if y.ndim != 1 or not len(y):
        raise ValueError(f"y must hold one number for each row, but has the shape {y.shape}.")
    try:
        numbers = y.astype(float, casting="same_kind" if y.dtype.kind in "mM" else "unsafe")
    except (TypeError, ValueError):
        raise ValueError(
            f"A regressor predicts numbers, and y holds others, such as {str(y[0])!r}. For "
            "classes, use a classifier. Give durations in seconds."
        ) from None
    if not (is_usable := np.abs(numbers) <= _LARGEST_VALUE).all():
        row = int(is_usable.argmin())
        raise ValueError(
            f"Input y contains {numbers[row]:g} in row {row}, counted from 0, which is NaN, "
            f"infinity or too large: a model takes up to {_LARGEST_VALUE:g}. Leave out such rows."
        )
    return numbers
