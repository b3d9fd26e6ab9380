"""What a fit learns from besides X and y: the user's own teacher, and unlabelled rows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from paretolearn.compact.distillation import classifier_teacher
from paretolearn.compact.distillation.classifier_teacher import ClassifierTeacher
from paretolearn.compact.distillation.encoder_teacher import encoder_teachers
from paretolearn.compact.distillation.fold import MOST_ROWS
from paretolearn.compact.distillation.frozen import frozen_parts, is_frozen
from paretolearn.compact.distillation.given_rows import GivenRows, JoinedRows
from paretolearn.compact.distillation.scaling import require_storable, stacked
from paretolearn.compact.distillation.sentence_encoder import SentenceEncoder
from paretolearn.compact.distillation.teachers import TEACHERS, Teacher, Teachers
from paretolearn.compact.distillation.text_teachers import text_teachers
from paretolearn.compact.distillation.variants import with_variants
from paretolearn.compact.training_data import Stream, TrainingData
from paretolearn.evaluation.splitting import Fold
from paretolearn.program.ops import dense
from paretolearn.search.driver import Driver
from paretolearn.tasks import Supervised
from paretolearn.tasks.predictions import Predictions

_VARIANTS_END = 0.2  # as a share of `max_time`


@dataclass(frozen=True)
class TeacherNotStored:
    """Takes the place of `teacher` in a stored model, which so needs nothing of it."""

    name: str


def name_of(teacher: Any) -> str:
    """Without any folders that lead to it."""
    teacher = teacher.name if isinstance(teacher, SentenceEncoder | TeacherNotStored) else teacher
    if isinstance(teacher, str | os.PathLike):
        path = Path(teacher).expanduser()
        return path.resolve().name if path.exists() else os.fspath(teacher)
    if is_frozen(teacher):
        return name_of(teacher.estimator)
    return name_of(teacher.steps[-1][1]) if hasattr(teacher, "steps") else type(teacher).__name__


def require_y(estimator: Any, teacher: Any, y: Any) -> None:
    if y is None and not is_frozen(teacher):
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
            + " Only a fitted teacher in a FrozenEstimator can stand in." * (teacher is not None)
        )


class Supervision:
    """Checks the teacher at once, and opens it if it is a sentence encoder.

    Attributes
    ----------
    name : str
    n_bytes : int or None
        The teacher's size, once it has joined a fit. A classifier's is that of its pickle.
    came_fitted : bool
        Whether it is frozen, or has a frozen part. This too is known once it has joined.
    """

    def __init__(self, teacher: Any, given: GivenRows) -> None:
        self.teacher, self.given = teacher, given
        self.name = name_of(teacher)
        self.n_bytes: int | None = None
        self.came_fitted = False
        if isinstance(teacher, TeacherNotStored):
            raise ValueError(
                f"The teacher {self.name!r} was not stored with this model. To fit it again, set "
                "`teacher` to that one, to another or to None."
            )
        if isinstance(teacher, str | os.PathLike | SentenceEncoder):
            if not given.finders:
                raise ValueError(
                    f"The teacher {self.name!r} is taken for a sentence encoder, but there is no "
                    "column of text. Give texts to a TableClassifier, and name them with `text` if "
                    "they are not recognised."
                )
            if not isinstance(teacher, SentenceEncoder):
                self.teacher = SentenceEncoder(teacher)
        elif teacher is not None and not _is_estimator(teacher):
            raise ValueError(
                "`teacher` must be a classifier or a regressor, or the name or folder of a "
                f"sentence encoder; got {teacher!r}."
            )

    def imitated(self, task_name: str) -> tuple[Supervised, Predictions]:
        """In the place of y: the frozen teacher's task, and what it says."""
        said, task = classifier_teacher.predictions_by(self.teacher.estimator, self.given.X)
        if task.name != task_name:
            raise ValueError(f"The teacher predicts {task}, so it cannot teach {task_name}.")
        return task, said

    def added_to(
        self,
        data: TrainingData,
        unlabelled: Any,
        driver: Driver,
        splits: Sequence[Fold] = (),
    ) -> tuple[TrainingData, Teachers]:
        """`data` with the `unlabelled` cells, and all teachers, of which the user's is the first.

        With `splits`, a fitted teacher is checked for having seen their held-out targets.
        """
        data, kept = with_unlabelled(data, unlabelled, driver.notes)
        if len(kept) and (ties := self.given.ties):
            data = replace(data, ties=ties.take(kept))
            driver.depend_on("data (groups and times)", joblib.hash(ties))
        n_terms = data.inputs.n_terms
        built_in = (
            text_teachers(len(data.inputs) > n_terms)
            if n_terms
            else data.recipe.teachers or TEACHERS
        )
        if self.teacher is None:
            return data, built_in
        rows = self.given.joined(kept)
        driver.depend_on("data (as given)", rows.table)
        if rows.finders:
            with driver.stoppable(_VARIANTS_END):
                real = stacked([p for p in (data.labelled.rows, data.unlabelled) if p is not None])
                rng = data.generator(Stream.VARIANTS)
                rows, variants = with_variants(rows, real, rng, driver.clock)
                data = replace(data, variants=variants)
        if isinstance(self.teacher, SentenceEncoder):
            data, teachers = encoder_teachers(self.teacher, rows, data, driver)
            self.n_bytes = self.teacher.n_bytes
            driver.notes += self.teacher.notes
        else:
            teachers = (self._of_classifier(rows, data, splits, driver.notes),)
        if data.variants:
            data = replace(data, recipe=replace(data.recipe, has_variants=True))  # type: ignore[call-arg]
        return data, (*teachers, *built_in)

    def _of_classifier(
        self, rows: JoinedRows, data: TrainingData, splits: Any, notes: list[str]
    ) -> Teacher:
        teacher = ClassifierTeacher.of(self.teacher, rows, data, splits)
        self.n_bytes = len(cloudpickle.dumps(teacher.on_all_rows))
        self.came_fitted = is_frozen(self.teacher) or bool(frozen_parts(self.teacher))
        if teacher.estimator is not self.teacher:
            notes.append(
                f"The teacher {self.name} came fitted, and answers as if it had seen these rows. "
                "So that validation stays fair, each fold fitted a fresh copy of it."
            )
        elif self.came_fitted and splits:
            notes.append(
                f"The teacher {self.name} came fitted, and is used as it is. If it has seen some "
                "of these rows, its score and the validated losses are too good."
            )
        # A fitted teacher can seem surer than it is, and the blend would then sharpen it.
        is_bounded = self.came_fitted and hasattr(teacher.on_all_rows, "predict_proba")
        return Teacher(teacher.logits, most_weight=1 if is_bounded else np.inf, is_users=True)


