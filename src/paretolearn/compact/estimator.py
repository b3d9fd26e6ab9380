"""What the estimators that search for programs share, whatever their task."""

import os
import time
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from paretolearn.compact import arguments
from paretolearn.compact.distillation.given_rows import GivenRows
from paretolearn.compact.distillation.supervision import (
    Supervision,
    TeacherNotStored,
    name_of,
    require_y,
)
from paretolearn.compact.distillation.teachers import Teachers
from paretolearn.compact.explaining import ExplainingMixin
from paretolearn.compact.families import KINDS
from paretolearn.compact.families.family import counted
from paretolearn.compact.fitting import (
    Goal,
    Trained,
    compile_training,
    searched,
    splits_of,
    trained_further,
)
from paretolearn.compact.front import ScorerFor, with_programs
from paretolearn.compact.inputs import Inputs
from paretolearn.compact.teacher_scores import ImitationScorer, TeacherScore, with_teacher_score
from paretolearn.compact.training_data import TrainingData, examples_of
from paretolearn.evaluation.drift import DriftMixin, TrainingSummary, summary_of_array
from paretolearn.evaluation.scoring import Scorer, rows_for_scorer, sklearn_scorer
from paretolearn.evaluation.splitting import Fold, KeepsSplits, checked_weights, sample_rows
from paretolearn.evaluation.ties import Ties
from paretolearn.evaluation.tuning import room_for
from paretolearn.explanation.bins import is_scorecard
from paretolearn.explanation.explainer import Profile
from paretolearn.multilabel.targets import without_gaps
from paretolearn.program.lowering import uncompiled
from paretolearn.program.ops import UNSURE
from paretolearn.program.ops.network import Network
from paretolearn.program.program import Program
from paretolearn.runtime.arguments import check_count
from paretolearn.search.driver import Driver, driving, refitting
from paretolearn.search.estimator import SearchEstimator
from paretolearn.storage.migrations.checkpoints import restart_on_samples
from paretolearn.tasks import Supervised
from paretolearn.tasks.predictions import Predictions
from paretolearn.tasks.wild_targets import wild_notice

_ROWS_FOR_PROFILES = 5000
_ROWS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}

Prepare = Callable[[TrainingData, Teachers, Sequence[Fold], Driver], tuple[TrainingData, Teachers]]


