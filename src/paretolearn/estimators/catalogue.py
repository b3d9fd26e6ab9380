"""The estimators for each task, by the task's name."""

from typing import NamedTuple

from paretolearn.compact.estimator import CompactEstimator
from paretolearn.estimators.compact import CompactClassifier
from paretolearn.estimators.detectors import CompactDetector, TableDetector, WindowDetector
from paretolearn.estimators.regressors import CompactRegressor, TableRegressor, WindowRegressor
from paretolearn.estimators.table import TableClassifier, TableEstimator
from paretolearn.estimators.window import WindowClassifier, WindowEstimator


class Estimators(NamedTuple):
    """Those for arrays, for raw tables and for windows."""

    compact: type[CompactEstimator]
    table: type[TableEstimator]
    window: type[WindowEstimator]


ESTIMATORS = {
    "classification": Estimators(CompactClassifier, TableClassifier, WindowClassifier),
    "anomaly": Estimators(CompactDetector, TableDetector, WindowDetector),
    "regression": Estimators(CompactRegressor, TableRegressor, WindowRegressor),
}
