"""Anomaly detection: a model learns from normal rows alone, and raises an alarm on the others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors

from paretolearn.program.ops import Alarm, Decision
from paretolearn.tasks.measures import ROW_LOSSES
from paretolearn.tasks.predictions import Predictions
from paretolearn.tasks.task import Task

NORMAL, ANOMALY = "normal", "anomaly"
DEFAULT_RATE = 0.01

_MARK = re.compile(rf"({NORMAL}|{ANOMALY})(?: \((.*)\))?", re.DOTALL)
_NORMAL_WORDS = {"normal", "ok", "okay", "good", "healthy", "nominal", "inlier", "benign", "pass"}
_ANOMALY_WORDS = {"abnormal", "bad", "broken", "fraud", "nok", "outlier", "attack", "unhealthy"}
_ANOMALY_STEMS = ("anomal", "fault", "fail", "defect", "damage")
_NEGATIONS = {"no", "non", "not"}
_MOST_VALUES = 100
_MOST_NEIGHBOURS = 5000


@dataclass(frozen=True, eq=False)
class Anomaly(Task):
    """y is 1 for a row that is known to be an anomaly, and otherwise 0. So is a prediction.

    The `margins` of its predictions are anomaly scores, which are higher for stranger rows.
    Its measure depends on which kinds of row there are to score.
    """

    has_normal: bool = True
    has_anomalies: bool = False

    name, estimator_type = "anomaly", "outlier_detector"
    noun, plural = "anomaly", "anomalies"
    last_ops = (Alarm,)
    target_phrase, guess_phrase = "normal, or an anomaly", "no alarm"
    outcome_view, score_title = "alarms", "anomaly_score"

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        return cls()

    @classmethod
    def of_fitted(cls, decision: Decision, classes: Any) -> Self:
        return cls()

    def including(self, y: Any) -> "Anomaly":
        """For scoring on rows with this target, which may have only one kind."""
        encoded = self.encode(y)
        return Anomaly(not encoded.all(), bool(encoded.any()))

    @property
    def default_measure(self) -> str:  # type: ignore[override]
        if self.has_normal and self.has_anomalies:
            return "1 - roc_auc"
        return "false_alarms" if self.has_normal else "missed_anomalies"

    held_out_measure = default_measure  # type: ignore[assignment]

    @property
    def can_compare(self) -> bool:  # type: ignore[override]
        """On rows of one kind, the detector that always gives the same answer would be the best."""
        return self.has_normal and self.has_anomalies

    def check(self, y: Any) -> None:
        if (n_normal := np.count_nonzero(self.encode(y) == 0)) < 2:
            raise ValueError(
                f"A detector learns from normal rows, and y leaves it {n_normal} sample(s) of "
                f"{len(y):,}. Mark a normal row with 0 and an anomaly with 1, or give no y."
            )

    def encode(self, y: Any) -> np.ndarray:
        return np.char.startswith(marked(y), ANOMALY).astype(int)

    def decode(self, y: np.ndarray) -> np.ndarray:
        return 1 - 2 * y

    def subsets(self, y: np.ndarray) -> dict[Any, np.ndarray]:
        return {name: y == code for code, name in enumerate((NORMAL, ANOMALY)) if code in y}

    def strata(self, y: np.ndarray) -> np.ndarray:
        """As labels, since there may be only one kind of row."""
        return (y[:, None] == np.unique(y)).astype(np.int8)

    def classes_of(self, y: np.ndarray) -> np.ndarray:
        """Each state of a healthy machine is split by itself, so that all of them are learned."""
        return y

    def usual_measures(self, y: np.ndarray, predictions: Predictions) -> dict[str, float]:
        has_normal, has_anomalies = not y.all(), y.any()
        defined = {
            "1 - roc_auc": has_normal and has_anomalies,
            "false_alarms": has_normal,
            "missed_anomalies": has_anomalies,
        }
        names = (name for name in defined if defined[name])
        return {name: float(ROW_LOSSES[name](self, y, predictions).mean()) for name in names}

    def outcomes(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The normal rows and then the anomalies, each without an alarm and with one."""
        return np.bincount(2 * y + predicted, minlength=4).reshape(2, 2)

    def ask(self, model: Any, X: Any) -> Predictions:
        return Predictions((model.predict(X) < 0).astype(int), margins=-model.score_samples(X))

    def guessing(self) -> Any:
        return _Silent()

    def baselines(self, y: np.ndarray, n_features: int, is_sparse: bool) -> dict[str, Any]:
        return {
            "isolation forest": _Forest(contamination=DEFAULT_RATE),
            "five nearest neighbours": _Neighbours(),
        }


