"""The classic codes, as (classes x columns) matrices of -1, 0 and +1."""

import math

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist
from sklearn.preprocessing import StandardScaler

from paretolearn.codes.learners.training import TrainingSet, take_rows
from paretolearn.codes.matrices import (
    canonical,
    distinct_columns,
    is_valid,
    least_distance,
    n_possible_columns,
    repair_bits,
    signs,
    two_sided,
)

MOST_CLASSES_FOR_EXHAUSTIVE = 16
_N_DRAWS = 1000
_MOST_ROWS_FOR_CENTRES = 50_000
_MANY_CLASSES, _N_DRAWS_FOR_MANY_CLASSES = 100, 100
_DENSE_COLUMNS_PER_BIT, _SPARSE_COLUMNS_PER_BIT = 10, 15


def one_vs_all(n_classes: int) -> np.ndarray:
    # With two classes, the second column would only mirror the first.
    return signs(np.eye(n_classes, dtype=bool))[:, 1 if n_classes == 2 else 0 :]


def one_vs_one(n_classes: int) -> np.ndarray:
    identity = np.eye(n_classes, dtype=np.int8)
    first, second = np.triu_indices(n_classes, k=1)
    return identity[:, second] - identity[:, first]


def exhaustive(n_classes: int) -> np.ndarray:
    """Every way to split the classes in two (Dietterich and Bakiri, 1995)."""
    if n_classes > MOST_CLASSES_FOR_EXHAUSTIVE:
        raise ValueError(
            f"An exhaustive code for {n_classes} classes needs 2^{n_classes - 1} - 1 learners; "
            f"the limit is {MOST_CLASSES_FOR_EXHAUSTIVE} classes. Use code='dense'."
        )
    splits = 2 * np.arange(1, 2 ** (n_classes - 1))
    return -signs(splits >> np.arange(n_classes)[:, None] & 1)


def ordinal(n_classes: int) -> np.ndarray:
    """Column j tells the classes after j, in sorted order, from the others."""
    return signs(np.tri(n_classes, n_classes - 1, k=-1, dtype=bool))


def dense_random(n_classes: int, length: int | None, rng: Generator) -> np.ndarray:
    """The best separated of many draws; by default 10 log2(K) columns (Allwein et al., 2000)."""
    bits = math.log2(n_classes)
    length = length or min(math.ceil(_DENSE_COLUMNS_PER_BIT * bits), 2 ** (n_classes - 1) - 1)
    draws = (
        signs(repair_bits(rng.random((1, n_classes, length)) < 0.5, rng)[0])
        for _ in range(_n_draws(n_classes))
    )
    return max(draws, key=_separation)


def sparse_random(n_classes: int, length: int | None, rng: Generator) -> np.ndarray:
    """The same with half of the entries 0, and by default 15 log2(K) columns."""
    bits = math.log2(n_classes)
    length = length or min(math.ceil(_SPARSE_COLUMNS_PER_BIT * bits), n_possible_columns(n_classes))
    entries = np.array([-1, 0, 0, 1], dtype=np.int8)

    def draw() -> np.ndarray:
        code = np.zeros((n_classes, length), dtype=np.int8)
        while (one_sided := ~two_sided(code)).any():
            code[:, one_sided] = rng.choice(entries, (n_classes, one_sided.sum()))
        return code

    valid = filter(is_valid, (draw() for _ in range(_n_draws(n_classes))))
    if (best := max(valid, key=_separation, default=None)) is None:
        raise ValueError(
            f"No sparse random code of {length} columns gave each of {n_classes} classes its "
            "own codeword. Raise code_length."
        )
    return best


def _n_draws(n_classes: int) -> int:
    return _N_DRAWS if n_classes <= _MANY_CLASSES else _N_DRAWS_FOR_MANY_CLASSES


def _separation(code: np.ndarray) -> tuple[float, int]:
    return least_distance(code), distinct_columns(code).shape[1]


def class_centres(data: TrainingSet) -> np.ndarray:
    """Each class's mean row, in units of each feature's spread. NaN counts as the mean."""
    rows = data.sample_rows(_MOST_ROWS_FOR_CENTRES, seed=0)
    X, y, weights = take_rows(data.X, rows), data.y[rows], data.weights_of(rows)
    if not sparse.issparse(X):  # a pipeline's input may hold text
        X = pd.DataFrame(X).infer_objects().select_dtypes(["number", "bool"]).to_numpy(float)
        X = X if X.size else np.zeros((len(rows), 1))
    scaled = StandardScaler(with_mean=not sparse.issparse(X)).fit_transform(
        X, sample_weight=weights
    )
    np.nan_to_num(scaled.data if sparse.issparse(scaled) else scaled, copy=False)
    shares = weights / np.bincount(y, weights)[y]
    centres = (
        sparse.csr_array((shares, (y, np.arange(len(y)))), (len(data.classes), len(y))) @ scaled
    )
    return centres.toarray() if sparse.issparse(centres) else centres


def class_tree(centres: np.ndarray) -> np.ndarray:
    """A column for each fork of a clustering of the classes, the root first."""
    members = list(np.eye(len(centres), dtype=np.int8))
    columns = []
    for left, right in linkage(pdist(centres), "ward")[:, :2].astype(int):
        columns.append(members[left] - members[right])
        members.append(members[left] + members[right])
    return canonical(np.column_stack(columns[::-1]))
