"""The search for the smallest model at each error."""

import math
import os
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from paretolearn.compact.finishing import finalists_of, retrained
from paretolearn.compact.judging import front_of, masks_of
from paretolearn.compact.lesson import InputBytes, Lesson
from paretolearn.compact.packing import position_bytes
from paretolearn.compact.problem import (
    BudgetProblem,
    Reshaping,
    budgets_for,
    shapes_of,
)
from paretolearn.compact.scaling import LARGEST_VALUE
from paretolearn.compact.shapes import description_of
from paretolearn.compact.stored import CompactModel
from paretolearn.compact.teaching import (
    Course,
    held_out_blend,
    lesson_of,
    opinions_on,
    sheet_of,
)
from paretolearn.compact.tutor import Tutor
from paretolearn.multilabel.targets import as_labels, label_classes
from paretolearn.runtime.arguments import check_count
from paretolearn.runtime.workers import one_blas_thread
from paretolearn.search.driver import Driver, driving
from paretolearn.search.estimator import SearchEstimator
from paretolearn.search.loop import Search, State
from paretolearn.search.moead import MOEAD, ReferencePoints
from paretolearn.validation.decisions import class_offsets
from paretolearn.validation.scoring import Scorer, rows_for_scorer, sklearn_scorer
from paretolearn.validation.splitting import Fold, KeepsSplits, checked_weights, folds_of

_N_FOLDS = 3
_FULL_EFFORT_BYTES = 1024
_SHARE_OF_TIME_TEACHING, _SHARE_OF_TIME_SEARCHING = 0.35, 0.65
_NO_ROWS = np.zeros(0, int)


