"""The usual models that a front is compared with: what a user would get without a search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import clone
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from paretolearn.codes.base import default_learner
from paretolearn.codes.ternary.classifier import ParetoCodeClassifier
from paretolearn.compact.convolutions.signals import LONG_WINDOW
from paretolearn.compact.distillation.recipe import Recipe
from paretolearn.compact.distillation.sentence_encoder import SentenceEncoder
from paretolearn.compact.distillation.text import recipe_for
from paretolearn.compact.fitting import splits_of
from paretolearn.data.dataset import Dataset
from paretolearn.data.signals.windows import WindowSet
from paretolearn.data.table import Table
from paretolearn.estimators import leakage, selection
from paretolearn.estimators.catalogue import ESTIMATORS
from paretolearn.estimators.compact import CompactClassifier
from paretolearn.estimators.points import Redecided
from paretolearn.estimators.regressors import CompactRegressor
from paretolearn.estimators.run import GUESSING
from paretolearn.estimators.table import TableClassifier, TableEstimator
from paretolearn.estimators.table_inputs import TableInputs
from paretolearn.evaluation.scoring import Scorer
from paretolearn.evaluation.splitting import Fold, folds_of, sample_rows
from paretolearn.evaluation.tuning import is_worth_tuning, tuned_decision
from paretolearn.features.pareto.selector import N_FOLDS, ParetoSelector
from paretolearn.multilabel.mlknn import MLkNN
from paretolearn.pareto.costs import LEARNERS
from paretolearn.pareto.front import cost_of
from paretolearn.runtime.seeding import seeded_clone
from paretolearn.search.driver import Driver
from paretolearn.tasks.predictions import joined

MOST_CLASSES_FOR_ONE_VS_ONE = 100
# A baseline reads every value once for each class; this many take a minute or two.
MOST_VALUES_READ = 5e8
# An SVM's time grows with the square of its rows.
MOST_ROWS_FOR_KERNELS = 20_000

_WORTH_STARTING_WORKERS = 1e7
_BYTES_PER_NUMBER = 4
_C_FOR_UNIT_VECTORS = 30


@dataclass(frozen=True)
class Baseline:
    """An estimator, the rows that it learns from, and how to tell its size once it has.

    With `folds`, its decision is tuned on them for `scoring`.
    """

    classifier: Any
    train: Dataset
    size_of: Callable[[Any], float | None]
    scoring: Any = None
    folds: tuple[Fold, ...] = ()
    needs_encoding: bool = True

    @classmethod
    def guessing(cls, train: Dataset) -> Self:
        return cls(train.task.guessing(), train, lambda _: 0)

    def fitted(self, seed: int) -> Any:
        classifier = seeded_clone(self.classifier, seed, b"baseline")
        on_tables = ESTIMATORS[self.train.task.name].table
        model = on_tables(classifier) if self.needs_encoding else classifier
        return model.fit(self.train, self.train.y)

    def tuned(self, model: Any, seed: int) -> Any:
        """The `fitted` model with a decision tuned as those of the front are, for fairness."""
        if not self.folds:
            return model
        rows = self.train
        task: Any = rows.task
        said = [
            task.ask(replace(self, train=rows.take(train)).fitted(seed), rows.take(test))
            for train, test in self.folds
        ]
        y = task.encode(rows.y[np.concatenate([test for _, test in self.folds])])
        decision = tuned_decision(task.logits(joined(said)), Scorer(self.scoring, y, task))
        return Redecided(model, task, decision, task.logits)


def baselines_for(
    model: TableClassifier, train: Dataset, seed: int, n_jobs: int | None
) -> tuple[dict[str, Baseline], list[str]]:
    """The baselines in the unit of the model's cost, and a notice of each bound that applies."""
    cost = cost_of(model.front_) if hasattr(model, "front_") else LEARNERS
    scoring, folds = getattr(model.search_, "scoring", None), _folds_for_tuning(model, train)
    guessing = {GUESSING: replace(Baseline.guessing(train), scoring=scoring, folds=folds)}
    taught = _of_sentence_encoder(model, guessing[GUESSING])
    if cost.is_for_columns:
        return {"all features": _on_all_columns(model, train, seed)} | guessing, []

    task, n_targets = train.task, len(train.task.names)
    some = train.take(sample_rows(len(train.y), 100, seed))
    some = model.encoder_.transform(some) if isinstance(model, TableEstimator) else some.X
    n_values_read = max(n_targets, 1) * len(train.y) * some.size / some.shape[0]
    most_rows = int(len(train.y) * MOST_VALUES_READ / max(n_values_read, 1))
    notices = []
    if cost.is_for_programs:
        usual = task.baselines(task.encode(train.y), some.shape[1], sparse.issparse(some))
        rivals = {name: (rival, _size_in_bytes) for name, rival in usual.items()}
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
    one_of_each = [members.argmax() for members in task.subsets(task.encode(train.y)).values()]
    rows = np.union1d(rows, one_of_each)
    if len(rows) < len(train.y):
        rivals = {f"{name} on {len(rows):,} rows": rival for name, rival in rivals.items()}
        notices.append(
            f"To bound their time, the baselines learned from {len(rows):,} of the "
            f"{len(train.y):,} training rows. With all of them, they may do better."
        )
        train = train.take(rows)
        folds = tuple((_among(rows, fitted), _among(rows, scored)) for fitted, scored in folds)
    named = {
        name: Baseline(rival, train, size, scoring, folds) for name, (rival, size) in rivals.items()
    }
    return taught | named | guessing, notices


