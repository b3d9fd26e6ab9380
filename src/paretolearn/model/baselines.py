"""What a user would get without a search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neural_network import MLPClassifier

from paretolearn.codes.base import default_learner
from paretolearn.data.dataset import Dataset
from paretolearn.features.pareto.selector import ParetoSelector
from paretolearn.model import selection
from paretolearn.model.run import GUESSING
from paretolearn.model.table import TableClassifier
from paretolearn.multilabel.mlknn import MLkNN
from paretolearn.pareto.costs import LEARNERS
from paretolearn.pareto.front import cost_of
from paretolearn.runtime.seeding import seeded_clone
from paretolearn.validation.splitting import sample_rows

MOST_CLASSES_FOR_ONE_VS_ONE = 100
# A baseline reads every value once for each class; this many take a minute or two.
MOST_VALUES_READ = 5e8
# An SVM's time grows with the square of its rows.
MOST_ROWS_FOR_KERNELS = 20_000

_WORTH_STARTING_WORKERS = 1e7
_BYTES_PER_NUMBER = 4


@dataclass(frozen=True)
class Baseline:
    """A classifier, the rows that it learns from, and how to tell its size once it has."""

    classifier: Any
    train: Dataset
    size_of: Callable[[TableClassifier], float | None]

    @classmethod
    def guessing(cls, train: Dataset) -> Self:
        """The commonest class, or the labels that most rows have."""
        return cls(DummyClassifier(), train, lambda _: 0)

    def fitted(self, seed: int) -> TableClassifier:
        classifier = seeded_clone(self.classifier, seed, b"baseline")
        return TableClassifier(classifier, text=True).fit(self.train, self.train.y)


def baselines_for(
    model: TableClassifier, train: Dataset, seed: int, n_jobs: int | None
) -> tuple[dict[str, Baseline], list[str]]:
    """The baselines in the unit of the model's cost, and a notice of each bound that applies."""
    cost = cost_of(model.front_) if hasattr(model, "front_") else LEARNERS
    guessing = {GUESSING: Baseline.guessing(train)}
    if cost.is_for_columns:
        return {"all features": _on_all_columns(model, train, seed)} | guessing, []

    n_targets = train.y.shape[1] if train.is_multilabel else len(np.unique(train.y))
    some = model.encoder_.transform(train.take(sample_rows(len(train.y), 100, seed)))
    n_values_read = n_targets * len(train.y) * some.size / some.shape[0]
    most_rows = int(len(train.y) * MOST_VALUES_READ / max(n_values_read, 1))
    notices = []
    if cost.is_for_programs:
        rivals = _measured_in_bytes(train.is_multilabel, model.encoder_.is_sparse_)
    else:
        learner = model.search_.estimator
        learner = default_learner(len(train.y)) if learner is None else learner
        rivals = _of_a_learner(learner, n_jobs if n_values_read > _WORTH_STARTING_WORKERS else 1)
        if hasattr(learner, "kernel"):
            most_rows = min(most_rows, MOST_ROWS_FOR_KERNELS)
        if n_targets > MOST_CLASSES_FOR_ONE_VS_ONE:
            del rivals["one-vs-one"]
            n_pairs = n_targets * (n_targets - 1) // 2
            notices.append(f"The one-vs-one baseline is left out: it needs {n_pairs:,} learners.")
    rows = sample_rows(len(train.y), most_rows, seed)
    if not train.is_multilabel:
        rows = np.union1d(rows, np.unique(train.y, return_index=True)[1])
    if len(rows) < len(train.y):
        rivals = {f"{name} on {len(rows):,} rows": rival for name, rival in rivals.items()}
        notices.append(
            f"To bound their time, the baselines learned from {len(rows):,} of the "
            f"{len(train.y):,} training rows. With all of them, they may do better."
        )
        train = train.take(rows)
    named = {name: Baseline(rival, train, size_of) for name, (rival, size_of) in rivals.items()}
    return named | guessing, notices


def _of_a_learner(learner: Any, n_jobs: int | None) -> dict[str, tuple[Any, Any]]:
    def n_learners(model: TableClassifier) -> int:
        return len(model.classifier_.estimators_)

    own_form = clone(learner)
    if getattr(learner, "solver", None) == "liblinear":  # which takes two classes only
        own_form.set_params(solver="lbfgs", max_iter=1000)
    return {
        "one-vs-rest": (OneVsRestClassifier(learner, n_jobs=n_jobs), n_learners),
        "one-vs-one": (OneVsOneClassifier(learner, n_jobs=n_jobs), n_learners),
        "the learner's multi-class form": (own_form, lambda _: None),
    }


def _on_all_columns(model: TableClassifier, train: Dataset, seed: int) -> Baseline:
    search, learner = model.search_, selection.learner_of(model.search_, train.y)
    is_plain_mlknn = type(learner) is MLkNN and not getattr(search, "scoring", None)
    if isinstance(search, ParetoSelector) and (search.prices is not None or not is_plain_mlknn):
        # Made to keep everything, so that it has a price, and missing values and thresholds as the
        # points do.
        unbounded = dict.fromkeys(["max_features", "never_keep", "checkpoint_dir", "max_time"])
        keeper = clone(search).set_params(**unbounded, always_keep=model.encoder_.columns_)
        return Baseline(keeper, train, lambda fitted: fitted.front_.sizes[0].item())
    if type(learner) is MLkNN:
        train = train.take(sample_rows(len(train.y), selection.MOST_REMEMBERED_ROWS, seed))
    return Baseline(learner, train, lambda fitted: len(fitted.required_columns_))


def _measured_in_bytes(is_multilabel: bool, is_sparse: bool) -> dict[str, tuple[Any, Any]]:
    linear = LogisticRegression(max_iter=300)
    if is_multilabel or is_sparse:
        linear = OneVsRestClassifier(
            LogisticRegression(C=10 if is_sparse else 1, solver="liblinear")
        )
    rivals = {"logistic regression": (linear, _weights_in_bytes)}
    if not is_sparse:  # it would have a hundred weights for each of very many columns
        network = MLPClassifier(solver="lbfgs", alpha=1.0, max_iter=300)
        rivals["a network of 100 units"] = network, _weights_in_bytes
    return rivals


def _weights_in_bytes(model: TableClassifier) -> int:
    """In single precision, and with nothing for scaling or a vocabulary."""
    parts = getattr(model.classifier_, "estimators_", [model.classifier_])
    arrays = [getattr(part, name, []) for part in parts for name in ("coef_", "intercept_")]
    arrays += [a for part in parts for n in ("coefs_", "intercepts_") for a in getattr(part, n, [])]
    return _BYTES_PER_NUMBER * sum(map(np.size, arrays))
