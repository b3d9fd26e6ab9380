"""The order in which a growing model should take up the inputs."""

from typing import Any

import numpy as np
from numpy.random import Generator

from paretolearn.compact.examples import Examples
from paretolearn.compact.networks.training import OptimiserSettings, Weights, rate_for, train
from paretolearn.program.ops import dense
from paretolearn.search.stepwise import Gram, forward

_WIDTH = 32
_POOL = 512
_MOST_ROWS = 4000


def ranked_inputs(examples: Examples, rng: Generator) -> np.ndarray:
    """Each next input is the one that adds most to rebuilding what a network's units receive.

    So an input that only matters together with another is found, and a copy of one is not.
    """
    n_steps = int(np.clip(len(examples.targets) / 16, 100, 2000))
    reach = unit_weights(examples, n_steps, 0.3, 0.0, rng)
    rows = examples.sample(_MOST_ROWS, rng).rows
    energy = np.square(reach).sum(axis=1) * (rows * rows).sum(axis=0)
    order = np.argsort(-energy, kind="stable")
    pool = order[:_POOL]
    order[:_POOL] = pool[forward_order(dense(rows[:, pool]), rows @ reach)]
    return order


def unit_weights(
    examples: Examples, n_steps: int, decay: float, noise: float, rng: Generator
) -> np.ndarray:
    """The (inputs x units) weights of a trained network, each times its unit's effect."""
    n_inputs = examples.rows.shape[1]
    start = Weights.random([n_inputs, _WIDTH, examples.n_scores], 0, rng, examples.prior_scores)
    settings = OptimiserSettings(n_steps, 64, rate_for(n_inputs), decay, noise)
    first, last = train(start, examples, settings, rng).layers
    return first[:-1] * np.linalg.norm(last[:-1], axis=1)


def forward_order(rows: np.ndarray, signals: Any) -> np.ndarray:
    """Forward selection by ridge regression on `signals`. Columns that add nothing come last."""
    rows, columns = rows - rows.mean(axis=0), np.arange(rows.shape[1])
    products = (rows.T @ rows).astype(float), (rows.T @ signals).astype(float)
    gram = Gram(*products, float(np.square(signals).sum()), columns)
    order = np.fromiter(forward(gram, columns[:0], ridge=0.01 * len(rows)), int)
    return np.r_[order, np.setdiff1d(columns, order)]