def marked(y: Any, normal: Sequence[str] = ()) -> np.ndarray:
    """The user's target in words that need no context, such as "anomaly (1)" or "normal (idle)".

    `normal` has names or patterns for the values that are normal. By default their words say it.

    >>> marked([0, 0, 1]).tolist(), marked([1, -1]).tolist()
    (['normal (0)', 'normal (0)', 'anomaly (1)'], ['normal (1)', 'anomaly (-1)'])
    >>> marked(["OK", "worn", "not ok"]).tolist()
    ['normal (OK)', 'anomaly (worn)', 'anomaly (not ok)']
    """
    if np.ndim(y) != 1 and np.shape(y)[1:] != (1,):
        raise ValueError("A detector's y has one value for each row: normal, or an anomaly.")
    codes, values = pd.factorize(np.ravel(y), use_na_sentinel=False)
    names = [str(value).removesuffix(".0") for value in values]
    if all(map(_MARK.fullmatch, names)) and not normal:
        return np.array(names, str)[codes]
    if normal:
        are_normal = [any(n == each or fnmatchcase(n, each) for each in normal) for n in names]
    elif len(names) > _MOST_VALUES:  # scikit-learn passes any y to a detector, to be ignored
        return np.full(len(codes), NORMAL)
    else:
        are_normal = _are_normal([name.lower() for name in names], np.bincount(codes))
    pairs = zip(are_normal, names, strict=True)
    return np.array([f"{NORMAL if own else ANOMALY} ({name})" for own, name in pairs])[codes]


def values_marked(marks: np.ndarray, kind: str) -> list[str]:
    """The user's own values that are `NORMAL`, or an `ANOMALY`."""
    found = (_MARK.fullmatch(mark) for mark in pd.unique(marks))
    return [match[2] or kind for match in found if match and match[1] == kind]


def _are_normal(names: list[str], counts: np.ndarray) -> list[bool]:
    verdicts = [*map(sounds_normal, names)]
    if True in verdicts:
        return [verdict is True for verdict in verdicts]
    if False in verdicts:
        return [verdict is None for verdict in verdicts]
    for normal, anomaly in [("1", "-1"), ("0", "1"), ("0", "-1"), ("false", "true"), ("no", "yes")]:
        if {*names} == {normal, anomaly}:
            return [name == normal for name in names]
    # A value that most rows have, if the others are codes of faults or just one rare value.
    commonest, share = names[counts.argmax()], counts.max() / counts.sum()
    if (commonest == "0" and share > 1 / 2) or (len(names) == 2 and share > 3 / 4):
        return [name == commonest for name in names]
    return [True] * len(names)


def sounds_normal(name: str) -> bool | None:
    """Whether a name in lower case says normal or faulty, or None if it says neither."""
    words = set(re.findall("[a-z]+", name))
    is_fault = bool(words & _ANOMALY_WORDS) or any(w.startswith(_ANOMALY_STEMS) for w in words)
    if not (is_fault or words & _NORMAL_WORDS):
        return None
    return is_fault == bool(words & _NEGATIONS)


class _Silent(OutlierMixin, BaseEstimator):
    """It never raises an alarm."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        return np.zeros(X.shape[0])

    def predict(self, X: Any) -> np.ndarray:
        return np.ones(X.shape[0], int)


class _Forest(IsolationForest):
    @property
    def n_bytes_(self) -> int:
        """In single precision: two numbers for a split, and one for a leaf."""
        return 4 * sum(3 * int(tree.get_n_leaves()) - 2 for tree in self.estimators_)


class _Neighbours(OutlierMixin, BaseEstimator):
    """The mean distance to the five nearest of the training rows, or of a sample of very many."""

    def fit(self, X: Any, y: Any = None) -> Self:
        X = X[np.random.default_rng(0).permutation(X.shape[0])[:_MOST_NEIGHBOURS]]
        self.index_ = NearestNeighbors(n_neighbors=min(5, X.shape[0] - 1)).fit(X)
        self.offset_ = np.quantile(self.score_samples(None), DEFAULT_RATE)
        self.n_bytes_ = 4 * X.size
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        return -self.index_.kneighbors(X)[0].mean(axis=1)

    def predict(self, X: Any) -> np.ndarray:
        return np.where(self.score_samples(X) < self.offset_, -1, 1)