class CompactEstimator(DriftMixin, ExplainingMixin, KeepsSplits, SearchEstimator):
    """The search for programs, for any task. `CompactClassifier` describes its parameters."""

    _size_parameter = "max_bytes"
    _task_name: ClassVar[str]
    teacher_: TeacherScore | None = None

    def __init__(
        self,
        max_bytes: int | None = None,
        *,
        device: str | None = None,
        mhz: float | None = None,
        max_cycles: int | None = None,
        max_ram: int | None = None,
        families: Sequence[str] | None = None,
        monotonic_cst: Any = None,
        teacher: Any = None,
        tolerance: float | None = None,
        scoring: Any = None,
        cv: Any = None,
        n_generations: int = 0,
        max_time: float | None = None,
        checkpoint_dir: str | os.PathLike[str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.max_bytes = max_bytes
        self.device = device
        self.mhz = mhz
        self.max_cycles = max_cycles
        self.max_ram = max_ram
        self.families = families
        self.monotonic_cst = monotonic_cst
        self.teacher = teacher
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
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        unlabelled: ArrayLike | None = None,
    ) -> Self:
        """Search the front.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
            Classes, 0/1 labels or numbers. Without it, the points imitate a frozen `teacher`.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, in training and in the validated loss. Only their ratios matter.
        groups : array-like of shape (n_rows,), optional
            The rows of a group stay on one side of each split.
        unlabelled : array-like or sparse matrix of shape (n_more_rows, n_features), optional
            More rows like X, for the teachers to label. They are not used for validation.
        """
        return self._fit(X, y, sample_weight, groups, unlabelled=unlabelled)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict each row's class or value, or its labels as 0 and 1. An unsure answer is None."""
        rows = self._checked(X)
        predicted = self.model_.predict(rows)
        named = self._task.decode(predicted)
        if self.model_.decision.abstains:
            named = named.astype(object)
            named[predicted == UNSURE] = None
        return named

    def _checked(self, X: Any) -> Any:
        self._warn_of_drift(rows := self._as_summarised(X))
        return rows

    def _reads(self, summary: TrainingSummary) -> np.ndarray:
        return self.front_.solutions[self.point_index_][summary.positions]

    def _as_summarised(self, X: Any) -> Any:
        if self.__sklearn_is_fitted__() and self._is_plainly_valid(X):
            return X
        check_is_fitted(self)
        finite = "allow-nan" if self._takes_missing else True
        return validate_data(self, X, reset=False, ensure_all_finite=finite, **_ROWS)

    def _rows_of(self, X: Any) -> Any:
        return self._checked(X)

    @property
    def _takes_missing(self) -> bool:
        """A table's readers say what a missing value becomes."""
        return not self.model_.takes_array

    def _is_plainly_valid(self, X: Any) -> bool:
        """scikit-learn's checks take longer than predicting a row does."""
        if type(X) not in (np.ndarray, sparse.csr_array) or hasattr(self, "feature_names_in_"):
            return False
        fits = X.dtype == np.float64 and X.shape[1:] == (self.n_features_in_,) and X.shape[0] > 0
        values = X.data if sparse.issparse(X) else X
        return fits and bool(
            (~np.isinf(values) if self._takes_missing else np.isfinite(values)).all()
        )

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        inputs: Inputs | None = None,
        unlabelled: Any = None,
        given: GivenRows | None = None,
        began: float | None = None,
        detection: Any = None,
        prepare: Prepare | None = None,
    ) -> Self:
        """`fit`, also for a caller that made the cells of `inputs` from the `given` rows.

        `max_time` counts from when that `began`. A `detection` makes detectors of the points.
        `prepare` puts other inputs in the place of these, once the folds are known.
        """
        spent = time.time() - began if began else 0
        require_y(self, self.teacher, y)
        self._check_choice_of_point()
        check_count("n_generations", self.n_generations, least=0)
        sklearn_scorer(self.scoring)
        limits = arguments.limits_of(self)
        given = given or GivenRows(X, unlabelled, ties=Ties.of(X, unlabelled, groups, self.cv))
        supervision = Supervision(self.teacher, given)
        as_passed, has_y = X, y is not None
        X, y, weights, data = self._training_data(X, y, sample_weight, inputs, supervision)
        unlabelled = self._checked_unlabelled(unlabelled, inputs)
        kinds = arguments.kinds_of(self.families, data.directions is not None)

        scorer_for = self._scorer_for(as_passed, y, weights, groups, data, has_y)
        compile_training()
        # A table is tied to a checkpoint later, since format 2 knew it in another encoding.
        arrays = {"X": X} if inputs is None else {}
        arrays["unlabelled"] = unlabelled
        with driving(self, **arrays, y=y, sample_weight=weights, groups=groups) as driver:
            driver.clock.charge(spent)
            driver.notes += data.notes
            if prepare:
                restart_on_samples(driver.checkpoint)
            if inputs is not None:
                driver.depend_on("data (cells)", X)
            data = replace(data, seed=driver.seed)
            is_sound = bool(data.inputs.signals and data.inputs.signals.are_long)
            splits = splits_of(
                self._splitter(), X, data.task.strata(y), groups, driver.seed, data.recipe, is_sound
            )
            driver.depend_on("cv", splits)
            data, teachers = supervision.added_to(data, unlabelled, driver, splits if has_y else ())
            if prepare:
                data = replace(
                    data, groups=None if groups is None else pd.factorize(np.asarray(groups))[0]
                )
                data, teachers = prepare(data, teachers, splits, driver)
                self.n_features_in_ = len(data.inputs)
            platform = arguments.platform_of(self.device, data, detection and detection.room)
            goal = Goal(platform, limits, kinds, self.n_generations)
            found = searched(goal, data, teachers, splits, scorer_for, driver)
            front, self.teacher_ = with_teacher_score(found, supervision, has_y)
            trained = found.trained
            if detection:
                trained, front = detection.validated(found, front, driver)
        self._take_over(trained, data)
        self.__dict__.pop("_expected", None)
        if inputs is None:  # otherwise the caller summarises its own columns
            read = np.flatnonzero(front.solutions.any(axis=0))
            names = getattr(self, "feature_names_in_", None)
            self._training_summary = summary_of_array(X, read, names)
        return self._conclude(driver, found.state, front)

    def _scorer_for(
        self, X: Any, y: np.ndarray, weights: Any, groups: Any, data: TrainingData, has_y: bool
    ) -> ScorerFor:
        def scorer_for(rows: np.ndarray, default: str) -> Scorer:
            scorer = Scorer(
                self.scoring,
                y[rows],
                data.task,
                weights=None if weights is None else weights[rows],
                groups=rows if groups is None else np.asarray(groups)[rows],
                X=rows_for_scorer(self, X, rows),
                default=default,
            )
            imitates = not has_y and default == "log_loss"
            return ImitationScorer(scorer, data.labelled.targets[rows]) if imitates else scorer

        return scorer_for

    def _take_over(self, trained: Trained, data: TrainingData) -> None:
        self._trained, self._summaries = trained, trained.summaries
        self.models_ = [
            curve.trigger.set_in(model.program)
            if (curve := getattr(summary, "events", None))
            else model.program
            for model, summary in zip(trained.models, trained.summaries, strict=True)
        ]
        self._profiles = _profiles_of(self.models_, data)

    def _training_data(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        inputs: Inputs | None,
        supervision: Supervision,
        earlier: Supervised | None = None,
    ) -> tuple[Any, np.ndarray, np.ndarray | None, TrainingData]:
        """The checked rows, the target as a `Scorer` takes it, the weights, and all three.

        Models that are trained further keep their `earlier` task.
        """
        finite = True if inputs is None else "allow-nan"
        checks = {"ensure_min_samples": 2, "ensure_all_finite": finite, **_ROWS}
        if y is None:
            X = validate_data(self, X, **checks)
            task, said = supervision.imitated(self._task_name)
        else:
            X, y, task = self._checked_with_target(X, without_gaps(y), checks)
            task.check(y)
            said = Predictions(task.encode(y))
        inputs = Inputs.of_numbers(X.shape[1]) if inputs is None else inputs
        self.n_features_in_ = len(inputs)
        weights, notes = checked_weights(sample_weight, len(said.predicted)), []
        features = inputs.signals.statistics if inputs.signals else lambda: X
        if (is_wild := task.wild_rows(said.predicted, features)).any():
            notes.append(wild_notice(said.predicted, is_wild))
            weights = np.where(is_wild, 0, 1.0 if weights is None else weights)
            said = Predictions(np.where(is_wild, np.median(said.predicted), said.predicted))
        y = said.predicted
        task = earlier or self._adapted(task, X, inputs, y, weights)
        labelled, recipe = (
            examples_of(X, inputs, task.targets_from(said), task, weights),
            arguments.recipe_of(self.families, inputs, task),
        )
        names = getattr(self, "feature_names_in_", None)
        data = TrainingData(
            task,
            labelled,
            inputs,
            recipe,
            room_for(task, self.scoring),
            directions=arguments.directions_of(self.monotonic_cst, inputs, names, task),
            notes=tuple(notes),
        )
        return X, y, weights, data

    def _checked_with_target(
        self, X: Any, y: Any, checks: dict[str, Any]
    ) -> tuple[Any, Any, Supervised]:
        """X and y after scikit-learn's `checks`, and the task for that y."""
        raise NotImplementedError

    def _adapted(
        self, task: Supervised, X: Any, inputs: Inputs, y: np.ndarray, weights: np.ndarray | None
    ) -> Supervised:
        """The task in the form that suits these rows best."""
        return task

    def _checked_unlabelled(self, rows: Any, inputs: Inputs | None) -> Any:
        if rows is None or not np.shape(rows)[0]:
            return None
        try:
            return rows if inputs else validate_data(self, rows, reset=False, **_ROWS)
        except ValueError as error:
            raise ValueError(f"`unlabelled` must hold rows like those of X. {error}") from None

    def _refit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        inputs: Inputs | None = None,
        unlabelled: Any = None,
        given: GivenRows | None = None,
        prepare: Prepare | None = None,
        detection: Any = None,
    ) -> Self:
        """Train the stored models further on these rows. None grows, and each is checked.

        A `detection` of events also checks them on its streams.
        """
        supervision = Supervision(self.teacher_ and self.teacher, given or GivenRows(X, unlabelled))
        task: Any = self._task
        _, y, weights, data = self._training_data(X, y, sample_weight, inputs, supervision, task)
        data = replace(data, seed=self.seed_)
        firing = self.model_.firing
        firing = firing if firing and firing.is_costed else None
        scorer_for = self._scorer_for(X, y, weights, groups, data, has_y=True)
        is_in_events = firing is not None and not all(firing.is_event)
        trained = self._trained if is_in_events else replace(self._trained, front=self.front_)
        with refitting(self.seed_, self.n_jobs) as driver:
            data, teachers = supervision.added_to(data, unlabelled, driver)
            if prepare:
                data, teachers = prepare(data, teachers, (), driver)
                self.n_features_in_ = len(data.inputs)
            platform = arguments.platform_of(self.device, data, firing)
            trained = trained_further(trained, data, teachers, platform, scorer_for, driver)
            if detection:
                errors = self.front_.objectives[:, 0]
                trained = detection.checked(trained, self._trained, errors, driver)
        self._take_over(trained, data)
        front = self.front_ if is_in_events else trained.front
        self.front_ = with_programs(front, self.models_, platform, self.n_features_in_)
        self._select(self.point_index_)
        return self

    @property
    def descriptions_(self) -> list[str]:
        return [_description_of(program) for program in self.models_]

    def _keep_only(self, point: int) -> None:
        super()._keep_only(point)
        self.models_ = [self.models_[point]]
        self.__dict__.pop("_trained", None)
        self._summaries, self._profiles = [self._summaries[point]], [self._profiles[point]]

    def _for_storage(self) -> Self:
        stored = copy(self)
        if self.teacher is not None:
            stored.teacher = TeacherNotStored(name_of(self.teacher))
        return stored

    def _select(self, point: int) -> None:
        super()._select(point)
        self.model_: Program = self.models_[point]
        self.n_bytes_ = self.model_.n_bytes
        self._select_summary()

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _profiles_of(programs: list[Program], data: TrainingData) -> list[Profile]:
    every = np.arange(len(data.labelled.targets))
    rows = every[sample_rows(len(every), _ROWS_FOR_PROFILES, 0)]

    def profile_of(program: Program) -> Profile:
        profile = Profile.of(program, data.features_for(program, rows))
        if not is_scorecard(program):
            return profile
        X, truth = data.features_for(program, every), data.labelled
        return profile.with_tallies(program, X, truth.targets[:, 0], truth.weights)

    return [*map(profile_of, programs)]


def _description_of(program: Program) -> str:
    """Such as ``"40 inputs, rank 9, 24 ReLU units; 3- and 4-bit weights"``."""
    # Rules end in a matrix as networks do, so they are asked first.
    words = (family.describe(uncompiled(program)) for family in reversed(KINDS))
    inputs = f"{counted(program.width, 'input')}, " * (not isinstance(program.readers[0], Network))
    return inputs + next(filter(None, words))
