"""Fitting a mixture of Gaussians on the grid that a `Mixture` stores.

It is hard EM: each row belongs to its likeliest prototype, as the score takes only that one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import sparse
from sklearn.cluster import kmeans_plusplus

from paretolearn.program.ops import Centre, Scale, Step
from paretolearn.program.ops.mixture import (
    CENTRE_BITS,
    REACH,
    WIDTH_BITS,
    Mixture,
    squared_distances,
)
from paretolearn.program.quantised import Quantised

_BITS = 8  # of a column's scale, and of a prototype's offset
_HALF_GRID = (2**CENTRE_BITS - 1) / 2
_N_STARTS, _N_ROUNDS_OF_K_MEANS, _N_FREE_ROUNDS, _N_ROUNDS_ON_THE_GRID = 3, 3, 4, 2
# A prototype's variance is shrunk to that within all prototypes, as if by this many rows.
_PRIOR_ROWS = 4
# The narrowest width, in standard deviations and in gaps between a column's neighbouring values.
_LEAST_WIDTH, _LEAST_WIDTH_IN_GAPS = 0.03, 0.25
# A few whole numbers are flags or categories, and the next one is quite another thing.
_MOST_CODES, _LEAST_WIDTH_OF_CODES = 8, 1 / 6
_NARROWEST_SHARE = 0.5  # of the usual width within a prototype
# The width for a column that never varied: as a share of its value, and at most.
_SHARE_OF_A_CONSTANT, _WIDTH_OF_A_CONSTANT = 1e-5, 2.0**-7
_WIDTH_AT_ZERO = 1e-6
_WEIGHT_OF_ISOLATION = 6
_SHARE_IN_REACH = 0.999
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Columns:
    """What all mixtures of one fit know of each input.

    Attributes
    ----------
    means, deviations : ndarray
    least_widths : ndarray
        No prototype is narrower. So nearly all normal rows are within a device's `REACH`.
    are_whole : ndarray of bool
        Whether it holds only whole numbers, which makes its origin one too.
    """

    means: np.ndarray
    deviations: np.ndarray
    least_widths: np.ndarray
    are_whole: np.ndarray

    @classmethod
    def of(cls, normal: np.ndarray, learned: np.ndarray) -> Self:
        """From all `normal` rows, and those of them that are `learned`."""
        means, deviations, gaps = learned.mean(axis=0), learned.std(axis=0), smallest_gaps(normal)
        extremes = (np.abs(normal - means) / np.maximum(deviations + gaps, _TINY)).max(axis=1)
        within_reach = normal[extremes <= np.quantile(extremes, _SHARE_IN_REACH, method="higher")]
        of_constants = np.clip(
            _SHARE_OF_A_CONSTANT * np.abs(means), _WIDTH_AT_ZERO, _WIDTH_OF_A_CONSTANT
        )
        are_whole = ~(normal % 1).any(axis=0)
        are_codes = are_whole & (np.ptp(normal, axis=0) < _MOST_CODES * gaps)
        in_gaps = np.where(are_codes, _LEAST_WIDTH_OF_CODES, _LEAST_WIDTH_IN_GAPS)
        floors = [
            np.where(gaps > 0, in_gaps * gaps, of_constants),
            _LEAST_WIDTH * deviations,
            np.ptp(within_reach, axis=0) / (REACH - _HALF_GRID),
            2.0**-22 * np.abs(means),  # rounding to float32 must not look like a change
        ]
        least = np.max(floors, axis=0).clip(_TINY)
        deviations = np.max([deviations, least, gaps / 2], axis=0)
        return cls(means, deviations, least, are_whole)

    def standardised(self, X: np.ndarray) -> np.ndarray:
        return (X - self.means) / self.deviations

    def only(self, inputs: np.ndarray) -> Self:
        return type(self)(*(each[inputs] for each in vars(self).values()))


def smallest_gaps(X: np.ndarray) -> np.ndarray:
    """The least distance between two values of each column, or 0 if it has only one."""
    gaps = np.diff(np.sort(X, axis=0), axis=0)
    return np.nan_to_num(np.min(gaps, axis=0, where=gaps > 0, initial=np.inf), posinf=0)


def empty_mixture(n_prototypes: int, n_inputs: int) -> tuple[Step, ...]:
    """Steps of the right size, by which a model is costed before it is trained."""
    shape = n_prototypes, n_inputs
    return (
        Centre(None, np.zeros(n_inputs, np.float32)),
        Scale(Quantised.empty((n_inputs,), _BITS)),
        Mixture(
            Quantised.empty(shape, CENTRE_BITS),
            Quantised.empty(shape, WIDTH_BITS),
            Quantised.empty((n_prototypes,), _BITS),
        ),
    )


def first_clusters(
    X: np.ndarray, weights: np.ndarray, columns: Columns, count: int, rng: Generator
) -> np.ndarray:
    """The cluster of each row, among at most `count`."""
    Z, units = columns.standardised(X), np.ones(X.shape[1])
    for _ in range(_N_STARTS):
        owners = _k_means(Z / units, weights, count, rng)
        # A column of mere noise stays wide, and so takes fewer prototypes in the next start.
        units = _Prototypes.of(
            Z, weights, owners, columns.least_widths / columns.deviations
        ).usual_widths
    return owners


def clusters_by(steps: tuple[Step, ...], X: np.ndarray) -> np.ndarray:
    """The nearest prototype of each row, in a mixture that is fitted already."""
    centre, scale, mixture = steps
    return mixture.nearest(scale(centre(X)))  # type: ignore[attr-defined]


def fitted_mixture(
    X: np.ndarray, weights: np.ndarray, isolation: np.ndarray, columns: Columns, owners: np.ndarray
) -> tuple[Step, ...]:
    """The steps from a row to its score. `owners` has the cluster in which each row starts.

    A prototype of rows with a high `isolation` scores higher, however tightly they lie. So a small
    cluster in a sparse place stays strange, and more prototypes do not make the tails normal.
    """
    Z, least = columns.standardised(X), columns.least_widths / columns.deviations
    found = _Prototypes.of(Z, weights, owners, least)
    for _ in range(_N_FREE_ROUNDS):
        found = _Prototypes.of(Z, weights, found.likeliest(Z), least)

    centre, scale = _grid_for(found, columns)
    nearest, on_grid = found.likeliest(Z), scale(centre(X))
    for _ in range(_N_ROUNDS_ON_THE_GRID):
        found = _Prototypes.of(on_grid, weights, nearest, np.zeros(X.shape[1])).rounded()
        nearest = found.likeliest(on_grid)
    counts, squares = (np.bincount(nearest, w, len(found.sizes)) for w in (None, isolation**2))
    offsets = found.offsets + _WEIGHT_OF_ISOLATION * np.log((squares + 0.1) / (counts + 0.1))
    offsets -= (offsets.min() + offsets.max()) / 2
    doublings = Quantised.of_levels(np.log2(found.widths).round(), WIDTH_BITS)
    centres = Quantised.of(found.centres, CENTRE_BITS, 1.0)
    return centre, scale, Mixture(centres, doublings, Quantised.of(offsets, _BITS))


def _k_means(Z: np.ndarray, weights: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    """The cluster of each row, after a few rounds."""
    seed = int(rng.integers(2**31))
    centres = kmeans_plusplus(
        Z, min(count, len(Z)), sample_weight=weights, random_state=seed, n_local_trials=1
    )[0]
    for _ in range(_N_ROUNDS_OF_K_MEANS):
        nearest = (np.square(centres).sum(axis=1) - 2 * Z @ centres.T).argmin(axis=1)
        centres = _Prototypes.of(Z, weights, nearest, np.zeros(Z.shape[1])).centres
    return nearest


@dataclass(frozen=True, eq=False)
class _Prototypes:
    centres: np.ndarray
    widths: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, Z: np.ndarray, weights: np.ndarray, owners: np.ndarray, least: np.ndarray) -> Self:
        """From the prototype that owns each row. One that owns none is dropped."""
        owners = np.unique(owners, return_inverse=True)[1]
        members = sparse.csc_array((weights, owners, np.arange(len(Z) + 1)))
        sizes = np.bincount(owners, weights)
        centres = members @ Z / sizes[:, None]
        squares = members @ np.square(Z - centres[owners])
        pooled = squares.sum(axis=0) / sizes.sum()
        variances = (squares + _PRIOR_ROWS * pooled) / (sizes[:, None] + _PRIOR_ROWS)
        return cls(centres, np.maximum(np.sqrt(variances), least), sizes)

    @property
    def usual_widths(self) -> np.ndarray:
        return np.sqrt(np.average(self.widths**2, axis=0, weights=self.sizes))

    @property
    def offsets(self) -> np.ndarray:
        return 2 * (np.log(self.widths).sum(axis=1) - np.log(self.sizes))

    def likeliest(self, Z: np.ndarray) -> np.ndarray:
        return (squared_distances(Z, self.centres, self.widths) + self.offsets).argmin(axis=1)

    def rounded(self) -> Self:
        centres = np.clip(np.floor(self.centres) + 0.5, -_HALF_GRID, _HALF_GRID)
        widths = np.hypot(self.widths, centres - self.centres)
        doublings = np.log2(np.clip(widths, 1, 2 ** (2**WIDTH_BITS - 1))).round()
        return type(self)(centres, 2**doublings, self.sizes)


def _grid_for(found: _Prototypes, columns: Columns) -> tuple[Centre, Scale]:
    """A step of the grid is the narrowest width, unless the centres would then not fit on it."""
    low, high = found.centres.min(axis=0), found.centres.max(axis=0)
    steps = np.maximum((high - low) / (2 * _HALF_GRID - 1), _NARROWEST_SHARE * found.usual_widths)
    steps = np.maximum(steps * columns.deviations, columns.least_widths)
    origins = columns.means + (low + high) / 2 * columns.deviations
    origins = np.where(columns.are_whole, np.rint(origins), origins)
    return Centre(None, origins.astype(np.float32)), Scale(Quantised.of(-np.log2(steps), _BITS))
