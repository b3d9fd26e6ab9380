"""A table's front in bytes, whose models keep only the columns, categories and terms they read."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from paretolearn.compact.distillation.given_rows import GivenRows
from paretolearn.compact.estimator import CompactEstimator
from paretolearn.data.dataset import Dataset, Schema
from paretolearn.data.encoding.codings import Coding
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.frames import are_texts, table_like
from paretolearn.data.kinds.spelling import as_text, canonical
from paretolearn.data.table import Table
from paretolearn.estimators.points import Points
from paretolearn.estimators.splits import declared_ties
from paretolearn.estimators.table_inputs import TableInputs, directions_by_column
from paretolearn.evaluation.ties import Ties, shared_groups, shared_times
from paretolearn.pareto.front import Front
from paretolearn.program.lowering import uncompiled
from paretolearn.program.ops import Centre, Terms
from paretolearn.program.tokens import normalised
from paretolearn.runtime.frames import as_pandas


@dataclass(frozen=True, eq=False)
class CompactPoints(Points):
    """Each point reads its own few outputs of the encoder, unscaled, and pays for them.

    Attributes
    ----------
    sources : ndarray of shape (n_outputs,)
        The encoder's `sources_`.
    indexed : bool
        Whether the search got each column of categories as one index. A sparse table has none.
    """

    search: CompactEstimator
    sources: np.ndarray
    indexed: bool = False

    reads_text: ClassVar[bool] = True

    @classmethod
    def fitted_to(
        cls, search: Any, table: Table, schema: Schema, y: Any, **metadata: Any
    ) -> tuple[Self, Any, Any]:
        """A compact model folds its scaling into its weights, and fills in missing values itself.

        `metadata` also holds the rows and groups as the user gave them.
        """
        given, more = metadata.pop("given"), None
        if given.unlabelled is not None:
            more = _unlabelled_table(given.unlabelled, table, schema)
        groups = metadata.pop("given_groups")
        if more:
            ties = _ties_of(given.X, given.unlabelled, table, more, groups, search.cv)
            given = replace(given, ties=ties)
        as_cells = Encoder(None, as_cells=True)
        cells = as_cells.fit_transform(table, unlabelled=more)
        if more and more is not given.unlabelled:  # a file's reader has said them
            as_cells.notices_ += [f"In the unlabelled rows: {notice}" for notice in more.notices]
        encoder = as_cells.with_categories_as("one_hot")
        search._fit(
            cells,
            y,
            **metadata,
            inputs=TableInputs.of(encoder, schema, not table.is_sparse),
            unlabelled=more and as_cells.transform(more),
            given=_located(given, table, more, encoder),
        )
        return cls(search, encoder.sources_, not table.is_sparse), encoder, cells

    @staticmethod
    def monotone_columns(search: Any, schema: Schema) -> list[str]:
        directions = directions_by_column(search.monotonic_cst, schema)
        return [name for name, direction in directions.items() if direction]

    def encoded(self, encoder: Encoder, table: Table) -> Any:
        return (encoder.with_categories_as("index") if self.indexed else encoder).transform(table)

    @property
    def front(self) -> Front:
        masks = np.zeros((len(self.search.models_), self.sources[-1] + 1), dtype=bool)
        for mask, model in zip(masks, self.search.models_, strict=True):
            mask[self.sources[model.inputs]] = True
        return replace(self.search.front_, solutions=masks)

    def support(self, point: int) -> np.ndarray:
        return self.search.front_.solutions[point]

    def classifier(self, point: int) -> tuple[CompactEstimator, np.ndarray]:
        support = self.support(point)
        return taking(self.search.pick(index=point), support), support

    def effects(self, point: int) -> np.ndarray | None:
        program = uncompiled(self.search.models_[point])
        n_terms = sum(reader.width for reader in program.readers if isinstance(reader, Terms))
        typical = np.zeros((1, program.width))
        for step in program.steps:
            if isinstance(step, Centre):
                typical[0, step.positions] = step.centres
        alone = sparse.eye_array(n_terms, program.width, k=program.width - n_terms, format="csr")
        beside = sparse.csr_array(np.ones((n_terms, 1))) @ sparse.csr_array(typical)
        gains = program.decision.scale * (program.scores(alone + beside) - program.scores(typical))
        return self.search._task.leads(gains)  # type: ignore[attr-defined]

    def trimmed(self, encoder: Encoder) -> tuple[Self, Encoder]:
        """Unread categories go too, but each column that is not text keeps at least one output."""
        kept, sources = self.search.front_.solutions.any(axis=0), encoder.sources_
        plain = sources[: len(kept) - encoder.n_terms_]
        kept[np.searchsorted(sources, np.setdiff1d(plain, sources[kept]))] = True
        encoder = encoder.only(kept)
        return replace(self, search=taking(self.search, kept), sources=encoder.sources_), encoder

    def refitted(
        self, encoder: Encoder, schema: Schema, X: Any, y: np.ndarray, **metadata: Any
    ) -> Self:
        inputs = TableInputs.of(encoder, schema, self.indexed)
        given = metadata["given"]
        metadata["given"] = _located(given, given.X, given.unlabelled, encoder)
        metadata["unlabelled"] = given.unlabelled and self.encoded(encoder, given.unlabelled)
        return replace(self, search=copy(self.search)._refit(X, y, **metadata, inputs=inputs))


def taking(search: CompactEstimator, kept: np.ndarray) -> CompactEstimator:
    """A copy for rows of just the `kept` columns, among which are all that it reads."""
    search, positions = copy(search), np.cumsum(kept) - 1
    search.models_ = [replace(model, inputs=positions[model.inputs]) for model in search.models_]
    search.front_ = replace(search.front_, solutions=search.front_.solutions[:, kept])
    search.n_features_in_ = int(kept.sum())
    search.__dict__.pop("_trained", None)  # which counts the features as they were
    search._select(search.point_index_)
    return search


def _unlabelled_table(rows: Any, table: Table, schema: Schema) -> Table | None:
    """`rows` with the columns of `table`, or None if there are none."""
    if np.shape(rows.X if isinstance(rows, Table) else rows)[:1] == (0,):
        return None
    try:
        return table_like(rows, schema, table.feature_names)
    except ValueError as error:
        raise ValueError(f"`unlabelled` must hold rows like those of X. {error}") from None


def _ties_of(X: Any, unlabelled: Any, table: Table, more: Table, groups: Any, cv: Any) -> Ties:
    """For the rows `X` and `unlabelled` of a fit, which were read as `table` and `more`."""
    if isinstance(X, Dataset) and X.group_names is not None and not isinstance(unlabelled, Table):
        name = next(column.name for column in X.schema.columns if column.kind == "groups")
        if name in getattr(frame := as_pandas(unlabelled), "columns", ()):
            cells = as_text(frame[name]).map(canonical, na_action="ignore")
            more = replace(more, group_names=cells.to_numpy(object))
    declared = declared_ties(table, more)
    own, other = (rows.X if isinstance(rows, Table) else rows for rows in (X, unlabelled))
    return Ties(
        declared.groups or shared_groups(own, other, groups),
        declared.times or shared_times(table.X, more.X, cv),
    )


def _located(given: GivenRows, table: Table, more: Table | None, encoder: Encoder) -> GivenRows:
    """`given`, which was read as `table` and `more`, with the columns that `encoder` reads."""
    X, unlabelled = given.X, given.unlabelled
    if are_texts(X):
        names, unlabelled = table.feature_names, more and more.X
    elif isinstance(frame := as_pandas(X), pd.DataFrame):
        names = [str(name) for name in frame.columns]
    else:
        names = [] if isinstance(X, Table) else [f"x{i}" for i in range(np.shape(X)[1])]
    if not set(names).issuperset(encoder.columns_):  # a file's table, or nested columns
        X, unlabelled, names = table.X, more and more.X, table.feature_names
    place_of = {name: place for place, name in enumerate(names)}
    texts = [coding for coding in encoder.codings_ if coding.kind == "text"]
    places = [
        place_of[coding.column]
        for coding in encoder.codings_[: len(encoder.codings_) - len(texts)]
        for _ in range(1 if coding.kind == "one_hot" and not table.is_sparse else coding.width)
    ]
    finders = {place_of[coding.column]: partial(_terms_in, coding) for coding in texts}
    return GivenRows(X, unlabelled, np.array(places, int), finders, given.ties)


def _terms_in(coding: Coding, texts: list[str]) -> sparse.csr_array:
    return coding.finder.presence([normalised(text) for text in texts])
