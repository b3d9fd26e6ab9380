"""What is predicted. A new kind of target is a file here, and a line in `TASKS`."""

from typing import Any, overload

import numpy as np
from scipy import sparse

from paretolearn.program.program import Program
from paretolearn.runtime.arguments import check_choice
from paretolearn.tasks.anomaly import Anomaly
from paretolearn.tasks.categorical import Categorical
from paretolearn.tasks.classes import Classification
from paretolearn.tasks.labels import MultiLabel
from paretolearn.tasks.regression import Regression
from paretolearn.tasks.supervised import Supervised
from paretolearn.tasks.task import Task

__all__ = [
    "TASKS",
    "Anomaly",
    "Categorical",
    "Classification",
    "MultiLabel",
    "Regression",
    "Supervised",
    "Task",
    "check_task",
    "task_of",
    "task_of_model",
    "task_of_program",
]

TASKS: tuple[type[Task], ...] = (Classification, MultiLabel, Regression, Anomaly)


def check_task(name: str | None, normal: Any = ()) -> None:
    if len(normal) and name != Anomaly.name:
        raise ValueError("`normal` is for a detector. Add `task=anomaly`.")
    if name is not None:
        check_choice("`task`", name, dict.fromkeys(task.name for task in TASKS))


@overload
def task_of(y: Any) -> Categorical: ...
@overload
def task_of(y: Any, name: str) -> Task: ...
def task_of(y: Any, name: str = Categorical.name) -> Task:
    """The first of the `TASKS` of that `name` which takes a target like the user's `y`."""
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    return next(task for task in TASKS if task.name == name and task.takes(y)).of(y)


def task_of_model(model: Any, X: Any) -> Supervised:
    """That of any fitted classifier or regressor, going by what it predicts for the rows X."""
    predicted = model.predict(X)
    if np.prod(np.shape(predicted)[1:]) > 1:
        return task_of(predicted)
    return (
        task_of(model.classes_)
        if hasattr(model, "classes_")
        else Regression.of(np.ravel(predicted))
    )


def task_of_program(program: Program, classes: np.ndarray | None = None) -> Task:
    """That of an estimator which holds `program`, and has these `classes_` if it has any."""
    kind = next(task for task in TASKS if isinstance(program.decision, task.last_ops))
    return kind.of_fitted(program.decision, classes)
