"""The whole model, from a raw table to the user's own classes or labels."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from paretolearn.compact.deciding import Decided
from paretolearn.compact.distillation.given_rows import GivenRows
from paretolearn.compact.estimator import CompactEstimator
from paretolearn.data.amounts import are_amounts
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.frames import table_like, table_of
from paretolearn.data.kinds.cells import Cells
from paretolearn.data.table import Table
from paretolearn.estimators import dates, leakage
from paretolearn.estimators.compact_points import CompactPoints
from paretolearn.estimators.estimator import EncodingClassifier, EncodingEstimator
from paretolearn.estimators.learner_programs import plain_rows
from paretolearn.estimators.points import Points
from paretolearn.estimators.selection import SelectedPoints, SelectedPrograms
from paretolearn.estimators.summaries import TableSummary
from paretolearn.estimators.terms import StrongestTerms
from paretolearn.evaluation import drift
from paretolearn.evaluation.fitting import group_argument, takes_weights
from paretolearn.evaluation.promises import Promise
from paretolearn.evaluation.scoring import scoring_on
from paretolearn.features.pareto.shopping import ShoppingList
from paretolearn.pareto.front import Front
from paretolearn.runtime.arguments import check_count
from paretolearn.runtime.frames import as_pandas
from paretolearn.search.checkpoint import OtherFitError
from paretolearn.search.estimator import SearchEstimator, pick_point


class TableEstimator(EncodingEstimator):
    """For raw tables, whatever is predicted."""

    _points: Points
    _strongest: StrongestTerms | None = None
    _leaned_on: Mapping[str, list[float]] = MappingProxyType({})

    def __init__(self, search: Any = None, *, text: Any = None, group_copies: bool = True) -> None:
        self.search = search
        self.text = text
        self.group_copies = group_copies

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        unlabelled: Any = None,
    ) -> Self:
        """Encode the rows, and search the front.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            Or a list or Series of texts.
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
            Classes; labels as 0 and 1; or a list of tags for each row, which become labels.
            Without it, the models learn to imitate the search's fitted `teacher`.
        sample_weight : array-like of shape (n_rows,), optional
        groups : array-like of shape (n_rows,), optional
            Rows of one group, such as a patient's, stay in one fold.
        unlabelled : like X, optional
            More rows without a target, for a `CompactClassifier` to learn from. If they have the
            column that `groups` came from, no fold learns from those of its held-out groups.
        """
        search, began = self._unfitted_search(), time.time()
        points = _points_for(search)
        target, labels = self._target_of(y, X)
        given, X = X, as_pandas(X)
        text = points.reads_text if self.text is None else self.text
        table, schema = table_of(X, text or ())
        check_consistent_length(table.X, target)
        task = self._task_for(target)
        schema = replace(schema, labels=labels or schema.labels, task=task.name)
        notes = leakage.in_training_rows(table, target, task, schema.labels)
        if table is not X and len(task.names) > 1:  # a file's reader has said it
            notes += _notes_on_amounts(Cells.of_series(pd.Series(task.classes_of(target))))
        metadata = _for_teachers(search, given, unlabelled, began=began, given_groups=groups)
        if groups is None and self.group_copies and _draws_its_own_folds(search):
            groups = leakage.many_copies_in(table)
            notes += ["Validation kept the copies of a row in one fold."] * (groups is not None)
        metadata |= _metadata(search, sample_weight=sample_weight, groups=groups)
        arguments = schema, None if y is None else target
        encodings = dates.encodings_to_try(
            table, target, task, points.monotone_columns(search, schema)
        )
        with scoring_on(search, None if table is X else given):
            for rows in encodings:
                try:
                    fitted, encoder, encoded = points.fitted_to(
                        search, rows, *arguments, **metadata
                    )
                    break
                except OtherFitError:  # the checkpoint may have been begun in another encoding
                    if rows is encodings[-1]:
                        raise
        self._take_over(fitted, encoder, encoded, target)
        self.schema_, self._notes = schema, [*rows.notices, *self.encoder_.notices_, *notes]
        self._keep_columns_of(X, table)
        self._select(self._points.default_point)
        self._leaned_on = dates.spans_of(table, self.encoder_)
        self._notes += dates.notices_of(dates.spans_of(table, self._selected[1]))
        return self

    def _keep_columns_of(self, X: Any, table: Table) -> None:
        """The count, the names and a summary of the columns of X, which was read as `table`."""
        self.n_features_in_ = len(
            table.columns if table is X else getattr(X, "columns", self.schema_.columns)
        )
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = X.columns.to_numpy(object)
        self._training_summary = TableSummary.of_table(table, self.encoder_.columns_)

    def strongest_terms(self, point: int | None = None, n: int = 5) -> dict[Any, list[str]]:
        """The words and word pieces that most strongly indicate each class or label.

        Only those that the point reads are listed. They are ranked by how typical they are of the
        class's training rows and, for a compact model, by how much they raise its score.

        Parameters
        ----------
        point : int, optional
            A row of ``front_.to_frame()``; by default the point that predicts.
        n : int, default=5
            The maximum number of terms for each class or label. At most 20 are kept.

        Returns
        -------
        dict
            By class, or by a label's name or else position. It is empty if the point reads no text.
            An ellipsis, as in ``"verif…"``, stands for the rest of a word.
        """
        check_is_fitted(self)
        check_count("n", n)
        point = self.point_index_ if point is None else pick_point(self.front_, point, None, None)
        if self._strongest is None:
            return {}
        written = self._strongest.written(self._points, point, self.encoder_, n)
        names = self.schema_.labels or self._strongest.targets.tolist()
        return dict(zip(names, written, strict=False))

    def shopping_list(self, index: int | None = None) -> ShoppingList:
        """The columns that a point uses, their prices, and what the next point would add.

        It needs a `search` that selects columns, such as `ParetoSelector`.

        Parameters
        ----------
        index : int, optional
            A row of ``front_.to_frame()``. By default the point that predicts.
        """
        check_is_fitted(self)
        if not isinstance(self._points, SelectedPoints):
            raise ValueError("Only a search for columns has a shopping list.")
        point = self.point_index_ if index is None else pick_point(self.front_, index, None, None)
        return self._points.shopping_list(point, self.encoder_.columns_)

    @property
    def search_(self) -> Any:
        return self._points.search

    @property
    def front_(self) -> Front:  # type: ignore[override]
        if (front := self._points.front) is None:
            raise AttributeError(f"{type(self.search_).__name__} searches no front.")
        return front

    @property
    def required_columns_(self) -> list[str]:
        return self._selected[1].columns_

    def _model_of(self, point: int) -> tuple[Any, Encoder]:
        classifier, support = self._points.classifier(point)
        return classifier, self.encoder_ if support is None else self.encoder_.only(support)

    def _encoded(self, X: Any) -> Any:
        table, encoder = self._as_summarised(X), self._selected[1]
        for notice in [] if table is X else table.notices:
            warnings.warn(notice, stacklevel=5)
        encoded = encoder.transform(table)
        drift.warn(dates.warnings_of(self._leaned_on, encoder, table))
        self._warn_of_drift(table)
        return encoded

    def _as_summarised(self, X: Any) -> Table:
        return table_like(X, self.schema_, self.required_columns_)

    def _reads(self, summary: drift.TrainingSummary) -> np.ndarray:
        return pd.Index(summary.names).isin(self.required_columns_)

    def _take_over(self, points: Points, encoder: Encoder, X: Any, y: np.ndarray) -> None:
        self._strongest = None
        if encoder.n_terms_:
            task = self._task_for(y)
            self._strongest = StrongestTerms.of(points, encoder, X, task.subsets(task.encode(y)))
        self._untrimmed = points, encoder  # further training counts features as the search did
        self._points, self.encoder_ = points.trimmed(encoder)

    def _keep_only(self, point: int) -> None:
        self._points, self.encoder_ = self._points.only(point).trimmed(self.encoder_)
        self._strongest = self._strongest and self._strongest.only(point)

    def _refit(
        self,
        tables: list[Table],
        y: np.ndarray,
        groups: Any = None,
        unlabelled: Table | None = None,
    ) -> None:
        """Train the same points, in the same encoding, on the rows of `tables`."""
        points, encoder = self._untrimmed
        X = _stacked([points.encoded(encoder, table) for table in tables])
        joined = replace(tables[0], X=_stacked([table.X for table in tables]))
        metadata = _metadata(self.search_, groups=groups)
        metadata |= _for_teachers(self.search_, joined, unlabelled)
        self._take_over(points.refitted(encoder, self.schema_, X, y, **metadata), encoder, X, y)
        self._training_summary = TableSummary.of_table(joined, self.encoder_.columns_)
        self._select(self.point_index_)

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle holds no word of the training texts that its points do not read."""
        return {key: value for key, value in super().__getstate__().items() if key != "_untrimmed"}

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags


