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
    trial, places = np.empty((n_features, n_labels)), np.empty((3, n_features), np.int64)
    for child, family in enumerate(families):
        places.fill(-1)
        for member, solution in enumerate(family):
            for row in range(starts[solution], starts[solution + 1]):
                places[member, features[row]] = row
        _cross(trial, weights, places, rng)
        # Z has no bounds, so the parent's own range sets the scale of a mutation.
        reach = _largest_magnitudes(weights[starts[family[0]] : starts[family[0] + 1]]).max()
        _mutate(trial.reshape(-1), 2 * reach, rng)
        end = ends[child]
        for feature in _top_rows(trial, sizes[child]):
            rows[end] = feature
            for label in range(n_labels):
                values[end, label] = trial[feature, label]
            end += 1
        ends[child + 1] = end
    return rows, values, ends


@compiled()
def _cross(trial: np.ndarray, weights: np.ndarray, places: np.ndarray, rng: Generator) -> None:
    """`places` has each feature's row of `weights` in the parent and its two mates, or -1."""
    n_labels = trial.shape[1]
    difference = np.empty(n_labels)
    for feature in range(len(trial)):
        own, first, second = places[0, feature], places[1, feature], places[2, feature]
        for label in range(n_labels):
            trial[feature, label] = weights[own, label] if own >= 0 else 0.0
        if first < 0 and second < 0:
            continue
        for label in range(n_labels):
            added = DIFFERENCE_WEIGHT * weights[first, label] if first >= 0 else 0.0
            taken = DIFFERENCE_WEIGHT * weights[second, label] if second >= 0 else 0.0
            difference[label] = added - taken
        for label in range(n_labels):
            if difference[label]:
                trial[feature, label] += difference[label] * (rng.random() < CROSSOVER_RATE)


@compiled()
def _largest_magnitudes(Z: np.ndarray) -> np.ndarray:
    largest = np.zeros(Z.shape[1])
    for row in range(len(Z)):
        for label in range(len(largest)):
            largest[label] = max(largest[label], abs(Z[row, label]))
    return largest


@compiled()
def _mutate(genes: np.ndarray, span: float, rng: Generator) -> None:
    # Each of n genes mutates with probability 1/n, so the gaps between them are geometric.
    gene = rng.geometric(1 / len(genes)) - 1
    while gene < len(genes):
        draw = 2 * rng.random() - 1
        genes[gene] += span * np.sign(draw) * (1 - abs(draw) ** (1 / (DISTRIBUTION_INDEX + 1)))
        gene += rng.geometric(1 / len(genes))


@compiled(fastmath={"reassoc"})
def _top_rows(Z: np.ndarray, size: int) -> np.ndarray:
    """Those of largest norm, in order. Zero rows are left out, unless nothing else is left."""
    norms = np.zeros(len(Z))
    for row in range(len(Z)):
        total = 0.0
        for label in range(Z.shape[1]):
            total += Z[row, label] ** 2
        norms[row] = total
    n_dropped = max(len(Z) - size, 0)
    least = np.partition(norms, n_dropped)[n_dropped]
    top = np.flatnonzero((norms >= least) & (norms > 0))[:size]
    return top if len(top) else np.zeros(1, np.int64)
