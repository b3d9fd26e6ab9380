"""ML-kNN (Zhang and Zhou, 2007)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from paretolearn.multilabel.neighbors import nearest
from paretolearn.multilabel.targets import as_labels, label_classes, without_gaps
from paretolearn.runtime.arguments import check_count, check_number
from paretolearn.runtime.numerics import FloatDefaultsMixin


class MLkNN(FloatDefaultsMixin, ClassifierMixin, BaseEstimator):
    """Multi-label k-nearest neighbours: Bayes' rule on how many neighbours have each label.

    A training row is not its own neighbour, though its duplicates are. The lower row index
    wins a tie in Euclidean distance. A 1-D `y` is read as classes, one label per class.

    Parameters
    ----------
    n_neighbors : int, default=10
        With fewer other training rows than this, all of them are the neighbours.
    smoothing : float, default=1.0
        The count added to each frequency.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        The classes of a 1-D `y`, or the positions of the labels. One or two labels have a row
        ``[0, 1]`` each instead, or scikit-learn's scorers would take them for two classes.
    n_neighbors_ : int
        The number of neighbours in use.
    posterior_ : ndarray of shape (n_neighbors_ + 1, n_labels)
        The probability of each label, given how many neighbours have it.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> Y = [[1, 0], [1, 0], [1, 0], [1, 1], [1, 1], [1, 1]]
    >>> MLkNN(n_neighbors=2).fit(X, Y).predict([[1.5], [10.5]]).tolist()
    [[1, 0], [1, 1]]
    """

    def __init__(self, n_neighbors: int = 10, smoothing: float = 1.0) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the rows of `X` and count their neighbours' labels."""
        check_count("n_neighbors", self.n_neighbors)
        check_number("smoothing", self.smoothing, positive=True)
        self._X, y = validate_data(self, X, without_gaps(y), accept_sparse="csr", multi_output=True)
        self._labels, classes = as_labels(y)
        self._multilabel = classes is None
        self.classes_ = label_classes(self._labels.shape[1]) if classes is None else classes
        self.n_neighbors_ = min(self.n_neighbors, len(self._labels) - 1)
        counts = count_labels(self._labels, nearest(self._X, None, self.n_neighbors_))
        self.posterior_ = posterior_table(counts, self._labels, self.n_neighbors_, self.smoothing)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The (rows x labels) probabilities. For classes, each row is scaled to sum to 1."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        counts = count_labels(self._labels, nearest(self._X, X, self.n_neighbors_))
        probabilities = np.take_along_axis(self.posterior_, counts, axis=0)
        if self._multilabel:
            return probabilities
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The 0/1 labels whose probability is 0.5 or more, or the most probable class."""
        probabilities = self.predict_proba(X)
        if self._multilabel:
            return (probabilities >= 0.5).astype(int)
        return self.classes_[probabilities.argmax(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags


def count_labels(labels: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """For each row and label, how many of the row's neighbours have the label."""
    counts = np.zeros((len(neighbours), labels.shape[1]), np.min_scalar_type(neighbours.shape[1]))
    for rows in neighbours.T:
        counts += labels.take(rows, axis=0)
    return counts


def posterior_table(counts: np.ndarray, labels: np.ndarray, k: int, smoothing: float) -> np.ndarray:
    """P(label | j neighbours have it), of shape (k + 1, n_labels)."""
    n_rows, n_labels = labels.shape
    cells = (labels * (k + 1) + counts) * n_labels + np.arange(n_labels)
    tally = np.bincount(cells.ravel(), minlength=2 * (k + 1) * n_labels).reshape(2, k + 1, n_labels)
    n_cases = tally.sum(axis=1, keepdims=True)
    prior = (smoothing + n_cases) / (2 * smoothing + n_rows)
    likelihood = (smoothing + tally) / (smoothing * (k + 1) + n_cases)
    without, with_label = prior * likelihood
    return with_label / (with_label + without)


def leave_one_out_probabilities(
    labels: np.ndarray, neighbours: np.ndarray, smoothing: float = 1.0
) -> np.ndarray:
    """What ML-kNN says of its own training rows, given their `neighbours` among the others."""
    counts = count_labels(labels, neighbours)
    table = posterior_table(counts, labels, neighbours.shape[1], smoothing)
    return np.take_along_axis(table, counts, axis=0)
