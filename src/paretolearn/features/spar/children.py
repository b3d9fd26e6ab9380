"""MOEA/D-SPAR's raw children: differential evolution, polynomial mutation, and the top rows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from paretolearn.features.spar.reconstruction import records
from paretolearn.runtime.compiled import compiled

DIFFERENCE_WEIGHT = 0.7
CROSSOVER_RATE = 0.6
DISTRIBUTION_INDEX = 20
_WEIGHTS_AT_ONCE = 2**17


def raw_children(
    genomes: np.ndarray, families: np.ndarray, sizes: np.ndarray, n_features: int, rng: Generator
) -> Iterator[np.ndarray]:
    """A child of each (parent, mate, mate), with at most that many rows.

    They come a few at a time, so that a caller who drops most of them stays within the CPU's cache.
    """
    n_weights = sizes.sum() * genomes[0]["weights"].shape[1]
    for batch in np.array_split(np.arange(len(families)), 1 + n_weights // _WEIGHTS_AT_ONCE):
        if not len(batch):
            continue
        used, places = np.unique(families[batch], return_inverse=True)
        features = np.concatenate([Z["feature"] for Z in genomes[used]])
        weights = np.concatenate([Z["weights"] for Z in genomes[used]])
        starts = np.cumsum([0, *map(len, genomes[used])])
        rows, values, ends = _breed(
            features, weights, starts, places.reshape(-1, 3), sizes[batch], n_features, rng
        )
        yield from (records(rows[start:end], values[start:end]) for start, end in pairwise(ends))


@compiled()
def _breed(
    features: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    families: np.ndarray,
    sizes: np.ndarray,
    n_features: int,
    rng: Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solution i is the rows from `starts[i]` to `starts[i + 1]`. Children come in that form."""
    n_labels = weights.shape[1]
    rows, values = np.empty(sizes.sum(), np.int64), np.empty((sizes.sum(), n_labels))
    ends = np.zeros(len(families) + 1, np.int64)
    trial, difference = np.empty((n_features, n_labels)), np.empty((n_features, n_labels))
    for child in range(len(families)):
        trial.fill(0)
        difference.fill(0)
        parent, first, second = families[child]
        reach = 0.0
        for row in range(starts[parent], starts[parent + 1]):
            for label in range(n_labels):
                trial[features[row], label] = weights[row, label]
                reach = max(reach, abs(weights[row, label]))
        for mate, factor in ((first, DIFFERENCE_WEIGHT), (second, -DIFFERENCE_WEIGHT)):
            for row in range(starts[mate], starts[mate + 1]):
                for label in range(n_labels):
                    difference[features[row], label] += factor * weights[row, label]
        # Z has no bounds, so the parent's own range sets the scale of a mutation.
        _cross_and_mutate(trial.reshape(-1), difference.reshape(-1), 2 * reach, rng)
        end = ends[child]
        for feature in _top_rows(trial, sizes[child]):
            rows[end] = feature
            for label in range(n_labels):
                values[end, label] = trial[feature, label]
            end += 1
        ends[child + 1] = end
    return rows, values, ends


@compiled()
def _cross_and_mutate(
    genes: np.ndarray, difference: np.ndarray, span: float, rng: Generator
) -> None:
    for gene in range(len(genes)):
        if difference[gene]:
            genes[gene] += difference[gene] * (rng.random() < CROSSOVER_RATE)
    # Each of n genes mutates with probability 1/n, so the gaps between them are geometric.
    gene = rng.geometric(1 / len(genes)) - 1
    while gene < len(genes):
        draw = 2 * rng.random() - 1
        genes[gene] += span * np.sign(draw) * (1 - abs(draw) ** (1 / (DISTRIBUTION_INDEX + 1)))
        gene += rng.geometric(1 / len(genes))


@compiled()
def _top_rows(Z: np.ndarray, size: int) -> np.ndarray:
    """Those of largest norm, in order. Zero rows are left out, unless nothing else is left."""
    norms = np.zeros(len(Z))
    for row in range(len(Z)):
        for label in range(Z.shape[1]):
            norms[row] += Z[row, label] ** 2
    n_dropped = max(len(Z) - size, 0)
    least = np.partition(norms, n_dropped)[n_dropped]
    top = np.flatnonzero((norms >= least) & (norms > 0))[:size]
    return top if len(top) else np.zeros(1, np.int64)
