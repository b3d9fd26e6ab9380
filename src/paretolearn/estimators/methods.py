"""The costs, methods and learners that `fit` and `compare` know by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from paretolearn.codes.dense.classifier import EvolvedCodeClassifier
from paretolearn.codes.fixed import CodeClassifier
from paretolearn.codes.ternary.classifier import ParetoCodeClassifier
from paretolearn.estimators.catalogue import ESTIMATORS
from paretolearn.features.pareto.selector import ParetoSelector
from paretolearn.features.spar.selector import SparSelector
from paretolearn.features.wrapper.selector import WrapperSelector
from paretolearn.multilabel.mlknn import MLkNN
from paretolearn.pareto.costs import CHOICES, Cost
from paretolearn.runtime.arguments import check_choice
from paretolearn.tasks import Task

Factory = Callable[[], Any]

CLASS_METHODS: dict[str, Factory] = {
    "pareto": ParetoCodeClassifier,
    "ibea-df": partial(EvolvedCodeClassifier, algorithm="ibea-df"),
    "ibea": partial(EvolvedCodeClassifier, algorithm="ibea"),
    "chc": partial(EvolvedCodeClassifier, algorithm="chc"),
    "nsga2": partial(EvolvedCodeClassifier, algorithm="nsga2"),
    "ova": partial(CodeClassifier, code="ova"),
}
LABEL_METHODS: dict[str, Factory] = {
    "pareto": ParetoSelector,
    "spar-r1": partial(SparSelector, loss="r1"),
    "spar-r2": partial(SparSelector, loss="r2"),
    "wmoead": WrapperSelector,
}
METHODS: dict[str, dict[str, Factory]] = {
    "columns": LABEL_METHODS,
    "code": CLASS_METHODS,
}
"""The methods that search for no program, by what their cost counts."""

LEARNERS: dict[str, Factory] = {
    "svm": partial(SVC, C=10),
    "logistic": partial(LogisticRegression, solver="liblinear"),
    "tree": partial(DecisionTreeClassifier, max_depth=3),
    "forest": partial(RandomForestClassifier, n_estimators=50),
    "boosting": HistGradientBoostingClassifier,
}
"""For an output code, in which each learner tells two sets of classes apart."""
CLASSIFIERS: dict[str, Factory] = LEARNERS | {
    "logistic": partial(LogisticRegression, max_iter=200),
    "tree": partial(DecisionTreeClassifier, min_samples_leaf=5),
    "mlknn": MLkNN,
}
"""For a selector, whose one classifier predicts the whole target."""


def chosen_cost(name: str | None, task: Task) -> Cost:
    name = name or task.learner_cost
    check_choice("`cost`", name, CHOICES)
    return CHOICES[name]


def make_method(
    name: str,
    *,
    task: Task,
    cost: str | None = None,
    learner: str | None = None,
    max_size: float | None = None,
    **settings: Any,
) -> BaseEstimator:
    """The method's estimator, with those of `settings` that it has a parameter for."""
    unit = chosen_cost(cost, task)
    if (unit.is_for_codes and task.learner_cost != unit.name) or not (
        unit.is_for_programs or task.names
    ):
        raise ValueError(f"`cost={cost}` is for classes, and this target holds {task.plural}.")
    methods = (
        {"pareto": ESTIMATORS[task.name].compact} if unit.is_for_programs else METHODS[unit.subject]
    )
    check_choice(f"The method for {cost or task.plural}", name, methods)
    search = methods[name]()
    known = search.get_params(deep=False)
    if "estimator" in known and unit.is_for_columns:
        learner = learner or task.selector_learner  # type: ignore[attr-defined]
    if learner is not None:
        if "estimator" not in known:
            chosen = f"`cost={unit.name}`" if unit.is_for_programs else f"`method={name}`"
            raise ValueError(f"{chosen} has a model of its own, and takes no `learner`.")
        learners = CLASSIFIERS if unit.is_for_columns else LEARNERS
        check_choice("The learner", learner, learners)
        search.set_params(estimator=learners[learner]())
    search.set_params(**{k: v for k, v in settings.items() if k in known and v is not None})
    if max_size is not None:
        if not hasattr(search, "_size_parameter"):
            raise ValueError(f"`method={name}` fits one model, and takes no `max_size`.")
        search.set_params(**{search._size_parameter: max_size})
    return search