class TableClassifier(EncodingClassifier, TableEstimator):
    """Classify the rows of a raw table: encode its columns, search a front, and predict.

    Numbers, categories, booleans, dates and missing values are taken as they come, and read as the
    command line reads a file. Identifiers are left out. All is learned from the training rows
    alone.

    Parameters
    ----------
    search : estimator, optional
        What to run on the encoded columns: by default `CompactClassifier`, for a front in bytes.
        A code classifier gives one in learners. A selector gives one in your own columns or their
        price, and its classifier is fitted too. Any other classifier is fitted once, with no front.
    text : bool, str or list of str, optional
        The columns to read as free text, or True for all that look like it. By default
        `CompactClassifier` uses all, and other searches only if there is nothing else.
    group_copies : bool, default=True
        If many rows are copies of others and `fit` gets no `groups`, keep the copies of a row in
        one fold. Otherwise a model would be validated on rows that it has seen.

    Attributes
    ----------
    front_ : Front
        The trade-off. If the search chose among columns, its `solutions` say which of
        `encoder_.columns_` each point reads.
    point_index_ : int
        The point that predicts.
    required_columns_ : list of str
        The columns that this point reads. New rows need no others.
    classes_ : ndarray
        The classes, or the positions of the labels.
    label_names_ : list of str
        The labels' names, if `y` was a DataFrame, lists of tags or from a file. Else it is empty.
    n_bytes_ : int
        The point's size with its encoding, if the search was for bytes.
    classifier_ : estimator
        The point's classifier, which takes encoded columns.
    search_ : estimator
        The fitted clone of `search`. Its `history_`, `n_generations_`, `n_evaluations_`, `seed_`
        and `stop_reason_` are also attributes here.
    notes_ : list of str
        What was assumed or left out, and what may bias a score.

    Examples
    --------
    >>> from paretolearn import ParetoSelector
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"noise": rng.random(90), "soil": rng.choice(["clay", "peat", None], 90)})
    >>> y = np.where(X["soil"] == "peat", "birch", "oak")
    >>> model = TableClassifier(ParetoSelector(n_generations=2, random_state=0)).fit(X, y)
    >>> small = model.pick(max_size=1)
    >>> small.required_columns_, small.predict(pd.DataFrame({"soil": ["peat"]})).tolist()
    (['soil'], ['birch'])
    """

    @property
    def _selection(self) -> SelectedPoints | None:
        points = getattr(self, "_points", None)
        return points if isinstance(points, SelectedPoints) else None

    @property
    def _has_programs(self) -> bool:
        if self._selection is None:
            return super()._has_programs
        return self._selection.have_programs(self.encoder_, self.schema_)

    @property
    def _compact(self) -> Any:
        if self._selection is None:
            return super()._compact
        if not self._has_programs:
            raise ValueError(
                f"These columns were selected for {self._selection.learner_name}, which cannot be "
                "explained or decide by a rule. Fit again with scikit-learn's logistic regression, "
                "tree, forest or histogram boosting as the `estimator`, with no step before it but "
                "a StandardScaler."
            )
        return SelectedPrograms(self._selection, self.encoder_, self.schema_, self.point_index_)

    def _program_rows(self, X: Any) -> Any:
        if self._selection is None:
            return super()._program_rows(X)
        self._rows_of(X)  # which checks them, and warns of what it finds
        return plain_rows(self._selected[1], self._as_summarised(X))

    def _decided(self, promise: Promise, point: int, limits: Any, move: bool = True) -> Decided:
        """A rule adds nothing to the price of columns."""
        return super()._decided(promise, point, {} if self._selection else limits, move)

    def _deciding(self, decided: Decided) -> Self:
        if self._selection is None:
            return super()._deciding(decided)
        picked: Any = self.pick(index=decided.point)
        expected = decided.expected.to_dict("tight")
        picked._points = replace(picked._points, decided=decided.program, expected=expected)
        picked._select(0)
        return picked

    def _expectations(self) -> dict[str, Any] | None:
        return self._selection.expected if self._selection else super()._expectations()