def _is_estimator(teacher: Any) -> bool:
    """Some classifiers, such as a stack, have `predict` only once they are fitted."""
    return hasattr(teacher, "fit") and any(
        hasattr(own, "predict") for own in (teacher, type(teacher))
    )


def with_unlabelled(
    data: TrainingData, cells: Any, notes: list[str]
) -> tuple[TrainingData, np.ndarray]:
    """`data` with the rows that are of use, and their positions among `cells`.

    A copy of a labelled row adds nothing where that row is trained on, and leaks where it is not.
    """
    if cells is None:
        return data, np.zeros(0, int)
    require_storable(cells, "`unlabelled`")
    labelled = data.labelled.rows
    kept = np.flatnonzero(~np.isin(digests_of(cells), digests_of(labelled)))
    if n_copies := cells.shape[0] - len(kept):
        notes.append(
            f"{n_copies:,} of the {cells.shape[0]:,} unlabelled rows are left out, as copies of "
            "labelled ones."
        )
    if len(kept) > MOST_ROWS:
        notes.append(f"{MOST_ROWS:,} of the {len(kept):,} unlabelled rows are used.")
    # In a random order, so that the first few are a sample.
    kept = data.generator(Stream.UNLABELLED).permutation(kept)[:MOST_ROWS]
    if not len(kept):
        return data, kept
    cells = sparse.csr_array(cells[kept]) if sparse.issparse(labelled) else dense(cells[kept])
    return replace(data, unlabelled=cells), kept


def digests_of(rows: Any) -> np.ndarray:
    """A number for each row, equal for rows that are equal as float32, whether dense or sparse."""
    rows = sparse.csr_array(rows, dtype=np.float32, copy=True)
    rows.eliminate_zeros()
    rows.data[np.isnan(rows.data)] = np.nan  # which has many spellings
    values = pd.util.hash_array(pd.util.hash_array(rows.data) + rows.indices.astype(np.uint64))
    return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(values)])[rows.indptr])
