"""A selector's points, each with its classifier, counted in the user's own columns."""

import warnings
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from paretolearn.data.dataset import Schema
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.table import Table, frame_of
from paretolearn.estimators.learner_programs import (
    has_program,
    logits_of,
    plain_rows,
    program_of,
    task_of_classifier,
)
from paretolearn.estimators.points import Points, Redecided, encoder_for
from paretolearn.estimators.selected_learners import SelectedLearners, learner_of
from paretolearn.evaluation.promises import logit_to_exceed
from paretolearn.evaluation.splitting import sample_rows
from paretolearn.evaluation.summary import Summary
from paretolearn.explanation.explainer import Profile
from paretolearn.features.learners import fitted_on, learner_for
from paretolearn.features.pareto.columns import Columns
from paretolearn.features.pareto.selector import ParetoSelector
from paretolearn.features.pareto.shopping import NamedBill, ShoppingList, shopping_list
from paretolearn.multilabel.mlknn import MLkNN
from paretolearn.pareto.front import Front, choose, front_order, take
from paretolearn.program.ops import Labels
from paretolearn.program.program import Program

# ML-kNN's time grows with the square of its rows.
MOST_REMEMBERED_ROWS = 20_000

_ROWS_FOR_A_TRIAL, _ROWS_FOR_PROFILES = 100, 2000
_ROWS_OF_EACH_CLASS = 10


@dataclass(frozen=True)
class RawColumns:
    """In the place of an `Encoder`, for a classifier that takes the DataFrame."""

    columns_: list[str]
    notices_: list[str] = field(default_factory=list)
    is_sparse_: ClassVar[bool] = False
    n_terms_: ClassVar[int] = 0

    @property
    def sources_(self) -> np.ndarray:
        return np.arange(len(self.columns_))

    def transform(self, X: Table) -> pd.DataFrame:
        position_of = {name: position for position, name in enumerate(X.feature_names)}
        return frame_of((X.series(position_of[name]) for name in self.columns_), X.X.shape[0])

    def only(self, support: np.ndarray) -> Self:
        return replace(self, columns_=[*compress(self.columns_, support)])