def _notes_on_amounts(classes: Cells) -> list[str]:
    if not are_amounts(classes):
        return []
    return [
        f"y looks like an amount, but its {len(classes.values):,} different values are taken as "
        "classes with no order, so a near miss is wholly wrong. TableRegressor predicts a number."
    ]


def _stacked(parts: list[Any]) -> Any:
    if isinstance(parts[0], pd.DataFrame):
        return pd.concat(parts, ignore_index=True)
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)


def _points_for(search: Any) -> type[Points]:
    if isinstance(search, CompactEstimator):
        return CompactPoints
    if hasattr(search, "get_support") and isinstance(search, SearchEstimator):
        return SelectedPoints
    if not hasattr(search, "predict"):
        raise ValueError(
            f"search must be one of our searches, or a classifier or regressor; got {search!r}."
        )
    return Points


def _for_teachers(search: Any, X: Any, unlabelled: Any, **more: Any) -> dict[str, Any]:
    if isinstance(search, CompactEstimator):
        return {"given": GivenRows(X, unlabelled), **more}
    if unlabelled is not None:
        raise ValueError(
            f"{type(search).__name__} has no teachers to label rows. Leave `unlabelled` out, or "
            "search with CompactClassifier."
        )
    return {}


def _draws_its_own_folds(search: Any) -> bool:
    cv = getattr(search, "cv", None)
    return has_fit_parameter(search, "groups") and (cv is None or isinstance(cv, Integral))


def _metadata(search: Any, sample_weight: Any = None, groups: Any = None) -> dict[str, Any]:
    """What `search.fit` is given. A method that validates nothing has no use for groups."""
    metadata = {}
    if sample_weight is not None:
        if not takes_weights(search):
            raise ValueError(f"{type(search).__name__} takes no sample_weight.")
        metadata["sample_weight"] = sample_weight
    if groups is not None and (name := group_argument(search)):
        metadata[name] = np.asarray(groups)
    return metadata
