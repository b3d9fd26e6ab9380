"""What the user's classifier is given: the table as it is, or as much of it as it can take."""

import warnings
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from paretolearn.data.encoding.encoder import Encoder, ScalingMethod
from paretolearn.data.table import Table, frame_of
from paretolearn.features.learners import fitted_on, learner_for
from paretolearn.features.pareto.selector import ParetoSelector
from paretolearn.validation.splitting import sample_rows

_ROWS_FOR_A_TRIAL = 100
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


def encoder_for(search: Any, scaling: ScalingMethod) -> Encoder:
    learner = search if getattr(search, "estimator", None) is None else search.estimator
    has_tags = hasattr(learner, "__sklearn_tags__")
    return Encoder(scaling, dense=has_tags and not get_tags(learner).input_tags.sparse)


def inputs_for(
    selector: Any, table: Table, y: np.ndarray, scaling: ScalingMethod
) -> tuple[Encoder | RawColumns, Any]:
    """The way from the table to what a selector's classifier takes, and the rows in that form."""
    # The papers' selectors take only numbers, with no missing values.
    estimator = selector.estimator if isinstance(selector, ParetoSelector) else None
    if estimator is not None and not table.is_sparse:
        raw = RawColumns([c.name for c in table.columns if c.is_usable or c.is_free_text])
        if _takes_as_it_is(estimator, rows := raw.transform(table), y):
            return raw, rows
    encoder = encoder_for(selector, scaling)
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
    """A plain classifier is served by scaled numbers. A pipeline's tags do not say, so it tries."""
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
