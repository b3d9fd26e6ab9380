"""The folds of a search, and any code's out-of-fold margins, computed once for each column."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from paretolearn.codes.decoders.learned import Truth, truth_of
from paretolearn.codes.learners.training import TrainingSet, out_of_fold_margins
from paretolearn.codes.matrices import column_keys, distinct_columns
from paretolearn.codes.ternary.budget import Budget
from paretolearn.runtime.memo import Memo
from paretolearn.runtime.workers import Workers
from paretolearn.search.driver import Driver
from paretolearn.validation.splitting import Fold, folds_of

Result = TypeVar("Result")


class Folds:
    """One of the training set's splits into folds, and the margins that it has given so far."""

    def __init__(self, learners: Workers[TrainingSet], split: int, driver: Driver) -> None:
        self.split = split
        self.truth = truth_of(learners.shared, split)
        self.known: Memo[np.ndarray] = driver.memo(f"margins{split}")
        self.threads = driver.workers(self.truth, local=True)
        self._learners = learners

    def margins(self, code: np.ndarray) -> np.ndarray:
        """The (rows x columns) out-of-fold margins."""
        columns, compute = code.T, partial(out_of_fold_margins, split=self.split)
        found = self.known.fetch(
            column_keys(columns),
            lambda new: self._learners.map(compute, list(columns[new]), "Fitting folds"),
        )
        return np.array(found).T

    def map(
        self,
        function: Callable[[np.ndarray, np.ndarray, Truth], Result],
        codes: Sequence[np.ndarray],
        phase: str,
    ) -> Iterator[Result]:
        """``function(code, margins, truth)`` for each code."""
        if not codes:
            return iter(())
        self.margins(distinct_columns(np.hstack(codes)))  # one batch keeps all workers busy
        tasks = [(code, self.margins(code)) for code in codes]
        return self.threads.map(lambda truth, task: function(task[0], task[1], truth), tasks, phase)


def splits_of(
    data: TrainingSet, cv: Any, groups: Any, budget: Budget, driver: Driver
) -> list[tuple[Fold, ...]]:
    """The folds to search on and, where we choose them, new ones to validate the result on.

    A search fits the luck of its own folds, above all with unstable learners such as trees.
    """
    n_rounds = budget.n_validation_rounds if isinstance(cv, Integral) else 0
    seeds = [driver.seed ^ round_number for round_number in range(1 + n_rounds)]
    searched, *rounds = (folds_of(cv, data.X, data.y, groups, seed) for seed in seeds)
    driver.depend_on("cv", searched)
    splits = [searched, tuple(chain(*rounds))] if rounds else [searched]
    if budget.n_rows == len(data.y):
        return splits
    rows = data.sample_rows(budget.n_rows, driver.seed)
    driver.notes.append(
        f"The search, the decoders and the validated errors used a sample of {len(rows):,} "
        f"rows. The final learners were fitted on all {len(data.y):,}."
    )
    return [_restricted(folds, rows) for folds in splits]


def _restricted(folds: tuple[Fold, ...], rows: np.ndarray) -> tuple[Fold, ...]:
    sampled = [(np.intersect1d(train, rows), np.intersect1d(test, rows)) for train, test in folds]
    return tuple((train, test) for train, test in sampled if len(test)) or folds