@dataclass(frozen=True, eq=False)
class SelectedPoints(Points):
    """A selector's front over the user's columns.

    SPAR and the wrapper choose among encoded columns, so their points that only add a category of
    a column in use are left out.

    Attributes
    ----------
    columns_front : Front
    search_points : ndarray of shape (n_points,)
        Where each of its points is on the selector's own front.
    classifiers : dict
        By point. ML-kNN's are fitted when they are first wanted, and kept without their rows.
    memory : (X, y) or None
        For ML-kNN, its training rows, in the encoded columns that some point uses.
    thresholds : ndarray of shape (n_points, n_labels), or None
        The lowest probability at which each label is predicted, if that was tuned for `scoring`.
    summaries, profiles : list, or None
        For classifiers that have programs, what `decide` and `explain` need of each point.
    decided : Program or None
        After `decide`, the only point's program. `expected` then has what to expect of it.
    """

    columns_front: Front
    search_points: np.ndarray
    chosen: int
    classifiers: dict[int, Any]
    memory: tuple[Any, np.ndarray] | None
    thresholds: np.ndarray | None = None
    summaries: list[Summary] | None = None
    profiles: list[Profile] | None = None
    decided: Program | None = None
    expected: dict[str, Any] | None = None

    @classmethod
    def fitted_to(
        cls, search: Any, table: Table, schema: Schema, y: np.ndarray, **metadata: Any
    ) -> tuple[Self, Any, Any]:
        encoder, X = _inputs_for(search, table, y)
        thresholds = None
        if chooses_columns := isinstance(search, ParetoSelector):
            names = pd.Index([column.name for column in schema.columns])
            sources = names.get_indexer(encoder.columns_)[encoder.sources_]
            thresholds = search._fit(X, y, table=Columns([*names], sources), **metadata)
        else:
            search.fit(X, y, **metadata)
        front = search.front_
        masks = np.zeros((len(front), len(encoder.columns_)), dtype=bool)
        points, encoded = front.solutions.nonzero()
        masks[points, encoder.sources_[encoded]] = True
        sizes = front.sizes if chooses_columns else masks.sum(axis=1)
        objectives = np.column_stack([front.objectives[:, 0], sizes])
        kept = front_order(objectives, sizes)
        front = take(replace(front, objectives=objectives, solutions=masks, sizes=sizes), kept)
        chosen = choose(front, max_size=sizes[search.point_index_])
        thresholds = thresholds[kept] if thresholds is not None and thresholds.size else None
        points = cls(search, front, kept, chosen, {}, None, thresholds)
        points = points.refitted(encoder, schema, X, y, **metadata)
        if points.have_programs(encoder, schema):
            some = table.take(sample_rows(len(y), _ROWS_FOR_PROFILES, 0))
            profiles = [
                Profile.of(
                    points.program(point, encoder, schema),
                    plain_rows(encoder.only(points.support(point)), some),
                )
                for point in range(len(front))
            ]
            learners = SelectedLearners.of(search, X, y, metadata)
            summaries = learners.summaries(search, points._subsets)
            points = replace(points, profiles=profiles)._with_summaries(summaries, learners)
        return points, encoder, X

    @property
    def front(self) -> Front:
        return self.columns_front

    @property
    def default_point(self) -> int:
        return self.chosen

    def classifier(self, point: int) -> tuple[Any, np.ndarray]:
        classifier = self.classifiers[point] if self.memory is None else self._mlknn(point)
        if self.decided is not None:
            task = task_of_classifier(classifier)
            scores_of = partial(logits_of, classifier, task)
            classifier = Redecided(classifier, task, self.decided.decision, scores_of)
        elif self.thresholds is not None:
            classifier = Redecided.at_thresholds(classifier, self.thresholds[point])
        return classifier, self.support(point)

    @property
    def learner_name(self) -> str:
        learner = getattr(self.search, "estimator", None)
        return "ML-kNN" if learner is None else type(learner).__name__

    def have_programs(self, encoder: Any, schema: Schema) -> bool:
        """Every point's classifier is of one kind, so the last can answer for all."""
        if self.memory is not None:
            return False
        read = compress(encoder.columns_, self.front.solutions.any(axis=0))
        are_numbers = (schema.by_name[name].kind == "number" for name in read)
        takes_numbers = isinstance(encoder, Encoder) or all(are_numbers)
        return takes_numbers and has_program(self.classifiers[len(self.front) - 1])

    def program(self, point: int, encoder: Any, schema: Schema) -> Program:
        """It is made from the point's classifier when it is wanted, so none is stored twice."""
        if self.decided is None and point not in self._programs:
            program = program_of(self.classifiers[point], encoder.only(self.support(point)), schema)
            if self.thresholds is not None:
                cuts = np.array([*map(logit_to_exceed, self.thresholds[point])])
                program = replace(program, decision=Labels(thresholds=cuts))
            self._programs[point] = program
        return self.decided or self._programs[point]

    @cached_property
    def _programs(self) -> dict[int, Program]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_programs"}

    @property
    def _subsets(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.support(point)) for point in range(len(self.front))]

    def _with_summaries(self, summaries: list[Summary], learners: SelectedLearners) -> Self:
        stored = map(learners.with_stored, summaries, self.classifiers.values(), self._subsets)
        return replace(self, summaries=[*stored])

    def shopping_list(self, point: int, names: list[str]) -> ShoppingList:
        bills, substitutes = self.bills, getattr(self.search, "_substitutes", {})
        return shopping_list(self.front, point, names, bills, substitutes)

    @property
    def bills(self) -> list[NamedBill]:
        return getattr(self.search, "_bills", [])

    def _mlknn(self, point: int) -> MLkNN:
        X, y = self._remembered(self.support(point))
        if point not in self.classifiers:
            self.classifiers[point] = learner_of(self.search, y).fit(X, y)
            del self.classifiers[point]._X
        classifier = copy(self.classifiers[point])
        classifier._X = X
        return classifier

    def only(self, point: int) -> Self:
        self.classifier(point)
        return type(self)(
            self.search.pick(index=int(self.search_points[point])),
            take(self.front, [point]),
            np.arange(1),
            0,
            {0: self.classifiers[point]},
            self.memory and self._remembered(self.support(point)),
            None if self.thresholds is None else self.thresholds[[point]],
            self.summaries and [self.summaries[point]],
            self.profiles and [self.profiles[point]],
            self.decided,
            self.expected,
        )

    def refitted(
        self, encoder: Any, schema: Schema, X: Any, y: np.ndarray, **metadata: Any
    ) -> Self:
        if type(learner_of(self.search, y)) is MLkNN:
            rows = sample_rows(len(y), MOST_REMEMBERED_ROWS, self.search.seed_)
            if len(rows) < len(y):
                self.search.notes_.append(
                    f"ML-kNN keeps {len(rows):,} of {len(y):,} training rows."
                )
            used = np.flatnonzero(self.search.front_.solutions.any(axis=0))
            return replace(self, classifiers={}, memory=(X[rows][:, used], y[rows]))
        learners = SelectedLearners.of(self.search, X, y, metadata)
        classifiers = dict(enumerate(learners.classifiers(self.search, self._subsets)))
        points = replace(self, classifiers=classifiers)
        return points._with_summaries(self.summaries, learners) if self.summaries else points

    def support(self, point: int) -> np.ndarray:
        return self.search.front_.solutions[self.search_points[point]]

    def _remembered(self, support: np.ndarray) -> tuple[Any, np.ndarray]:
        X, y = self.memory  # type: ignore[misc]
        return X[:, np.flatnonzero(support[self.search.front_.solutions.any(axis=0)])], y


