"""Turn the user's columns into a matrix of numbers, as learned from the training rows."""

import warnings
from copy import copy
from dataclasses import asdict, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from paretolearn.data.encoding.codings import (
    MAX_DENSE_TERMS,
    Coding,
    as_date,
    as_indicators,
    as_one_number,
    as_terms,
)
from paretolearn.data.encoding.vocabulary import MOST_CHARACTERS_OF_A_TEXT, texts_of, weights_of
from paretolearn.data.table import Column, Table, compact_csr, counted, listed
from paretolearn.runtime.memory import require_memory

ScalingMethod = Literal["standard", "minmax"] | None

_LARGEST = 1e150  # its square, as in a variance, is still a number


class Encoder(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Encode, fill missing values and scale, with everything learned from the training rows alone.

    scikit-learn's transformers learn it, and it is kept as plain arrays and `Coding`s. Unlike a
    `ColumnTransformer`, those can be cut down to a point's outputs, exported, and stored for good.

    Parameters
    ----------
    scaling : {"standard", "minmax"} or None, default="standard"
        To zero mean and unit variance, to [0, 1], or not at all. Sparse data is never shifted:
        it is divided by its standard deviation, or by its largest absolute value.
        Without scaling, a term of a text is 1 or 0. With it, a term has its inverse document
        frequency over the root of the text's length. That is TF-IDF, but for a norm that does not
        change when other terms are dropped.
    one_per_column : bool, default=False
        Give exactly one number for every column, identifiers included.
    dense : bool, default=False
        Never give a sparse matrix. A text then has only its commonest thousand terms.
    as_cells : bool, default=False
        Keep missing values as NaN, and give a column of categories as one index. A search for
        compact models takes these, and decides itself what to fill in and which categories to read.

    Attributes
    ----------
    codings_ : list of Coding
        One for each column that is read. Their outputs follow each other, and text comes last.
    fill_, offset_, scale_ : ndarray of shape (n_outputs,)
        A missing value takes `fill_`, the output's mean. Then the output is
        ``(x - offset_) / scale_``. For a term, `scale_` holds the inverse of its weight, and the
        other two are 0.
    is_sparse_ : bool
        Whether the outputs are a sparse matrix, as they are with any text, unless `dense`.
    notices_ : list of str
        What the encoding leaves out.
    """

    def __init__(
        self,
        scaling: ScalingMethod = "standard",
        *,
        one_per_column: bool = False,
        dense: bool = False,
        as_cells: bool = False,
    ) -> None:
        self.scaling = scaling
        self.one_per_column = one_per_column
        self.dense = dense
        self.as_cells = as_cells

    @classmethod
    def of_codings(cls, codings: list[Coding], notices: list[str]) -> Self:
        """A fitted one that gives these outputs as they are, dense and with NaN if missing."""
        self = cls(None, as_cells=True)
        self.codings_, self.notices_, self.is_sparse_ = codings, notices, False
        return self.with_categories_as("index")

    @property
    def columns_(self) -> list[str]:
        """The user's columns that are read."""
        return [coding.column for coding in self.codings_]

    @property
    def sources_(self) -> np.ndarray:
        """For each output, the position in `columns_` of the one that it came from."""
        return np.repeat(np.arange(len(self.codings_)), [c.width for c in self.codings_])

    @property
    def n_terms_(self) -> int:
        """How many outputs, the last ones, are terms of texts."""
        return sum(coding.width for coding in self.codings_ if coding.kind == "text")

    @property
    def per_length(self) -> bool:
        """Whether a term's 1 is divided by the root of the length of the normalised text."""
        return self.scaling is not None

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([name for coding in self.codings_ for name in coding.names], dtype=object)

    def fit(self, X: Table, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Table, y: Any = None, unlabelled: Table | None = None) -> Any:
        """The words of `unlabelled`, which has the same columns, can become terms too."""
        self.codings_: list[Coding] = []
        self.notices_: list[str] = []
        self.is_sparse_ = X.is_sparse and not self.dense
        for position, column in enumerate(X.columns):
            is_whole = self.one_per_column or X.is_sparse or column.name in X.whole_dates
            with_days = column.name not in X.calendar_dates
            if column.kind == "date" and not (is_whole and with_days):
                self.codings_ += filter(None, [as_date(column.name, X.series(position), with_days)])
            elif self.one_per_column or column.is_zero_one or column.kind in ("number", "date"):
                self.codings_.append(as_one_number(column))
            elif column.kind == "category":
                coding, notices = as_indicators(
                    column, X.series(position), X.is_sparse, self.as_cells
                )
                self.codings_.append(coding)
                self.notices_ += notices
        self.fill_ = self.offset_ = self.scale_ = np.zeros(0)
        blocks = [self._fit_numbers(X)] if self.codings_ else []
        for position, column in enumerate(X.columns):
            if column.is_free_text and not self.one_per_column:
                more = texts_of(unlabelled.series(position)) if unlabelled else []
                blocks += self._fit_terms(column.name, texts_of(X.series(position)), more)
        if not blocks:
            raise ValueError(" ".join(["There is no column to learn from.", *self.notices_]))
        return self._side_by_side(blocks)

    def _fit_numbers(self, table: Table) -> Any:
        encoded = self._encode(table, self.codings_, _positions(table, self.columns_))
        self.fill_ = np.full(encoded.shape[1], np.nan)
        if not self.as_cells:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all NaN
                self.fill_ = np.nan_to_num(StandardScaler(with_mean=False).fit(encoded).mean_)
        self._fill_missing(encoded)
        self.offset_, self.scale_ = _learn_scaling(encoded, self.scaling)
        return self._rescale(encoded)

    def _fit_terms(self, name: str, texts: list[str], more: list[str]) -> list[sparse.csr_array]:
        coding = as_terms(name, texts + more, weighted=self.per_length, dense=self.dense)
        if n_long := sum(len(text) > MOST_CHARACTERS_OF_A_TEXT for text in texts):
            self.notices_.append(
                f"Column {name!r} has {counted(n_long, 'text')} of over "
                f"{MOST_CHARACTERS_OF_A_TEXT:,} characters. A word that only ever comes after "
                "those is not learned. If the beginnings say little, remove them."
            )
        if self.dense and coding.width == MAX_DENSE_TERMS:
            self.notices_.append(
                f"The learner takes no sparse rows, so it gets only the {coding.width:,} commonest "
                f"terms of column {name!r}."
            )
        if not coding.width:
            self.notices_.append(f"Column {name!r} is left out: no two of its texts share a term.")
            return []
        block = coding.finder.presence(texts, per_length=self.per_length)
        scale = 1 / weights_of(block) if self.per_length else np.ones(coding.width)
        block.data /= scale[block.indices]
        self.codings_.append(coding)
        self.fill_, self.offset_ = (np.append(a, 0 * scale) for a in (self.fill_, self.offset_))
        self.scale_, self.is_sparse_ = np.append(self.scale_, scale), not self.dense
        return [block]

    def transform(self, X: Table | pd.DataFrame) -> Any:
        """The (rows x outputs) matrix. Columns are matched by name, and any others ignored."""
        if isinstance(X, pd.DataFrame):
            X = Table(X=X, columns=[Column(str(name), "text") for name in X], notices=[])
        positions = _positions(X, self.columns_)
        numeric = [coding for coding in self.codings_ if coding.kind != "text"]
        blocks = []
        if numeric or not self.codings_:
            encoded = self._encode(X, numeric, positions[: len(numeric)])
            self._fill_missing(encoded)
            blocks.append(self._rescale(encoded))
        start = sum(coding.width for coding in numeric)
        for coding, position in list(zip(self.codings_, positions, strict=True))[len(numeric) :]:
            block = coding.finder.presence(texts_of(X.series(position)), per_length=self.per_length)
            block.data /= self.scale_[start + block.indices]
            blocks.append(block)
            start += coding.width
        return self._side_by_side(blocks)

    def only(self, support: np.ndarray) -> Self:
        """A copy that gives the outputs in the mask `support`, and reads only their columns."""
        kept = copy(self)
        parts = np.split(support, np.cumsum([coding.width for coding in self.codings_])[:-1])
        pairs = zip(self.codings_, parts, strict=True)
        kept.codings_ = [coding.only(np.flatnonzero(part)) for coding, part in pairs if part.any()]
        kept.fill_, kept.offset_, kept.scale_ = (
            values[support] for values in (self.fill_, self.offset_, self.scale_)
        )
        return kept

    def with_categories_as(self, kind: Literal["one_hot", "index"]) -> Self:
        """A copy of one that was fitted `as_cells`, with that kind of output for its categories."""
        other = copy(self)
        other.codings_ = [
            replace(coding, kind=kind) if coding.kind in ("one_hot", "index") else coding
            for coding in self.codings_
        ]
        width = sum(coding.width for coding in other.codings_)
        other.fill_ = np.where(np.arange(width) < width - self.n_terms_, np.nan, 0)
        other.offset_, other.scale_ = np.zeros(width), np.ones(width)
        return other

    def to_dict(self) -> dict[str, Any]:
        """The fitted state as plain data for JSON, which `from_dict` reads back."""
        return {
            "scaling": self.scaling,
            "one_per_column": self.one_per_column,
            "codings": [asdict(coding) for coding in self.codings_],
            "notices": self.notices_,
            "sparse": self.is_sparse_,
            "fill": self.fill_.tolist(),
            "offset": self.offset_.tolist(),
            "scale": self.scale_.tolist(),
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        self = cls(state["scaling"], one_per_column=state["one_per_column"])
        self.codings_ = [
            Coding(c["column"], c["kind"], tuple(c["values"]), tuple(c["numbers"]), c.get("unseen"))
            for c in state["codings"]
        ]
        self.notices_, self.is_sparse_ = state["notices"], state["sparse"]
        self.fill_, self.offset_, self.scale_ = (
            np.array(state[key], dtype=float) for key in ("fill", "offset", "scale")
        )
        return self

    def _encode(self, table: Table, codings: list[Coding], positions: list[int]) -> Any:
        """A new matrix of the outputs that are not terms, with NaN for a missing value."""
        stays_sparse = self.is_sparse_ and table.is_sparse and not self.offset_.any()
        X: Any = (_sparse_outputs if stays_sparse else _dense_outputs)(table, codings, positions)
        values = X.data if stays_sparse else X
        if (is_huge := (values > _LARGEST) | (values < -_LARGEST)).any():
            outputs = X.indices[is_huge] if stays_sparse else is_huge.nonzero()[1]
            names = listed(self.get_feature_names_out()[np.unique(outputs)].tolist())
            if np.isinf(first := values[is_huge][0]):
                raise ValueError(
                    f"Column {names} has infinite values. Replace them with numbers, or treat "
                    "them as missing with `missing=inf`."
                )
            raise ValueError(
                f"Column {names} has values such as {first:g}, too large to compute with. "
                "Correct or rescale them, or take their logarithm."
            )
        return X

    def _fill_missing(self, X: Any) -> None:
        if sparse.issparse(X):
            np.copyto(X.data, self.fill_[X.indices], where=np.isnan(X.data))
        else:
            np.copyto(X, self.fill_[: X.shape[1]], where=np.isnan(X))

    def _rescale(self, X: Any) -> Any:
        if sparse.issparse(X):
            X.data /= self.scale_[X.indices]
        else:
            X -= self.offset_[: X.shape[1]]
            X /= self.scale_[: X.shape[1]]
        return X

    def _side_by_side(self, blocks: list[Any]) -> Any:
        if len(blocks) == 1 and sparse.issparse(blocks[0]) == self.is_sparse_:
            return blocks[0]
        if self.is_sparse_:
            return compact_csr(sparse.hstack([sparse.csr_array(block) for block in blocks], "csr"))
        _require_room(blocks[0].shape[0], len(self.scale_))
        return np.hstack([part.toarray() if sparse.issparse(part) else part for part in blocks])


def unscaled_outputs(table: Table, codings: list[Coding]) -> np.ndarray:
    """The outputs of any codings but a text's, as a dense matrix with NaN for a missing value."""
    positions = _positions(table, [coding.column for coding in codings])
    if table.is_sparse:
        return _sparse_outputs(table, codings, positions).toarray()
    return _dense_outputs(table, codings, positions)


def _positions(table: Table, names: list[str]) -> list[int]:
    position_of = {name: position for position, name in enumerate(table.feature_names)}
    if absent := [name for name in names if name not in position_of]:
        raise ValueError(f"The model needs columns that are missing: {listed(absent, 20)}.")
    return [position_of[name] for name in names]


def _require_room(n_rows: int, width: int) -> None:
    if n_rows * width > 1e6:  # asking takes longer than encoding a few rows
        purpose = f"Encoding {n_rows:,} rows as {width:,} columns"
        require_memory(8.0 * n_rows * width, purpose, "Use fewer rows or columns.")


def _dense_outputs(table: Table, codings: list[Coding], positions: list[int]) -> np.ndarray:
    starts = np.cumsum([0, *(coding.width for coding in codings)])
    n_rows, width = table.X.shape[0], int(starts[-1])
    _require_room(n_rows, width)
    X = np.empty((n_rows, width))
    dtypes = [] if table.is_sparse else table.X.dtypes.tolist()
    plain = {i for i, p in enumerate(positions) if dtypes and dtypes[p] == np.dtype(float)} - {
        i for i, coding in enumerate(codings) if coding.values
    }
    if plain:  # all at once, since pandas is slow to give one column
        X[:, starts[[*plain]]] = table.X.take([positions[i] for i in plain], axis=1).to_numpy()
    for i in set(range(len(codings))) - plain:
        X[:, starts[i] : starts[i + 1]] = codings[i].encode(table.series(positions[i]))
    return X


def _sparse_outputs(table: Table, codings: list[Coding], positions: list[int]) -> Any:
    """Slice out the columns that are stored as they are wanted, and encode only the rest."""
    starts = np.cumsum([0, *(coding.width for coding in codings)])
    as_stored, blocks, recoded = [], [], []
    for i, (coding, position) in enumerate(zip(codings, positions, strict=True)):
        column = table.columns[position]
        is_plain = not column.categories or column.is_zero_one
        if is_plain and (not coding.values or coding.is_zero_one):
            as_stored.append(i)
        else:
            blocks.append(sparse.csr_array(coding.encode(table.series(position))))
            recoded.append(np.arange(starts[i], starts[i + 1]))
    if as_stored:
        blocks.append(table.X[:, [positions[i] for i in as_stored]])
    X = blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
    if as_stored and recoded:
        X = X[:, np.argsort(np.concatenate([*recoded, starts[as_stored]]))]
    return compact_csr(X)


def _learn_scaling(X: Any, scaling: ScalingMethod) -> tuple[np.ndarray, np.ndarray]:
    """What to subtract from each column, and what to divide it by."""
    no_offset = np.zeros(X.shape[1])
    if scaling is None:
        return no_offset, np.ones(X.shape[1])
    if sparse.issparse(X):
        scaler = StandardScaler(with_mean=False) if scaling == "standard" else MaxAbsScaler()
        return no_offset, scaler.fit(X).scale_
    if scaling == "standard":
        scaler = StandardScaler().fit(X)
        return scaler.mean_, scaler.scale_
    scaler = MinMaxScaler().fit(X)
    return scaler.data_min_, 1 / scaler.scale_
