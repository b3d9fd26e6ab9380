"""Rows near the real ones, for the teachers to label. Each function also gives their sources."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from paretolearn.compact.distillation.scaling import Scaling
from paretolearn.compact.inputs import NUMBER, Inputs

_SHARE_OF_CELLS_SWAPPED = 0.15
_N_ANCHORS, _N_NEIGHBOURS = 1000, 20
_MOST_MIXED, _SHARE_OF_A_DIFFERENCE = 0.5, 0.6
_ROWS_AT_FULL_SPACING = 2000


def spacing(n_rows: int) -> float:
    """More rows lie closer together, so noise and synthetic rows should stray less far."""
    return min(1.0, (_ROWS_AT_FULL_SPACING / n_rows) ** (1 / 3))


def swapped(cells: np.ndarray, count: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Copies with some cells, and at least one, from other rows. Every value is a real one."""
    sources = rng.integers(len(cells), size=count)
    is_swapped = rng.random((count, cells.shape[1]), np.float32) < _SHARE_OF_CELLS_SWAPPED
    is_swapped[np.arange(count), rng.integers(cells.shape[1], size=count)] = True
    rows, columns = np.nonzero(is_swapped)
    copies = cells[sources]
    copies[rows, columns] = cells[rng.integers(len(cells), size=len(rows)), columns]
    return copies, sources


def blurred(
    cells: np.ndarray,
    inputs: Inputs,
    scaling: Scaling,
    count: int,
    noise: float,
    stray: float,
    rng: Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Half lie between two rows, with `noise`. Half move by the difference of two neighbours.

    Categories and missing values stay those of the source.
    """
    scaling = scaling[inputs.categories[scaling.features] == NUMBER]
    rows, n_mixed = scaling(inputs.take(cells, scaling.features)), count // 2
    sources, others = rng.integers(len(rows), size=(2, count))
    moved = rows[sources]
    shares = rng.uniform(0, _MOST_MIXED * stray, (n_mixed, 1)).astype(np.float32)
    moved[:n_mixed] += shares * (rows[others[:n_mixed]] - moved[:n_mixed])
    moved[:n_mixed] += noise * stray * rng.standard_normal(moved[:n_mixed].shape, np.float32)
    moved[n_mixed:] += _SHARE_OF_A_DIFFERENCE * stray * _differences(rows, count - n_mixed, rng)
    copies, columns = cells[sources], inputs.columns[scaling.features]
    copies[:, columns] = np.where(np.isnan(copies[:, columns]), np.nan, scaling.inverse(moved))
    return copies, sources


def _differences(rows: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    anchors = rows[rng.permutation(len(rows))[:_N_ANCHORS]]
    distances = np.square(anchors).sum(axis=1) - 2 * anchors @ anchors.T
    reach = min(_N_NEIGHBOURS, len(anchors))
    nearest = np.argpartition(distances, reach - 1, axis=1)[:, :reach]
    anchor, place = rng.integers([len(anchors), reach], size=(count, 2)).T
    return anchors[anchor] - anchors[nearest[anchor, place]]


def mixed(
    cells: Any, count: int, noise: float, stray: float, rng: Generator
) -> tuple[sparse.csr_array, np.ndarray]:
    """For sparse rows: points between two of them, with noise on the values that are there."""
    sources, others = rng.integers(cells.shape[0], size=(2, count))
    shares = rng.uniform(0, _MOST_MIXED * stray, (count, 1))
    rows = sparse.csr_array(cells[sources] * (1 - shares) + cells[others] * shares)
    rows.data *= 1 + noise * stray * rng.standard_normal(rows.nnz)
    return rows, sources
