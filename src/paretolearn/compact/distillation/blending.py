"""The weights by which the teachers' logits are added up."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, minimize
from scipy.special import log_expit, log_softmax

from paretolearn.compact.examples import Examples

_MOST_BLENDED_SCORES = 500_000


def blend_of(logits: np.ndarray, held_out: Examples, most: ArrayLike = np.inf) -> np.ndarray:
    """The weights, from 0 to `most`, of least log loss for (teachers x rows x scores) logits."""
    every = slice(None, None, 1 + logits[0].size // _MOST_BLENDED_SCORES)
    logits, targets = logits[:, every].astype(float), held_out.targets[every]
    weights = held_out.weights[every, None]
    if held_out.softmax:
        logits -= logits.mean(axis=2, keepdims=True)
    sizes = np.maximum(np.sqrt(np.square(logits).mean(axis=(1, 2))), 0.2)
    flat = logits.reshape(len(logits), -1) / sizes[:, None]

    def loss(blend: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (blend @ flat).reshape(targets.shape)
        logs = log_softmax(scores, axis=1) if held_out.softmax else log_expit(scores)
        terms = targets * logs if held_out.softmax else logs - (1 - targets) * scores
        slopes = flat @ (weights * (np.exp(logs) - targets)).ravel()
        # The penalty shares the weight among equals, and bounds it when no row is wrong.
        return blend @ blend / 2 - (weights * terms).sum(), blend + slopes

    start = np.full(len(flat), 1 / len(flat))
    return minimize(loss, start, jac=True, bounds=Bounds(0, sizes * most)).x / sizes