class CompactClassifier(KeepsSplits, ClassifierMixin, SearchEstimator):
    """Search the smallest model for each error, from tens of bytes up to where more stops helping.

    The models are linear codes and networks with one layer of ReLU units, at 1 to 8 bits a weight,
    which learn from a blend of large teachers; and small trees. Each is validated as it is stored,
    with teachers that never saw the scored rows. The features need no scaling.

    Parameters
    ----------
    max_bytes : int, optional
        No point is larger. Bytes are those of every array that a prediction reads.
    tolerance : float, optional
        After `fit`, stand on the smallest point within this share of the best loss. By default,
        on the smallest that a paired test cannot tell from the best.
    scoring : str or scorer, optional
        The loss is one minus the score or, for a ``neg_*`` scorer, the loss that it negates. By
        default it is the error, or for labels the Brier loss. Rare classes are favoured, and
        labels get thresholds, as far as that lowers it.
    cv : int, splitter or iterable of splits, optional
        By default three stratified folds, or one fold of five from 6,000 rows on (60,000 with
        text). The search runs on the first split, and all of them validate.
    n_generations : int, default=6
        Each tries about one more shape for each budget. With 0 only the seeds are tried.
    max_time : float, optional
        Seconds after which the fit ends with what it has, which still spans all sizes.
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
        Each point's validated loss and bytes. Its `solutions` mask the features that each reads.
    n_bytes_ : int
        The exact size of the current point.
    model_ : CompactModel
        The arrays of the current point.
    models_ : list of CompactModel
    descriptions_ : list of str
        The shape and precision of each point, in a line.
    classes_ : ndarray
        The classes, or the positions of the labels.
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

    _size_parameter = "max_bytes"

    def __init__(
        self,
        max_bytes: int | None = None,
        *,
        tolerance: float | None = None,
        scoring: Any = None,
        cv: Any = None,
        n_generations: int = 6,
        max_time: float | None = None,
        checkpoint_dir: str | os.PathLike[str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.max_bytes = max_bytes
        self.tolerance = tolerance
        self.scoring = scoring
        self.cv = cv
        self.n_generations = n_generations
        self.max_time = max_time
        self.checkpoint_dir = checkpoint_dir
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search the front.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
            Classes, or 0/1 labels.
        sample_weight : array-like of shape (n_rows,), optional
            What each row counts for, in training and in the loss. Only their ratios matter.
        groups : array-like of shape (n_rows,), optional
            The rows of a group stay on one side of each split.
        """
        return self._fit(X, y, sample_weight, groups)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The (n_rows,) classes, or the (n_rows, n_labels) 0/1 labels."""
        rows = self._checked(X)
        predicted = self.model_.predict(rows)
        return predicted if self.model_.multilabel else self.classes_[predicted]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The (n_rows, n_classes) or (n_rows, n_labels) probabilities."""
        rows = self._checked(X)
        return self.model_.predict_proba(rows)

    def _checked(self, X: Any) -> Any:
        if self.__sklearn_is_fitted__() and self._is_plainly_valid(X):
            return X
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_ROWS)

    def _is_plainly_valid(self, X: Any) -> bool:
        """scikit-learn's checks take longer than predicting a row does."""
        if type(X) not in (np.ndarray, sparse.csr_array) or hasattr(self, "feature_names_in_"):
            return False
        fits = X.dtype == np.float64 and X.shape[1:] == (self.n_features_in_,) and X.shape[0] > 0
        return fits and bool(np.isfinite(X.data if sparse.issparse(X) else X).all())

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        input_bytes: InputBytes | None = None,
        tutor: Tutor | None = None,
    ) -> Self:
        """`fit`, for a caller whose inputs cost other bytes than their positions, or are terms."""
        self._check_choice_of_point()
        check_count("n_generations", self.n_generations, least=0)
        sklearn_scorer(self.scoring)
        given = X
        course, y, weights = self._course(X, y, sample_weight, input_bytes, tutor)
        X, classes = course.X, None if course.multilabel else self.classes_

        def scorer_for(folds: tuple[Fold, ...]) -> Scorer:
            rows = np.concatenate([test for _, test in folds])
            return Scorer(
                self.scoring,
                y[rows],
                classes,
                weights=None if weights is None else weights[rows],
                groups=rows if groups is None else np.asarray(groups)[rows],
                X=rows_for_scorer(self, given, rows),
                default="brier_loss" if course.multilabel else None,
            )

        with driving(self, X=X, y=y, sample_weight=weights, groups=groups) as driver:
            course = replace(course, seed=driver.seed)
            folds = self._folds(course, y, groups)
            driver.depend_on("cv", folds)
            lessons = self._lessons(course, folds, scorer_for(folds), driver)
            budgets = budgets_for(lessons, self.max_bytes)
            workers = driver.workers((lessons[0], driver.seed))
            problem = BudgetProblem(workers, driver.memo("tried"), budgets)
            state = self._search(problem, driver)
            found = list(dict.fromkeys(shapes_of(state.population.genomes)))
            finalists = finalists_of(found, lessons, problem, self.max_bytes, driver)
            folds = folds[: min(len(finalist.of_folds) for finalist in finalists)]
            held_out = [X[test] for _, test in folds]
            front, points = front_of(finalists, held_out, scorer_for(folds), self.max_bytes)
        self.models_ = [point.model for point in points]
        self._shapes = np.array([point.shape for point in points])
        return self._conclude(driver, state, front)

    def _course(
        self, X: Any, y: Any, sample_weight: Any, input_bytes: Any, tutor: Tutor | None
    ) -> tuple[Course, np.ndarray, np.ndarray | None]:
        """The checked rows; the target as a `Scorer` takes it; and the user's weights."""
        X, y = validate_data(self, X, y, multi_output=True, ensure_min_samples=2, **_ROWS)
        if (largest := float(max(X.max(), -X.min()))) > LARGEST_VALUE:
            raise ValueError(f"X holds {largest:g}; a stored model takes up to {LARGEST_VALUE:g}.")
        if y.shape[1:] == (1,) and not sparse.issparse(y) and not np.isin(y, (0, 1)).all():
            y = column_or_1d(y, warn=True)
        labels, classes = as_labels(y)
        self.classes_ = label_classes(labels.shape[1]) if classes is None else classes
        weights = checked_weights(sample_weight, len(labels))
        shares = np.ones(len(labels)) if weights is None else weights / weights[weights > 0].mean()
        is_binary = classes is not None and len(classes) == 2
        course = Course(
            sparse.csr_array(X) if sparse.issparse(X) else X,
            labels[:, int(is_binary) :].astype(np.float32, order="C"),
            shares.astype(np.float32),
            multilabel=classes is None,
            has_thresholds=classes is None and self.scoring is not None,
            tutor=tutor or Tutor(),
            input_bytes=input_bytes or partial(_positions, X.shape[1]),
            seed=0,
        )
        return course, labels.astype(np.int8) if classes is None else labels.argmax(axis=1), weights

    def _folds(self, course: Course, y: np.ndarray, groups: Any) -> tuple[Fold, ...]:
        X, seed = course.X, course.seed
        if self.cv is None and len(y) >= course.tutor.rows_for_one_split:
            return folds_of(5, X, y, groups, seed)[:1]
        return folds_of(_N_FOLDS if self.cv is None else self._splitter(), X, y, groups, seed)

    def _lessons(
        self, course: Course, folds: tuple[Fold, ...], scorer: Scorer, driver: Driver
    ) -> list[Lesson]:
        """One for each fold, and last one on all rows."""
        splits = (*folds, (np.arange(len(course.targets)), _NO_ROWS))
        sheets = [sheet_of(course, f, course.generator(0, i), i == 0) for i, f in enumerate(splits)]
        opinions = opinions_on(course, sheets, driver, _SHARE_OF_TIME_TEACHING)
        if len(opinions[0]) <= len(course.tutor.teachers()):
            driver.notes.append("The fit was stopped before all its teachers were trained.")
            driver.checkpoint = None  # an unhurried fit must not resume from what follows
        self._blend, chances = held_out_blend(course, sheets, opinions)
        self._offsets = None if course.multilabel else class_offsets(scorer, chances)
        return [
            lesson_of(
                course, sheet, opinions.pop(0), self._blend, self._offsets, course.generator(5, i)
            )
            for i, sheet in enumerate(sheets)
        ]

    def _search(self, problem: BudgetProblem, driver: Driver) -> State:
        effort = np.sqrt(_FULL_EFFORT_BYTES / problem.budgets)
        algorithm = MOEAD(ReferencePoints(problem.budgets), effort=effort)
        search = Search(problem, Reshaping(problem), algorithm)
        if driver.stop_reason == "interrupted":
            with driver.clock.until(math.inf):
                return search.start_from(problem.salvage())
        return driver.run(search, self.n_generations, share=_SHARE_OF_TIME_SEARCHING)

    def _refit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        input_bytes: InputBytes | None = None,
        tutor: Tutor | None = None,
    ) -> Self:
        """Train the same points on these rows. The losses stay those that were validated."""
        classes = self.classes_
        course = replace(self._course(X, y, sample_weight, input_bytes, tutor)[0], seed=self.seed_)
        if self._offsets is not None:
            offsets = pd.Series(self._offsets, classes).reindex(self.classes_)
            self._offsets = offsets.fillna(offsets.max()).to_numpy()
        driver = Driver(self.seed_, self.n_jobs)
        with driver.resources, one_blas_thread():
            rng = course.generator(6)
            sheet = sheet_of(course, (np.arange(len(course.targets)), _NO_ROWS), rng, False)
            opinions = opinions_on(course, [sheet], driver, 1)[0][: len(self._blend)]
            if driver.stop_reason == "interrupted":
                raise KeyboardInterrupt
            lesson = lesson_of(course, sheet, opinions, self._blend, self._offsets, rng)
            workers = driver.workers(([lesson], self.seed_))
            models = retrained(workers, shapes_of(self._shapes), self.models_)
        self.models_, sizes = models, np.array([model.n_bytes for model in models])
        objectives = np.column_stack([self.front_.objectives[:, 0], sizes])
        self.front_ = replace(
            self.front_,
            objectives=objectives,
            sizes=sizes,
            solutions=masks_of(models, self.n_features_in_),
        )
        self._select(self.point_index_)
        return self

    @property
    def descriptions_(self) -> list[str]:
        return [description_of(model) for model in self.models_]

    def _keep_only(self, point: int) -> None:
        super()._keep_only(point)
        self.models_, self._shapes = [self.models_[point]], self._shapes[[point]]

    def _select(self, point: int) -> None:
        super()._select(point)
        self.model_: CompactModel = self.models_[point]
        self.n_bytes_ = self.model_.n_bytes

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags


_ROWS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


def _positions(n_features: int, read: np.ndarray) -> int:
    return position_bytes(len(read), n_features)
