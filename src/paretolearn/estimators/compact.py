"""The search for the smallest classifier at each error."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d, validate_data

from paretolearn.compact.deciding import DecidingMixin
from paretolearn.compact.estimator import CompactEstimator
from paretolearn.compact.fitting import Trained
from paretolearn.compact.training_data import TrainingData
from paretolearn.tasks import Categorical, task_of


class CompactClassifier(DecidingMixin, ClassifierMixin, CompactEstimator):
    """Search the smallest model for each error, from tens of bytes up to where more stops helping.

    Small networks at 1 to 8 bits a weight, sums of short rules, and trees compete. They learn from
    a blend of large teacher models, and are validated on rows that neither they nor their teachers
    saw. The stored model continues a validated one, and is checked against it. The target is a
    class for each row, or a multi-label matrix. The features need no scaling.

    Parameters
    ----------
    max_bytes : int, optional
        The size limit for every point. It counts every array that a prediction reads or, with a
        `device`, the linked flash.
    device : str, optional
        "cortex-m0", "cortex-m4", "avr", "rv32imc" or "rv32ec"; or a usual chip or board, such as
        "rp2040", "esp32-c3" or "uno", whose memory then limits every point. The models are then in
        integers, and the front is in this device's flash and cycles.
    mhz : float, optional
        The device's clock, which turns cycles into time. By default it is the chip's usual one.
    max_cycles, max_ram : int, optional
        With a `device`, the limits on the cycles and the bytes of RAM that a prediction takes.
    families : list of {"network", "rules", "tree", "convolution", "scorecard"}, optional
        The kinds of model that compete. Convolutions read the windows of a `WindowClassifier`. A
        scorecard, which gives whole points to a few bins of each column and is for two classes,
        competes only if it is named.
    monotonic_cst : dict or array-like of shape (n_features,), optional
        1 if the probability must not fall as the column rises, -1 if it must not rise, and 0 for
        no constraint. The probability is that of the second of two classes, or of every label.
        Only rules and scorecards compete then.
    teacher : classifier, FrozenEstimator, str or path, optional
        A model of your own, which joins the built-in teachers. A classifier is cloned in each fold,
        and gets the rows as `fit` got them. A frozen one is used as it is, unless it has seen those
        rows. For a `TableClassifier` on text, it may be a sentence encoder in ONNX: its name on
        the Hugging Face hub, or its folder. `save_model` does not store the teacher.
    tolerance : float, optional
        After `fit`, select the smallest point within this share of the best loss. By default, the
        smallest that a paired test cannot tell from the best.
    scoring : str or scorer, optional
        The measure to validate by. The loss is one minus the score or, for a ``neg_*`` scorer, the
        loss that it negates. Each point's thresholds are tuned for it, and its probabilities do not
        change. By default the front shows the error, but points are kept and picked by their log
        loss; for a multi-label target, it is the Brier loss for both.
    cv : int, splitter or iterable of splits, optional
        By default three stratified folds, or one fold of five if that holds enough rows. The search
        runs on the first split, and all of them validate.
    n_generations : int, default=0
        Generations of MOEA/D, each of which tries about one more model shape for each size.
    max_time : float, optional
        A time limit in seconds. A fit that it stops still has points of all sizes.
    checkpoint_dir : path, optional
        A folder that keeps finished work. The same fit resumes from it, to the same result.
    random_state : int, RandomState or None
        With an int the result repeats, whatever `n_jobs` is.
    n_jobs : int, optional
        The number of processes; -1 for all cores. Under joblib's Dask backend, the cluster works.
    verbose : bool or int, default=False
        Whether to show progress.

    Attributes
    ----------
    front_ : Front
        Each point's validated loss and costs. Its `solutions` mask the features that each reads.
    n_bytes_ : int
        The exact size of the current point's arrays.
    flash_bytes_, ram_bytes_, cycles_ : int
        With a `device`, upper bounds on what the current point takes on it.
    milliseconds_ : float
        The time that `cycles_` take at the device's clock.
    model_ : Program
        The model of the current point, which `predict` runs and an export prints.
    models_ : list of Program
        The model of each point.
    descriptions_ : list of str
        The family and shape of each point, in a line.
    classes_ : ndarray
        The classes, or the positions of the labels.
    teacher_ : TeacherScore or None
        The `name`, `n_bytes` and validated `loss` of `teacher`.
    history_ : list of dict
        A summary of each generation.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> search = CompactClassifier(max_bytes=256, random_state=0).fit(X, y)
    >>> small = search.pick(max_size=128)
    >>> small.n_bytes_ <= 128, small.score(X, y) > 0.9
    (True, True)
    """

    _task_name = Categorical.name

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Predict probabilities, with a column for each class or label."""
        rows = self._checked(X)
        return self.model_.predict_proba(rows)

    def _checked_with_target(
        self, X: Any, y: Any, checks: dict[str, Any]
    ) -> tuple[Any, Any, Categorical]:
        X, y = validate_data(self, X, y, multi_output=True, **checks)
        if y.shape[1:] == (1,) and not sparse.issparse(y) and not np.isin(y, (0, 1)).all():
            y = column_or_1d(y, warn=True)
        return X, y, task_of(y)

    def _take_over(self, trained: Trained, data: TrainingData) -> None:
        super()._take_over(trained, data)
        self.classes_ = data.task.classes_  # type: ignore[attr-defined]

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