class SelectedPrograms:
    """A selector's points, under the names by which `explain` and `decide` know a compact fit's."""

    def __init__(self, points: SelectedPoints, encoder: Any, schema: Schema, point: int) -> None:
        self._program = partial(points.program, encoder=encoder, schema=schema)
        unknown = [None] * len(points.front)  # in a model that was stored without them
        self._summaries, self._profiles = points.summaries or unknown, points.profiles or unknown
        self.model_ = self[point]

    def __getitem__(self, point: int) -> Program:
        return self._program(point)

    @property
    def models_(self) -> Self:
        return self


def _inputs_for(selector: Any, table: Table, y: np.ndarray) -> tuple[Encoder | RawColumns, Any]:
    """The encoder that suits a selector's classifier, and the encoded rows."""
    # The papers' selectors take only numbers, with no missing values.
    estimator = selector.estimator if isinstance(selector, ParetoSelector) else None
    if estimator is not None and not table.is_sparse:
        raw = RawColumns([c.name for c in table.columns if c.is_usable or c.is_free_text])
        if _takes_as_it_is(estimator, rows := raw.transform(table), y):
            return raw, rows
    encoder = encoder_for(selector, y)
    rows = encoder.fit_transform(table)
    if (
        estimator is not None
        and not encoder.is_sparse_
        and get_tags(estimator).input_tags.allow_nan
    ):
        have_missing = table.X[encoder.columns_].isna().any().to_numpy()[encoder.sources_]
        if have_missing.any():
            encoder.fill_[have_missing] = np.nan
            rows = encoder.transform(table)
    return encoder, rows


def _takes_as_it_is(estimator: Any, rows: pd.DataFrame, y: np.ndarray) -> bool:
    """Whether it should get the DataFrame. A pipeline's tags do not say, so that is tried out."""
    parts = [estimator, *estimator.get_params().values()]
    if any(isinstance(part, ColumnTransformer) or _lists_categories(part) for part in parts):
        return True
    tags = get_tags(estimator).input_tags
    if not (tags.categorical or tags.string or any(isinstance(part, Pipeline) for part in parts)):
        return False
    some = [sample_rows(len(y), _ROWS_FOR_A_TRIAL, 0), rows.isna().to_numpy().argmax(axis=0)]
    if y.ndim == 1:
        some.append(np.flatnonzero(pd.Series(y).groupby(y).cumcount() < _ROWS_OF_EACH_CLASS))
    learner, everything = learner_for(estimator, y, 0), np.arange(rows.shape[1])
    try:
        with warnings.catch_warnings(action="ignore"):
            fitted_on(learner, rows, y, None, everything, np.unique(np.concatenate(some)))
    except (ValueError, TypeError):
        return False
    return True


def _lists_categories(part: Any) -> bool:
    return not isinstance(getattr(part, "categorical_features", None), str | None)
