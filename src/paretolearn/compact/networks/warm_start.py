"""Starting a network from the weights of one with another shape."""

from functools import reduce

import numpy as np

from paretolearn.compact.networks.training import Weights

_SHARE_KEPT = 0.4


def shrink_and_perturb(warm: Weights, fresh: Weights) -> Weights:
    """Trained weights learn less well anew than such a mixture (Ash and Adams, 2020)."""
    pairs = zip(warm.layers, fresh.layers, strict=True)
    return Weights([new + _SHARE_KEPT * (old - new) for old, new in pairs], warm.relu)


def warm_started(
    fresh: Weights, trained: Weights, rows: np.ndarray, its_rows: np.ndarray
) -> Weights:
    """`fresh` with the strongest units and factors of `trained`, on the inputs that both read.

    Those are the first matrix's `rows` here, and `its_rows` there. A linear model and one with
    units have nothing to give each other.
    """
    if (fresh.relu < 0) != (trained.relu < 0):
        return fresh
    (before, after), (given_before, given_after) = _merged(fresh), _merged(trained)
    if after is None or given_after is None:
        before[:-1] = 0
        before[[*rows, -1]] = given_before[[*its_rows, -1]]
        return Weights(_factored(before, fresh.layers), fresh.relu)
    given_before = given_before[[*its_rows, -1]]
    reach = np.linalg.norm(given_before[:-1], axis=0) * np.linalg.norm(given_after[:-1], axis=1)
    units = np.argsort(-reach, kind="stable")[: before.shape[1]]
    places = np.arange(len(units))
    before[np.ix_(np.append(rows, -1), places)] = given_before[:, units]
    after[[*places, -1]] = given_after[[*units, -1]]
    cut = fresh.relu + 1
    layers = _factored(before, fresh.layers[:cut]) + _factored(after, fresh.layers[cut:])
    return Weights(layers, fresh.relu)


def _merged(weights: Weights) -> tuple[np.ndarray, np.ndarray | None]:
    """One matrix and bias for the layers up to the units, and one for those after them."""

    def product(layers: list[np.ndarray]) -> np.ndarray:
        return np.vstack([reduce(np.matmul, (layer[:-1] for layer in layers)), layers[-1][-1]])

    cut = weights.relu + 1
    if not cut:
        return product(weights.layers), None
    return product(weights.layers[:cut]), product(weights.layers[cut:])


def _factored(layer: np.ndarray, like: list[np.ndarray]) -> list[np.ndarray]:
    """As one layer or two, like those given. Ranks that `layer` lacks stay random."""
    if len(like) == 1:
        return [layer]
    first, second = like[0] / 10, like[1] / 10
    left, strengths, right = np.linalg.svd(layer[:-1], full_matrices=False)
    roots = np.sqrt(strengths[: first.shape[1]])
    first[:-1, : len(roots)] += left[:, : len(roots)] * roots
    second[: len(roots)] += roots[:, None] * right[: len(roots)]
    second[-1] = layer[-1]
    return [first, second]
