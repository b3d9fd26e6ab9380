"""What all selectors share: their input, and the mask of the point that they select."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from paretolearn.features.masks import masks_of
from paretolearn.multilabel.targets import without_gaps
from paretolearn.pareto.costs import FEATURES
from paretolearn.pareto.front import Front, front_among
from paretolearn.search.driver import Driver
from paretolearn.search.estimator import SearchEstimator
from paretolearn.search.loop import State
from paretolearn.tasks import task_of


class BaseSelector(SelectorMixin, SearchEstimator):
    """A search over subsets of the features, for a loss against their number."""

    _size_parameter = "max_features"

    def _training_set(self, X: Any, y: Any) -> tuple[Any, np.ndarray, np.ndarray]:
        """X, the target as an estimator takes it, and its indicator matrix."""
        self._check_choice_of_point()
        X, y = validate_data(
            self,
            X,
            without_gaps(y),
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            multi_output=True,
            ensure_min_samples=2,
        )
        return X, *targets_of(y)

    def _front(self, subsets: Sequence[np.ndarray], losses: Any, name: str, title: str) -> Front:
        """The front among `subsets`, each an array of positions in X."""
        masks = masks_of(subsets, self.n_features_in_)
        sizes = masks.sum(axis=1)
        return front_among({name: losses, FEATURES.column: sizes}, masks, sizes, FEATURES, title)[0]

    def _conclude(self, driver: Driver, state: State | int, front: Front) -> Self:
        self.feature_frequency_ = front.solutions.mean(axis=0)
        return super()._conclude(driver, state, front)

    def _select(self, point: int) -> None:
        super()._select(point)
        self.support_ = self.front_.solutions[point]

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def targets_of(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The checked target as an estimator takes it, and a column for each class or label."""
    task = task_of(y)
    task.check(y)
    encoded = task.encode(y)
    return task.decode(encoded), task.indicators(encoded)
