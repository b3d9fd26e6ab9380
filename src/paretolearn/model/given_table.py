"""A table's rows for the user's teacher, and unlabelled rows like them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from paretolearn.compact.distillation.classifier_teacher import predictions_by
from paretolearn.compact.distillation.given_rows import GivenRows
from paretolearn.data.dataset import Schema
from paretolearn.data.encoding.codings import Coding
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.frames import are_texts, table_like
from paretolearn.data.table import Table
from paretolearn.data.text.vocabulary import texts_of
from paretolearn.model.leakage import row_digests
from paretolearn.program.tokens import normalised
from paretolearn.runtime.frames import as_pandas


def unlabelled_table(rows: Any, table: Table, schema: Schema) -> Table | None:
    """`rows` with the columns of `table`, or None if there are none."""
    if np.shape(rows.X if isinstance(rows, Table) else rows)[:1] == (0,):
        return None
    try:
        return table_like(rows, schema, table.feature_names)
    except ValueError as error:
        raise ValueError(f"`unlabelled` must hold rows like those of X. {error}") from None


def without_held_out(unlabelled: Table, held_out: Table) -> Table:
    """Texts that differ only in case or punctuation are copies too."""
    is_copy = np.isin(row_digests(_normalised(unlabelled)), row_digests(_normalised(held_out)))
    notices = [f"In the unlabelled file: {notice}" for notice in unlabelled.notices]
    if is_copy.any():
        notices.append(
            f"{is_copy.sum():,} of the {len(is_copy):,} unlabelled rows are left out, as copies of "
            "held-out ones."
        )
    return replace(unlabelled.take(~is_copy), notices=notices)


def _normalised(table: Table) -> Table:
    names = [column.name for column in table.columns if column.is_free_text]
    texts = {name: texts_of(table.X[name]) for name in names}
    return replace(table, X=table.X.assign(**texts)) if texts else table


def located(given: GivenRows, table: Table, more: Table | None, encoder: Encoder) -> GivenRows:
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
    return GivenRows(X, unlabelled, np.array(places, int), finders)


def imitated_target(frozen: Any, X: Any) -> np.ndarray:
    """The classes or labels that a frozen teacher predicts."""
    said, classes = predictions_by(frozen.estimator, X.X if isinstance(X, Table) else X)
    return said.predicted if classes is None else classes[said.predicted]


def joined_tables(tables: list[Table]) -> Table:
    parts = [table.X for table in tables]
    is_sparse = tables[0].is_sparse
    X = sparse.vstack(parts, format="csr") if is_sparse else pd.concat(parts, ignore_index=True)
    return replace(tables[0], X=X)


def _terms_in(coding: Coding, texts: list[str]) -> sparse.csr_array:
    return coding.finder.presence([normalised(text) for text in texts])
