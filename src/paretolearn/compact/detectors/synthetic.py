"""Synthetic anomalies, by which detectors are compared where there are no real ones."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

N_SYNTHETIC = 3000


class Synthetic(NamedTuple):
    """Strange `rows`, and for each the position of the normal row that it was made from."""

    rows: np.ndarray
    sources: np.ndarray


def strange_rows(X: np.ndarray, normal: np.ndarray, rng: Generator) -> Synthetic:
    """Copies of the rows at the positions `normal`, each with some of its columns changed.

    Half take those from another row, which breaks how columns go together. The others are moved by
    a few standard deviations in all. Most changes are to a few columns, as most faults are.
    """
    sources, others = rng.choice(normal, (2, N_SYNTHETIC))
    shape = N_SYNTHETIC, X.shape[1]
    is_changed = rng.random(shape) < rng.random((N_SYNTHETIC, 1)) ** 2
    is_changed[np.arange(N_SYNTHETIC), rng.integers(X.shape[1], size=N_SYNTHETIC)] = True
    sizes = rng.uniform(1, 4, (N_SYNTHETIC, 1)) / np.sqrt(is_changed.sum(axis=1, keepdims=True))
    moved = X[sources] + sizes * X[others].std(axis=0) * rng.normal(size=shape)
    changed = np.where(np.arange(N_SYNTHETIC)[:, None] % 2, moved, X[others])
    return Synthetic(np.where(is_changed, changed, X[sources]), sources)
