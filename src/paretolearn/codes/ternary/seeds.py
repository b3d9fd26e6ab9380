"""The classic codes that `ParetoCodeClassifier` starts from, cut to each length."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import pdist, squareform

from paretolearn.codes.catalogue import class_tree, one_vs_all
from paretolearn.codes.matrices import distinct_columns, is_valid, shortest_length, signs, two_sided

_N_NEAREST = (3, 7)  # the rivals of a class in one column


def halving_code(centres: np.ndarray) -> np.ndarray:
    """A shortest code: each column halves the groups so far, along their main axes."""
    n_classes = len(centres)
    code = np.zeros((n_classes, shortest_length(n_classes)), dtype=np.int8)
    groups = [np.arange(n_classes)]
    for column in code.T:
        halves, direction = [], np.zeros(centres.shape[1])
        for group in (group for group in groups if len(group) > 1):
            offsets = centres[group] - centres[group].mean(axis=0)
            axis = np.linalg.svd(offsets, full_matrices=False)[2][0]
            axis *= -1 if axis @ direction < 0 else 1  # one learner serves all of the groups
            direction += axis
            low, high = np.array_split(group[np.argsort(offsets @ axis, kind="stable")], 2)
            column[low], column[high] = -1, 1
            halves += [low, high]
        groups = halves
    return code


def seed_families(centres: np.ndarray, longest: int, rng: Generator) -> Iterator[np.ndarray]:
    """Sequences of columns, each with its most useful first. The cheapest to fit comes first."""
    n_classes = len(centres)
    distances = pdist(centres)
    identity = np.eye(n_classes, dtype=np.int8)
    closest = np.argsort(distances, kind="stable")[:longest]
    first, second = (classes[closest] for classes in np.triu_indices(n_classes, k=1))
    pairs = identity[:, first] - identity[:, second]
    tree = class_tree(centres)
    yield np.hstack([tree, pairs])
    yield np.hstack([one_vs_all(n_classes), tree, pairs])
    ranks = np.argsort(np.argsort(squareform(distances) - identity, axis=0, kind="stable"), axis=0)
    against_nearest = [2 * identity - (ranks <= n_nearest) for n_nearest in _N_NEAREST]
    yield np.hstack([tree, *against_nearest, pairs])
    projections = (centres - centres.mean(axis=0)) @ rng.normal(size=(centres.shape[1], longest))
    yield np.hstack([signs(projections > np.median(projections, axis=0)), tree, pairs])


def cut(columns: np.ndarray, length: int, shortest: np.ndarray) -> np.ndarray:
    """The first `length` distinct columns, after the `shortest` code if they alone will not do."""
    columns = columns[:, two_sided(columns)]
    code = distinct_columns(columns)[:, :length]
    return code if is_valid(code) else distinct_columns(np.hstack([shortest, code]))[:, :length]