def _folds_for_tuning(model: TableClassifier, train: Dataset) -> tuple[Fold, ...]:
    """The search's own, if it tuned the decisions of its points."""
    search = model.search_
    has_thresholds = getattr(getattr(model, "_points", None), "thresholds", None) is not None
    tunes = has_thresholds or isinstance(
        search, CompactClassifier | CompactRegressor | ParetoCodeClassifier
    )
    if not (tunes and is_worth_tuning(search.scoring, train.task)):
        return ()
    groups = train.groups
    if groups is None and model.group_copies:
        groups = leakage.many_copies_in(train)
    y = train.task.strata(train.task.encode(train.y))
    if isinstance(search, CompactClassifier | CompactRegressor):
        recipe = Recipe()
        if isinstance(model, TableEstimator):
            recipe = recipe_for(TableInputs.of(model.encoder_, model.schema_, False))
        is_sound = isinstance(train, WindowSet) and train.windows.shape[2] > LONG_WINDOW
        return splits_of(search.cv, train.X, y, groups, search.seed_, recipe, is_sound)
    return folds_of(search.cv or N_FOLDS, train.X, y, groups, search.seed_)


def _among(rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isin(rows, wanted))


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


def _of_sentence_encoder(model: Any, like: Baseline) -> dict[str, Baseline]:
    """Logistic regression on the vectors of the search's teacher, if that is a sentence encoder."""
    encoder = getattr(model.search_, "teacher", None)
    if not (isinstance(encoder, SentenceEncoder) and model.teacher_):
        return {}

    def vectors_of(table: Table) -> np.ndarray:
        texts = table.X[[column.name for column in table.columns if column.is_free_text]]
        rows, driver = texts.astype(object).fillna("").to_numpy().tolist(), Driver(0)
        with driver.resources:
            return encoder.vectors_of([*map("\n".join, rows)], driver).astype(np.float32)

    pipeline = make_pipeline(
        FunctionTransformer(vectors_of),
        StandardScaler(with_std=False),
        Normalizer(),
        like.train.task.adapted(LogisticRegression(C=_C_FOR_UNIT_VECTORS, max_iter=300)),  # type: ignore[attr-defined]
    )
    own = replace(
        like, classifier=pipeline, size_of=lambda _: encoder.n_bytes, needs_encoding=False
    )
    return {"the teacher with logistic regression": own}


def _size_in_bytes(model: TableEstimator) -> int:
    """In single precision, and with nothing for scaling, a vocabulary or a tree's structure."""
    whole = model._selected[0]
    if hasattr(whole, "n_bytes_"):
        return whole.n_bytes_
    whole = getattr(whole, "regressor_", whole)
    parts = getattr(whole, "estimators_", [whole])
    arrays = [getattr(part, name, []) for part in parts for name in ("coef_", "intercept_")]
    arrays += [a for part in parts for n in ("coefs_", "intercepts_") for a in getattr(part, n, [])]
    rounds = (trees for part in parts for trees in getattr(part, "_predictors", []))
    # Two numbers for a split, and one for a leaf.
    n_in_trees = sum(3 * int(tree.get_n_leaf_nodes()) - 2 for trees in rounds for tree in trees)
    return _BYTES_PER_NUMBER * (sum(map(np.size, arrays)) + n_in_trees)
